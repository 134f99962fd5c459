//! The outer joins that give landed facts their keys.

use std::collections::BTreeMap;

use super::dml::insert_query;
use super::{Form, form};
use crate::stand_in::cell::{Cell, Row, order};
use crate::stand_in::state::Call;
use crate::stand_in::template::{bare, each, fits, parts, split};
use crate::stand_in::{Outcome, ora};

/// The cells of a joined row, by `alias.COLUMN`.
type Joined = BTreeMap<String, Cell>;

pub fn forms() -> Vec<Form> {
    vec![
        form(
            "INSERT [/*+ {APPEND} */ ]INTO {table} ({any}) SELECT {any} FROM {table} i {any} WHERE {any}",
            |call, [append, stage, columns, list, input, joins, filter]| {
                let rows = select(call, [list, input, joins, filter], true)?;
                insert_query(call, stage, !append.is_empty(), columns, rows)
            },
        ),
        form(
            "SELECT i.{name}, {any} FROM {table} i {any} WHERE NOT ({any}) ORDER BY i.{name}",
            |call, [first, list, input, joins, filter, key]| {
                assert_eq!(first, key, "only the first column can be sorted by");
                let mut rows = select(call, [&format!("i.{first}, {list}"), input, joins, filter], false)?;
                rows.sort_by(order);
                Ok(rows)
            },
        ),
    ]
}

fn select(call: &mut Call, [list, input, joins, filter]: [&str; 4], wanted: bool) -> Outcome<Vec<Row>> {
    let (mut rows, _) = aliased(call, input, "i")?;
    for join in split(joins, "LEFT JOIN").into_iter().skip(1) {
        let [table, kind, number, on] = parts("{table} {n|d}{number} ON {any}", join)?;
        let (others, nulls) = aliased(call, table, &format!("{kind}{number}"))?;
        for row in std::mem::take(&mut rows) {
            let (with, before) =
                (|other: &Joined| row.clone().into_iter().chain(other.clone()).collect(), rows.len());
            for pair in others.iter().map(with) {
                rows.extend(holds(&pair, on)?.then_some(pair));
            }
            rows.extend((rows.len() == before).then(|| with(&nulls)));
        }
    }
    let mut chosen = Vec::new();
    for row in rows.iter().rev() {
        if holds(row, filter)? == wanted {
            chosen.push(each(list, |item| value(row, item))?);
        }
    }
    Ok(chosen)
}

/// The table's rows, and the one that an outer join makes up.
fn aliased(call: &mut Call, table: &str, alias: &str) -> Outcome<(Vec<Joined>, Joined)> {
    let names: Vec<_> =
        call.table(&bare(table))?.columns.iter().map(|column| format!("{alias}.{}", column.name)).collect();
    let rows = call.rows(&bare(table))?.into_iter().map(|(_, row)| names.iter().cloned().zip(row).collect());
    Ok((rows.collect(), names.iter().map(|name| (name.clone(), Cell::Null)).collect()))
}

fn holds(row: &Joined, conditions: &str) -> Outcome<bool> {
    split(conditions, " AND ").into_iter().try_fold(true, |all, condition| {
        if let Some([term]) = fits("{any} IS NOT NULL", condition) {
            return Ok(value(row, term)? != Cell::Null && all);
        }
        let [left, right] = parts("{any} = {any}", condition)?.map(|term| value(row, term));
        let left = left?;
        Ok(left == right? && left != Cell::Null && all)
    })
}

fn value(row: &Joined, sql: &str) -> Outcome<Cell> {
    if let Some([first, second]) = fits("COALESCE({any}, {number})", sql) {
        value(row, if value(row, first)? == Cell::Null { second } else { first })
    } else if let Some([tested, if_null, otherwise]) =
        fits("CASE WHEN {any} IS NULL THEN {any} ELSE {any} END", sql)
    {
        value(row, if value(row, tested)? == Cell::Null { if_null } else { otherwise })
    } else if sql.ends_with('"') {
        row.get(&bare(sql)).cloned().ok_or_else(|| ora(904, format!("{sql}: invalid identifier")))
    } else {
        Cell::literal(sql)
    }
}

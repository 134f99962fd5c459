//! Queries of one table: comparisons with literals, descending order, and counts and sums by group.

use super::{Form, form};
use crate::stand_in::cell::{Cell, Row, order, pick};
use crate::stand_in::objects::Table;
use crate::stand_in::state::{Call, RowId};
use crate::stand_in::template::{bare, each, fits, names, parts, split};
use crate::stand_in::{Outcome, require, unknown};

pub fn forms() -> Vec<Form> {
    vec![
        form(
            "SELECT COUNT(*) FROM (SELECT 1 AS one FROM {any} FETCH FIRST {number} ROWS ONLY) kept",
            |call, [source, limit]| {
                let count = scan(call, source)?.1.len().min(limit.parse().unwrap());
                Ok(vec![vec![Cell::number(count as u64)]])
            },
        ),
        form("SELECT COUNT(*) FROM {table}[ WHERE {name} = {date}]", |call, [table, column, day]| {
            let source =
                if day.is_empty() { table.to_owned() } else { format!("{table} WHERE {column} = {day}") };
            Ok(vec![vec![Cell::number(scan(call, &source)?.1.len() as u64)]])
        }),
        form("SELECT 1 FROM {any} FETCH FIRST 1 ROWS ONLY", |call, [source]| {
            Ok(vec![vec![Cell::number(1)]; scan(call, source)?.1.len().min(1)])
        }),
        form("SELECT {any}", |call, [rest]| select(call, &format!("SELECT {rest}"))),
    ]
}

pub fn select(call: &mut Call, sql: &str) -> Outcome<Vec<Row>> {
    if let Some([list, source, groups]) = fits("SELECT {any} FROM {any} GROUP BY {any}", sql) {
        let (name, rows) = scan(call, source)?;
        return grouped(call.table(&name)?, rows, list, groups);
    }
    if let Some([run, batch, rest]) = fits("SELECT {number}, {number}, {any}", sql) {
        let marks = vec![Cell::literal(run)?, Cell::literal(batch)?];
        return Ok(select(call, &format!("SELECT {rest}"))?
            .into_iter()
            .map(|row| [marks.clone(), row].concat())
            .collect());
    }
    let [list, source, sorting, limit] =
        parts("SELECT {any} FROM {any}[ ORDER BY {any}][ FETCH FIRST {number} ROWS ONLY]", sql)?;
    let (name, mut rows) = scan(call, source)?;
    let table = call.table(&name)?;
    if sorting.is_empty() {
        // No order is promised, so nothing may rely on that of the inserts.
        rows.reverse();
    } else {
        let keys = each(sorting, |key| parts("{name} DESC", key).and_then(|[name]| table.position(name)))?;
        rows.sort_by(|(_, a), (_, b)| order(&pick(b, &keys), &pick(a, &keys)));
    }
    let columns = table.positions(&names(list)?)?;
    Ok(rows.iter().take(limit.parse().unwrap_or(usize::MAX)).map(|(_, row)| pick(row, &columns)).collect())
}

/// The table that stands after FROM, and those of its rows that are asked for.
pub fn scan(call: &mut Call, source: &str) -> Outcome<(String, Vec<(RowId, Row)>)> {
    let [name, key, filter] = parts("{table}[ PARTITION FOR ({date})][ WHERE {any}]", source)?;
    let name = bare(name);
    let mut rows = call.rows(&name)?;
    let table = call.table(&name)?;
    if !key.is_empty() {
        let only = table.partition_for(key)?;
        rows.retain(|((partition, _), _)| *partition == only);
    }
    if !filter.is_empty() {
        let condition = condition(table, filter)?;
        rows.retain(|(_, row)| condition(row) == Some(true));
    }
    Ok((name, rows))
}

/// Gives none where SQL gives UNKNOWN.
type Condition = Box<dyn Fn(&Row) -> Option<bool>>;

fn condition(table: &Table, sql: &str) -> Outcome<Condition> {
    for (word, decisive) in [(" OR ", true), (" AND ", false)] {
        if let terms @ [_, _, ..] = &split(sql, word)[..] {
            let terms = terms.iter().map(|term| condition(table, term)).collect::<Outcome<Vec<_>>>()?;
            return Ok(Box::new(move |row| match terms.iter().any(|term| term(row) == Some(decisive)) {
                true => Some(decisive),
                false => terms.iter().all(|term| term(row).is_some()).then_some(!decisive),
            }));
        }
    }
    if let Some([not, inner]) = fits("[{NOT} ]({any})", sql) {
        let (negated, inner) = (!not.is_empty(), condition(table, inner)?);
        return Ok(Box::new(move |row| inner(row).map(|holds| holds != negated)));
    }
    let [name, operator, literal] = parts("{name} {=|<>|>=|<} {any}", sql)?;
    let (position, value) = (table.position(name)?, Cell::literal(literal)?);
    table.columns[position].takes(&value)?;
    let compare = match operator {
        "=" => Cell::eq,
        "<>" => Cell::ne,
        ">=" => Cell::ge,
        _ => Cell::lt,
    };
    Ok(Box::new(move |row| {
        (row[position] != Cell::Null && value != Cell::Null).then(|| compare(&row[position], &value))
    }))
}

enum Item {
    Group(usize),
    Count,
    Sum(usize),
    /// An aggregate's other measures are all zero. Their arithmetic is tested on real servers.
    Zero,
}

pub fn grouped(table: &Table, rows: Vec<(RowId, Row)>, list: &str, groups: &str) -> Outcome<Vec<Row>> {
    const IN_TWO_PARTS: &str = "TO_CHAR(SUM(TRUNC({name}, {number})), 'TM9') || ' ' || \
                                TO_CHAR(SUM({name} - TRUNC({name}, {number})), 'TM9')";
    let keys = each(groups, |key| match fits("TRUNC({name})", key) {
        Some([name]) => Ok((table.position(name)?, true)),
        None => parts("{name}", key).and_then(|[name]| Ok((table.position(name)?, false))),
    })?;
    let items = each(list, |item| {
        let [sql, alias] = parts("{any}[ AS {name}]", item)?;
        if let Some(position) = split(groups, ",").iter().position(|key| *key == sql) {
            Ok(Item::Group(position))
        } else if sql == "COUNT(*)" {
            Ok(Item::Count)
        } else if let Some([name]) = fits("SUM({name})", sql) {
            table.position(name).map(Item::Sum)
        } else if let Some([name, digits, second, third, again]) = fits(IN_TWO_PARTS, sql)
            && (name, name, digits) == (second, third, again)
        {
            table.position(name).map(Item::Sum)
        } else {
            require(!sql.starts_with('"'), 979, "not a GROUP BY expression")?;
            if alias.is_empty() { Err(unknown(item)) } else { Ok(Item::Zero) }
        }
    })?;
    let key_of = |row: &Row| -> Row {
        let part = |&(at, truncated): &(usize, bool)| match row[at].day() {
            Some(day) if truncated => Cell::midnight(day),
            _ => row[at].clone(),
        };
        keys.iter().map(part).collect()
    };
    let mut keyed: Vec<_> = rows.into_iter().map(|(_, row)| (key_of(&row), row)).collect();
    keyed.sort_by(|a, b| order(&a.0, &b.0));
    let summary = |group: &[(Row, Row)]| {
        let cells = items.iter().map(|item| match *item {
            Item::Group(at) => group[0].0[at].clone(),
            Item::Count => Cell::number(group.len() as u64),
            Item::Sum(at) => group.iter().fold(Cell::Null, |sum, (_, row)| add(sum, &row[at])),
            Item::Zero => Cell::number(0),
        });
        cells.collect()
    };
    Ok(keyed.chunk_by(|a, b| a.0 == b.0).map(summary).collect())
}

fn add(sum: Cell, term: &Cell) -> Cell {
    match (sum, term) {
        (Cell::Number(sum), Cell::Number(term)) => Cell::Number(sum + term),
        (Cell::Double(sum), Cell::Double(term)) => Cell::Double(sum + term),
        (Cell::Null, term) => term.clone(),
        (sum, _) => sum,
    }
}

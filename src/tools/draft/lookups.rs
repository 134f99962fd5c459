//! Which of a table's columns hold another table's key.

use hashbrown::HashMap;

use super::table::{Column, Lookup, Table};
use crate::model::ColumnType;
use crate::naming::singular;

pub fn lookups(table: &Table, dimension: &Table) -> Vec<Lookup> {
    let member = singular(&dimension.name);
    let key: Vec<_> = dimension.key.iter().map(|at| &dimension.columns[*at]).collect();
    let mut files_with = HashMap::new();
    for row in 0..dimension.sample.origins.len() {
        *files_with.entry(dimension.mixed(&dimension.key, row, 0)).or_insert(0) += 1;
    }
    let rows = table.sample.origins.len();
    let count = |columns: &[usize], files: usize| {
        (0..rows)
            .filter(|row| files_with.get(&table.mixed(columns, *row, 0)).is_some_and(|found| *found >= files))
            .count()
    };
    let is_named = |column: &Column, key: &Column| {
        let names = [
            format!("{member}_{}", key.stem),
            format!("{member}{}", key.stem),
            format!("{member}_id"),
            member.clone(),
        ];
        names.contains(&column.stem)
            || column.stem == key.stem && key.stem != "id" && !dimension.sample.is_headless
    };
    let holds = |at: &usize, key: &Column| match (&table.columns[*at], key.guess.kind) {
        (column, ColumnType::Varchar(length)) => {
            let has_members = || column.guess.kind.is_text() && count(&[*at], 1) * 5 > rows * 4;
            column.longest <= length && (is_named(column, key) || has_members())
        }
        (column, _) if !(key.is_whole() && column.is_whole()) => false,
        (column, _) if table.sample.is_headless => {
            table.key != [*at] && spans(column, key) && count(&[*at], 1) == rows
        }
        (column, _) => is_named(column, key),
    };
    let all = 0..table.columns.len();
    let found: Vec<Vec<_>> = match key[..] {
        [] => Vec::new(),
        [only] => all.filter(|at| holds(at, only)).map(|at| vec![at]).collect(),
        _ => {
            let part =
                |key: &&Column| all.clone().find(|at| is_named(&table.columns[*at], key) && holds(at, key));
            Vec::from_iter(key.iter().map(part).collect::<Option<Vec<_>>>())
        }
    };
    let lookup = |columns: Vec<usize>| {
        let stem = &table.columns[columns[0]].stem;
        let is_plain =
            columns.len() > 1 || *stem == key[0].stem && stem.ends_with("key") || table.sample.is_headless;
        let subject = if is_plain { &member } else { stem.strip_suffix("_id").unwrap_or(stem) };
        let is_complete = columns.iter().all(|at| !table.columns[*at].has_null)
            && rows as u64 == table.sample.rows
            && count(&columns, dimension.sample.feed.files.len()) == rows;
        Lookup { name: format!("{subject}_sk"), columns, dimension: dimension.name.clone(), is_complete }
    };
    found.into_iter().map(lookup).collect()
}

/// Any small numbers are among a large table's keys. Without names, only numbers that reach both its ends point at it.
fn spans(column: &Column, key: &Column) -> bool {
    column
        .range
        .zip(key.range)
        .is_some_and(|((low, high), (first, last))| last > first && (high - low) >= 0.9 * (last - first))
}

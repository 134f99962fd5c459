//! Which of a day's rejected rows a retry tries, and what the operator should know about their corrections.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::RejectedDay;
use super::export::{Corrections, REASONS};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::journal::Rejected;
use crate::model::{Source, Take, Value, are_alike};
use crate::source::Line;

#[derive(Default)]
pub struct Choice<'a> {
    /// Each with its line in the day's input.
    pub tried: Vec<(Line, Vec<String>)>,
    /// Those that stay rejected as they are.
    pub carried: Vec<&'a Rejected>,
    /// How many the file has, or all.
    pub named: usize,
}

impl<'a> Choice<'a> {
    pub fn of(
        executor: &Executor,
        source: &Source,
        day: &'a RejectedDay,
        file: Option<&Corrections>,
    ) -> Result<Self> {
        let mut choice = Self::default();
        for row in &day.rows {
            let cells = file.map_or(Some(row.all_cells()), |file| file.cells(day, row));
            choice.named += usize::from(cells.is_some());
            match cells.filter(|_| !row.is_misshapen() || file.is_some_and(|file| file.vouches_for(day, row)))
            {
                Some(cells) => choice.tried.push((row.line, cells)),
                None => choice.carried.push(row),
            }
        }
        let warn = |text: String| executor.warn(format!("{}, {}: {text}", day.table, day.day));
        if let misshapen @ 1.. = choice.named - choice.tried.len() {
            warn(format!(
                "rows with a wrong number of cells or a stray quote: {misshapen}; to have one tried, correct it in an \
                 export and clear its {REASONS}"
            ));
        }
        let Some(file) = file else { return Ok(choice) };
        if let unknown @ [_, ..] = file.unknown_columns(day).as_slice() {
            warn(format!("ignored the columns that its input did not have: {}", unknown.join(", ")));
        }
        let doubted = choice.doubted(executor, source, day, file)?;
        choice.tried.retain(|(line, _)| !doubted.contains(line));
        choice.carried.extend(day.rows.iter().filter(|row| doubted.contains(&row.line)));
        Ok(choice)
    }

    /// The rows that a spreadsheet may have changed, as it drops leading zeros and rounds long numbers unasked. Values
    /// are compared, not their spelling.
    fn doubted(
        &self,
        executor: &Executor,
        source: &Source,
        day: &RejectedDay,
        file: &Corrections,
    ) -> Result<HashSet<Line>> {
        let read = |rows: &[(Line, Vec<String>)]| {
            let mut values = HashMap::new();
            executor.target.reader().read_again(source, day.day, &day.input, rows)?.each_row(
                day.day,
                |row| {
                    let readable =
                        |(field, value): (usize, &Value)| row.has(&[field]).then(|| value.to_string());
                    values.insert(row.line, row.values.iter().enumerate().map(readable).collect::<Vec<_>>());
                    Ok(())
                },
            )?;
            Ok(values)
        };
        let shapely = || day.rows.iter().filter(|row| !row.is_misshapen());
        let original = read(&shapely().map(|row| (row.line, row.all_cells())).collect::<Vec<_>>())?;
        let (corrected, mut changes) = (read(&self.tried)?, BTreeMap::new());
        let mut doubted = HashSet::new();
        for row in shapely().filter(|row| !file.vouches_for(day, row)) {
            let Some((old, new)) = original.get(&row.line).zip(corrected.get(&row.line)) else { continue };
            let input = &source.inputs[day.input.parts[row.line.part].input_in(source).unwrap_or_default()];
            for (position, (field, pair)) in source.fields.iter().zip(old.iter().zip(new)).enumerate() {
                let Take::Column(names @ [column, ..]) = input.take(field) else { continue };
                let is_named = |name: &str| names.iter().any(|own| are_alike(own, name));
                let had_reason = row.problems.iter().any(|problem| {
                    // The reason for a tie names the key, but it is settled in this column.
                    let is_tie = source.order_by == Some(position) && problem.reason.contains("`order_by`");
                    is_tie || problem.column.split(", ").any(is_named)
                });
                if let (Some(old), Some(new)) = pair
                    && old != new
                    && (!had_reason || old.trim_start_matches('0') == new)
                {
                    doubted.insert(row.line);
                    changes.entry(column).or_insert((0, row.line.number, old, new)).0 += 1;
                }
            }
        }
        for (column, (count, line, old, new)) in changes {
            executor.warn(format!(
                "{}, {}: rows that stay rejected, since a spreadsheet may have changed their {column}: {count}, as on \
                 line {line}, where {old:?} is now {new:?}; put the value back, or if the change is meant, clear the \
                 row's {REASONS}",
                day.table, day.day
            ));
        }
        Ok(doubted)
    }
}

//! Chooses which of a day's rejected rows a retry tries, and tells the operator what to know about their corrections.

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
    /// The cells of each row that is tried, with its line in the day's input.
    pub tried: Vec<(Line, Vec<String>)>,
    /// The rows that stay rejected as they are.
    pub carried: Vec<&'a Rejected>,
    /// How many of the day's rows the file of corrections has. Without a file, it is all of them.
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
            let cells = match file {
                Some(file) => file.cells(day, row),
                None => Some(row.all_cells()),
            };
            choice.named += usize::from(cells.is_some());
            let has_trusted_shape =
                !row.is_misshapen() || file.is_some_and(|file| file.vouches_for(day, row));
            match cells {
                Some(cells) if has_trusted_shape => choice.tried.push((row.line, cells)),
                _ => choice.carried.push(row),
            }
        }
        let warn = |text: String| executor.warn(format!("{}, {}: {text}", day.table, day.day));
        let misshapen = choice.named - choice.tried.len();
        if misshapen > 0 {
            warn(format!(
                "rows with a wrong number of cells or a stray quote: {misshapen}; to have one tried, correct it in an \
                 export and clear its {REASONS}"
            ));
        }
        let Some(file) = file else { return Ok(choice) };
        let unknown = file.unknown_columns(day);
        if !unknown.is_empty() {
            warn(format!("ignored the columns that its input did not have: {}", unknown.join(", ")));
        }
        let doubted = choice.doubted(executor, source, day, file)?;
        choice.tried.retain(|(line, _)| !doubted.contains(line));
        choice.carried.extend(day.rows.iter().filter(|row| doubted.contains(&row.line)));
        Ok(choice)
    }

    /// Finds the rows that a spreadsheet may have changed, as it drops leading zeros and rounds long numbers unasked. Values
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
        let well_formed = || day.rows.iter().filter(|row| !row.is_misshapen());
        let original = read(&well_formed().map(|row| (row.line, row.all_cells())).collect::<Vec<_>>())?;
        let corrected = read(&self.tried)?;
        // For each column, it has the number of doubted rows, and the line and both values of the first.
        let mut changes = BTreeMap::new();
        let mut doubted = HashSet::new();
        for row in well_formed().filter(|row| !file.vouches_for(day, row)) {
            let Some((old, new)) = original.get(&row.line).zip(corrected.get(&row.line)) else { continue };
            let input = &source.inputs[day.input.parts[row.line.part].input_in(source).unwrap_or_default()];
            for (position, (field, pair)) in source.fields.iter().zip(old.iter().zip(new)).enumerate() {
                let Take::Column(names @ [column, ..]) = input.take(field) else { continue };
                let is_named = |name: &str| names.iter().any(|known| are_alike(known, name));
                let had_reason = row.problems.iter().any(|problem| {
                    // The reason for a tie between rows names their key, but the operator settles it in the `order_by` column.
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

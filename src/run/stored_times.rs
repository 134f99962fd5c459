//! Guards the times of day that a column holds although it is declared as `date`, as Oracle's DATE can. The loader reads
//! only the day from such a column, so a row that it writes back, or restores in a rollback, would have midnight there.

use super::versions::KEYS_IN_A_QUERY;
use crate::db::{Filter, Session, Table, TableState};
use crate::error::{Error, Result};
use crate::model::{Column, ColumnType, Rows, Span};
use crate::plan::{DimensionPlan, Staging};
use crate::spill::Reader;

/// For a day of a fact that is about to take changes.
pub fn require_none_on(session: &mut Session, staging: &Staging, day: Span) -> Result<()> {
    let Staging { table, date, .. } = staging;
    let (columns, days) = (dates_with_room_for_times(&table.columns, staging.state()), day.into());
    match find_times(session, table, &columns, Filter::On(date, &days))? {
        Some(column) => Err(refusal(&format!("its rows of {days}"), column)),
        None => Ok(()),
    }
}

/// For the rows of a dimension that are about to be overwritten. Each of `rows` begins with the surrogate key.
pub fn require_none_among(session: &mut Session, plan: &DimensionPlan, rows: &mut Reader) -> Result<()> {
    let DimensionPlan { table, dimension, .. } = plan;
    let columns = dates_with_room_for_times(&dimension.columns, &plan.planner.catalog[&table.name]);
    if columns.is_empty() {
        return Ok(());
    }
    let key_column = [dimension.surrogate_key.as_str()];
    rows.each_chunk(|chunk| {
        let all_keys: Vec<_> = chunk.iter().filter_map(|mut row| row.next()).collect();
        for some_keys in all_keys.chunks(KEYS_IN_A_QUERY) {
            let mut keys = Rows::default();
            some_keys.iter().for_each(|&key| keys.push([key]));
            if let Some(column) = find_times(session, table, &columns, Filter::Among(&key_column, &keys))? {
                return Err(refusal(&format!("{}: rows that are to change", table.name), column));
            }
        }
        Ok(())
    })
}

fn dates_with_room_for_times<'a>(columns: &'a [Column], state: &TableState) -> Vec<&'a str> {
    let has_room = |name: &&str| state.column(name).is_some_and(|found| found.takes(ColumnType::Timestamp));
    let dates = columns.iter().filter(|column| column.kind == ColumnType::Date);
    dates.map(|column| column.name.as_str()).filter(has_room).collect()
}

/// The first of `columns` in which one of the chosen rows has a time of day.
fn find_times<'a>(
    session: &mut Session,
    table: &Table,
    columns: &[&'a str],
    chosen: Filter,
) -> Result<Option<&'a str>> {
    for &column in columns {
        let query = session.dialect().any_row(&table.name, &[chosen, Filter::HasTime(column)]);
        if session.integer(&query)?.is_some() {
            return Ok(Some(column));
        }
    }
    Ok(None)
}

fn refusal(rows: &str, column: &str) -> Error {
    Error::refused(format!(
        "{rows} have times of day in `{column}`, which writing them again would take away; declare that column as a \
         timestamp"
    ))
}

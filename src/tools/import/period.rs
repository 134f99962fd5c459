//! The width of a table's partitions.

use super::toml::{Lines, comment, line, quoted};
use crate::db::{Interval, TableState, same_name};
use crate::model::{FIRST_DAY, Period};

/// Old partitions are often wider than new ones, so only this many of the newest count.
const NEWEST: usize = 5;

/// The line for a table whose days are in `date`.
pub fn partition(state: &TableState, date: &str) -> Lines {
    let Some(partitioning) = &state.partitioning else {
        return comment("No `partition`, as the table has none: it loads in place, which is not flat.");
    };
    let Some(key) = state.date_key().filter(|key| same_name(&key.column, date)) else {
        let shown = &partitioning.shown;
        return comment(&format!(
            "No `partition`, as {shown} does not part its days: it loads in place, which is not flat."
        ));
    };
    let dated = state.partitions.iter().filter(|partition| !partition.is_catch_all());
    let ends: Vec<_> = dated.filter_map(|partition| partition.end).filter(|end| *end > FIRST_DAY).collect();
    let mut widths: Vec<_> =
        ends.windows(2).rev().take(NEWEST).map(|pair| (pair[1] - pair[0]).num_days()).collect();
    widths.sort();
    let (period, why) = match (state.interval, widths.get(widths.len().saturating_sub(1) / 2)) {
        (Some(Interval::Days(days)), _) => (nearest(days.into()), "the table's interval"),
        (Some(Interval::Months(months)), _) => (nearest(i64::from(months) * 30), "the table's interval"),
        (None, Some(&days)) => (nearest(days), "the usual width of its newest partitions"),
        (None, None) => (key.unit(), "the narrowest that its partition key allows"),
    };
    line("partition", &quoted(period.max(key.unit()).name()), &format!("for new partitions: {why}"))
}

fn nearest(days: i64) -> Period {
    match days {
        ..=3 => Period::Day,
        4..=15 => Period::Week,
        16..=60 => Period::Month,
        61..=200 => Period::Quarter,
        _ => Period::Year,
    }
}

//! Arranges samples into facts and dimensions.

use chrono::NaiveDate;

use super::lookups::lookups;
use super::names::Names;
use super::sample::Sample;
use super::table::Table;

/// The dimensions come first in the result.
pub fn arrange(samples: Vec<Sample>) -> Vec<Table> {
    let mut names = Names::default();
    let mut tables: Vec<_> = samples
        .into_iter()
        .map(|sample| Table::new(names.give(&sample.feed.title, "table"), sample))
        .collect();
    let date = |table: &Table| {
        let is_looked_up =
            tables.iter().any(|other| other.name != table.name && !lookups(other, table).is_empty());
        table.business_date().filter(|&(column, dates)| table.is_fact(column, dates, is_looked_up))
    };
    let dates: Vec<_> = tables.iter().map(date).collect();
    tables.iter_mut().zip(dates).for_each(|(table, date)| table.set_date(date));
    let (mut tables, facts): (Vec<_>, Vec<_>) = tables.into_iter().partition(|table| table.date.is_none());
    let with_lookups = |fact: Table| {
        let found = tables.iter().flat_map(|dimension| lookups(&fact, dimension)).collect();
        fact.into_fact(found)
    };
    let facts: Vec<_> = facts.into_iter().map(with_lookups).collect();
    tables.extend(facts);
    tables
}

/// The first and the last of the days in the files' names, or else of those in the facts' rows.
pub fn days(tables: &[Table]) -> Option<(NaiveDate, NaiveDate)> {
    let mut days: Vec<_> = tables.iter().filter_map(Table::days).flatten().collect();
    if days.is_empty() {
        days.extend(tables.iter().filter_map(Table::dates).flat_map(|dates| [dates.first, dates.last]));
    }
    days.iter().min().copied().zip(days.iter().max().copied())
}

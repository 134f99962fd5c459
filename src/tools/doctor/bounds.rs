//! The partitions that are advised for rows that are there already.

use crate::db::Partition;
use crate::db::health::{Holds, Subject};
use crate::model::{DateRange, Period};

/// The most periods that get a partition each. Older days share the first of them, so that one stray date does not make
/// thousands.
const MOST_PERIODS: usize = 120;

/// The partitions for these days, by the subject's own period, or by the narrowest that `unit` nests in. Before the
/// last month, days go by months, as `maintain` would have left them. Wide partitions need only one.
pub fn dated(subject: &Subject, unit: Period, days: DateRange) -> Vec<Partition> {
    if subject.has_wide_partitions() {
        return vec![Partition::ending(unit.around(days.last()).end)];
    }
    let period = subject.period.filter(|period| unit.nests_in(*period)).unwrap_or(unit);
    let wide = if period == Period::Day { Period::Month } else { period };
    let last = wide.around(days.last());
    let earlier = std::iter::successors(Some(last), |later| {
        (later.start > days.start).then(|| wide.around(later.start - chrono::Days::new(1)))
    });
    let mut spans: Vec<_> = earlier.take(MOST_PERIODS).collect();
    spans.reverse();
    if period != Period::Day {
        return spans.iter().map(|span| Partition::ending(span.end)).collect();
    }
    spans.pop();
    let daily = DateRange { start: last.start.max(days.start), end: days.end }.days();
    spans
        .into_iter()
        .map(Partition::merged)
        .chain(daily.map(|day| Partition::ending(DateRange::day(day).end)))
        .collect()
}

/// All of a table's partitions, as flatload would have made them, and a catch-all.
pub fn whole(subject: &Subject, days: Option<DateRange>) -> Vec<Partition> {
    let mut dated = days.map(|days| dated(subject, Period::Day, days)).unwrap_or_default();
    let initial = Partition::initial(&subject.table());
    match subject.holds {
        Holds::Facts => [initial, dated, vec![Partition::catch_all()]].concat(),
        Holds::Versions { open } => {
            dated.retain(|partition| partition.end < open);
            [dated, initial].concat()
        }
    }
}

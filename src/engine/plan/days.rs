//! The rules that choose days. `commands::run` gathers what they need from the journal and from the input's folders.

use chrono::NaiveDate;

use crate::model::{DateRange, Days};

/// How far back a nightly run looks for input that has changed or come late. Any bound keeps its cost flat, and this one
/// covers a month's corrections.
pub const RECENT_DAYS: u32 = 31;

/// What `run --missing` knows when it chooses its days.
pub struct MissingDays {
    /// The days that the operator allows.
    pub window: DateRange,
    /// The latest loaded day, if there is one.
    pub latest: Option<NaiveDate>,
    /// The first day that a run has left unfinished. It is no later than `latest`.
    pub unfinished_from: Option<NaiveDate>,
}

impl MissingDays {
    /// The days to load. `has_come` says whether a day has files, and `is_arriving` whether its files wait for a marker.
    pub fn days(
        &self,
        has_come: impl Fn(NaiveDate) -> bool,
        is_arriving: impl Fn(NaiveDate) -> bool,
    ) -> Days {
        let mut days = Days::default();
        if let Some((first, latest)) = self.unfinished_from.zip(self.latest) {
            let unfinished =
                DateRange::inclusive(first, latest).days().filter(|day| self.window.contains(*day));
            days = unfinished.filter(|day| *day == first || has_come(*day)).collect();
        }
        let ahead = DateRange { start: self.first_new_day(), ..self.window };
        let come: Days = ahead.days().filter(|day| has_come(*day)).collect();
        let Some(last_come) = come.extent().map(DateRange::last) else { return days };
        // A day whose files only wait for their marker stops the run, since a later day must not overtake it.
        for day in DateRange::inclusive(ahead.start, last_come).days() {
            if come.contains(day) || is_arriving(day) {
                days.push(day);
            }
        }
        days
    }

    /// The days that are passed over for lack of files, on the way to the last of the chosen `days`.
    pub fn skipped(&self, days: &Days) -> Days {
        let Some(extent) = days.extent() else { return Days::default() };
        let start = if self.latest.is_some() { self.first_new_day() } else { extent.start };
        let passed = DateRange { start: start.min(extent.end), ..extent };
        days.within(passed).gaps_in(passed)
    }

    fn first_new_day(&self) -> NaiveDate {
        let after_latest = self.latest.map(|latest| DateRange::day(latest).end);
        after_latest.map_or(self.window.start, |day| day.max(self.window.start))
    }
}

/// What a dimension has had before a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct DimensionHistory {
    /// The last day that the dimension or one of its facts has. Only a replay can change what it was before that.
    pub horizon: Option<NaiveDate>,
    /// The last day of its baseline, if that reaches into the request.
    pub baseline_end: Option<NaiveDate>,
    /// Whether the load of the horizon's day stands, so that its input is not applied again.
    pub stands: bool,
}

/// The requested days on which a dimension's input is applied. Input without a date is applied on one day only.
pub fn days_to_apply(requested: DateRange, is_dated: bool, history: DimensionHistory) -> Option<DateRange> {
    let day_after = |day| DateRange::day(day).end;
    let mut first = requested.start;
    if let Some(horizon) = history.horizon {
        // The journal cannot tell what the rows were before a day of the baseline, so no input is applied again there.
        first = history.baseline_end.map_or(first, day_after);
        // Undated input shows the present, so it belongs to a new day if the request has one.
        let moves_on = !is_dated && requested.last() > horizon;
        first = first.max(if history.stands || moves_on { day_after(horizon) } else { horizon });
    }
    requested.overlap(if is_dated { DateRange::since(first) } else { DateRange::day(first) })
}

//! The time zone of the business day.

use std::fmt;
use std::str::FromStr;

use chrono::offset::LocalResult::Ambiguous;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use indexmap::IndexSet;

use super::{DateRange, Moment, Pass};

#[derive(Clone, Copy, Debug)]
pub enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
}

impl Zone {
    pub fn today(self) -> NaiveDate {
        self.local(Utc::now().fixed_offset()).date()
    }

    /// Returns the zone's name, or `None` for UTC and for a fixed offset, which need none.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Named(Tz::UTC) | Self::Fixed(_) => None,
            Self::Named(zone) => Some(zone.name()),
        }
    }

    /// Returns the day's first instant. Where clocks skip its midnight, that instant has the offset of the day before.
    pub fn start_of(self, day: NaiveDate) -> DateTime<FixedOffset> {
        let midnight = NaiveDateTime::from(day);
        let offset = match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                let before = || zone.offset_from_utc_datetime(&(midnight - TimeDelta::days(1)));
                zone.offset_from_local_datetime(&midnight).earliest().unwrap_or_else(before).fix()
            }
        };
        DateTime::from_naive_utc_and_offset(midnight - offset, offset)
    }

    /// Lists each offset that the zone has at the start or the end of one of the days, cut to whole minutes.
    pub fn offsets(self, days: DateRange) -> Vec<FixedOffset> {
        let minutes = |day| self.start_of(day).offset().local_minus_utc() / 60;
        let distinct: IndexSet<_> = days.days().chain([days.end]).map(minutes).collect();
        distinct.into_iter().filter_map(|minutes| FixedOffset::east_opt(minutes * 60)).collect()
    }

    /// Tells whether the zone's clocks have changed in the last ten years.
    pub fn changes_offset(self) -> bool {
        let today = self.today();
        self.offsets(DateRange::inclusive(today - TimeDelta::days(3653), today)).len() > 1
    }

    /// Tells whether the zone's clocks show this time twice, because they are put back.
    pub fn repeats(self, local: NaiveDateTime) -> bool {
        matches!(self, Self::Named(zone) if matches!(zone.offset_from_local_datetime(&local), Ambiguous(..)))
    }

    /// Does what `local` does, and also tells the two passes of a repeated hour apart.
    pub fn moment(self, instant: DateTime<FixedOffset>) -> Moment {
        let local = self.local(instant);
        let Self::Named(zone) = self else { return local.into() };
        match zone.from_local_datetime(&local) {
            Ambiguous(first, second) if second == instant => {
                let is_past = |minutes: &u16| !self.repeats(local + TimeDelta::minutes((*minutes).into()));
                let left = (1..u16::MAX).find(is_past).unwrap_or_default();
                let put_back = (second - first).num_minutes().try_into().unwrap_or_default();
                Moment { local, pass: Pass::Second { left, put_back } }
            }
            _ => local.into(),
        }
    }

    /// Returns what clocks in this zone show at `moment`.
    pub fn local(self, moment: DateTime<FixedOffset>) -> NaiveDateTime {
        match self {
            Self::Named(zone) => moment.with_timezone(&zone).naive_local(),
            Self::Fixed(offset) => moment.with_timezone(&offset).naive_local(),
        }
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(zone) => zone.fmt(f),
            Self::Fixed(offset) => offset.fmt(f),
        }
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self::Named(Tz::UTC)
    }
}

impl FromStr for Zone {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        // The offset's parser ignores what follows it, so only its own spelling is taken.
        let offset = text.parse::<FixedOffset>().ok().filter(|offset| offset.to_string() == text);
        text.parse().ok().map(Self::Named).or(offset.map(Self::Fixed)).ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_starts_once_even_where_clocks_skip_or_repeat_its_midnight() {
        for (zone, day, start, offsets) in [
            ("Europe/Berlin", "2024-03-30", "2024-03-29 23:00:00", 1),
            ("Europe/Berlin", "2024-03-31", "2024-03-30 23:00:00", 2),
            ("America/Havana", "2024-03-10", "2024-03-10 05:00:00", 2),
            ("America/Havana", "2024-11-03", "2024-11-03 04:00:00", 2),
        ] {
            let zone: Zone = zone.parse().unwrap();
            let day = day.parse().unwrap();
            assert_eq!(zone.start_of(day).naive_utc().to_string(), start);
            assert_eq!(zone.offsets(DateRange::day(day)).len(), offsets, "{day}");
        }
    }
}

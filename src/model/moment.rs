//! A time on the warehouse's clocks that keeps its place among the others when those clocks are put back.

use std::cmp::Ordering;

use chrono::{DurationRound, NaiveDateTime, TimeDelta};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// This is what the clocks show, and what a `timestamp` column holds.
    pub local: NaiveDateTime,
    pub pass: Pass,
}

/// When clocks are put back, they pass through one hour twice. This says which pass a local time belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pass {
    /// The clocks show this time only once, or this is the first of the two times. A time that was written without a
    /// zone counts as this.
    #[default]
    First,
    /// The clocks have been put back. `left` counts the minutes from this time to the end of the repeated hour, and
    /// `put_back` the minutes by which the clocks were moved.
    Second { left: u16, put_back: u16 },
    /// It is an instant in the repeated hour, and nothing says which of the two.
    Unknown,
}

impl Moment {
    /// Returns a key that sorts as the instants do: the second pass comes after all of the first, and before the hour
    /// that follows.
    pub fn place(self) -> (NaiveDateTime, bool, NaiveDateTime) {
        match self.pass {
            Pass::Second { left, .. } => {
                let minute = self.local.duration_trunc(TimeDelta::minutes(1)).unwrap_or(self.local);
                (minute + TimeDelta::minutes(left.into()), false, self.local)
            }
            Pass::First | Pass::Unknown => (self.local, true, self.local),
        }
    }

    /// Measures the time by the clocks, so that every day is 24 hours long. Between the two passes of a repeated hour,
    /// it adds the minutes by which the clocks were put back, so that the second pass comes out later than the first.
    pub fn since(self, earlier: Self) -> TimeDelta {
        let repeated = |one: Self, other: Self| match (one.pass, other.pass) {
            (Pass::Second { put_back, .. }, Pass::First) if other < one => {
                TimeDelta::minutes(put_back.into())
            }
            _ => TimeDelta::zero(),
        };
        self.local - earlier.local + repeated(self, earlier) - repeated(earlier, self)
    }
}

impl From<NaiveDateTime> for Moment {
    fn from(local: NaiveDateTime) -> Self {
        Self { local, pass: Pass::First }
    }
}

impl PartialOrd for Moment {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.place().cmp(&other.place()))
    }
}

//! The day on which a usual night of the busiest weekday no longer fits the window.

use chrono::NaiveDate;
use serde::Serialize;

use super::curve::Point;
use super::history::Night;
use super::projection::{Future, quantile};
use super::supply::Supply;
use super::trend::{DRAWS, Trend};

/// The share of the nights that are not "slow".
const NOT_SLOW: f64 = 0.95;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    #[default]
    TooFewRuns,
    NotWithinHorizon,
    WillExceed,
    Exceeded,
}

/// A day past the horizon is `None`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Verdict {
    #[serde(rename = "verdict")]
    pub answer: Answer,
    pub date: Option<NaiveDate>,
    /// The range that holds the true date nine times in ten.
    pub earliest: Option<NaiveDate>,
    pub latest: Option<NaiveDate>,
    /// The day from which one night in twenty takes too long.
    pub slow_nights_from: Option<NaiveDate>,
}

pub struct Judge<'a> {
    pub nights: &'a [Night],
    pub supply: &'a Supply<'a>,
    pub future: &'a Future<'a>,
    pub trend: &'a Trend,
}

impl Judge<'_> {
    pub fn verdict(&self, window: f64) -> Verdict {
        let Future { days, week, .. } = self.future;
        // Without growth, only what is true of the next week counts.
        let founded = if self.future.is_growing(self.trend) { days.len() } else { *week };
        let [earliest, date, latest] = self.range(window, days.len());
        let date = date.filter(|day| *day <= days[founded - 1]);
        let answer = match date {
            None => Answer::NotWithinHorizon,
            Some(date) if date <= self.supply.latest => Answer::Exceeded,
            Some(_) => Answer::WillExceed,
        };
        let slow_nights_from = self.range(window / self.slowness(), founded)[1];
        Verdict { answer, date, earliest, latest: date.and(latest), slow_nights_from }
    }

    /// The earliest, the likeliest and the latest day on which the window is exceeded, within the next `count` working
    /// days.
    fn range(&self, window: f64, count: usize) -> [Option<NaiveDate>; 3] {
        let mut days: Vec<_> = (0..DRAWS).map(|draw| self.crossing(draw, window, count)).collect();
        days.sort_unstable_by_key(|day| day.unwrap_or(NaiveDate::MAX));
        [0.05, 0.5, 0.95].map(|share| quantile(&days, share))
    }

    /// The day on which one draw exceeds the window. If the next week is over it already, this is the first of the
    /// weeks in a row that were.
    fn crossing(&self, draw: usize, window: f64, count: usize) -> Option<NaiveDate> {
        let Self { future, trend, .. } = self;
        let position = (0..count).find(|at| future.value(trend, draw, *at) > window)?;
        let mut first = future.days[position];
        if position >= future.week {
            return Some(first);
        }
        let mut nights_within = position;
        for (at, night) in self.nights.iter().enumerate().rev() {
            // The curve says nothing of the nights before its first.
            let seconds =
                if at < trend.first { night.seconds } else { trend.draws[draw].at(self.usual(night)) };
            if seconds > window {
                first = night.day;
                nights_within = 0;
            } else if nights_within + 1 >= future.week {
                break;
            } else {
                nights_within += 1;
            }
        }
        Some(first)
    }

    /// The night with the input that was to be expected.
    fn usual(&self, night: &Night) -> Point {
        let point = Point::of(night);
        Point { input: self.supply.trend.as_ref().map_or(0.0, |inputs| inputs.likeliest.at(point)), ..point }
    }

    /// How many times as long as a usual one a slow night takes.
    fn slowness(&self) -> f64 {
        let nights = self.nights[self.trend.first..].iter();
        let ratios = nights.map(|night| night.seconds / self.trend.likeliest.at(self.usual(night)));
        let mut ratios: Vec<_> = ratios.filter(|ratio| ratio.is_finite()).chain([1.0]).collect();
        ratios.sort_unstable_by(f64::total_cmp);
        quantile(&ratios, NOT_SLOW).max(1.0)
    }
}

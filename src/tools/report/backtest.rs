//! What the forecast would have said on earlier days, against what then happened.

use chrono::NaiveDate;
use serde::Serialize;

use super::history::History;
use super::projection::Future;
use super::supply::Supply;
use super::{LEAST_NIGHTS, Scenario, run_time};
use crate::model::DateRange;
use crate::tools::bench::median;

/// The shares of the nights that each trial gets to see.
const SEEN: [f64; 3] = [0.5, 0.7, 0.85];
const LEAST_UNSEEN: usize = 3;

#[derive(Debug, Serialize)]
pub struct Trial {
    /// The last night that the trial saw.
    pub until: NaiveDate,
    pub nights_seen: usize,
    /// The latest night, with its forecast and its real time.
    pub day: NaiveDate,
    pub forecast_seconds: f64,
    pub seconds: f64,
    /// The median error over all the nights that the trial did not see, first either way and then with its sign.
    pub error_percent: f64,
    pub bias_percent: f64,
}

pub fn trials(history: &History) -> Vec<Trial> {
    let count = history.nights.len();
    let mut seen = Vec::from(SEEN.map(|share| ((count as f64 * share) as usize).max(LEAST_NIGHTS)));
    seen.dedup();
    seen.into_iter()
        .filter(|seen| seen + LEAST_UNSEEN <= count)
        .filter_map(|seen| trial(history, seen))
        .collect()
}

fn trial(history: &History, nights_seen: usize) -> Option<Trial> {
    let until = history.nights[nights_seen - 1].day;
    let unseen = &history.nights[nights_seen..];
    let past = history.within(DateRange::before(DateRange::day(until).end));
    let supply = Supply::of(&past)?;
    let trend = run_time(&past.nights)?;
    let days_ahead = (unseen.last()?.day - until).num_days().max(7);
    let future = Future::new(&supply, Scenario::default(), days_ahead.try_into().ok()?);
    let forecasts = unseen.iter().filter(|night| night.seconds > 0.0).filter_map(|night| {
        Some((night, future.range(&trend, future.days.binary_search(&night.day).ok()?)[0]))
    });
    let forecasts: Vec<_> = forecasts.collect();
    let errors = || forecasts.iter().map(|(night, forecast)| 100.0 * (forecast / night.seconds - 1.0));
    let &(last, forecast_seconds) = forecasts.last()?;
    Some(Trial {
        until,
        nights_seen,
        day: last.day,
        forecast_seconds,
        seconds: last.seconds,
        error_percent: median(errors().map(f64::abs))?,
        bias_percent: median(errors())?,
    })
}

//! How the whole night and each step have grown, and how much of that came from input and how much from history.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use serde::Serialize;

use super::advice::Advice;
use super::curve::{Curve, Point};
use super::history::{Night, StepId};
use super::projection::{Future, quantile, trend_of};
use super::supply::Supply;
use super::trend::Trend;
use crate::tools::bench::median;

/// A step under this share of the night gets no trend.
const SMALL_STEP: f64 = 0.005;
/// A cause counts where it has added this share of the night, and this share of the draws have it add anything.
const NOTABLE: f64 = 0.01;
const SURE: f64 = 0.98;
/// The nights that say how long a step takes now.
const RECENT_NIGHTS: usize = 7;

/// The growth from the first night that the trend rests on to the last, for the mean weekday.
#[derive(Clone, Debug, Serialize)]
pub struct Growth {
    pub since: NaiveDate,
    pub seconds_then: f64,
    pub seconds_now: f64,
    pub from_input: f64,
    pub from_history: f64,
    pub grows_with_input: bool,
    pub grows_with_history: bool,
    /// This is false where input and history have only grown together, so that the split is a guess.
    pub is_separable: bool,
    /// The first night after a sudden change, which is the doing of neither input nor history.
    pub changed_on: Option<NaiveDate>,
    /// The time at the horizon, on the busiest weekday.
    pub seconds_at_horizon: f64,
}

#[derive(Debug, Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub name: StepId,
    /// The median of the last nights.
    pub seconds: f64,
    /// A small step has no growth, and nor has any step when the nights are too few.
    pub growth: Option<Growth>,
    pub advice: Vec<Advice>,
}

impl Growth {
    /// `whole` is how long a night takes.
    pub fn of(nights: &[Night], trend: &Trend, supply: &Supply, future: &Future, whole: f64) -> Self {
        let nights = &nights[trend.first..];
        let ends = [&nights[0], &nights[nights.len() - 1]].map(Point::of);
        let [seconds_then, seconds_now] = ends.map(|end| {
            let point = Point { input: supply.usual_input(end), ..end };
            let level = |curve: &Curve| supply.mean_of_week(|weekday| curve.at(Point { weekday, ..point }));
            median(trend.draws.iter().map(level)).unwrap_or(0.0)
        });
        let causes = trend.draws.iter().map(|curve| {
            let factor = supply.mean_of_week(|weekday| curve.factors[weekday]);
            curve.causes(ends, factor, |point| supply.usual_input(point))
        });
        let (by_input, by_history): (Vec<_>, Vec<_>) =
            causes.map(|[input, history]| (input, history)).unzip();
        let [(from_input, is_input), (from_history, is_history)] = [by_input, by_history].map(|mut added| {
            added.sort_unstable_by(f64::total_cmp);
            (quantile(&added, 0.5), quantile(&added, 1.0 - SURE) > 0.0)
        });
        // Growth may be sure while its cause is not. The likelier cause then stands for it.
        let is_unplaced = !is_input && !is_history && future.is_growing(trend);
        let counts = |is_sure: bool, added: f64, other: f64| {
            (is_sure || is_unplaced && added > other) && added > NOTABLE * whole
        };
        let change = if trend.has_changed { trend.likeliest.change } else { None };
        Self {
            since: nights[0].day,
            seconds_then,
            seconds_now,
            from_input,
            from_history,
            grows_with_input: counts(is_input, from_input, from_history),
            grows_with_history: counts(is_history, from_history, from_input),
            is_separable: trend.is_separable || supply.usual_input(ends[0]) == supply.usual_input(ends[1]),
            changed_on: change.and_then(|(first, _)| {
                nights.iter().map(|night| night.day).find(|day| Point::on(*day).age >= first.age)
            }),
            seconds_at_horizon: future.ends(trend)[1],
        }
    }

    pub fn is_growing(&self) -> bool {
        self.grows_with_input || self.grows_with_history
    }
}

pub fn recent(nights: &[Night], figure: impl Fn(&Night) -> f64) -> f64 {
    median(nights.iter().rev().take(RECENT_NIGHTS).map(figure)).unwrap_or(0.0)
}

/// The steps that grow come first, by what they will add, and then the others by their time.
pub fn steps(nights: &[Night], supply: &Supply, future: &Future) -> Vec<Step> {
    let whole = recent(nights, |night| night.seconds);
    let names: BTreeSet<_> = nights.iter().flat_map(|night| night.steps.keys()).collect();
    let step = |name: &StepId| {
        let figure = |night: &Night| night.steps.get(name).copied().unwrap_or(0.0);
        let seconds = recent(nights, figure);
        let least = SMALL_STEP * whole;
        let trend = (seconds > least).then(|| trend_of(nights, least, figure)).flatten();
        let growth = trend.map(|trend| Growth::of(nights, &trend, supply, future, whole));
        Step { name: name.clone(), seconds, growth, advice: Vec::new() }
    };
    let mut steps: Vec<_> = names.into_iter().map(step).collect();
    let rise =
        |step: &Step| step.growing().map_or(0.0, |growth| growth.seconds_at_horizon - growth.seconds_then);
    steps.sort_by(|a, b| rise(b).total_cmp(&rise(a)).then(b.seconds.total_cmp(&a.seconds)));
    steps
}

impl Step {
    pub fn growing(&self) -> Option<&Growth> {
        self.growth.as_ref().filter(|growth| growth.is_growing())
    }
}

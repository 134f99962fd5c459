//! A figure on each day to come, by each draw of its own trend and of the input's.

use chrono::NaiveDate;

use super::curve::{Curve, Line, Point};
use super::history::Night;
use super::supply::Supply;
use super::trend::{DRAWS, Trend};
use super::{Expected, LEAST_NIGHTS, Scenario};
use crate::tools::bench::median;

/// Growth counts as real where this share of the draws have it.
const SURE: f64 = 0.9;
/// Less than this share of a figure is no growth.
const NEGLIGIBLE: f64 = 0.01;
const SEED: u64 = 2;

/// The trend of a figure that each night has. Returns `None` if the nights are too few.
pub fn trend_of(nights: &[Night], least: f64, figure: impl Fn(&Night) -> f64) -> Option<Trend> {
    let series: Vec<_> = nights.iter().map(|night| (Point::of(night), figure(night))).collect();
    (series.len() >= LEAST_NIGHTS).then(|| Trend::of(&series, least.max(f64::EPSILON), SEED))
}

/// The value that this share of the `sorted` ones lie below.
pub fn quantile<T: Copy>(sorted: &[T], share: f64) -> T {
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// The working days up to the horizon, with the history that each finds.
pub struct Future<'a> {
    supply: &'a Supply<'a>,
    scenario: Scenario,
    pub days: Vec<NaiveDate>,
    points: Vec<Point>,
    /// How many days older or younger than its date the scenario's history makes each.
    extra_ages: Vec<f64>,
    history_now: f64,
    /// How many of the days make up a week.
    pub week: usize,
}

impl<'a> Future<'a> {
    /// `count` is at least a week.
    pub fn new(supply: &'a Supply<'a>, scenario: Scenario, count: usize) -> Self {
        let [supposed, plain] = [scenario, Scenario::default()].map(|one| supply.history_ahead(one, count));
        let for_ever = supply.history_ahead(Scenario { retention: Some(None), growth: None }, count);
        let daily_rows = ((for_ever[count] - for_ever[0]) / count as f64).max(f64::EPSILON);
        let mut days = Vec::new();
        let mut points = Vec::new();
        let mut extra_ages = Vec::new();
        for (at, day) in
            supply.days(count).enumerate().filter(|(_, day)| supply.is_working_day(Point::on(*day)))
        {
            days.push(day);
            points.push(Point { history: supposed[at], ..Point::on(day) });
            extra_ages.push((supposed[at] - plain[at]) / daily_rows);
        }
        let week = supply.days(7).filter(|day| supply.is_working_day(Point::on(*day))).count();
        Self { supply, scenario, days, points, extra_ages, history_now: supposed[0], week }
    }

    /// The figure on the day at that position, by one draw.
    pub fn value(&self, trend: &Trend, draw: usize, position: usize) -> f64 {
        let curve = &trend.draws[draw];
        let day = self.points[position];
        let point = Point { age: day.age + self.extra_ages[position], ..day };
        let Some(inputs) = &self.supply.trend else { return curve.ahead(point) };
        let drawn = &inputs.draws[draw];
        let likeliest = &inputs.likeliest;
        let input = self.supply.input(drawn, day, self.scenario);
        // The rows until then follow the mean of today's input and that day's.
        let pace = |curve: &Curve, input: f64| self.supply.present_input(curve, day) + input;
        let usual_pace = pace(likeliest, self.supply.input(likeliest, day, self.scenario));
        let times = if usual_pace > 0.0 { pace(drawn, input) / usual_pace } else { 1.0 };
        let history = self.history_now + (day.history - self.history_now) * times;
        if trend.is_separable || self.scenario.growth.is_none() {
            return curve.ahead(Point { input, history, ..point });
        }
        // The past does not show what more input does. So all time that history does not explain grows with it.
        let present = self.supply.present_input(drawn, day);
        let now = Point { input: present, weekday: day.weekday, ..curve.origin };
        let Line { per_history, .. } = curve.line;
        let of_input = curve.ahead(now) - per_history.max(0.0) * now.history * curve.factors[day.weekday];
        let more = if present > 0.0 { of_input.max(0.0) * (input / present - 1.0) } else { 0.0 };
        (curve.ahead(Point { input: present, history, ..point }) + more).max(0.0)
    }

    /// The figure of the busiest day in the week that starts at that position.
    fn peak(&self, trend: &Trend, draw: usize, start: usize) -> f64 {
        (start..start + self.week).map(|position| self.value(trend, draw, position)).fold(0.0, f64::max)
    }

    fn last_week(&self) -> usize {
        self.days.len() - self.week
    }

    /// The figure of the busiest weekday, with today's input and history.
    fn present_peak(&self, trend: &Trend, draw: usize) -> f64 {
        let inputs = self.supply.trend.as_ref();
        let curve = &trend.draws[draw];
        let value = |day: &Point| {
            let input = inputs.map_or(0.0, |inputs| self.supply.present_input(&inputs.draws[draw], *day));
            let latest = Point::on(self.supply.latest);
            curve.ahead(Point { input, history: self.history_now, weekday: day.weekday, ..latest })
        };
        self.points[..self.week].iter().map(value).fold(0.0, f64::max)
    }

    /// The busiest night now, and in the last week before the horizon.
    pub fn ends(&self, trend: &Trend) -> [f64; 2] {
        let now = median((0..DRAWS).map(|draw| self.present_peak(trend, draw))).unwrap_or(0.0);
        let peaks = (0..DRAWS).map(|draw| self.peak(trend, draw, self.last_week()));
        let changes = self.is_growing(trend) || self.is_scenario();
        [now, if changes { median(peaks).unwrap_or(now) } else { now }]
    }

    fn is_scenario(&self) -> bool {
        self.scenario.growth.is_some() || self.scenario.retention.is_some()
    }

    /// Whether the nights rule out that the figure stays as it is.
    pub fn is_growing(&self, trend: &Trend) -> bool {
        let weeks = [self.last_week(), self.last_week() / 4];
        let rises = |draw: &usize| {
            let now = self.peak(trend, *draw, 0);
            weeks.iter().any(|start| self.peak(trend, *draw, *start) > now * (1.0 + NEGLIGIBLE))
        };
        (0..DRAWS).filter(rises).count() as f64 >= SURE * DRAWS as f64
    }

    pub fn forecast(&self, trend: &Trend) -> Vec<Expected> {
        let expected = |(position, &day): (usize, &NaiveDate)| {
            let [seconds, low, high] = self.range(trend, position);
            Expected { day, seconds, low, high }
        };
        self.days.iter().enumerate().map(expected).collect()
    }

    /// The middle value on the day at that position, and the ends of the range that has nine in ten.
    pub fn range(&self, trend: &Trend, position: usize) -> [f64; 3] {
        let mut values: Vec<_> = (0..DRAWS).map(|draw| self.value(trend, draw, position)).collect();
        values.sort_unstable_by(f64::total_cmp);
        [0.5, 0.05, 0.95].map(|share| quantile(&values, share))
    }
}

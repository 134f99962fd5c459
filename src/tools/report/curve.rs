//! One account of how a figure follows from a night's input, its history and its weekday.

use chrono::{Datelike, NaiveDate};

use super::history::Night;

/// A night, as a curve sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    /// The night's day as a number. Some work follows the number of partitions, and not the rows in them.
    pub age: f64,
    /// Weekdays count from 0 for Monday.
    pub weekday: usize,
    pub input: f64,
    pub history: f64,
}

impl Point {
    pub fn on(day: NaiveDate) -> Self {
        let weekday = day.weekday().num_days_from_monday() as usize;
        Self { age: day.num_days_from_ce().into(), weekday, ..Self::default() }
    }

    pub fn of(night: &Night) -> Self {
        Self { input: night.input_rows as f64, history: night.history_rows as f64, ..Self::on(night.day) }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    /// The figure at the curve's origin.
    pub base: f64,
    pub per_input: f64,
    pub per_history: f64,
    pub per_day: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Curve {
    /// The last night's age and history, with a usual input.
    pub origin: Point,
    pub line: Line,
    /// The first night after a sudden change, and the line before it.
    pub change: Option<(Point, Line)>,
    /// The factor and the offset of each weekday.
    pub factors: [f64; 7],
    pub offsets: [f64; 7],
}

impl Line {
    fn by_input(self, from: Point, to: Point) -> f64 {
        self.per_input * (to.input - from.input)
    }

    fn by_history(self, from: Point, to: Point) -> f64 {
        self.per_history * (to.history - from.history) + self.per_day * (to.age - from.age)
    }
}

impl Curve {
    fn along(&self, line: Line, point: Point) -> f64 {
        let level = line.base + line.by_input(self.origin, point) + line.by_history(self.origin, point);
        (level * self.factors[point.weekday] + self.offsets[point.weekday]).max(0.0)
    }

    /// The figure for a night of the past.
    pub fn at(&self, point: Point) -> f64 {
        self.along(
            self.change.filter(|(first, _)| point.age < first.age).map_or(self.line, |(_, line)| line),
            point,
        )
    }

    /// The figure for a night to come. More history never makes a load faster, so a falling line is held where it
    /// ended.
    pub fn ahead(&self, point: Point) -> f64 {
        let Line { per_history, per_day, .. } = self.line;
        self.along(Line { per_history: per_history.max(0.0), per_day: per_day.max(0.0), ..self.line }, point)
    }

    /// What input and what history added between two nights, on a weekday with the mean `factor`. `input` gives a
    /// night's usual input.
    pub fn causes(&self, [first, last]: [Point; 2], factor: f64, input: impl Fn(Point) -> f64) -> [f64; 2] {
        let usual = |point: Point| Point { input: input(point), ..point };
        let (middle, earlier) = self.change.unwrap_or((first, self.line));
        let [first, middle, last] = [first, middle, last].map(usual);
        [Line::by_input, Line::by_history]
            .map(|cause| factor * (cause(earlier, first, middle) + cause(self.line, middle, last)))
    }
}

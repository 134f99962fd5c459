//! The input of the days to come, and the rows that it leaves in the tables.

use chrono::NaiveDate;

use super::Scenario;
use super::curve::{Curve, Point};
use super::history::{History, Stock};
use super::pace::{Pace, trend_of_rows};
use super::trend::Trend;

pub const DAYS_A_YEAR: f64 = 365.25;

pub struct Supply<'a> {
    history: &'a History,
    /// The latest day that is loaded.
    pub latest: NaiveDate,
    /// The trend of the nights' input. There is none if they are too few, or had no input.
    pub trend: Option<Trend>,
    /// Whether there are loads on each weekday. Some warehouses rest at weekends.
    is_working_day: [bool; 7],
    /// There is one pace for each stock.
    paces: Vec<Pace>,
}

impl<'a> Supply<'a> {
    /// Returns `None` if nothing is loaded.
    pub fn of(history: &'a History) -> Option<Self> {
        let inputs: Vec<_> =
            history.nights.iter().map(|night| (Point::on(night.day), night.input_rows as f64)).collect();
        let trend = trend_of_rows(&inputs);
        let recent = &inputs[trend.as_ref().map_or(inputs.len(), |trend| trend.first)..];
        let is_working_day: [_; 7] = std::array::from_fn(|weekday| {
            recent.is_empty() || recent.iter().any(|(point, _)| point.weekday == weekday)
        });
        let latest = history.latest()?;
        let input = trend.as_ref().map(|trend| (&inputs[..], trend.likeliest));
        let pace = |stock| Pace::of(stock, latest, |point| is_working_day[point.weekday], input);
        let paces = history.stocks.iter().map(pace).collect();
        Some(Self { history, latest, trend, is_working_day, paces })
    }

    pub fn is_working_day(&self, point: Point) -> bool {
        self.is_working_day[point.weekday]
    }

    /// The next `count` days.
    pub fn days(&self, count: usize) -> impl Iterator<Item = NaiveDate> + use<> {
        self.latest.iter_days().skip(1).take(count)
    }

    /// The input on a day to come, by one of the input's curves.
    pub fn input(&self, curve: &Curve, point: Point, scenario: Scenario) -> f64 {
        match scenario.growth {
            None => curve.ahead(point),
            Some(_) => self.present_input(curve, point) * self.growth_by(point, scenario),
        }
    }

    /// What a day of that weekday brings now.
    pub fn present_input(&self, curve: &Curve, point: Point) -> f64 {
        curve.ahead(Point { age: Point::on(self.latest).age, ..point })
    }

    fn growth_by(&self, point: Point, scenario: Scenario) -> f64 {
        let years = (point.age - Point::on(self.latest).age) / DAYS_A_YEAR;
        (1.0 + scenario.growth.unwrap_or(0.0) / 100.0).powf(years)
    }

    /// The mean input of the working days in the week that ends with a past night.
    pub fn usual_input(&self, point: Point) -> f64 {
        let Some(Trend { likeliest, .. }) = &self.trend else { return 0.0 };
        self.mean_of_week(|weekday| likeliest.at(Point { weekday, ..point }))
    }

    pub fn mean_of_week(&self, value: impl Fn(usize) -> f64) -> f64 {
        let values: Vec<_> = (0..7).filter(|weekday| self.is_working_day[*weekday]).map(value).collect();
        values.iter().sum::<f64>() / values.len() as f64
    }

    /// A day's likeliest input, or without a trend a figure that is in proportion to it.
    fn volume(&self, day: NaiveDate, scenario: Scenario) -> f64 {
        let point = Point::on(day);
        let is_past = day <= self.latest;
        match &self.trend {
            _ if !self.is_working_day(point) => 0.0,
            Some(trend) if is_past => trend.likeliest.at(point),
            Some(trend) => self.input(&trend.likeliest, point, scenario),
            None if is_past => 1.0,
            None => self.growth_by(point, scenario),
        }
    }

    /// How many times today's input a day to come brings, weekdays aside.
    pub fn times_the_input(&self, day: NaiveDate, scenario: Scenario) -> f64 {
        let week = |last: NaiveDate| {
            last.iter_days().rev().take(7).map(|day| self.volume(day, scenario)).sum::<f64>()
        };
        Some(week(day) / week(self.latest)).filter(|times| times.is_finite()).unwrap_or(1.0)
    }

    /// Each stock with its rows now, and then after each of the next `count` days.
    pub fn stocks_ahead(&self, scenario: Scenario, count: usize) -> impl Iterator<Item = (&Stock, Vec<f64>)> {
        let stocks = self.history.stocks.iter().zip(&self.paces);
        stocks.map(move |(stock, pace)| (stock, self.rows_ahead(stock, pace, scenario, count)))
    }

    fn rows_ahead(&self, stock: &Stock, pace: &Pace, scenario: Scenario, count: usize) -> Vec<f64> {
        let gain = |point: Point| match scenario.growth {
            _ if !self.is_working_day(point) => 0.0,
            None => pace.on(point),
            Some(_) => {
                pace.on(Point { age: Point::on(self.latest).age, ..point }) * self.growth_by(point, scenario)
            }
        };
        let past = stock.added.iter().map(|(day, rows)| (*day, *rows as f64));
        let added: Vec<_> = past.chain(self.days(count).map(|day| (day, gain(Point::on(day))))).collect();

        let mut rows = vec![stock.rows() as f64];
        let mut expired = 0;
        let retention = scenario.retention_of(stock);
        for &(day, new) in &added[stock.added.len()..] {
            let kept = retention
                .map_or(0, |age| added.partition_point(|(added_on, _)| *added_on < age.first_kept(day)));
            let gone: f64 = added[expired..kept].iter().map(|(_, rows)| rows).sum();
            rows.push((rows[rows.len() - 1] + new - gone).max(0.0));
            expired = kept;
        }
        rows
    }

    /// The rows of all stocks together, now and after each of the next `count` days.
    pub fn history_ahead(&self, scenario: Scenario, count: usize) -> Vec<f64> {
        let mut all = vec![0.0; count + 1];
        for (_, rows) in self.stocks_ahead(scenario, count) {
            all.iter_mut().zip(rows).for_each(|(all, rows)| *all += rows);
        }
        all
    }
}

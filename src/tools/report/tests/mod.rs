//! Seeded histories whose truth is known.

mod calibration;
mod causes;

use chrono::{Datelike, Days, NaiveDate};
use fastrand::Rng;
use fastrand_contrib::RngExt;

use super::history::{History, Night, Stock};
use super::{Load, Question, Scenario};
use crate::model::{Age, DateRange};

/// A Monday.
const START: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();

fn day(number: usize) -> NaiveDate {
    START + Days::new(number as u64)
}

fn is_weekend(number: usize) -> bool {
    day(number).weekday().num_days_from_monday() > 4
}

/// A warehouse, by day number.
struct World<'a> {
    rows: &'a dyn Fn(usize) -> f64,
    /// Also from the day's rows and the rows before it.
    seconds: &'a dyn Fn(usize, f64, f64) -> f64,
    noise: Noise,
}

#[derive(Clone, Copy, Default)]
struct Noise {
    of_rows: f64,
    of_seconds: f64,
    /// The share of a night's noise that the next one keeps.
    lasting: f64,
    /// The share of the nights that wait for something, and take up to five times as long.
    stalls: f64,
}

impl World<'_> {
    /// A day without rows has no run.
    fn history(&self, days: usize, random: &mut Rng) -> History {
        let mut nights = Vec::new();
        let mut stock = Stock { can_expire: true, ..Stock::default() };
        let mut mood = 0.0;
        let Noise { of_rows, of_seconds, lasting, stalls } = self.noise;
        for number in (0..days).filter(|number| (self.rows)(*number) > 0.0) {
            let rows = (self.rows)(number) * random.f64_normal(1.0, of_rows);
            let history_rows = stock.rows();
            mood = lasting * mood + random.f64_normal(0.0, of_seconds * (1.0 - lasting * lasting).sqrt());
            let stall = if random.f64() < stalls { random.f64_range(2.0..5.0) } else { 1.0 };
            let seconds = (self.seconds)(number, rows, history_rows as f64) * (1.0 + mood).max(0.1) * stall;
            nights.push(Night {
                day: day(number),
                seconds,
                input_rows: rows as u64,
                history_rows,
                ..Night::default()
            });
            stock.added.insert(day(number), rows as u64);
        }
        History { nights, stocks: vec![stock], ..History::default() }
    }

    /// The time without noise, on each day from the first.
    fn truth(&self) -> impl Iterator<Item = f64> {
        (0..).scan(0.0, |history, number| {
            let rows = (self.rows)(number);
            let seconds = if rows > 0.0 { (self.seconds)(number, rows, *history) } else { 0.0 };
            *history += rows;
            Some(seconds)
        })
    }
}

fn question(window_seconds: f64, what_if: Option<Scenario>) -> Question {
    Question {
        window_seconds,
        horizon: Age::parse("2 years").unwrap(),
        disk_bytes: None,
        days: DateRange::ALL,
        what_if,
    }
}

fn report(world: &World, days: usize, question: Question) -> Load {
    Load::of(&world.history(days, &mut Rng::with_seed(7)), None, question)
}

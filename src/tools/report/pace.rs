//! How many rows a stock gains on a day to come, from the days that added to it.

use chrono::{Days, NaiveDate};

use super::LEAST_NIGHTS;
use super::curve::{Curve, Point};
use super::history::Stock;
use super::trend::{Trend, bulks};
use crate::tools::bench::median;

/// The days that show how often rows come, and how many.
const RECENT: Days = Days::new(91);
const SEED: u64 = 1;

pub struct Pace {
    /// How the rows of one load develop, or `None` where they show no course.
    course: Option<Curve>,
    /// This factor turns the course into the rows of a working day, with or without a load.
    factor: f64,
}

/// The trend of so many rows on each of some days. Returns `None` if the days are too few, or had no rows.
pub fn trend_of_rows(rows: &[(Point, f64)]) -> Option<Trend> {
    let usual = median(rows.iter().map(|(_, rows)| *rows).filter(|rows| *rows > 0.0))?;
    (rows.len() >= LEAST_NIGHTS).then(|| Trend::of(rows, usual / 10.0, SEED))
}

impl Pace {
    /// `latest` is the warehouse's latest day. `input` is the nights' input with its curve, which a stock may share.
    pub fn of(
        stock: &Stock,
        latest: NaiveDate,
        is_working_day: impl Fn(Point) -> bool,
        input: Option<(&[(Point, f64)], Curve)>,
    ) -> Self {
        let (days, rows): (Vec<_>, Vec<_>) =
            stock.added.iter().map(|(day, rows)| (*day, *rows as f64)).unzip();
        let series: Vec<_> = days.iter().map(|day| Point::on(*day)).zip(rows.iter().copied()).collect();
        let course = match input {
            Some((inputs, curve)) if inputs == series => Some(curve),
            _ if median(rows.iter().copied()) == Some(0.0) || rows.iter().all(|count| *count == rows[0]) => {
                None
            }
            _ => trend_of_rows(&series).map(|trend| trend.likeliest),
        };

        let first =
            days.partition_point(|day| *day < latest - RECENT).min(days.len().saturating_sub(LEAST_NIGHTS));
        let usual = series[first..].iter().zip(bulks(&rows[first..])).filter(|(_, is_bulk)| !is_bulk);
        let (real, expected) = usual.fold((0.0, 0.0), |(real, expected), ((point, rows), _)| {
            (real + rows, expected + course.map_or(1.0, |curve| curve.at(*point)))
        });
        let working_days = |from: NaiveDate, to: NaiveDate| {
            from.iter_days()
                .skip(1)
                .take_while(|day| *day <= to)
                .filter(|day| is_working_day(Point::on(*day)))
                .count()
        };
        let mut gaps: Vec<_> = days[first..].windows(2).map(|pair| working_days(pair[0], pair[1])).collect();
        // The longest gap is left out, since one pause is no habit.
        gaps.sort_unstable();
        gaps.truncate(gaps.len().saturating_sub(1).max(1));
        let gap = (gaps.iter().sum::<usize>() as f64 / gaps.len().max(1) as f64).max(1.0);
        let has_stopped = days
            .last()
            .is_none_or(|last| *last < latest - RECENT && working_days(*last, latest) as f64 > 2.0 * gap);
        Self { course, factor: if has_stopped || expected == 0.0 { 0.0 } else { real / expected / gap } }
    }

    pub fn on(&self, point: Point) -> f64 {
        self.factor * self.course.map_or(1.0, |curve| curve.ahead(point))
    }
}

//! What each of the page's charts shows.

use chrono::{Datelike, NaiveDate};
use plotters::style::RGBColor;

use super::plot::{Mark, Plot, Series, Unit};
use super::sections::Wording;
use super::words::{self, size};
use crate::cli::palette::{COLOURS, GREY};
use crate::tools::report::{Expected, Night, Outlook};

const WHOLE: RGBColor = RGBColor(40, 40, 40);
const FORECAST: RGBColor = COLOURS[2];
const RANGE: RGBColor = RGBColor(160, 200, 230);
const WHAT_IF: RGBColor = COLOURS[3];
const DRAWN_STEPS: usize = 4;

fn across(day: NaiveDate) -> f64 {
    day.num_days_from_ce().into()
}

fn series(name: &str, colour: RGBColor, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Series {
    Series { name: name.to_owned(), colour, mark, points: points.into_iter().collect() }
}

/// The busiest night of each week up to `end`, since that is the one that counts.
fn weekly(outlook: &Outlook, end: NaiveDate) -> Vec<Expected> {
    let days = &outlook.forecast[..outlook.forecast.partition_point(|night| night.day <= end)];
    let since_first = |night: &Expected| (night.day - days[0].day).num_days();
    let weeks = days.chunk_by(|a, b| since_first(a) / 7 == since_first(b) / 7);
    let mut peaks: Vec<_> = weeks
        .filter_map(|week| week.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds)))
        .copied()
        .collect();
    // The last week may lack its busiest day.
    peaks.truncate((peaks.len() - peaks.len().min(1)).max(2));
    peaks
}

impl Wording<'_> {
    pub fn plots(&self) -> Vec<Plot> {
        let has_steps = !self.load.steps.is_empty();
        let by_day =
            self.by("Run time by step, against days", Unit::Days, Mark::Line, |night| across(night.day));
        let title = if has_steps {
            "Run time by step, against rows of history"
        } else {
            "Run time against rows of history"
        };
        let by_history = self.by(title, Unit::Rows, Mark::Dots, |night| night.history_rows as f64);
        let title = if has_steps {
            "Run time by step, against rows of input"
        } else {
            "Run time against rows of input"
        };
        let by_input = self.by(title, Unit::Rows, Mark::Dots, |night| night.input_rows as f64);
        let mut plots = vec![self.forecast()];
        plots.extend(has_steps.then_some(by_day).into_iter().chain([by_history, by_input, self.space()]));
        plots.iter_mut().for_each(|plot| plot.series.retain(|series| !series.points.is_empty()));
        plots
    }

    /// The last day to draw, which is far enough to show the dates in question and no further.
    fn end_of_forecast(&self) -> NaiveDate {
        let load = self.load;
        let horizon = self.load.horizon.unwrap_or(NaiveDate::MAX);
        let Some((first, last)) = load.nights.first().zip(load.nights.last()) else { return horizon };
        let verdicts =
            [Some(&load.outlook), load.what_if.as_ref()].into_iter().flatten().map(|outlook| outlook.verdict);
        let furthest = verdicts
            .filter_map(|verdict| {
                Some(verdict.latest.unwrap_or(horizon).min(verdict.date? + (verdict.date? - last.day).abs()))
            })
            .max();
        furthest.map_or(horizon, |day| {
            day.max(last.day) + (day.max(last.day) - first.day) / 5 + chrono::Days::new(21)
        })
    }

    fn forecast(&self) -> Plot {
        let load = self.load;
        let end = self.end_of_forecast();
        let window = self.question.window_seconds;
        let expected = weekly(&load.outlook, end);
        let lows = expected.iter().map(|night| (across(night.day), night.low));
        let highs = expected.iter().rev().map(|night| (across(night.day), night.high));
        let middle = |days: &[Expected]| {
            days.iter().map(|night| (across(night.day), night.seconds)).collect::<Vec<_>>()
        };
        let what_if = load.what_if.as_ref().map_or(Vec::new(), |outlook| middle(&weekly(outlook, end)));
        let (unusual, usual): (Vec<_>, Vec<_>) =
            load.nights.iter().partition(|night| load.unusual.binary_search(&night.day).is_ok());
        let point = |night: &Night| (across(night.day), night.seconds);
        let per_day = load
            .left_out
            .iter()
            .map(|run| (across(run.days.last()), run.seconds / run.days.days().count() as f64));
        let others: Vec<_> = per_day.chain(unusual.into_iter().map(point)).collect();
        let forecasts =
            expected.iter().map(|night| night.seconds).chain(what_if.iter().map(|(_, seconds)| *seconds));
        let top = usual
            .iter()
            .map(|night| night.seconds)
            .chain(forecasts.map(|seconds| seconds.min(1.5 * window)))
            .reduce(f64::max);
        Plot {
            title: "Run time and forecast",
            units: [Unit::Days, Unit::Seconds],
            series: vec![
                series("90% range", RANGE, Mark::Area, lows.chain(highs)),
                series("runs that do not count, for each day", GREY, Mark::Dots, others),
                series("nights", WHOLE, Mark::Dots, usual.into_iter().map(point)),
                series("forecast, busiest weekday", FORECAST, Mark::Line, middle(&expected)),
                series("what if", WHAT_IF, Mark::Dashes, what_if),
            ],
            limit: Plot::window(window),
            top: top.map(|top| if load.outlook.forecast.is_empty() { top } else { top.max(window / 5.0) }),
        }
    }

    /// A chart of the whole night and of the steps that matter most. `place` gives each night's position on the
    /// horizontal axis.
    fn by(&self, title: &'static str, unit: Unit, mark: Mark, place: impl Fn(&Night) -> f64) -> Plot {
        let load = self.load;
        let mark = if self.load.nights.len() > 1 { mark } else { Mark::Dots };
        let nights = || load.nights.iter().filter(|night| load.unusual.binary_search(&night.day).is_err());
        let steps = load.steps.iter().take(DRAWN_STEPS).zip(COLOURS).map(|(step, colour)| {
            let points =
                nights().map(|night| (place(night), night.steps.get(&step.name).copied().unwrap_or(0.0)));
            series(&words::step(&step.name), colour, mark, points)
        });
        let whole = series("whole night", WHOLE, mark, nights().map(|night| (place(night), night.seconds)));
        let limit = Plot::window(self.question.window_seconds);
        Plot {
            title,
            units: [unit, Unit::Seconds],
            series: [whole].into_iter().chain(steps).collect(),
            limit,
            top: None,
        }
    }

    fn space(&self) -> Plot {
        let points = |outlook: &Outlook| {
            outlook.space.chart.iter().map(|(day, value)| (across(*day), *value)).collect::<Vec<_>>()
        };
        let (title, unit) = match self.load.outlook.space.bytes {
            Some(_) => ("Disk, up to the horizon", Unit::Bytes),
            None => ("Rows, up to the horizon", Unit::Rows),
        };
        Plot {
            title,
            units: [Unit::Days, unit],
            series: vec![
                series("forecast", FORECAST, Mark::Line, points(&self.load.outlook)),
                series(
                    "what if",
                    WHAT_IF,
                    Mark::Dashes,
                    self.load.what_if.as_ref().map_or(Vec::new(), points),
                ),
            ],
            limit: self.question.disk_bytes.map(|bytes| (bytes as f64, format!("disk: {}", size(bytes)))),
            top: None,
        }
    }
}

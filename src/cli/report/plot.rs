//! Draws one chart as SVG. Users' names stay out of it: the page sets the legend as text, which wraps.

use chrono::NaiveDate;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::words::time;
use crate::error::{Error, Result};

/// The size in pixels, which is small enough for a chart's letters to be read on a phone.
const SIZE: (u32, u32) = (480, 300);
const FONT: (&str, i32) = ("sans-serif", 18);
const LIMIT: RGBColor = RGBColor(176, 0, 32);
/// A limit is not drawn to scale if it is more than this many times the highest value, since that would flatten the
/// data.
const FAR_ABOVE: f64 = 6.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Days are numbered as `Point::age` counts them.
    Days,
    Seconds,
    Rows,
    Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Dots,
    Line,
    Dashes,
    /// The points are the outline of a filled area.
    Area,
}

pub struct Series {
    pub name: String,
    pub colour: RGBColor,
    pub mark: Mark,
    pub points: Vec<(f64, f64)>,
}

pub struct Plot {
    pub title: &'static str,
    pub units: [Unit; 2],
    pub series: Vec<Series>,
    /// A level that is drawn across, with its name.
    pub limit: Option<(f64, String)>,
    /// How high the axis goes, where the series are not to decide.
    pub top: Option<f64>,
}

impl Series {
    pub fn css_colour(&self) -> String {
        let RGBColor(red, green, blue) = self.colour;
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}

impl Unit {
    /// What the axis counts in, so that its ticks are round, and how that is written.
    fn scale(self, top: f64) -> (f64, &'static str) {
        let scales: &[(f64, &str)] = match self {
            Self::Days => &[(1.0, "")],
            Self::Seconds => &[(1.0, " s"), (60.0, " min"), (3600.0, " h")],
            Self::Rows => &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T")],
            Self::Bytes => &[
                (1024.0, " KiB"),
                (1024f64.powi(2), " MiB"),
                (1024f64.powi(3), " GiB"),
                (1024f64.powi(4), " TiB"),
            ],
        };
        *scales.iter().rfind(|(size, _)| top >= 2.0 * size).unwrap_or(&scales[0])
    }

    fn label(self, value: f64, suffix: &str) -> String {
        match self {
            Self::Days => NaiveDate::from_num_days_from_ce_opt(value as i32).unwrap_or_default().to_string(),
            _ => format!("{}{suffix}", (value * 1e3).round() / 1e3),
        }
    }
}

impl Plot {
    pub fn window(seconds: f64) -> Option<(f64, String)> {
        Some((seconds, format!("window: {}", time(seconds))))
    }

    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg).map_err(|error| Error::failed(format!("cannot draw a chart: {error}")))?;
        Ok(svg)
    }

    /// The left end, the right end and the top of the chart.
    fn extent(&self) -> [f64; 3] {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let left = points().map(|(x, _)| *x).reduce(f64::min).unwrap_or(0.0);
        let right = points().map(|(x, _)| *x).fold(left, f64::max);
        let margin = ((right - left) * 0.03).max(if self.units[0] == Unit::Days {
            2.0
        } else {
            (right * 0.01).max(1.0)
        });
        let highest = self.top.unwrap_or_else(|| points().map(|(_, y)| *y).fold(0.0, f64::max));
        let limit = self
            .limit
            .iter()
            .map(|(level, _)| *level)
            .find(|level| *level <= highest * FAR_ABOVE || highest == 0.0);
        [(left - margin).max(0.0), right + margin, highest.max(limit.unwrap_or(0.0)).max(1e-3) * 1.15]
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let [left, right, top] = self.extent();
        let [across, up] = self.units;
        let is_empty = self.series.iter().all(|series| series.points.is_empty());
        let (x_size, x_suffix) = across.scale(right);
        let (y_size, y_suffix) = up.scale(top);
        let place = |&(x, y): &(f64, f64)| (x / x_size, y.min(top) / y_size);
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .margin_right(42)
            .x_label_area_size(26)
            .y_label_area_size(66)
            .build_cartesian_2d(left / x_size..right / x_size, 0.0..top / y_size)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(FONT)
            .x_labels(if is_empty {
                0
            } else if across == Unit::Days {
                4
            } else {
                6
            })
            .y_labels(7)
            .x_label_formatter(&|x| across.label(*x, x_suffix))
            .y_label_formatter(&|y| up.label(*y, y_suffix))
            .draw()?;
        for Series { colour, mark, points, .. } in &self.series {
            let line = colour.stroke_width(2);
            let radius = if points.len() > 150 { 2 } else { 3 };
            // A line that leaves the chart ends there.
            let end =
                points.iter().rposition(|(_, y)| *y <= top).map_or(0, |last| points.len().min(last + 2));
            let all = points.iter().map(place);
            let within = points[..end].iter().map(place);
            match mark {
                Mark::Dots => {
                    chart.draw_series(all.map(|at| Circle::new(at, radius, colour.mix(0.75).filled())))?
                }
                Mark::Line => chart.draw_series(LineSeries::new(within, line))?,
                Mark::Dashes => chart.draw_series(DashedLineSeries::new(within, 5, 4, line))?,
                Mark::Area => chart.draw_series([Polygon::new(all.collect::<Vec<_>>(), colour.mix(0.5))])?,
            };
        }
        if let Some((level, name)) = &self.limit {
            let (height, name) = if *level < top {
                (*level, name.clone())
            } else {
                (top / 1.08, format!("↑ {name}, far above"))
            };
            let ends = [(left, height), (right, height)].map(|end| place(&end));
            chart.draw_series(DashedLineSeries::new(
                ends,
                8,
                4,
                LIMIT.stroke_width(if *level < top { 2 } else { 1 }),
            ))?;
            let style = FONT.into_font().color(&LIMIT).pos(Pos::new(HPos::Left, VPos::Bottom));
            chart.draw_series([EmptyElement::at(ends[0]) + Text::new(name, (6, -2), style)])?;
        }
        Ok(area.present()?)
    }
}

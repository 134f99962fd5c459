//! Run time against days, for a terminal and as SVG. The first day is left out, as it fills the dimensions.

use plotters::prelude::*;

use crate::cli::palette::{COLOURS, GREY};
use crate::error::{Error, Result};
use crate::tools::bench::{Results, Run};

const HEIGHT: usize = 14;
const WIDTH: usize = 66;
const MARKS: [char; 8] = ['*', 'o', '+', 'x', '#', '@', '%', '='];

pub fn title(results: &Results) -> String {
    let scale = results.runs[0].contender.workload.scale;
    let server = results.server.split('-').next().unwrap_or_default();
    format!("Seconds for each day at scale {scale}, on {server} with {} cores", results.cores)
}

/// The day and the seconds of each point. Days count from 1, so the first point is that of day 2.
fn points(run: &Run) -> impl Iterator<Item = (usize, f64)> {
    (2..).zip(run.totals().into_iter().map(|cost| cost.seconds))
}

/// The ends of the two axes: the last day, and the longest time.
fn extent(results: &Results) -> (usize, f64) {
    (
        results.runs[0].days.len(),
        results.runs.iter().flat_map(points).map(|(_, seconds)| seconds).fold(0.001, f64::max),
    )
}

pub fn terminal(results: &Results) -> String {
    let (days, top) = extent(results);
    let mut grid = [[' '; WIDTH]; HEIGHT];
    let mut legend = Vec::new();
    // The earlier runs are drawn over the later ones.
    for (number, run) in results.runs.iter().enumerate().rev() {
        let mark = if run.contender.is_floor() { '.' } else { MARKS[number % MARKS.len()] };
        for (day, seconds) in points(run) {
            let level = (seconds / top * (HEIGHT - 1) as f64).round() as usize;
            grid[HEIGHT - 1 - level][(day - 2) * (WIDTH - 1) / (days - 2).max(1)] = mark;
        }
        legend.insert(0, format!("{mark} {}", run.contender.name));
    }
    let lines = grid.iter().enumerate().map(|(row, marks)| {
        let level = top * (HEIGHT - 1 - row) as f64 / (HEIGHT - 1) as f64;
        format!("{level:8.2} |{}", String::from_iter(marks)).trim_end().to_owned() + "\n"
    });
    let axis = format!("{:9}+{}\n{:10}day 2{days:>gap$}\n", "", "-".repeat(WIDTH), "", gap = WIDTH - 5);
    lines.chain([axis]).chain(legend.iter().map(|entry| format!("{:10}{entry}\n", ""))).collect()
}

pub fn svg(results: &Results) -> Result<String> {
    let mut svg = String::new();
    draw(results, &mut svg).map_err(|error| Error::failed(format!("cannot draw the chart: {error}")))?;
    Ok(svg)
}

fn draw(results: &Results, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
    let area = SVGBackend::with_string(svg, (760, 400)).into_drawing_area();
    let (days, top) = extent(results);
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title(results), ("sans-serif", 20))
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(56)
        .build_cartesian_2d(2..days.max(3), 0.0..top * 1.05)?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.08))
        .label_style(("sans-serif", 16))
        .x_desc("day")
        .y_desc("seconds")
        .draw()?;
    for (number, run) in results.runs.iter().enumerate() {
        let style =
            if run.contender.is_floor() { GREY } else { COLOURS[number % COLOURS.len()] }.stroke_width(2);
        let series = chart.draw_series(LineSeries::new(points(run), style))?;
        series
            .label(&run.contender.name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 17))
        .background_style(WHITE.mix(0.85))
        .draw()?;
    Ok(area.present()?)
}

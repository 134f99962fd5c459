//! A benchmark's results as text, JSON and CSV.

use super::charts;
use crate::cli::output::{count, table};
use crate::error::{Error, Result};
use crate::spreadsheet::escaped;
use crate::tools::bench::{Cost, Growth, Results, Run, WHOLE_DAY, median};

const COSTS: [&str; 4] = ["seconds", "rows read", "rows written", "peak MiB"];

pub fn text(results: &Results) -> String {
    let mut text = String::new();
    for run in results.strategies() {
        text += &format!("== {} ==\n\n{}\n", run.contender.name, by_day(run));
        text += &format!(
            "The median day by step. Steps overlap, so their seconds add up to more.\n{}\n",
            by_step(run, results.floor_of(run))
        );
        if run.days.len() > 2 {
            text +=
                &format!("Growth from the second day to the last, with its 95% interval.\n{}\n", growth(run));
        }
    }
    text += &format!("Readers' queries after the median day's load.\n{}\n", queries(results));
    text += &format!("{}\n{}\n", charts::title(results), charts::terminal(results));
    text += &summary(results);
    text + if results.equal == Some(true) { "\nThe runs of each workload left the same rows.\n" } else { "" }
}

fn cells(cost: Cost) -> [String; 4] {
    let peak = cost.peak_memory_bytes.map(|bytes| bytes.div_ceil(1 << 20).to_string());
    [
        format!("{:.2}", cost.seconds),
        count(cost.work.rows_read),
        count(cost.work.rows_written),
        peak.unwrap_or_default(),
    ]
}

fn by_day(run: &Run) -> String {
    let rows = run.days.iter().map(|day| [&[day.day.to_string()][..], &cells(day.cost)].concat());
    table(&[&["day"][..], &COSTS].concat(), rows, 1..5)
}

fn by_step(run: &Run, floor: Option<&Run>) -> String {
    let rows = run.step_names().into_iter().map(|(table, step)| {
        let at_floor = floor.map(|floor| Cost::typical(&floor.costs_of(table, step)).seconds);
        let at_floor =
            at_floor.map(|seconds| if seconds > 0.0 { format!("{seconds:.2}") } else { String::new() });
        let cost = cells(Cost::typical(&run.costs_of(table, step)));
        [table, step].map(String::from).into_iter().chain(cost).chain(at_floor).collect()
    });
    let header: Vec<_> =
        ["table", "step"].into_iter().chain(COSTS).chain(floor.map(|_| "floor's seconds")).collect();
    table(&header, rows, 2..header.len())
}

fn shown(growth: Option<Growth>) -> String {
    growth.map_or(String::new(), |Growth { percent, low, high }| {
        let interval = low.zip(high).map(|(low, high)| format!(" ({low:+.1} to {high:+.1})"));
        format!("{percent:+.1}%{}", interval.unwrap_or_default())
    })
}

fn growth(run: &Run) -> String {
    let rows = run.growth.iter().map(|trend| {
        std::iter::once(trend.of.clone())
            .chain([trend.seconds, trend.rows_read, trend.rows_written].map(shown))
            .collect()
    });
    table(&[&["of"][..], &COSTS[..3]].concat(), rows, 1..4)
}

fn queries(results: &Results) -> String {
    let of_first = results.runs.first().map(Run::query_times).unwrap_or_default();
    let mut rows = Vec::new();
    for run in results.strategies() {
        for (query, times) in run.query_times() {
            let ratios =
                times.iter().zip(of_first.get(query).into_iter().flatten()).map(|(own, first)| own / first);
            let seconds = median(times.iter().copied()).unwrap_or_default();
            rows.push(vec![
                run.contender.name.clone(),
                query.to_owned(),
                format!("{:.1}", seconds * 1000.0),
                median(ratios).map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
            ]);
        }
    }
    table(&["run", "query", "ms", "x first"], rows, 2..4)
}

fn summary(results: &Results) -> String {
    let ratio = |run: &Run, other: Option<&Run>| {
        other.and_then(|other| run.times(other)).map(|times| format!("{times:.2}")).unwrap_or_default()
    };
    let rows = results.runs.iter().map(|run| {
        let [seconds, _, _, peak] = cells(Cost::typical(&run.totals()));
        let whole = &run.growth[0];
        let [first, floor] = [results.runs.first(), results.floor_of(run)].map(|other| ratio(run, other));
        vec![
            run.contender.name.clone(),
            seconds,
            first,
            floor,
            shown(whole.seconds),
            shown(whole.rows_read),
            peak,
        ]
    });
    let header =
        ["run", "median s", "x first", "x floor", "growth of time", "growth of rows read", "peak MiB"];
    table(&header, rows, 1..header.len())
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot write the results: {error}"))
}

pub fn json(results: &Results) -> Result<String> {
    serde_json::to_string(results).map(|json| json + "\n").map_err(unwritable)
}

pub fn csv(results: &Results) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header =
        ["run", "day", "table", "step", "kind", "seconds", "rows_read", "rows_written", "peak_memory_bytes"];
    writer.write_record(header).map_err(unwritable)?;
    for (run, day) in results.runs.iter().flat_map(|run| run.days.iter().map(move |day| (run, day))) {
        let steps = day.steps.iter().map(|step| ([step.table.as_str(), &step.step, &step.kind], step.cost));
        for (names, Cost { seconds, work, peak_memory_bytes }) in
            steps.chain([(["", WHOLE_DAY, ""], day.cost)])
        {
            let row = (
                escaped(&run.contender.name),
                day.day,
                names,
                seconds,
                work.rows_read,
                work.rows_written,
                peak_memory_bytes,
            );
            writer.serialize(row).map_err(unwritable)?;
        }
    }
    String::from_utf8(writer.into_inner().map_err(unwritable)?).map_err(unwritable)
}

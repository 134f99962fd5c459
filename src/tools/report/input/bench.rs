//! A benchmark's run as a history. Its rows follow from its workload.

use crate::model::DateRange;
use crate::tools::bench::{Cost, Run, Workload};
use crate::tools::report::history::{History, LeftOut, Night, Reason, StepId, Stock};

/// A file with figures past these was not written by `bench`.
const MOST_ROWS_A_DAY: f64 = 1e13;
const MOST_SECONDS: f64 = 1e7;

pub fn is_sound(run: &Run) -> bool {
    let Workload { scale, change_rate, sales_times, customers_times, .. } = run.contender.workload;
    let is_time = |cost: Cost| (0.0..=MOST_SECONDS).contains(&cost.seconds);
    (0.0..=MOST_ROWS_A_DAY).contains(&(scale.max(1.0) * 1e6 * f64::from(sales_times.max(customers_times))))
        && (0.0..=100.0).contains(&change_rate)
        && run.days.len() <= 10_000
        && run.days.iter().all(|day| {
            DateRange::ALL.contains(day.day)
                && is_time(day.cost)
                && day.steps.iter().all(|step| is_time(step.cost))
        })
}

pub fn history(run: &Run) -> History {
    let mut history = History::default();
    let volumes = run.contender.workload.volumes();
    for volume in &volumes {
        let members = Stock { table: volume.table.into(), ..Stock::default() };
        let dated = Stock { can_expire: true, ..members.clone() };
        history.stocks.extend([dated, Stock { opening: volume.first_members, ..members }]);
    }
    for (number, day) in run.days.iter().enumerate() {
        if number == 0 {
            history.left_out.push(LeftOut {
                days: DateRange::day(day.day),
                seconds: day.cost.seconds,
                reason: Reason::FirstLoad,
            });
        } else if history.nights.last().is_none_or(|last| last.day < day.day) {
            let steps = day.steps.iter().filter(|step| step.cost.seconds > 0.0);
            let steps = steps.map(|step| {
                (StepId { table: step.table.clone(), step: step.step.clone() }, step.cost.seconds)
            });
            history.nights.push(Night {
                day: day.day,
                seconds: day.cost.seconds,
                input_rows: volumes.iter().map(|volume| volume.input).sum(),
                history_rows: history.stocks.iter().map(Stock::rows).sum(),
                peak_memory_bytes: day.cost.peak_memory_bytes,
                steps: steps.collect(),
                ..Night::default()
            });
        }
        for (stocks, volume) in history.stocks.chunks_mut(2).zip(&volumes) {
            // The first day fills a dimension, and changes nothing in it.
            if number > 0 || volume.first_members == 0 {
                stocks[0].added.insert(day.day, volume.dated);
                stocks[1].added.insert(day.day, volume.new_members);
            }
        }
    }
    History { name: run.contender.name.clone(), ..history }
}

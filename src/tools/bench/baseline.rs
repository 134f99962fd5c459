//! The gate that compares a benchmark with a saved one, step by step.

use std::path::Path;

use super::results::{Contender, Cost, Results, Run, WHOLE_DAY};
use super::trend::spread;
use crate::error::{Error, Result};

/// A counter may rise by this share of itself, or of the whole day's if that is more.
const OWN_ROWS: f64 = 0.10;
const DAYS_ROWS: f64 = 0.01;
/// A time may rise by this share of itself, this many of the two runs' daily spreads, and these seconds, together.
const OWN_TIME: f64 = 0.25;
const SPREADS: f64 = 3.0;
const SECONDS: f64 = 0.05;
/// Fewer days than this show no noise.
const LEAST_DAYS: usize = 3;

pub struct Baseline {
    file: String,
    saved: Results,
}

impl Baseline {
    /// Fails unless the file has the same work for each of the `contenders`.
    pub fn read(path: &Path, contenders: &[Contender], days: u32) -> Result<Self> {
        let file = path.display().to_string();
        let unfit = |why: String| Error::invalid(format!("{file} is no baseline for this benchmark: {why}"));
        let baseline = Self { file: file.clone(), saved: Results::read(path)? };
        for contender in contenders.iter().filter(|contender| !contender.is_floor()) {
            let Some(run) = baseline.counterpart(contender) else {
                let held: Vec<_> = baseline.saved.strategies().map(|run| described(&run.contender)).collect();
                return Err(unfit(format!(
                    "it lacks {}, and has:\n  {}",
                    described(contender),
                    held.join("\n  ")
                )));
            };
            if run.days.len() != days as usize {
                return Err(unfit(format!("it has {} days, not {days}", run.days.len())));
            }
        }
        Ok(baseline)
    }

    /// The saved run of the same strategy, or else the only one on that work, so that a change of strategy can be judged.
    fn counterpart(&self, contender: &Contender) -> Option<&Run> {
        let same_work = |run: &&Run| {
            (run.contender.workload, run.contender.history) == (contender.workload, contender.history)
        };
        let runs: Vec<_> = self.saved.strategies().filter(same_work).collect();
        let same = runs.iter().find(|run| run.contender.strategy == contender.strategy);
        let only = if runs.len() == 1 { runs.first() } else { None };
        same.or(only).copied()
    }

    /// Fails unless the baseline is from the same kind of server, since each kind counts its work in its own way.
    pub fn require_server(&self, server: &str) -> Result<()> {
        if self.saved.server.split(' ').next() == server.split(' ').next() {
            Ok(())
        } else {
            Err(Error::invalid(format!("{} is from {}, and this is {server}", self.file, self.saved.server)))
        }
    }

    pub fn judge(&self, results: &mut Results) {
        let mut findings = Vec::new();
        let mut notes = Vec::new();
        for (run, saved) in
            results.strategies().filter_map(|run| Some((run, self.counterpart(&run.contender)?)))
        {
            let name = &run.contender.name;
            // The floor has no part of flatload in it, so it shows how much slower the machine is today.
            let floors = results.floor_of(run).zip(self.saved.floor_of(saved));
            let slowness = floors.and_then(|(now, then)| now.times(then)).unwrap_or(1.0).max(1.0);
            if run.totals().len() < LEAST_DAYS {
                notes.push(format!(
                    "{name}: time is not judged, as it takes {} days to show its noise",
                    LEAST_DAYS + 1
                ));
            } else if slowness > 1.0 + OWN_TIME {
                notes.push(format!("{name}: the floor takes {slowness:.2} times as long as in the baseline, and so may each step"));
            }
            let comparison = Comparison { slowness, whole_day: Cost::typical(&saved.totals()) };
            let steps = run.step_names().into_iter().map(|(table, step)| {
                (
                    format!("{table} {step}").trim().to_owned(),
                    run.costs_of(table, step),
                    saved.costs_of(table, step),
                )
            });
            for (step, now, then) in steps.chain([(WHOLE_DAY.to_owned(), run.totals(), saved.totals())]) {
                findings.extend(
                    comparison.rises(&now, &then).iter().map(|rise| format!("{name}: {step}: {rise}")),
                );
            }
        }
        results.findings.extend(findings);
        results.notes.extend(notes);
    }
}

fn described(Contender { strategy, history, workload, .. }: &Contender) -> String {
    format!(
        "{strategy} at --scale {} --seed {} --history {history} --change-rate {} --sales-times {} --customers-times {}",
        workload.scale, workload.seed, workload.change_rate, workload.sales_times, workload.customers_times
    )
}

struct Comparison {
    slowness: f64,
    whole_day: Cost,
}

impl Comparison {
    /// Each side has a cost for each ordinary day.
    fn rises(&self, now: &[Cost], then: &[Cost]) -> Vec<String> {
        let [new, old] = [now, then].map(|costs| Cost::typical(costs).figures());
        let mut rises = Vec::new();
        for (at, what) in [(1, "read"), (2, "written")] {
            if new[at] > old[at] + (OWN_ROWS * old[at]).max(DAYS_ROWS * self.whole_day.figures()[at]) {
                rises.push(format!("{} rows {what}, and {} in the baseline", new[at], old[at]));
            }
        }
        let [new_noise, old_noise] = [now, then]
            .map(|costs| spread(&costs.iter().map(|cost| cost.seconds).collect::<Vec<_>>()).unwrap_or(0.0));
        let limit =
            self.slowness * (old[0] * (1.0 + OWN_TIME) + SPREADS * old_noise) + SPREADS * new_noise + SECONDS;
        if now.len() >= LEAST_DAYS && new[0] > limit {
            rises.push(format!(
                "{:.2} s, and {:.2} s in the baseline; noise explains up to {limit:.2} s",
                new[0], old[0]
            ));
        }
        rises
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::Work;
    use crate::tools::bench::Workload;

    fn costs(seconds: &[f64], rows_read: u64) -> Vec<Cost> {
        let work = Work { rows_read, rows_written: 0 };
        seconds.iter().map(|&seconds| Cost { seconds, work, peak_memory_bytes: None }).collect()
    }

    fn rises(now: &[Cost], then: &[Cost], slowness: f64) -> Vec<String> {
        Comparison { slowness, whole_day: costs(&[9.0], 50_000)[0] }.rises(now, then)
    }

    #[test]
    fn time_counts_only_beyond_the_noise_of_both_runs_and_of_the_machine() {
        let steady = costs(&[1.0, 1.01, 0.99], 0);
        let noisy = costs(&[1.0, 1.4, 0.7], 0);
        let doubled = costs(&[2.0; 3], 0);
        assert_eq!(
            rises(&doubled, &steady, 1.0),
            ["2.00 s, and 1.00 s in the baseline; noise explains up to 1.33 s"]
        );
        assert!(rises(&doubled, &noisy, 1.0).is_empty());
        assert!(rises(&doubled, &steady, 2.0).is_empty());
        assert!(rises(&doubled[..2], &steady[..2], 1.0).is_empty());
    }

    #[test]
    fn the_first_format_stays_readable() {
        let saved = r#"{"format":1,"version":"0.1.0","server":"MySQL 8.4.2","cores":2,"equal":null,"notes":[],
            "findings":[],"runs":[{"name":"exchange","strategy":"exchange","history":0,"scale":1.0,"seed":1,
            "change_rate":10.0,"sales_times":1,"customers_times":1,"growth":[],"days":[{"day":"2010-01-01",
            "seconds":2.5,"rows_read":7,"rows_written":8,"peak_memory_bytes":null,"steps":[{"table":"","step":"commit",
            "kind":"rows","seconds":0.5,"rows_read":1,"rows_written":2,"peak_memory_bytes":9}]}]}]}"#;
        let contender = Contender {
            name: String::new(),
            strategy: "exchange".into(),
            history: 0,
            workload: Workload::FULL,
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |text: &str| {
            std::fs::write(&file, text).unwrap();
            Baseline::read(file.path(), std::slice::from_ref(&contender), 1)
        };
        let day = &read(&format!("\u{feff}{saved}")).unwrap().saved.runs[0].days[0];
        assert_eq!([day.cost.figures(), day.steps[0].cost.figures()], [[2.5, 7.0, 8.0], [0.5, 1.0, 2.0]]);
        let later = read(&saved.replace("\"format\":1", "\"format\":2"));
        assert!(later.is_err_and(|error| error.to_string().contains("upgrade flatload")));
    }

    #[test]
    fn a_counter_may_rise_a_tenth_or_by_a_trifle_of_the_day() {
        let rises = |now, then| rises(&costs(&[1.0], now), &costs(&[1.0], then), 1.0).len();
        assert_eq!(
            [rises(11_000, 10_000), rises(11_001, 10_000), rises(500, 0), rises(501, 0)],
            [0, 1, 0, 1]
        );
    }
}

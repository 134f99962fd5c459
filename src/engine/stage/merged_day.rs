//! A day of a fact whose rows the loader has merged with changes.

use chrono::NaiveDate;

use super::slice_stage::SliceStage;
use crate::db::{Sum, Totals};
use crate::engine::plan::Planner;
use crate::engine::runtime::{Executor, stream};
use crate::error::Result;
use crate::model::{Fact, Rows, unpack};
use crate::spill::Spool;
use crate::step::StepName;

pub struct MergedDay {
    pub day: NaiveDate,
    /// How many rows the table has on the day now.
    pub present: u64,
    rows: Spool,
    /// The running sums, each after the position of its column.
    sums: Vec<(usize, Sum)>,
}

impl MergedDay {
    pub fn new(fact: &Fact, day: NaiveDate) -> Self {
        let sums = fact.summed_columns().map(|position| (position, Sum::default())).collect();
        Self { day, present: 0, rows: Spool::default(), sums }
    }

    pub fn push(&mut self, packed: &[u8]) -> Result<()> {
        let values: Vec<_> = unpack(packed).collect();
        for (position, sum) in &mut self.sums {
            sum.add(values[*position]);
        }
        self.rows.push(packed)
    }

    pub fn totals(&self) -> Totals {
        Totals { rows: self.rows.len(), sums: self.sums.iter().map(|(_, sum)| sum.clone().total()).collect() }
    }
}

/// Fills a stage for each partition that the `days` fall in. They must be in order.
pub fn stage(
    executor: &Executor,
    planner: Planner,
    position: usize,
    days: Vec<MergedDay>,
) -> Result<Vec<SliceStage>> {
    let fact = &planner.warehouse.facts[position];
    let pieces = planner.pieces(fact, &days.iter().map(|merged| merged.day).collect());
    let mut days = days.into_iter().peekable();
    let mut stages = Vec::new();
    for piece in pieces {
        let plan = planner.for_piece(piece).fact(fact);
        let mut stage = SliceStage::new(position, piece, &plan);
        stage.create(executor, &plan)?;
        executor.timed(&fact.name, StepName::Load, |effort| {
            let mut sent = 0;
            stream(executor.target, plan.staging.inlet(), &mut Rows::default(), effort, |writer| {
                while let Some(merged) = days.next_if(|merged| piece.days.contains(merged.day)) {
                    let totals = merged.totals();
                    sent += totals.rows;
                    stage.days.push(merged.day);
                    let present = stage.present.get_or_insert_default();
                    if merged.present > 0 {
                        present.insert(merged.day, Totals { rows: merged.present, sums: Vec::new() });
                    }
                    stage.send_all(writer, merged.rows)?;
                    stage.end_day(merged.day, totals)?;
                }
                writer.flush()
            })?;
            effort.rows = Some(sent);
            Ok(())
        })?;
        stages.push(stage);
    }
    Ok(stages)
}

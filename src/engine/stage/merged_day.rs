//! A day of a fact whose rows the loader has merged with changes.

use chrono::NaiveDate;

use super::slice_stage::SliceStage;
use crate::db::{Sum, Totals};
use crate::engine::plan::{Piece, Planner, Staging};
use crate::engine::runtime::{Executor, stream};
use crate::error::Result;
use crate::model::{Rows, unpack};
use crate::spill::{Reader, Spool};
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
    pub fn new(staging: &Staging, day: NaiveDate) -> Self {
        let position = |column| staging.table.columns.iter().position(|own| own == column);
        let sums =
            staging.summed.iter().filter_map(position).map(|position| (position, Sum::default())).collect();
        Self { day, present: 0, rows: Spool::default(), sums }
    }

    pub fn push(&mut self, packed: &[u8]) -> Result<()> {
        let values: Vec<_> = unpack(packed).collect();
        for (position, sum) in &mut self.sums {
            sum.add(values[*position]);
        }
        self.rows.push(packed)
    }

    pub fn into_reader(self) -> Result<Reader> {
        self.rows.into_reader()
    }

    pub fn totals(&self) -> Totals {
        Totals { rows: self.rows.len(), sums: self.sums.iter().map(|(_, sum)| sum.clone().total()).collect() }
    }
}

/// Fills the piece's stage with its `days`, which must be in order.
pub fn stage(
    executor: &Executor,
    planner: Planner,
    (position, piece): (usize, Piece),
    days: Vec<MergedDay>,
) -> Result<SliceStage> {
    let plan = planner.for_piece(piece).fact(&planner.warehouse.facts[position]);
    let mut stage = SliceStage::new(position, piece, &plan);
    stage.create(executor, &plan)?;
    executor.timed(&plan.fact.name, StepName::Load, |effort| {
        let mut sent = 0;
        stream(executor.target, plan.staging.inlet(), &mut Rows::default(), effort, |writer| {
            for merged in days {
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
    Ok(stage)
}

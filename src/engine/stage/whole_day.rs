//! Days of a fact whose rows the loader has put together, and their stages.

use chrono::NaiveDate;

use super::check::Filled;
use super::fitting;
use super::groups::Groups;
use crate::db::{Sum, Totals};
use crate::engine::plan::Planner;
use crate::engine::runtime::Executor;
use crate::engine::runtime::parallel::stream;
use crate::error::Result;
use crate::model::{Fact, Rows, unpack};
use crate::spill::Spool;

pub struct WholeDay {
    pub day: NaiveDate,
    /// How many rows the table has on it now.
    pub present: u64,
    rows: Spool,
    sums: Vec<(usize, Sum)>,
}

impl WholeDay {
    pub fn new(fact: &Fact, day: NaiveDate) -> Self {
        let sums = fact.summed_columns().map(|position| (position, Sum::default())).collect();
        Self { day, present: 0, rows: Spool::default(), sums }
    }

    pub fn push(&mut self, packed: &[u8]) -> Result<()> {
        let values: Vec<_> = unpack(packed).collect();
        self.sums.iter_mut().for_each(|(position, sum)| sum.add(values[*position]));
        self.rows.push(packed)
    }

    pub fn totals(&self) -> Totals {
        Totals { rows: self.rows.len(), sums: self.sums.iter().map(|(_, sum)| sum.clone().total()).collect() }
    }
}

/// Fills a stage for each partition that the `days`, which are in order, fall in.
pub fn stage(executor: &Executor, planner: Planner, fact: &Fact, days: Vec<WholeDay>) -> Result<Vec<Filled>> {
    let pieces = planner.pieces(fact, &days.iter().map(|whole| whole.day).collect());
    let mut days = days.into_iter().peekable();
    let fill = |piece| {
        let plan = planner.fact(fact, piece);
        let mut filled = Filled {
            piece: Some(piece),
            groups: Groups::for_plan(&plan),
            has_stage: true,
            ..Filled::default()
        };
        fitting::create_stage(executor, &mut executor.target.database.session()?, &plan.staging)?;
        executor.timed(&fact.name, plan.load().name, |effort| {
            stream(executor.target, plan.staging.inlet(), &mut Rows::default(), effort, |writer| {
                while let Some(whole) = days.next_if(|whole| piece.days.contains(whole.day)) {
                    let (day, present) = (whole.day, Totals { rows: whole.present, sums: Vec::new() });
                    filled.days.push(day);
                    filled
                        .present
                        .get_or_insert_default()
                        .extend((present.rows > 0).then_some((day, present)));
                    filled.sent.extend(Some((day, whole.totals())).filter(|(_, totals)| totals.rows > 0));
                    let mut rows = whole.rows.into_reader()?;
                    while let Some(row) = rows.next()? {
                        filled.send(writer, &unpack(row).collect::<Vec<_>>())?;
                    }
                    filled.end_day(day)?;
                }
                writer.flush()
            })?;
            effort.rows = Some(filled.sent.values().map(|totals| totals.rows).sum());
            Ok(())
        })?;
        Ok(filled)
    };
    pieces.into_iter().map(fill).collect()
}

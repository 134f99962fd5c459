//! The stage of one slice while it is being filled. Rows reach it in two ways: the loader sends them, or the server copies
//! them.

use chrono::NaiveDate;

use super::delta::DimensionDelta;
use super::groups::Groups;
use crate::db::{Session, Totals, TotalsByDay};
use crate::engine::plan::{FactPlan, KeptTable, Piece, Planner, Slice, Staging};
use crate::engine::runtime::{BulkWriter, Executor};
use crate::error::{Error, Result};
use crate::journal::{Counts, Load};
use crate::model::{DateRange, Days, Value};
use crate::spill::Spool;
use crate::step::Step;

/// A batch whose stages have all their rows.
#[derive(Default)]
pub struct Staged {
    /// Each delta comes after the position of its dimension.
    pub deltas: Vec<(usize, DimensionDelta)>,
    pub stages: Vec<SliceStage>,
}

pub struct SliceStage {
    /// The fact's position in the warehouse.
    pub fact: usize,
    pub piece: Piece,
    /// The days whose rows it replaces.
    pub days: Days,
    /// The fact's rows on those days, if they have been counted.
    pub present: Option<TotalsByDay>,
    /// Whether the table exists. Days that have neither old nor new rows need none.
    pub is_created: bool,
    pub contents: Contents,
}

pub enum Contents {
    /// Rows that the loader has accounted for. The aggregates are computed from them.
    New {
        /// What the stage must add up to.
        totals: TotalsByDay,
        /// For each aggregate, its groups if the loader adds them up.
        groups: Vec<Option<Groups>>,
    },
    /// Rows that the tables have had before, or none. For each aggregate that is restored too, it has the steps that copy
    /// its rows.
    Restored { aggregates: Vec<Option<Vec<Step>>> },
    /// A few rows of one day. An aggregate without a patch is grouped again from the patched facts.
    Patched { fact: StagedPatch, aggregates: Vec<Option<StagedPatch>> },
}

/// A patch that is in its table, and checked.
pub struct StagedPatch {
    /// What the day will add up to.
    pub totals: Totals,
    /// How many rows go, and how many come.
    pub rows: [u64; 2],
}

impl SliceStage {
    /// A stage for the loader's rows. It has no days yet, and its table is not created yet.
    pub fn new(fact: usize, piece: Piece, plan: &FactPlan) -> Self {
        let contents = Contents::New { totals: TotalsByDay::new(), groups: Groups::for_plan(plan) };
        Self { fact, piece, days: Days::default(), present: None, is_created: false, contents }
    }

    /// Fills a stage for each piece of the slice with the rows that were `kept`, or with none. They are copied and not
    /// exchanged back, so they stay whole until the commit, and fit a table that has gained an index since.
    pub fn restore(
        executor: &Executor,
        planner: Planner,
        slice: &Slice,
        kept: Option<&[KeptTable]>,
    ) -> Result<Vec<Self>> {
        let fact = &planner.warehouse.facts[slice.fact];
        let mut stages = Vec::new();
        // Days that had a partition each may share one by now.
        for piece in planner.pieces(fact, &slice.days) {
            let plan = planner.for_piece(piece).fact(fact);
            let days = slice.days.within(piece.days);
            let aggregates =
                plan.aggregates.iter().map(|aggregate| aggregate.staging.restore(kept, &days)).collect();
            let contents = Contents::Restored { aggregates };
            let mut stage =
                Self { fact: slice.fact, piece, days, present: None, is_created: false, contents };
            stage.copy(executor, &plan, &plan.staging.restore(kept, &stage.days).unwrap_or_default())?;
            stages.push(stage);
        }
        Ok(stages)
    }

    /// An empty stage for the batch's first day of a fact that a later batch loads again. Its load says that it has no input.
    pub fn emptying(
        executor: &Executor,
        planner: Planner,
        fact: usize,
        loads: &mut Vec<Load>,
    ) -> Result<Self> {
        let day = planner.batch.days.start;
        let piece = Piece::whole(DateRange::day(day));
        let plan = planner.for_piece(piece).fact(&planner.warehouse.facts[fact]);
        let mut stage = Self { days: piece.days.into(), ..Self::new(fact, piece, &plan) };
        stage.create(executor, &plan)?;
        stage.end_day(day, Totals::default())?;
        loads.push(Load { is_complete: false, ..Load::new(&plan.fact.name, day, None, Counts::default()) });
        Ok(stage)
    }

    /// Creates the table, unless that has been done.
    pub fn create(&mut self, executor: &Executor, plan: &FactPlan) -> Result<()> {
        if !self.is_created {
            self.is_created = true;
            create_stage(executor, &mut executor.target.database.session()?, &plan.staging)?;
        }
        Ok(())
    }

    /// Has the server copy rows into the stage.
    pub fn copy(&mut self, executor: &Executor, plan: &FactPlan, copies: &[Step]) -> Result<()> {
        self.create(executor, plan)?;
        // The loader does not see these rows, so it cannot add up the aggregates.
        if let Contents::New { groups, .. } = &mut self.contents {
            groups.fill_with(|| None);
        }
        executor.execute_all(&mut executor.target.database.session()?, copies)
    }

    /// Sends one row, and adds it to the aggregates' groups.
    pub fn send(&mut self, writer: &mut BulkWriter, row: &[Value]) -> Result<()> {
        if let Contents::New { groups, .. } = &mut self.contents {
            for groups in groups.iter_mut().flatten() {
                groups.add(row);
            }
        }
        writer.push(row.iter().copied())
    }

    /// Sends rows that have waited on disk.
    pub fn send_all(&mut self, writer: &mut BulkWriter, rows: Spool) -> Result<()> {
        rows.into_reader()?.each_chunk(|chunk| {
            let mut values = Vec::new();
            for row in chunk.iter() {
                values.clear();
                values.extend(row);
                self.send(writer, &values)?;
            }
            Ok(())
        })
    }

    /// Records what a day's rows add up to. Call it once the stage has all of them.
    pub fn end_day(&mut self, day: NaiveDate, day_totals: Totals) -> Result<()> {
        let Contents::New { totals, groups } = &mut self.contents else { return Ok(()) };
        if day_totals.rows > 0 {
            totals.insert(day, day_totals);
        }
        groups.iter_mut().flatten().try_for_each(|groups| groups.end_day(day))
    }
}

/// Gives a filled stage of about so many `rows` its indexes and statistics.
pub fn finish_stage(executor: &Executor, session: &mut Session, staging: &Staging, rows: u64) -> Result<()> {
    let publisher = session.publisher();
    let settings = publisher.settings_for_stage(rows).filter(|_| !staging.swap().state.indexes.is_empty());
    session.holding(settings, |session| publisher.finish_stage(executor, session, staging.swap()))
}

/// Makes the empty stage of a fact or an aggregate.
pub fn create_stage(executor: &Executor, session: &mut Session, staging: &Staging) -> Result<()> {
    if !staging.is_made_for_exchange() {
        return executor.execute(session, &staging.create_plain_stage()).map(drop);
    }
    executor.execute_all(session, staging.add_interval_partition().as_slice())?;
    session.publisher().create_stage(executor, session, staging.new_stage())
}

/// Fails unless the stage adds up to what was sent. That also proves that every staged row belongs in the partition, which
/// the exchange does not check.
pub fn reconcile(table: &str, sent: &TotalsByDay, staged: &TotalsByDay) -> Result<()> {
    let Some(day) = sent.keys().chain(staged.keys()).find(|day| sent.get(day) != staged.get(day)) else {
        return Ok(());
    };
    let [sent, staged] = [sent, staged].map(|totals| {
        let totals = totals.get(day).cloned().unwrap_or_default();
        let sums: Vec<_> = totals.sums.iter().map(|sum| sum.to_plain_string()).collect();
        format!("{} rows with the sums [{}]", totals.rows, sums.join(", "))
    });
    Err(Error::failed(format!("{table}: {sent} were sent for {day}, but the stage holds {staged}")))
}

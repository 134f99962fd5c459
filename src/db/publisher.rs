//! Publishing a slice of a table: how a stage is made, finished and put in its partition's place.
//!
//! This is the seam between the servers. Each has a `Publisher`, which gives its steps for a plan without any I/O, and
//! runs those same steps through a `StepRunner`.

use std::borrow::Cow;

use super::{Breach, Housing, Patched, Session, Sql, StepRunner, Table, TableLock, TableState};
use crate::error::{Error, Result};
use crate::model::{Column, DateRange, Days};
use crate::step::{Step, StepName};

/// The condition of the steps that make up for a refused exchange.
pub const EXCHANGE_REFUSED: &str = "the server refuses the exchange";

/// A stage and the partition that it is exchanged with. The journal holds all of this but the table's state.
#[derive(Clone, Copy)]
pub struct Swap<'a> {
    pub table: &'a str,
    pub state: &'a TableState,
    pub period: DateRange,
    pub stage: &'a str,
}

/// A stage that is to be made for an exchange.
#[derive(Clone, Copy)]
pub struct NewStage<'a> {
    pub swap: Swap<'a>,
    /// The table with all the columns and the key that the catalogue shows, as `TableState::twin` gives it. Its name does
    /// not matter.
    pub twin: &'a Table,
    /// The table that takes the loader's rows first, where `Capabilities::lands_rows` asks for one.
    pub landing: Option<&'a Table>,
}

/// The rows of a stage that are to replace some days of its table.
#[derive(Clone, Copy)]
pub struct NewRows<'a> {
    /// The table as the warehouse file declares it.
    pub table: &'a Table,
    pub date: &'a Column,
    pub days: &'a Days,
    /// Whether the table has had these rows before, and gets them back.
    pub are_restored: bool,
}

/// How a stage differs from its partition, such as by their row counts.
///
/// An exchange is its own inverse, so one whose reply was lost must not simply be repeated. The journal records the
/// fingerprints beforehand, and afterwards they show whether the two sides have changed places.
#[derive(Clone, Debug, PartialEq)]
pub struct SwapFingerprints {
    /// One of `Publisher::fingerprint_kinds`. The journal stores it in the column `witness`.
    pub kind: String,
    pub stage: Option<String>,
    pub partition: Option<String>,
}

impl SwapFingerprints {
    /// Whether the two sides have changed places since they had the fingerprints `before`.
    pub fn is_reverse_of(&self, before: &Self) -> bool {
        self.stage == before.partition && self.partition == before.stage
    }
}

/// A swap that is about to be exchanged.
#[derive(Clone, Copy)]
pub struct PendingExchange<'a> {
    pub swap: Swap<'a>,
    /// What the two sides looked like before any exchange. None if they held the same rows.
    pub fingerprints: Option<&'a SwapFingerprints>,
}

/// An exchange that the server would not do in any way. The stage still has its rows.
pub struct Refusal<'a> {
    pub swap: Swap<'a>,
    pub error: Error,
    /// What in the table's own design makes the server find it unlike any stage, where that is known.
    pub defect: Option<String>,
}

/// Gives a partition its stage's rows as an exchange would, but by DML, which hides no rows from open snapshots.
pub struct CopyIn {
    /// Makes the empty table for the partition's former rows. It is DDL, and has no SQL if those are not kept.
    pub prepare: Step,
    /// Saves and replaces the partition's rows. It must run in one transaction.
    pub publish: Step,
    /// Takes the place of `Dialect::analyze_published`, since no statistics have come with the rows.
    pub analyze: Vec<Sql>,
}

/// The methods that take no session do no I/O. The lists of steps leave out those that would have no SQL.
pub trait Publisher: Sync {
    /// The statements that make an empty table which can be exchanged with the swap's partition once it is indexed.
    fn stage_ddl(&self, twin: &Table, swap: Swap) -> Vec<Sql>;

    /// The steps of `create_stage`.
    fn creation_steps(&self, stage: NewStage) -> Vec<Step>;
    /// Makes an empty stage, and its landing table if it has one.
    fn create_stage(&self, runner: &dyn StepRunner, session: &mut Session, stage: NewStage) -> Result<()> {
        runner.execute_all(session, &self.creation_steps(stage))
    }

    /// The steps of `finish_stage`.
    fn stage_steps(&self, swap: Swap) -> Vec<Step>;
    /// The settings under which a stage of about this many rows is indexed most quickly, unless the session's own will do.
    fn settings_for_stage(&self, _rows: u64) -> Option<TableLock> {
        None
    }
    /// Compresses and indexes a filled stage, and gathers its statistics.
    fn finish_stage(&self, runner: &dyn StepRunner, session: &mut Session, swap: Swap) -> Result<()> {
        runner.execute_all(session, &self.stage_steps(swap))
    }

    /// The queries for what an INSERT of these rows would check, and an exchange does not. They belong in the batch's
    /// transaction, which sees its own dimension rows.
    fn breaches(&self, _swap: Swap, _rows: NewRows) -> Vec<Breach> {
        Vec::new()
    }

    /// Deletes the rows that a patch of one day lists as going.
    fn delete_patched(&self, patched: Patched) -> Sql;

    /// The steps of `exchange`. Where only the catalogue can tell a step's SQL, it has the SQL that is expected.
    fn exchange_steps(&self, swaps: &[Swap]) -> Vec<Step>;
    /// Exchanges a fact and its aggregates, at one moment where the server can keep readers out of all of them. `main`
    /// holds the writer lock, and the dimensions must have committed.
    fn exchange<'s>(
        &self,
        runner: &dyn StepRunner,
        main: &mut Session,
        group: &[PendingExchange<'s>],
    ) -> Result<Vec<Refusal<'s>>>;
    /// Does what a command that died during `exchange` may have left undone. It is safe to repeat.
    fn clean_up_exchange(
        &self,
        _runner: &dyn StepRunner,
        _session: &mut Session,
        _swap: Swap,
        _has_new_rows: bool,
    ) -> Result<()> {
        Ok(())
    }

    /// The way to publish where the snapshot guard rules out an exchange, or the server refuses one. `former` names the
    /// table that is to keep the old rows. None on a server where neither can happen.
    fn copy_in(&self, swap: Swap, former: Option<&str>) -> Option<CopyIn>;
    /// Moves a partition's rows into an empty stage, in place of a refused exchange with an archive. It must run in one
    /// transaction. None where the server has no such way.
    fn copy_out(&self, _swap: Swap) -> Option<Step> {
        None
    }
    /// Whether the server has turned down an exchange, or a step towards one, that another way can make up for.
    fn is_refusal(&self, error: &Error) -> bool;

    /// The ways to tell a stage from its partition, the cheapest first. If none does, the two hold the same rows.
    fn fingerprint_kinds(&self) -> &'static [&'static str];
    fn fingerprints(&self, session: &mut Session, swap: Swap, kind: &str) -> Result<SwapFingerprints>;
    /// How the swap's partition is stored, or the one that it will be split from. None if the table's own housing applies.
    fn housing(&self, _session: &mut Session, _swap: Swap) -> Result<Option<Housing>> {
        Ok(None)
    }
}

impl dyn Publisher + '_ {
    /// The cheapest fingerprints that tell the stage from the partition. None if the two hold the same rows.
    pub fn find_fingerprints(&self, session: &mut Session, swap: Swap) -> Result<Option<SwapFingerprints>> {
        for kind in self.fingerprint_kinds() {
            let fingerprints = self.fingerprints(session, swap, kind)?;
            if fingerprints.stage != fingerprints.partition {
                return Ok(Some(fingerprints));
            }
        }
        Ok(None)
    }

    /// Like `exchange`, for a load. It warns of each refusal, and returns the stages that the caller must copy in.
    pub fn publish<'s>(
        &self,
        runner: &dyn StepRunner,
        main: &mut Session,
        group: &[PendingExchange<'s>],
    ) -> Result<Vec<&'s str>> {
        let mut refused_stages = Vec::new();
        for Refusal { swap, error, defect } in self.exchange(runner, main, group)? {
            let why = match defect {
                Some(defect) => format!("{}: {defect}", swap.table),
                None => error.to_string(),
            };
            if swap.state.forbids_dml() {
                runner.warn(format!("the exchange was refused, and the table takes no DML: {why}"));
            } else {
                runner.warn(format!("rows were copied in, not exchanged: {why}"));
            }
            refused_stages.push(swap.stage);
        }
        Ok(refused_stages)
    }

    /// The statements that give a stage its indexes, and nothing else.
    pub fn index_ddl(&self, swap: Swap) -> Vec<Sql> {
        let steps = self.stage_steps(swap).into_iter();
        steps.filter(|step| step.name == StepName::Index).flat_map(|step| step.sql).collect()
    }

    /// The exchange that is tried first, without the steps around it.
    pub fn first_exchange(&self, swap: Swap) -> Step {
        let mut steps = self.exchange_steps(&[swap]).into_iter();
        steps.find(|step| step.name == StepName::Exchange).expect("every publisher exchanges")
    }

    /// Makes an empty stage, indexes it and exchanges it. With an empty partition, that shows whether the server agrees.
    pub fn trial_exchange(&self, twin: &Table, swap: Swap) -> Step {
        let sql = [self.stage_ddl(twin, swap), self.index_ddl(swap), self.first_exchange(swap).sql].concat();
        Step::new(
            swap.table,
            StepName::TrialExchange,
            "the table has been altered since its last exchange",
            sql,
        )
    }
}

impl<'a> Session<'a> {
    pub fn publisher(&self) -> &'a dyn Publisher {
        self.dialect().publisher()
    }

    /// The table's state, with the housing of the swap's own partition.
    pub fn state_for<'s>(&mut self, swap: Swap<'s>) -> Result<Cow<'s, TableState>> {
        Ok(match self.publisher().housing(self, swap)? {
            Some(housing) => Cow::Owned(TableState { housing, ..swap.state.clone() }),
            None => Cow::Borrowed(swap.state),
        })
    }
}

/// How one try at an exchange has ended.
pub(super) enum Attempt {
    Exchanged,
    /// The server gave an error, yet the two sides have changed places.
    ExchangedDespiteError,
    Refused(Error),
}

impl PendingExchange<'_> {
    /// An error does not prove that nothing was exchanged, and the next way would then bring the old rows back. So the
    /// fingerprints are compared after a refusal.
    pub(super) fn attempt(
        self,
        runner: &dyn StepRunner,
        session: &mut Session,
        step: &Step,
    ) -> Result<Attempt> {
        let Some(refusal) = runner.attempt(session, step)? else { return Ok(Attempt::Exchanged) };
        if let Some(before) = self.fingerprints
            && session.publisher().fingerprints(session, self.swap, &before.kind)?.is_reverse_of(before)
        {
            runner.warn(format!("the exchange took place despite an error: {refusal}"));
            return Ok(Attempt::ExchangedDespiteError);
        }
        Ok(Attempt::Refused(refusal))
    }
}

/// The steps that every server has, each with its name and its reason. Only their SQL differs.
pub(super) mod steps {
    use super::NewStage;
    use crate::db::{Dialect, Sql, Swap};
    use crate::step::{Step, StepName};

    /// `sql` makes the stage itself.
    pub fn create_stage(dialect: &dyn Dialect, stage: NewStage, mut sql: Vec<Sql>) -> Step {
        if let Some(landing) = stage.landing {
            sql.extend(dialect.create_table(landing));
        }
        let why = "rows go fastest into an empty table with no secondary index, and readers see none of it";
        Step::new(stage.swap.table, StepName::CreateStage, why, sql)
    }

    pub fn index(swap: Swap, sql: Vec<Sql>) -> Step {
        Step::new(swap.table, StepName::Index, "one sorted build is quicker than upkeep row by row", sql)
    }

    pub fn statistics(swap: Swap, sql: Vec<Sql>) -> Step {
        Step::new(swap.table, StepName::Statistics, "they are gathered on the new rows alone", sql)
    }

    pub fn exchange(swap: Swap, sql: Sql) -> Step {
        let why = "the stage becomes the partition at once, and no row is copied";
        Step::new(swap.table, StepName::Exchange, why, vec![sql])
    }

    pub fn with_sql(steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
        steps.into_iter().filter(|step| !step.sql.is_empty()).collect()
    }
}

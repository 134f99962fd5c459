//! How Oracle publishes a slice: give the stage its table's constraints, exchange it, fall back to an exchange without
//! indexes, repair those, and drop the constraints again.
//!
//! Whatever the server refuses of a stage is left out with a warning, since a copy can publish any stage.

use super::Oracle;
use super::errors::is_lasting;
use super::sql::global_upkeep;
use crate::db::publisher::{Attempt, EXCHANGE_REFUSED, steps};
use crate::db::{
    Breach, Change, CopyIn, Dialect, Filter, Housing, NewRows, NewStage, Patched, PendingExchange, Publisher,
    Refusal, Session, Sql, StepRunner, Swap, SwapFingerprints, Table,
};
use crate::error::{Error, ErrorKind, Result};
use crate::step::{Step, StepName};

impl Publisher for Oracle {
    /// A fact's key may have no index, so the optimizer chooses between probes and one pass over the day.
    fn delete_patched(&self, Patched { table, like, date, days, patch }: Patched) -> Sql {
        let common = self.common();
        let key = common.names(&like.primary_key);
        let listed = format!(
            "({key}) IN (SELECT {key} FROM {} WHERE {})",
            self.table(patch),
            common.is_change(Change::Delete)
        );
        common.delete(table, &[Filter::On(date, days), Filter::Sql(&listed)])
    }

    fn stage_ddl(&self, _twin: &Table, swap: Swap) -> Vec<Sql> {
        self.stage_statements(swap)
    }

    fn creation_steps(&self, stage: NewStage) -> Vec<Step> {
        let plain = self.plain_stage_step(stage).only_if("the server refuses a stage like the partition");
        vec![self.creation_step(stage), plain]
    }

    fn create_stage(&self, runner: &dyn StepRunner, session: &mut Session, stage: NewStage) -> Result<()> {
        let state = session.state_for(stage.swap)?;
        let stage = NewStage { swap: Swap { state: &state, ..stage.swap }, ..stage };
        let Some(refusal) = attempt_on_stage(runner, session, &self.creation_step(stage))? else {
            return Ok(());
        };
        let mut plain = self.plain_stage_step(stage);
        // The refusal may have come after the first statement.
        if session.has_table(stage.swap.stage)? {
            plain.sql.insert(0, self.drop_table(stage.swap.stage));
        }
        runner.execute(session, &plain)?;
        runner.warn(format!("a plain table is the stage, as one like the partition was refused: {refusal}"));
        Ok(())
    }

    fn stage_steps(&self, swap: Swap) -> Vec<Step> {
        steps::with_sql(self.finishing_steps(swap))
    }

    fn finish_stage(&self, runner: &dyn StepRunner, session: &mut Session, swap: Swap) -> Result<()> {
        let state = session.state_for(swap)?;
        let swap = Swap { state: &state, ..swap };
        let [compress, index, statistics] = self.finishing_steps(swap);
        if let Some(refusal) = attempt_on_stage(runner, session, &compress)? {
            runner.warn(format!("the new rows are not compressed: {refusal}"));
        }
        if let Some(refusal) = attempt_on_stage(runner, session, &index)? {
            // Queries now check what the stage's unique indexes would have checked.
            Breach::require_none(runner, session, swap.table, &self.index_breaches(swap))?;
            runner.warn(format!("the stage lacks an index: {refusal}"));
        }
        if let Some(refusal) = attempt_on_stage(runner, session, &statistics)? {
            runner.warn(format!("the stage has no statistics: {refusal}"));
        }
        Ok(())
    }

    fn breaches(&self, swap: Swap, rows: NewRows) -> Vec<Breach> {
        self.constraint_breaches(swap, rows)
    }

    fn exchange_steps(&self, swaps: &[Swap]) -> Vec<Step> {
        let mut steps = Vec::new();
        for &swap in swaps {
            steps.push(self.constrain_step(swap));
            let mut without_indexes = vec![self.exchange_without_indexes(swap)];
            without_indexes.extend(repair_steps(swap, self.expected_index_repairs(swap)));
            if swap.state.twins_all_indexes() {
                steps.push(self.exchange_with_indexes(swap));
                steps.extend(without_indexes.into_iter().map(|step| step.only_if(EXCHANGE_REFUSED)));
            } else {
                steps.extend(without_indexes);
            }
            steps.push(unconstrain_step(swap, self.expected_mirror_drops(swap)));
        }
        steps::with_sql(steps)
    }

    /// No lock outlasts DDL here, so the tables change one after another.
    fn exchange<'s>(
        &self,
        runner: &dyn StepRunner,
        main: &mut Session,
        group: &[PendingExchange<'s>],
    ) -> Result<Vec<Refusal<'s>>> {
        let mut refusals = Vec::new();
        for &pending in group {
            if let Some(error) = self.exchange_under_constraints(runner, main, pending)? {
                refusals.push(Refusal { swap: pending.swap, error, defect: None });
            }
        }
        Ok(refusals)
    }

    fn clean_up_exchange(
        &self,
        runner: &dyn StepRunner,
        session: &mut Session,
        swap: Swap,
        has_new_rows: bool,
    ) -> Result<()> {
        if has_new_rows {
            self.repair_indexes(runner, session, swap)?;
        }
        self.unconstrain(runner, session, swap)
    }

    fn copy_in(&self, swap: Swap, former: Option<&str>) -> Option<CopyIn> {
        let step = |sql| Step::new(swap.table, StepName::CopyIn, "the exchange was refused", sql);
        Some(CopyIn {
            prepare: step(former.iter().map(|former| self.create_former(swap, former)).collect()),
            publish: step(self.copy_into_partition(swap, former)),
            analyze: self.analyze_published(swap),
        })
    }

    fn copy_out(&self, swap: Swap) -> Option<Step> {
        let why = format!("the exchange was refused, so the rows are moved to {}", swap.stage);
        Some(Step::new(swap.table, StepName::CopyOut, why, self.emptying(swap, Some(swap.stage))))
    }

    /// Oracle has dozens of numbers for an exchange that it will not do, and no list of them can be known to be whole.
    fn is_refusal(&self, error: &Error) -> bool {
        is_lasting(error)
    }

    fn fingerprint_kinds(&self) -> &'static [&'static str] {
        &["data object id"]
    }

    fn fingerprints(&self, session: &mut Session, swap: Swap, kind: &str) -> Result<SwapFingerprints> {
        let stage = self.stage_fingerprint(session, swap.stage)?;
        let partition = self.partition_fingerprint(session, swap)?;
        // Equal fingerprints would be taken for equal rows.
        if stage == partition {
            return Err(Error::failed(format!(
                "neither {} nor its partition has a data object id",
                swap.stage
            )));
        }
        Ok(SwapFingerprints { kind: kind.to_owned(), stage, partition })
    }

    fn housing(&self, session: &mut Session, swap: Swap) -> Result<Option<Housing>> {
        self.housing_of(session, swap)
    }
}

/// The course of one exchange. Each method that returns an `Option<Error>` gives the server's last refusal there.
impl Oracle {
    fn exchange_under_constraints(
        &self,
        runner: &dyn StepRunner,
        session: &mut Session,
        pending: PendingExchange,
    ) -> Result<Option<Error>> {
        let swap = pending.swap;
        let constrain = self.constrain_step(swap);
        if constrain.sql.is_empty() {
            return self.exchange_either_way(runner, session, pending);
        }
        // An earlier try may have left some of the constraints behind.
        self.unconstrain(runner, session, swap)?;
        let refusal = match runner.attempt(session, &constrain)? {
            None => self.exchange_either_way(runner, session, pending)?,
            refusal => refusal,
        };
        self.unconstrain(runner, session, swap)?;
        Ok(refusal)
    }

    /// Exchanges with the stage's indexes, or else without them, and then rebuilds the partition's.
    fn exchange_either_way(
        &self,
        runner: &dyn StepRunner,
        session: &mut Session,
        pending: PendingExchange,
    ) -> Result<Option<Error>> {
        let swap = pending.swap;
        let mut first_refusal = None;
        if swap.state.twins_all_indexes() {
            match pending.attempt(runner, session, &self.exchange_with_indexes(swap))? {
                Attempt::Exchanged => return Ok(None),
                Attempt::ExchangedDespiteError => {
                    return self.repair_indexes(runner, session, swap).map(|()| None);
                }
                Attempt::Refused(refusal) => first_refusal = Some(refusal),
            }
        }
        if let Attempt::Refused(refusal) =
            pending.attempt(runner, session, &self.exchange_without_indexes(swap))?
        {
            return Ok(Some(refusal));
        }
        if let Some(refusal) = first_refusal {
            runner.warn(format!("the partition's indexes were rebuilt, not exchanged: {refusal}"));
        }
        self.repair_indexes(runner, session, swap)?;
        Ok(None)
    }

    /// The rows are published by now, so an index that the server will not rebuild must not keep later days from loading.
    fn repair_indexes(&self, runner: &dyn StepRunner, session: &mut Session, swap: Swap) -> Result<()> {
        for step in repair_steps(swap, self.index_repairs(session, swap)?) {
            if let Some(refusal) = runner.attempt(session, &step)? {
                runner.warn(format!(
                    "an index is unusable for {} until you rebuild it: {refusal}",
                    swap.period
                ));
            }
        }
        Ok(())
    }

    /// A foreign key on the rows that were swapped out would keep their dimension rows from being deleted.
    fn unconstrain(&self, runner: &dyn StepRunner, session: &mut Session, swap: Swap) -> Result<()> {
        let step = unconstrain_step(swap, self.drop_mirrors(session, swap.stage)?);
        if let Some(refusal) = runner.attempt(session, &step)? {
            runner.warn(format!("{} keeps constraints until you drop them: {refusal}", swap.stage));
        }
        Ok(())
    }
}

/// Runs a step that a stage can do without. Gives the server's refusal, unless the rows are at fault.
fn attempt_on_stage(runner: &dyn StepRunner, session: &mut Session, step: &Step) -> Result<Option<Error>> {
    match runner.attempt(session, step)? {
        Some(error) if error.kind == ErrorKind::Refused => Err(error),
        refusal => Ok(refusal),
    }
}

/// The steps, which the plan and the run both take from here.
impl Oracle {
    fn creation_step(&self, stage: NewStage) -> Step {
        steps::create_stage(self, stage, self.stage_statements(stage.swap))
    }

    /// Makes a stage that has the table's columns, and nothing else.
    fn plain_stage_step(&self, stage: NewStage) -> Step {
        let plain = Table { primary_key: Vec::new(), ..stage.twin.stage(stage.swap.stage) };
        steps::create_stage(self, stage, self.create_table(&plain))
    }

    fn finishing_steps(&self, swap: Swap) -> [Step; 3] {
        let why = "the partition is compressed, and plain inserts are not";
        [
            Step::new(swap.table, StepName::Compress, why, self.stage_compression(swap)),
            steps::index(swap, self.stage_indexes(swap)),
            steps::statistics(swap, vec![self.stage_statistics(swap)]),
        ]
    }

    fn constrain_step(&self, swap: Swap) -> Step {
        let why = "an exchange demands the table's constraints of the stage, which loses them afterwards";
        Step::new(swap.table, StepName::AddConstraints, why, self.mirrors(swap))
    }

    pub(super) fn exchange_with_indexes(&self, swap: Swap) -> Step {
        self.exchange_step(swap, "INCLUDING")
    }

    /// It leaves the partition's local indexes unusable.
    pub(super) fn exchange_without_indexes(&self, swap: Swap) -> Step {
        self.exchange_step(swap, "EXCLUDING")
    }

    /// The server need not validate the rows, since the stage's days have been checked already.
    fn exchange_step(&self, swap: Swap, indexes: &str) -> Step {
        let sql = format!(
            "ALTER TABLE {} EXCHANGE {} WITH TABLE {} {indexes} INDEXES WITHOUT VALIDATION{}",
            self.table(swap.table),
            self.partition_for(swap.state, swap.period),
            self.table(swap.stage),
            global_upkeep(swap.state)
        );
        steps::exchange(swap, sql)
    }
}

/// Each statement is a step of its own, so that the refusal of one does not stop the others.
fn repair_steps(swap: Swap, statements: Vec<Sql>) -> Vec<Step> {
    let why = "the exchange could not bring the stage's indexes with it";
    statements
        .into_iter()
        .map(|sql| Step::new(swap.table, StepName::RebuildIndexes, why, vec![sql]))
        .collect()
}

fn unconstrain_step(swap: Swap, sql: Vec<Sql>) -> Step {
    Step::new(swap.table, StepName::DropConstraints, "only the exchange needs them", sql)
}

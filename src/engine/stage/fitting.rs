//! Makes a stage like its partition. What the server refuses of that is left out, since a copy can publish any stage.

use crate::db::{Breach, Session, Swap};
use crate::engine::plan::Staging;
use crate::engine::runtime::Executor;
use crate::error::{Error, ErrorKind, Result};
use crate::model::DateRange;
use crate::step::{Step, StepName};

/// Runs a step that a load can do without. Gives the server's refusal, unless the rows are at fault.
fn attempt(executor: &Executor, session: &mut Session, step: &Step) -> Result<Option<Error>> {
    match executor.attempt(session, step)? {
        Some(error) if error.kind == ErrorKind::Refused => Err(error),
        refusal => Ok(refusal),
    }
}

pub fn create_stage(executor: &Executor, session: &mut Session, staging: &Staging) -> Result<()> {
    if !staging.is_made_for_exchange() {
        return executor.execute(session, &staging.create_stage()).map(drop);
    }
    // The server chooses the tablespace of an interval partition when it makes it, which it can do in any order.
    if staging.state().interval.is_some() && !staging.state().has_own_layout() {
        executor.execute(session, &staging.add_partitions(&DateRange::day(staging.period.start).into()))?;
    }
    let state = session.state_for(staging.swap())?;
    let Some(refusal) = attempt(executor, session, &staging.create_stage_like(&state))? else {
        return Ok(());
    };
    let mut plain = staging.create_plain(&staging.twin);
    if session.describe(&staging.stage.name)?.is_some() {
        plain.sql.insert(0, session.dialect().drop_table(&staging.stage.name));
    }
    executor.execute(session, &plain)?;
    executor.warn(format!("a plain table is the stage, as one like the partition was refused: {refusal}"));
    Ok(())
}

/// Compresses and indexes a filled stage, and gathers its statistics.
pub fn index_stage(executor: &Executor, session: &mut Session, swap: Swap) -> Result<()> {
    let dialect = session.dialect();
    let state = session.state_for(swap)?;
    let swap = Swap { state: &state, ..swap };
    let [index, statistics] = Step::index_stage(dialect, swap);
    if let Some(refusal) = attempt(executor, session, &Step::compress_stage(dialect, swap))? {
        executor.warn(format!("the new rows are not compressed: {refusal}"));
    }
    if let Some(refusal) = attempt(executor, session, &index)? {
        require_no(executor, session, swap.table, &dialect.breaches_of_indexes(swap))?;
        executor.warn(format!("the stage lacks an index: {refusal}"));
    }
    if let Some(refusal) = attempt(executor, session, &statistics)? {
        executor.warn(format!("the stage has no statistics: {refusal}"));
    }
    Ok(())
}

/// Whether the server takes each query. It may not, as when the account cannot read the parent of a foreign key.
pub fn can_check(
    executor: &Executor,
    session: &mut Session,
    table: &str,
    breaches: &[Breach],
) -> Result<bool> {
    for breach in breaches {
        match session.integer(&breach.trial()) {
            Err(refusal) if session.dialect().is_refusal(&refusal) => {
                executor.warn(format!(
                    "{table}: it is loaded by DELETE and INSERT, as no query can check {}: {}",
                    breach.of,
                    refusal.cause()
                ));
                return Ok(false);
            }
            outcome => outcome?,
        };
    }
    Ok(true)
}

/// Refuses the staged rows if any of them breaks a rule of the table.
pub fn require_no(
    executor: &Executor,
    session: &mut Session,
    table: &str,
    breaches: &[Breach],
) -> Result<()> {
    if breaches.is_empty() {
        return Ok(());
    }
    executor.timed_on(session, (table, StepName::CheckConstraints), |session, _| {
        for Breach { of, query } in breaches {
            if let Some(rows @ 1..) = session.integer(query)? {
                return Err(Error::refused(format!("{of} refuses {rows} of the new rows")));
            }
        }
        Ok(())
    })
}

//! Finds out how far a dead run came with each exchange, and gives up those that no command could finish. Their days then
//! count as failed, and the warehouse goes on loading.

use crate::db::{Filter, Session, Swap, Table, query_totals, tables};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, ErrorKind, Result, Symptom};
use crate::journal::{LoadState, SwapKind, SwapRecord};
use crate::model::{Column, DateRange, Days, PARKED};
use crate::step::{Step, StepName};

const GIVE_UP: StepName = StepName::GiveUp;

/// A swap that the journal has as intended.
pub struct Intent<'a> {
    pub record: &'a SwapRecord,
    pub swap: Swap<'a>,
    pub progress: Progress,
}

/// The days of a table that this command has given up publishing.
pub struct Loss {
    table: String,
    days: Days,
    run: i64,
    message: String,
}

/// How far an intended swap has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// The new rows are in the stage.
    Staged,
    /// The table has the new rows, or gets them without an exchange.
    InPlace,
    /// The new rows cannot be published, for this reason.
    Lost(String),
    /// The swap was lost, and the journal now says so.
    GivenUp,
}

/// Whether the server would answer the same way however often it is asked, and whatever is granted or freed meanwhile.
pub fn is_hopeless(executor: &Executor, error: &Error) -> bool {
    let is_lasting = match error.code {
        Some(_) => !error.cut_short && !error.is_operational(),
        None => error.shows(Symptom::Warning),
    };
    is_lasting && !error.transient && error.kind != ErrorKind::Busy && !executor.interrupt().requested()
}

fn declared(target: Target, name: &str) -> Table {
    tables::all(target.warehouse).into_iter().find(|table| table.name == name).expect("the catalogue has it")
}

fn date_of(table: &Table) -> &Column {
    &table.layout.as_ref().expect("facts and aggregates have a date").column
}

/// Finds out whether an exchange has happened. An exchange is its own inverse, so one whose outcome is unknown must never
/// simply be repeated.
pub fn examine(executor: &Executor, main: &mut Session, record: &SwapRecord, swap: Swap) -> Result<Progress> {
    let progress = match find_rows(executor, main, record, swap) {
        Err(error) if is_hopeless(executor, &error) => Progress::Lost(error.to_string()),
        progress => progress?,
    };
    main.publisher().clean_up_exchange(executor, main, swap, progress == Progress::InPlace)?;
    Ok(progress)
}

/// Finds out whether the new rows are in the stage, in the table, or in neither.
fn find_rows(executor: &Executor, main: &mut Session, record: &SwapRecord, swap: Swap) -> Result<Progress> {
    let publisher = main.publisher();
    let table = declared(executor.target, swap.table);
    let is_dropped = !main.has_table(swap.stage)?;
    if is_dropped {
        // The fingerprints compare a stage with its partition, so an empty stage takes the place of the dropped one.
        let state = main.state_for(swap)?;
        let swap = Swap { state: &state, ..swap };
        let sql = publisher.stage_ddl(&state.twin(&table), swap);
        executor.execute(main, &Step::new(swap.table, StepName::CreateStage, "", sql))?;
        executor
            .attempt(main, &Step::new(swap.table, StepName::CreateStage, "", publisher.index_ddl(swap)))?;
    }
    // If the journal has no fingerprints, the stage and the partition had the same rows.
    let (is_unexchanged, may_be_exchanged) = match &record.marks {
        Some(before) => {
            let now = publisher.fingerprints(main, swap, &before.kind)?;
            if now.is_reverse_of(before) {
                return Ok(Progress::InPlace);
            }
            (now == *before, now.partition == before.stage)
        }
        None => (publisher.find_fingerprints(main, swap)?.is_none(), true),
    };
    if is_unexchanged && has_committed_rows(executor, main, record, &table, swap.stage)? {
        return Ok(Progress::Staged);
    }
    if may_be_exchanged && has_committed_rows(executor, main, record, &table, swap.table)? {
        return Ok(Progress::InPlace);
    }
    Ok(Progress::Lost(if is_dropped {
        format!("its stage {} has been dropped", swap.stage)
    } else {
        format!("its partition or its stage {} has been changed", swap.stage)
    }))
}

/// Whether the table `holder` has the counts and the sums that the journal gives for the swap's days. A fingerprint alone
/// may show only that there are rows.
fn has_committed_rows(
    executor: &Executor,
    main: &mut Session,
    record: &SwapRecord,
    table: &Table,
    holder: &str,
) -> Result<bool> {
    let journal = executor.target.journal;
    let mut loads = journal.attempts(main, &table.name, record.days)?;
    loads.retain(|load| load.state == LoadState::Publishing && load.is_replaced);
    for load in loads {
        let sums = journal.sums(main, &table.name, &load)?;
        let summed: Vec<_> =
            table.columns.iter().filter(|column| sums.contains_key(&column.name)).cloned().collect();
        let day = DateRange::day(load.day).into();
        let query = main.dialect().totals_by_day(
            holder,
            date_of(table),
            &summed,
            &[Filter::On(date_of(table), &day)],
        );
        let found = query_totals(main, &query)?.remove(&load.day).unwrap_or_default();
        let is_same_sum = |(column, sum): (&Column, _)| sums.get(&column.name) == Some(sum);
        if found.rows != load.held || !summed.iter().zip(&found.sums).all(is_same_sum) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A table whose swap is given up.
struct Abandoned<'a> {
    record: &'a SwapRecord,
    /// The days whose old rows must go too. It is empty where they can stay.
    days_to_empty: Days,
    forbids_dml: bool,
}

/// Gives up the swaps of a fact and its aggregates that are lost. The aggregates of a lost fact go with it.
pub fn give_up_lost(
    executor: &Executor,
    main: &mut Session,
    group: &mut [Intent],
    records: &[SwapRecord],
) -> Result<Vec<Loss>> {
    let Target { journal, warehouse, .. } = executor.target;
    let is_fact = |intent: &Intent| warehouse.facts.iter().any(|fact| fact.name == intent.record.table);
    let lost = group.iter().find_map(|intent| match &intent.progress {
        Progress::Lost(reason) => Some((reason.clone(), is_fact(intent))),
        _ => None,
    });
    let Some((reason, is_fact_lost)) = lost else { return Ok(Vec::new()) };
    // The fact's old rows cannot stay if they may point at members that the batch takes back.
    let fact = warehouse.fact_of(&group[0].record.table);
    let is_looked_up = |table: &str| {
        fact.is_some_and(|fact| {
            fact.lookups().any(|(_, lookup)| warehouse.dimensions[lookup.dimension].name == table)
        })
    };
    let retracts = records.iter().any(|record| {
        record.kind == SwapKind::Dimension && record.done_at.is_none() && is_looked_up(&record.table)
    });
    if is_fact_lost
        && retracts
        && let Some(intent) = group.iter().find(|intent| is_fact(intent) && intent.swap.state.forbids_dml())
    {
        return Err(cannot_be_emptied(intent.record, &reason));
    }
    let mut losses = Vec::new();
    let mut abandoned = Vec::new();
    for intent in group.iter_mut() {
        if !is_fact_lost && !matches!(intent.progress, Progress::Lost(_)) {
            continue;
        }
        let record = intent.record;
        let (days, is_rollback) = changed_days(executor.target, main, record)?;
        let is_exchange = record.kind == SwapKind::Exchange;
        let keeps_old_rows =
            is_fact_lost && !retracts && !is_rollback && intent.progress != Progress::InPlace;
        let mut message = format!(
            "{} could not be given its rows of {days}, which run {} had committed, as {reason}",
            warehouse.declared_name(&record.table),
            record.run
        );
        if is_exchange && let Some(kept) = keep_stage(executor, main, record)? {
            message += &format!("; the rows of its stage are kept in {kept}");
        }
        abandoned.push(Abandoned {
            record,
            days_to_empty: if is_exchange && !keeps_old_rows { days.clone() } else { Days::default() },
            forbids_dml: intent.swap.state.forbids_dml(),
        });
        losses.push(Loss { table: record.table.clone(), days, run: record.run, message });
        if is_exchange {
            intent.progress = Progress::GivenUp;
        }
    }
    main.transaction(|main| {
        for Abandoned { record, days_to_empty: days, forbids_dml } in &abandoned {
            journal.give_up(main, record)?;
            if days.is_empty() {
                continue;
            }
            let table = declared(executor.target, &record.table);
            let sql = vec![main.dialect().delete(&table.name, &[Filter::On(date_of(&table), days)])];
            // A table that forbids DML keeps its old rows, and the journal shows their days as failed.
            if !forbids_dml {
                executor.execute(main, &Step::new(&table.name, GIVE_UP, "", sql))?;
            }
            for &span in days.spans() {
                let states = [LoadState::Published, LoadState::Ended(ErrorKind::Failed)];
                journal.mark_loads(main, (&table.name, span), &[], states)?;
            }
        }
        // The rows that earlier runs kept for `rollback` may no longer fit the tables, so no run stays undoable.
        journal.make_final(main, 0)
    })?;
    losses.iter().for_each(|loss| executor.warn(loss.message.clone()));
    Ok(losses)
}

/// A fact's old rows may point at members that the batch takes back, so the batch waits until those rows can be deleted.
fn cannot_be_emptied(SwapRecord { table, run, .. }: &SwapRecord, reason: &str) -> Error {
    Error::failed(format!("{table} could not be given the rows that run {run} had committed, as {reason}"))
        .with_detail(
            "its old rows may point at members which that run takes back, and a DISABLE VALIDATE constraint \
             forbids deleting them; make that constraint NOVALIDATE, and run the command again",
        )
}

/// The days that the swap was to change, and whether it belongs to a rollback, which has no loads of its own.
fn changed_days(target: Target, main: &mut Session, record: &SwapRecord) -> Result<(Days, bool)> {
    let mut loads = target.journal.attempts(main, &record.table, record.days)?;
    loads.retain(|load| !matches!(load.state, LoadState::Ended(_)));
    loads.dedup_by_key(|load| load.day);
    let days_in = |state| -> Days {
        loads.iter().rev().filter(|load| load.state == state).map(|load| load.day).collect()
    };
    let committed = days_in(LoadState::Publishing);
    Ok(if committed.is_empty() { (days_in(LoadState::Undone), true) } else { (committed, false) })
}

/// Renames a stage that has rows so that no command drops it, since it may hold the only copy of its days. Returns the
/// new name.
fn keep_stage(executor: &Executor, main: &mut Session, record: &SwapRecord) -> Result<Option<String>> {
    let Target { database, journal, .. } = executor.target;
    if !main.has_table(&record.stage)? || main.integer(&main.dialect().any_row(&record.stage, &[]))?.is_none()
    {
        return Ok(None);
    }
    let kept = journal.namespace.unpublished(record.run, record.batch, record.number);
    let sql = vec![database.backend.rename(&record.stage, &kept)];
    executor.execute(main, &Step::new(&record.table, GIVE_UP, "", sql))?;
    Ok(Some(kept))
}

/// The step that retracts a dimension's rows when its stage has been dropped. It deletes the parked versions, which can
/// be told by their dates. Only the stage named the other rows, which do no harm where they stay.
pub fn retraction_without_stage(executor: &Executor, record: &SwapRecord, dimension: &Table) -> Step {
    let SwapRecord { run, stage, table, .. } = record;
    executor
        .warn(format!("{stage} has been dropped, so members that run {run} took back may stay in {table}"));
    let parked = dimension.versions.iter().map(|versions| {
        let filters = [Filter::Is(&versions.to.name, versions.stored_end(PARKED))];
        executor.target.database.dialect().delete(table, &filters)
    });
    Step::new(table, StepName::Retract, "", parked.collect())
}

/// Fails where this command has given days up, and has not loaded them again.
pub fn require_no_loss(executor: &Executor, main: &mut Session, losses: Vec<Loss>) -> Result<()> {
    let Target { journal, warehouse, .. } = executor.target;
    for Loss { table, days, run, message } in losses {
        let Some(extent) = days.extent() else { continue };
        let loads = journal.current_loads(main, &table, extent)?;
        if days.iter().all(|day| loads.iter().any(|load| load.day == day && load.run > run)) {
            continue;
        }
        let remedy = if warehouse.fact_of(&table).is_some_and(|fact| fact.takes_changes()) {
            format!("`flatload replay --from {}`", extent.start)
        } else {
            format!("`flatload run --from {} --to {}`", extent.start, extent.last())
        };
        let detail = format!("that load is given up, and all else is done; run {remedy}");
        return Err(Error::failed(message).with_detail(detail));
    }
    Ok(())
}

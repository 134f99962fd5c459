//! What a batch changes in one dimension: gathered from its members, staged, and written.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use crate::db::{Change, Session, Sql};
use crate::engine::inspect::versions::KEYS_IN_A_QUERY;
use crate::engine::partitions;
use crate::engine::plan::DimensionPlan;
use crate::engine::runtime::{Executor, send_spooled};
use crate::engine::validate::stored_times;
use crate::error::{Error, Result};
use crate::journal::{Batch, SwapKind, SwapRecord};
use crate::model::{OPEN, PARKED, Rows, Value, unpack};
use crate::scd::Members;
use crate::spill::{Reader, Spool};
use crate::step::Step;

/// The kinds of row in a stage, in the order in which they are applied. The last kind, None, asks for nothing: it shows the
/// rows that overwrites replace.
fn kinds() -> impl Iterator<Item = Option<Change>> {
    Change::IN_ORDER.into_iter().map(Some).chain([None])
}

/// Whether a row of this kind is the old form of a stored row that the batch replaces.
fn is_replaced_row(kind: Option<Change>) -> bool {
    matches!(kind, None | Some(Change::Delete))
}

/// The part of a delta that the server has put in the stage by itself.
pub struct ServerDelta {
    /// How many rows it has of each kind.
    pub rows: [(Change, u64); 2],
    /// The statement that stages its keys for the facts' join.
    pub new_keys: Sql,
    pub save_former_values: Step,
    pub insert: Step,
}

impl ServerDelta {
    fn count(&self, change: Change) -> u64 {
        self.rows.iter().filter(|(kind, _)| *kind == change).map(|(_, rows)| rows).sum()
    }
}

#[derive(Default)]
pub struct DimensionDelta {
    pub in_server: Option<ServerDelta>,
    /// The rows of each of the `kinds`. They have the columns of `DimensionPlan::stage` but the first.
    rows: [Spool; Change::IN_ORDER.len() + 1],
    closing_days: BTreeSet<NaiveDate>,
    highest_key: i64,
    /// Each row has the day, the surrogate key, the column and its former value.
    former_values: Spool,
    /// Whether the stage must show all that was done, since the table and the former values would not.
    pub keeps_stage: bool,
    /// From which day on facts see other type 2 attributes under the same key.
    pub restated_from: Option<NaiveDate>,
    /// Whether the partitions that the rows need have been made already.
    pub has_partitions: bool,
    /// Whether it comes from input that names few of the members.
    pub is_small: bool,
}

impl DimensionDelta {
    pub fn add(&mut self, plan: &DimensionPlan, members: &Members) -> Result<()> {
        let declared = plan.shape.order.len();
        let adopted = if plan.table.is_adopted { plan.table.versions.as_ref() } else { None };
        for row in members.differences(plan.table.is_adopted) {
            if matches!(row.change, Some(Change::Close | Change::Rewrite | Change::Insert))
                && ![OPEN, PARKED].contains(&row.valid_to)
            {
                self.closing_days.insert(row.valid_to);
            }
            let values = unpack(row.packed).chain(std::iter::repeat(Value::Null)).take(declared);
            let values = std::iter::once(row.key.into())
                .chain(values)
                .chain([row.valid_from.into(), row.valid_to.into()]);
            let stored = adopted
                .into_iter()
                .flat_map(|versions| versions.stored(row.valid_from, row.valid_to).enumerate());
            let stored =
                stored.map(|(at, value)| if at == 0 && row.keeps_start { Value::Null } else { value });
            let kind = kinds().position(|kind| kind == row.change).expect("every kind is listed");
            self.rows[kind].push_row(values.take(plan.width).chain(stored))?;
            self.highest_key = self.highest_key.max(row.key);
        }
        self.restated_from = self.restated_from.into_iter().chain(members.restated_from()).min();
        for overwrite in &members.overwrites {
            for (position, value) in members.former_values(overwrite) {
                let column = &plan.dimension.columns[plan.shape.order[position]].name;
                let text = value.to_string();
                let value = if value.is_null() { value } else { text.as_str().into() };
                self.former_values.push_row([
                    overwrite.day.into(),
                    overwrite.key.into(),
                    Value::Text(column),
                    value,
                ])?;
            }
        }
        Ok(())
    }

    /// Adds what the server has staged for a day. `highest_key` is the last surrogate key that it has given out.
    pub fn add_staged(&mut self, staged: ServerDelta, day: NaiveDate, highest_key: i64) {
        self.closing_days.extend((staged.count(Change::Close) > 0).then_some(day));
        self.highest_key = self.highest_key.max(highest_key);
        self.in_server = Some(staged);
    }

    /// Refuses the delta if applying it would lose a time of day. `stage` checks that by itself.
    pub fn require_no_stored_times(self, session: &mut Session, plan: &DimensionPlan) -> Result<()> {
        for (_, rows) in kinds().zip(self.rows).filter(|(kind, _)| is_replaced_row(*kind)) {
            stored_times::require_none_among(session, plan, &mut rows.into_reader()?)?;
        }
        Ok(())
    }

    /// Sends the delta to a stage, and makes the partitions that it needs.
    pub fn stage<'a>(
        self,
        executor: &'a Executor,
        session: &mut Session,
        plan: &'a DimensionPlan,
    ) -> Result<StagedDelta<'a>> {
        let Self {
            in_server,
            rows,
            closing_days,
            former_values,
            keeps_stage,
            has_partitions,
            highest_key,
            restated_from,
            is_small,
        } = self;
        let staged = |change: Option<Change>| {
            in_server.as_ref().zip(change).map_or(0, |(staged, change)| staged.count(change))
        };
        let kinds = kinds().zip(rows).filter(|(change, rows)| rows.len() + staged(*change) > 0);
        let mut kinds = kinds
            .map(|(change, rows)| Ok((change, rows.len(), rows.into_reader()?)))
            .collect::<Result<Vec<_>>>()?;
        for (change, _, rows) in &mut kinds {
            if is_replaced_row(*change) {
                stored_times::require_none_among(session, plan, rows)?;
            }
        }
        if !kinds.is_empty() && !has_partitions {
            partitions::add(executor, session, plan.planner, &plan.table, closing_days.iter().copied())?;
        }
        if kinds.iter().any(|(change, ..)| *change == Some(Change::Insert)) {
            advance_sequence(session, plan, highest_key)?;
        }
        let closes_by_key = plan.closing_by_key(keeps_stage || in_server.is_some()).is_some();
        // New rows go straight into the table. A record of the batch has them too.
        let is_staged = |change: Option<Change>| match change {
            None | Some(Change::Insert) => keeps_stage,
            Some(Change::Close) => !closes_by_key,
            Some(_) => true,
        };
        if kinds.iter().any(|(change, count, _)| is_staged(*change) && *count > 0) {
            executor.execute_all(session, in_server.is_none().then(|| plan.create_stage()).as_slice())?;
            executor.timed_on(session, (&plan.table.name, plan.load().name), |session, sent| {
                for (change, count, rows) in kinds.iter_mut().filter(|(change, ..)| is_staged(*change)) {
                    send_spooled(
                        session,
                        &plan.stage,
                        Some(change.map_or(Change::BEFORE, Change::code)),
                        rows,
                    )?;
                    *sent.get_or_insert(0) += *count;
                }
                Ok(())
            })?;
            executor.execute_all(session, keeps_stage.then(|| plan.keep_stage()).as_slice())?;
        }
        let is_spared = kinds.is_empty() || is_small && plan.spares_statistics();
        let statistics = (!is_spared).then(|| plan.statistics(closing_days));
        Ok(StagedDelta {
            executor,
            plan,
            kinds,
            in_server,
            former_values: former_values.into_reader()?,
            keeps_stage,
            closes_by_key,
            restated_from,
            statistics,
        })
    }
}

/// Fails unless a step has changed as many rows as the loader has found for it.
pub fn require_changed(Step { table, name, .. }: &Step, changed: u64, expected: u64) -> Result<()> {
    if changed == expected {
        return Ok(());
    }
    Err(Error::failed(format!(
        "{table}, step \"{name}\": {changed} rows changed where {expected} should have"
    ))
    .with_remedy("is something else writing to it?"))
}

/// Advances the table's sequence, so that other programs go on from the keys that the loader has given out.
fn advance_sequence(session: &mut Session, plan: &DimensionPlan, last: i64) -> Result<()> {
    let Some((sequence, draw)) = plan.sequence().zip(plan.draw_key()) else { return Ok(()) };
    match session.integer(&draw)?.filter(|drawn| *drawn < last) {
        Some(drawn) => session.query(&session.dialect().advance_sequence(sequence, drawn, last), |_| Ok(())),
        None => Ok(()),
    }
}

/// Closes the versions, a list of keys at a time. Returns how many have changed.
fn close_by_key(session: &mut Session, plan: &DimensionPlan, rows: &mut Reader) -> Result<u64> {
    let mut changed = 0;
    let mut close = |day: NaiveDate, keys: Rows| {
        session.database.settings.interrupt.check()?;
        for sql in plan.close_by_key(day, &keys).into_iter().flat_map(|step| step.sql) {
            changed += session.execute(&sql)?;
        }
        Ok::<_, Error>(())
    };
    let mut lists = BTreeMap::<NaiveDate, Rows>::new();
    while let Some(row) = rows.next()? {
        let day = unpack(row).last().and_then(|end| end.as_day()).expect("a version's end comes last");
        let keys = lists.entry(day).or_default();
        keys.push(unpack(row).take(1));
        if keys.len() == KEYS_IN_A_QUERY {
            close(day, std::mem::take(keys))?;
        }
    }
    for (day, keys) in lists.into_iter().filter(|(_, keys)| !keys.is_empty()) {
        close(day, keys)?;
    }
    Ok(changed)
}

/// Inserts new rows. An adopted table gets its own form of a version's dates, so the loader's dates are left out.
fn insert(session: &mut Session, plan: &DimensionPlan, rows: &mut Reader) -> Result<()> {
    if !plan.table.is_adopted {
        return send_spooled(session, &plan.member_table, None, rows);
    }
    let days = 1 + plan.shape.order.len()..plan.width;
    rows.each_chunk(|chunk| {
        let rows = chunk
            .iter()
            .map(|row| row.enumerate().filter(|(at, _)| !days.contains(at)).map(|(_, value)| value));
        session.load_all(&plan.member_table, rows).map(drop)
    })
}

pub struct StagedDelta<'a> {
    executor: &'a Executor<'a>,
    plan: &'a DimensionPlan<'a>,
    /// The kinds of row that the delta has, each with the count and the rows of the loader's.
    kinds: Vec<(Option<Change>, u64, Reader)>,
    in_server: Option<ServerDelta>,
    former_values: Reader,
    keeps_stage: bool,
    closes_by_key: bool,
    restated_from: Option<NaiveDate>,
    /// The step to run once the delta is committed. It is `None` for an empty or a small delta.
    pub statistics: Option<Step>,
}

impl<'a> StagedDelta<'a> {
    /// The dimension's name, if facts see other type 2 attributes under the same key, and from which day on they do.
    pub fn restated(&self) -> Option<(&'a str, NaiveDate)> {
        Some((&self.plan.table.name, self.restated_from?))
    }

    /// Applies all but the retractions, inside the batch's transaction, and keeps the values that it overwrites.
    pub fn write(&mut self, session: &mut Session, batch: Batch) -> Result<Option<SwapRecord>> {
        let Self { executor, plan, .. } = *self;
        let (journal, table) = (executor.target.journal, &plan.table.name);
        self.former_values.each_chunk(|values| journal.record_former(session, batch.run, table, values))?;
        if self.kinds.is_empty() {
            return Ok(None);
        }
        executor.execute(session, &plan.exclude_writers())?;
        for (change, count, rows) in &mut self.kinds {
            let Some(change) = change.filter(|change| *change != Change::Retract) else { continue };
            let step = plan.apply(change);
            let in_server = self.in_server.as_ref().filter(|staged| staged.count(change) > 0);
            let expected = *count + in_server.map_or(0, |staged| staged.count(change));
            let mut changed = 0;
            if let (Change::Overwrite, Some(staged)) = (change, in_server) {
                executor.execute(session, &staged.save_former_values)?;
            }
            if change == Change::Close && self.closes_by_key {
                changed = executor.timed_on(session, (table, step.name), |session, closed| {
                    close_by_key(session, plan, rows).map(|count| *closed.insert(count))
                })?;
            } else if change != Change::Insert {
                changed = executor.execute(session, &step)?;
            } else if *count > 0 {
                changed = executor.timed_on(session, (table, step.name), |session, sent| {
                    insert(session, plan, rows).map(|()| *sent.insert(*count))
                })?;
            }
            if let (Change::Insert, Some(staged)) = (change, in_server) {
                changed += executor.execute(session, &staged.insert)?;
            }
            require_changed(&step, changed, expected)?;
        }
        let swap = SwapRecord::new(batch, table, SwapKind::Dimension, &plan.stage.name);
        let swap = SwapRecord { holds_former_rows: self.keeps_stage, ..swap };
        let retracts = self.kinds.iter().any(|(change, ..)| *change == Some(Change::Retract));
        Ok(Some(if retracts { swap } else { swap.done() }))
    }
}

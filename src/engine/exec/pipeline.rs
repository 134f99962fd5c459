//! The batches of a range: several are staged at the same time, and each is then committed and published in its turn.

use std::sync::Arc;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, TryRecvError};

use super::locked_run::LockedRun;
use crate::commands::run::pending::pending;
use crate::db::Session;
use crate::engine::inspect::catalog::RecentDays;
use crate::engine::inspect::{catalog, preflight};
use crate::engine::plan::{Catalog, Planner};
use crate::engine::publish::commit::{Committed, commit, record_loads};
use crate::engine::publish::prepare::ready_in_turn;
use crate::engine::publish::rollups;
use crate::engine::runtime::parallel::{Task, join};
use crate::engine::runtime::{Event, Executor, Target, parallel};
use crate::engine::stage::check::{Completed, Filled};
use crate::engine::stage::delta::Changes;
use crate::engine::stage::loader::{Feeds, Filler};
use crate::error::{Error, Result};
use crate::journal::{Batch, Counts, Load, LoadState};
use crate::model::DateRange;

/// A batch that has read its input.
struct InHand<'scope, 'a> {
    batch: Batch,
    /// Whether the preflight has read the catalogue for this very batch.
    is_checked: bool,
    started: Instant,
    executor: Arc<Executor<'a>>,
    changes: Result<Vec<Option<Changes>>>,
    stages: Completing<'scope>,
}

/// The thread that completes a batch's stages. It ends before anything drops them.
struct Completing<'scope> {
    thread: Option<ScopedJoinHandle<'scope, Result<Vec<Vec<Completed>>>>>,
    outcome: Result<Vec<Vec<Completed>>>,
}

impl Completing<'_> {
    fn wait(&mut self) -> Result<&[Vec<Completed>]> {
        if let Some(thread) = self.thread.take() {
            self.outcome = join(thread);
        }
        self.outcome.as_deref().map_err(Error::clone)
    }
}

impl Drop for Completing<'_> {
    fn drop(&mut self) {
        // Whatever made the batch fail before this says more.
        let _ = self.wait();
    }
}

/// Stops at the first batch that fails. Those before it stay loaded.
pub fn load_batches(
    locked: &mut LockedRun,
    feeds: &mut Feeds,
    days: DateRange,
    recent: &mut RecentDays,
) -> Result<()> {
    let (executor, target) = (locked.executor, locked.executor.target);
    let first = locked.next_batch(Batch::first(target.warehouse, days).expect("a request has days"));
    let first = Batch { streak: recent.streak_before(days.start), ..first };
    let catalog = &preflight::tables(executor, &mut locked.main, first)?;
    let filler =
        Filler::new(target, feeds, days, catalog::member_sizes(target, &mut locked.main, catalog, true)?);
    let tables: Vec<_> = target.warehouse.table_names().filter(|table| filler.is_scheduled(table)).collect();
    locked.continues_to = Some(days.end);
    let result = std::thread::scope(|scope| {
        let ((hand_over, in_hand), (tell_published, published)) =
            (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());
        let stager = scope.spawn(move || {
            stage_all(scope, executor, target.planner(catalog, first), filler, hand_over, published)
        });
        let published = in_hand.iter().try_for_each(|hand| {
            let InHand { batch, is_checked, started, .. } = hand;
            let checked = is_checked.then_some(catalog);
            locked.publish(
                batch.days,
                recent.streak_before(batch.days.start),
                started,
                checked,
                |main, planner| commit_batch(executor, main, planner, catalog, hand, recent, &tables),
            )?;
            // This fails only once there is no more to stage.
            let _ = tell_published.send(());
            Ok(())
        });
        drop(tell_published);
        in_hand.iter().for_each(|unwanted| forget_rejects(&unwanted, &mut locked.main));
        published.and(join(stager))
    });
    locked.continues_to = None;
    let rolled_up = rollups::refresh(executor, &mut locked.main, DateRange::ALL.end);
    result.inspect_err(|_| locked.sweep_at_end()).and(rolled_up)
}

/// Fills one batch after another, until one fails or none is wanted any more.
fn stage_all<'scope, 'a: 'scope>(
    scope: &'scope Scope<'scope, '_>,
    executor: &Executor<'a>,
    first: Planner<'scope>,
    mut filler: Filler,
    hand_over: Sender<InHand<'scope, 'a>>,
    published: Receiver<()>,
) -> Result<()> {
    let (mut batch, mut unpublished, mut was_joined) = (first.batch, 0, false);
    while let Some(lookups) = filler.next(first)? {
        // Members that the loader does not hold are read from the table, and lasting work tables serve one batch.
        let is_joined = !lookups.joined.is_empty();
        let is_alone = std::mem::replace(&mut was_joined, is_joined)
            || is_joined
            || !first.strategy.ddl
            || first.warehouse.goes_day_by_day();
        let at_once = if is_alone || executor.target.connections() == 1 {
            1
        } else {
            first.strategy.partitions_at_once
        };
        if !wait_for_room(&published, &mut unpublished, at_once) {
            return Ok(());
        }
        batch.days = lookups.days;
        (executor.observer)(Event::BatchStarted(batch.days));
        let (started, own) = (Instant::now(), Arc::new(executor.fork()));
        let is_checked = batch.number == first.batch.number && batch.days.start == first.batch.days.start;
        let (changes, facts) =
            match filler.fill(&own, Planner { batch, joined: &lookups.joined, ..first }, is_checked) {
                Ok((changes, facts)) => (Ok(changes), Some(facts)),
                Err(error) => (Err(error), None),
            };
        let (has_failed, executor) = (facts.is_none(), own.clone());
        let thread = facts.map(|facts| {
            scope.spawn(move || {
                let own = &*own;
                let tasks = facts.into_iter().zip(&first.warehouse.facts).map(|(pieces, fact)| {
                    let complete = move |filled: Filled| {
                        let plan = first.fact(fact, filled.piece.unwrap_or(batch));
                        filled.complete(own, &plan)
                    };
                    Box::new(move || pieces.into_iter().map(complete).collect()) as Task<_>
                });
                parallel::all(tasks.collect())
            })
        });
        let stages = Completing { thread, outcome: Ok(Vec::new()) };
        if hand_over.send(InHand { batch, is_checked, started, executor, changes, stages }).is_err()
            || has_failed
        {
            break;
        }
        (batch.number, unpublished) = (batch.number + 1, unpublished + 1);
    }
    Ok(())
}

/// Waits until fewer than `at_once` batches are unpublished. False if no more are wanted.
fn wait_for_room(published: &Receiver<()>, unpublished: &mut u32, at_once: u32) -> bool {
    loop {
        let news =
            if *unpublished < at_once { published.try_recv() } else { published.recv().map_err(Into::into) };
        match news {
            Ok(()) => *unpublished -= 1,
            Err(error) => return error == TryRecvError::Empty,
        }
    }
}

/// For a batch whose turn never came. It has no load in the journal that its rejects would belong to.
fn forget_rejects(InHand { executor, .. }: &InHand, main: &mut Session) {
    let (Target { journal, warehouse, .. }, loads) = (executor.target, executor.loads.lock().clone());
    for load in loads.iter().filter(|load| load.rejects_kept > 0) {
        // The error that stopped the range says more, and the day's next rejects replace these anyway.
        let _ = journal.trim_rejects(main, warehouse, load);
    }
}

/// `staged_for` is the catalogue that the stages were made from, and `tables` are those that the command loads.
fn commit_batch(
    executor: &Executor,
    main: &mut Session,
    planner: Planner,
    staged_for: &Catalog,
    InHand { executor: fork, changes, mut stages, .. }: InHand,
    recent: &mut RecentDays,
    tables: &[&str],
) -> Result<Committed> {
    let (batch, plans, mut cleared) = (planner.batch, planner.prepare(), Vec::new());
    executor.adopt_steps(&fork);
    let committed = changes.and_then(|changes| {
        require_unaltered(planner.catalog, staged_for)?;
        let dimensions =
            plans.dimensions.iter().zip(changes).filter_map(|(plan, changes)| Some((plan, changes?)));
        let facts = || {
            let completed = stages.wait()?;
            executor.adopt(&fork);
            for (pieces, plan) in completed.iter().zip(&plans.facts) {
                let days = pieces.iter().flat_map(|piece| &piece.cleared);
                cleared
                    .extend(days.map(|day| format!("{}: {day} had rows and is now empty", plan.fact.name)));
            }
            let tasks = completed.iter().zip(&planner.warehouse.facts).map(|(pieces, fact)| {
                Box::new(move || ready_in_turn(executor, planner, fact, pieces)) as Task<_>
            });
            Ok(parallel::all(tasks.collect())?.into_iter().flatten().collect())
        };
        commit(executor, main, batch, dimensions.collect(), facts, |main, swaps| {
            record_loads(executor, main, batch, swaps)
        })
    });
    drop(stages);
    executor.adopt(&fork);
    let mut loads = std::mem::take(&mut *executor.loads.lock());
    match &committed {
        Ok(_) => cleared.into_iter().for_each(|note| executor.note(note)),
        Err(error) => record_failure(executor, main, batch, tables, &mut loads, error),
    }
    for load in &loads {
        executor.count_load(load);
        recent.add(load.day);
    }
    committed
}

/// A stage that no longer matches its table would be found out only after the commit.
fn require_unaltered(now: &Catalog, before: &Catalog) -> Result<()> {
    match now.iter().find(|(table, state)| {
        (&state.indexes, &state.design) != (&before[*table].indexes, &before[*table].design)
    }) {
        Some((table, _)) => {
            Err(Error::failed(format!("{table} was altered while its rows were staged")).transient())
        }
        None => Ok(()),
    }
}

fn record_failure(
    executor: &Executor,
    main: &mut Session,
    batch: Batch,
    tables: &[&str],
    loads: &mut Vec<Load>,
    error: &Error,
) {
    let Target { warehouse, journal, .. } = executor.target;
    for load in loads.iter_mut() {
        (load.counts.loaded, load.counts.members, load.keys, load.sums) = (0, None, None, Vec::new());
        load.held = None;
    }
    for &table in tables.iter().filter(|table| warehouse.is_daily(table)) {
        let reached: Vec<_> = loads.iter().filter(|load| load.table == table).map(|load| load.day).collect();
        let optional = warehouse.sources().find(|(name, source)| *name == table && source.is_optional());
        let is_due = |day: &_| optional.is_none_or(|(_, source)| source.exists(*day));
        let unreached = batch.days.days().filter(|day| !reached.contains(day)).filter(is_due);
        loads.extend(unreached.map(|day| Load::new(table, day, None, Counts::default())));
    }
    // If this fails too, the first error says more.
    let _ = journal.record_loads(main, warehouse, batch, loads, |_| LoadState::Ended(error.kind));
    for fact in warehouse.facts.iter().filter(|fact| fact.takes_changes()) {
        // The day may have had earlier files.
        if pending(executor, main, fact, batch.days).is_ok_and(|files| !files.is_empty()) {
            let _ = journal.mark_incomplete(main, &fact.name, batch.days);
        }
    }
}

//! The snapshot guard. DDL can hide rows from a snapshot that is older than they are, or make its next query fail. So it
//! waits until such snapshots have ended. Where they outlast that, or may be on a replica, DML does the work instead.

use std::time::{Duration, Instant};

use crate::db::{LastingSnapshots, Replicas, Session, Snapshots, Sql, Swap};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::model::SnapshotGuard;
use crate::step::StepName;

/// The shortest wait. Most transactions end sooner, and MariaDB takes up to a second to show that they have.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// About how many rows a copy gets through. Waiting for as long as the copy would take costs no more than the copy does.
const COPIED_PER_SECOND: u32 = 100_000;
/// Once a range of days has waited this long in all, it copies each batch that is quicker to copy than to wait for.
const WAITING_BUDGET: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// The remedy for whatever is slower, or is refused, for the sake of replicas.
pub const REPLICA_SETTING: &str = "if nobody reads in a REPEATABLE READ snapshot on a replica, set \
                                   `readers.snapshots_on_replicas = false` in the strategy";

/// Why readers on a replica must be reckoned with. None if they need not be.
pub fn find_replicas(session: &mut Session) -> Result<Option<&'static str>> {
    ask_for_replicas(session).map(reason_to_mind)
}

/// The server is not asked if the strategy rules out snapshots on replicas.
fn ask_for_replicas(session: &mut Session) -> Result<Replicas> {
    let strategy = &session.database.settings.strategy;
    if strategy.snapshot_guard == SnapshotGuard::Off || !strategy.snapshots_on_replicas {
        return Ok(Replicas::Absent);
    }
    match session.dialect().readers() {
        Some(readers) => readers.replicas(session),
        None => Ok(Replicas::Absent),
    }
}

fn reason_to_mind(replicas: Replicas) -> Option<&'static str> {
    match replicas {
        Replicas::Absent => None,
        Replicas::Attached => Some("the server has replicas"),
        Replicas::Unknown => {
            Some("the binary log is on, and this account cannot see whether there are replicas")
        }
    }
}

/// The note that `init`, `doctor` and a run give about replicas, if there is one.
pub fn replica_advice(session: &mut Session) -> Result<Option<String>> {
    Ok(find_replicas(session)?.map(replica_note))
}

fn replica_note(reason: &str) -> String {
    format!(
        "{reason}, so loads take the slower path that is safe for readers there, and no partition with rows is merged; \
         {REPLICA_SETTING}"
    )
}

/// Whether stages must be filled and published in the way that is safe for a replica's readers. A command asks the server
/// only once.
pub fn minds_replicas(executor: &Executor, session: &mut Session) -> Result<bool> {
    let strategy = executor.target.strategy;
    if strategy.snapshot_guard != SnapshotGuard::Auto || strategy.is_in_place() {
        return Ok(false);
    }
    let known_readers = &session.database.known_readers;
    let known = known_readers.lock().replicas;
    let replicas = match known {
        Some(replicas) => replicas,
        None => {
            let found = ask_for_replicas(session)?;
            // Another thread may have asked meanwhile, and all must go by the same answer.
            *known_readers.lock().replicas.get_or_insert(found)
        }
    };
    let Some(reason) = reason_to_mind(replicas) else { return Ok(false) };
    executor.note(replica_note(reason));
    Ok(true)
}

/// Fails if a snapshot on a replica could miss rows that are older than their table's DDL. `action` says what would be done.
pub fn require_no_replicas(target: Target, session: &mut Session, action: &str) -> Result<()> {
    let is_declared = target.strategy.snapshot_guard == SnapshotGuard::Always
        && target.strategy.snapshots_on_replicas
        && session.dialect().capabilities().ddl_hides_rows;
    let reason = match find_replicas(session)? {
        Some(reason) => reason,
        None if is_declared => "`snapshot_guard` is \"always\"",
        None => return Ok(()),
    };
    let cause = format!("{reason}, and a snapshot on a replica could miss rows if {action}");
    Err(Error::refused(cause).with_remedy(REPLICA_SETTING))
}

/// Waits for the `snapshots`, as long as `patience` allows. Tells whether they have all ended.
pub fn outlast(
    executor: &Executor,
    session: &mut Session,
    mut snapshots: Snapshots,
    patience: Duration,
) -> Result<bool> {
    if executor.target.strategy.snapshot_guard == SnapshotGuard::Off {
        return Ok(true);
    }
    if has_lasting(executor, session)? {
        return Ok(false);
    }
    let have_ended = wait(executor, session, &mut snapshots, patience.max(PATIENCE))?;
    if !have_ended {
        remember(executor, session, snapshots)?;
    }
    Ok(have_ended)
}

/// Waits for the `snapshots` as for a lock, before DDL that cannot be done without. Fails if they outlast that.
/// `harm` says what such a snapshot would suffer, as in "would miss rows".
pub fn await_end(
    executor: &Executor,
    session: &mut Session,
    mut snapshots: Snapshots,
    harm: &str,
) -> Result<()> {
    let patience = executor.target.database.settings.lock_wait.max(PATIENCE);
    if executor.target.strategy.snapshot_guard == SnapshotGuard::Off {
        return Ok(());
    }
    if wait(executor, session, &mut snapshots, patience)? {
        return Ok(());
    }
    remember(executor, session, snapshots)?;
    Err(still_open(harm))
}

pub fn still_open(harm: &str) -> Error {
    Error::busy(format!("a REPEATABLE READ snapshot is open, such as that of a dump, and {harm}"))
        .with_remedy("try again when it has ended, or raise --lock-wait")
}

/// Whether the stages must be copied in. Call it after the commit: a snapshot that begins later sees all that they hold.
pub fn is_needed(executor: &Executor, main: &mut Session, swaps: &[Swap]) -> Result<bool> {
    let is_off = executor.target.strategy.snapshot_guard == SnapshotGuard::Off;
    if is_off || swaps.is_empty() || !main.dialect().capabilities().ddl_hides_rows {
        return Ok(false);
    }
    if is_quicker_to_copy(main, swaps)? {
        executor.note(
            "small days were copied in, not exchanged, as the server is slow to show that no snapshot is open; with \
             GRANT PROCESS it shows that at once"
                .into(),
        );
        return Ok(true);
    }
    let is_open = has_lasting(executor, main)? || !outlast_for_exchange(executor, main, swaps)?;
    if is_open {
        executor.note("rows were copied in, not exchanged, as a REPEATABLE READ snapshot may be open".into());
    }
    Ok(is_open)
}

/// Waits briefly, then for the readers of these tables, and then for as long as a copy would take. Tells whether all
/// snapshots have ended.
fn outlast_for_exchange(executor: &Executor, main: &mut Session, swaps: &[Swap]) -> Result<bool> {
    let start = Instant::now();
    let mut snapshots = Snapshots::open_now();
    if wait(executor, main, &mut snapshots, PATIENCE)? {
        main.database.known_readers.lock().waits.push(start.elapsed());
        return Ok(true);
    }
    // A reader of these very tables is waited for, as by any exchange.
    let mut tables = swaps.to_vec();
    tables.sort_by_key(|swap| swap.table);
    tables.dedup_by_key(|swap| swap.table);
    if let Some(readers) = main.dialect().readers() {
        readers.await_table_users(executor, main, &tables)?;
    }
    let patience = time_to_copy(main, swaps)?.max(PATIENCE);
    if wait(executor, main, &mut snapshots, patience)? {
        return Ok(true);
    }
    remember(executor, main, snapshots)?;
    Ok(false)
}

/// Whether the command has waited so long, batch after batch, that copying these stages costs less than waiting again.
fn is_quicker_to_copy(main: &mut Session, swaps: &[Swap]) -> Result<bool> {
    let waits = main.database.known_readers.lock().waits.clone();
    let waited: Duration = waits.iter().sum();
    if waited < WAITING_BUDGET {
        return Ok(false);
    }
    // Where the server lists its transactions, a wait is too short to matter.
    let usual = waited.div_f64(waits.len() as f64);
    Ok(usual > PATIENCE / 4 && time_to_copy(main, swaps)? < usual)
}

fn time_to_copy(main: &mut Session, swaps: &[Swap]) -> Result<Duration> {
    let mut rows = 0;
    for swap in swaps {
        rows += main.integer(&main.dialect().count_by(swap.stage, &[], &[]))?.unwrap_or(0).unsigned_abs();
    }
    Ok(Duration::from_secs(rows) / COPIED_PER_SECOND)
}

/// Polls until the `snapshots` have ended or the `patience` is over. Tells whether they have ended.
fn wait(
    executor: &Executor,
    session: &mut Session,
    snapshots: &mut Snapshots,
    patience: Duration,
) -> Result<bool> {
    let Some(readers) = session.dialect().readers() else { return Ok(true) };
    executor.timed_on(session, ("", StepName::FindSnapshots), |session, _| {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        while !readers.have_ended(session, &executor.target.journal.tables.canary.name, snapshots)? {
            if start.elapsed() >= patience {
                return Ok(false);
            }
            executor.interrupt().sleep(pause)?;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(true)
    })
}

/// Keeps snapshots that have outlasted a wait, so that the command does not wait for them again.
fn remember(executor: &Executor, session: &mut Session, snapshots: Snapshots) -> Result<()> {
    let Target { database, journal, .. } = executor.target;
    let stages = database.backend.tables_starting(session, &journal.namespace.stages())?;
    database.known_readers.lock().lasting = Some(LastingSnapshots { snapshots, stages });
    Ok(())
}

/// Whether a snapshot that this command has waited for in vain is still open.
fn has_lasting(executor: &Executor, session: &mut Session) -> Result<bool> {
    let Some(readers) = session.dialect().readers() else { return Ok(false) };
    let mut known = executor.target.database.known_readers.lock();
    let Some(lasting) = &mut known.lasting else { return Ok(false) };
    if readers.have_ended(session, &executor.target.journal.tables.canary.name, &mut lasting.snapshots)? {
        known.lasting = None;
    }
    Ok(known.lasting.is_some())
}

/// Takes out the statements that would drop a stage under a lasting snapshot, because a dump fails if a table that it has
/// listed is gone. A later command drops those stages.
pub fn spare_stages(executor: &Executor, session: &mut Session, statements: &mut Vec<Sql>) -> Result<()> {
    if statements.is_empty() || !has_lasting(executor, session)? {
        return Ok(());
    }
    let known = session.database.known_readers.lock();
    let stages = known.lasting.iter().flat_map(|lasting| &lasting.stages);
    let spared: Vec<_> = stages.map(|stage| session.dialect().drop_table(stage)).collect();
    if statements.iter().any(|sql| spared.contains(sql)) {
        executor.note("stages are left for a later command to drop, as a dump may be reading them".into());
    }
    statements.retain(|sql| !spared.contains(sql));
    Ok(())
}

//! The snapshot guard. DDL can hide rows from a snapshot that is older than they are, or make its next query fail. So it
//! waits until such snapshots have ended. Where they outlast that, or may be on a replica, DML does the work instead.

use std::time::{Duration, Instant};

use super::known_readers::Lasting;
use crate::db::{Replicas, Session, Snapshots, Sql, Swap};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::model::SnapshotGuard;
use crate::step::StepName;

/// Most transactions end sooner, and MariaDB takes up to a second to show that they have.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// About what a copy gets through. Waiting for as long as it would take costs no more than it does.
const COPIED_PER_SECOND: u32 = 100_000;
/// Once a range has waited this long in all, it copies each batch that is quicker to copy than to wait for.
const WAITING_BUDGET: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// The remedy for whatever is slower, or is refused, for the sake of replicas.
pub const REPLICA_SETTING: &str = "if nobody reads in a REPEATABLE READ snapshot on a replica, set \
                                   `readers.snapshots_on_replicas = false` in the strategy";

/// Why readers on a replica must be reckoned with, if they must.
pub fn find_replicas(session: &mut Session) -> Result<Option<&'static str>> {
    let strategy = &session.database.settings.strategy;
    let Some(readers) = session.dialect().readers() else { return Ok(None) };
    if strategy.snapshot_guard == SnapshotGuard::Off || !strategy.snapshots_on_replicas {
        return Ok(None);
    }
    Ok(match readers.replicas(session)? {
        Replicas::Absent => None,
        Replicas::Attached => Some("the server has replicas"),
        Replicas::Unknown => {
            Some("the binary log is on, and this account cannot see whether there are replicas")
        }
    })
}

/// What `init`, `doctor` and a run say of replicas, if anything.
pub fn replica_advice(session: &mut Session) -> Result<Option<String>> {
    Ok(find_replicas(session)?.map(replica_note))
}

fn replica_note(reason: &str) -> String {
    format!(
        "{reason}, so loads take the slower path that is safe for readers there, and no partition with rows is merged; \
         {REPLICA_SETTING}"
    )
}

/// Whether stages must be filled and published as is safe for a replica's readers. A command asks the server once.
pub fn minds_replicas(executor: &Executor, session: &mut Session) -> Result<bool> {
    let strategy = executor.target.strategy;
    if strategy.snapshot_guard != SnapshotGuard::Auto || strategy.is_in_place() {
        return Ok(false);
    }
    let reason = match executor.readers.replicas.get() {
        Some(reason) => *reason,
        None => {
            let found = find_replicas(session)?;
            *executor.readers.replicas.get_or_init(|| found)
        }
    };
    if let Some(reason) = reason {
        executor.note(replica_note(reason));
    }
    Ok(reason.is_some())
}

/// Fails where rows that are older than their table's DDL could be missed on a replica. `action` is what would be done.
pub fn require_no_replicas(target: Target, session: &mut Session, action: &str) -> Result<()> {
    let is_declared = target.strategy.snapshot_guard == SnapshotGuard::Always
        && target.strategy.snapshots_on_replicas
        && session.dialect().capabilities().ddl_hides_rows;
    let declared = is_declared.then_some("`snapshot_guard` is \"always\"");
    match find_replicas(session)?.or(declared) {
        Some(reason) => Err(Error::refused(format!(
            "{reason}, and a snapshot on a replica could miss rows if {action}; {REPLICA_SETTING}"
        ))),
        None => Ok(()),
    }
}

/// Waits for the snapshots that are open now, as long as `patience` allows. Tells whether they have all ended.
pub fn outlast(executor: &Executor, session: &mut Session, patience: Duration) -> Result<bool> {
    if executor.target.strategy.snapshot_guard == SnapshotGuard::Off {
        return Ok(true);
    }
    if has_lasting(executor, session)? {
        return Ok(false);
    }
    let mut snapshots = Snapshots::default();
    let have_ended = wait(executor, session, &mut snapshots, patience.max(PATIENCE))?;
    if !have_ended {
        remember(executor, session, snapshots)?;
    }
    Ok(have_ended)
}

/// The same for DDL that cannot be done without. It waits as for a lock. `harm` reads on from "a snapshot".
pub fn await_end(executor: &Executor, session: &mut Session, harm: &str) -> Result<()> {
    let patience = executor.target.database.settings.lock_wait.max(PATIENCE);
    if executor.target.strategy.snapshot_guard == SnapshotGuard::Off {
        return Ok(());
    }
    let mut snapshots = Snapshots::default();
    if wait(executor, session, &mut snapshots, patience)? {
        return Ok(());
    }
    remember(executor, session, snapshots)?;
    Err(still_open(harm))
}

pub fn still_open(harm: &str) -> Error {
    Error::busy(format!(
        "a REPEATABLE READ snapshot is open, such as that of a dump, and {harm}; try again when it has ended, or raise \
         --lock-wait"
    ))
}

/// Whether the stages must be copied in. Call it after the commit: a snapshot that begins later sees all that they hold.
pub fn is_needed(executor: &Executor, main: &mut Session, swaps: &[Swap]) -> Result<bool> {
    let is_off = executor.target.strategy.snapshot_guard == SnapshotGuard::Off;
    if is_off || swaps.is_empty() || !main.dialect().capabilities().ddl_hides_rows {
        return Ok(false);
    }
    if is_quicker_to_copy(executor, main, swaps)? {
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

fn outlast_for_exchange(executor: &Executor, main: &mut Session, swaps: &[Swap]) -> Result<bool> {
    let start = Instant::now();
    let mut snapshots = Snapshots::default();
    if wait(executor, main, &mut snapshots, PATIENCE)? {
        executor.readers.waits.lock().push(start.elapsed());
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
    remember(executor, main, snapshots).map(|()| false)
}

fn is_quicker_to_copy(executor: &Executor, main: &mut Session, swaps: &[Swap]) -> Result<bool> {
    let waits = executor.readers.waits.lock().clone();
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

fn remember(executor: &Executor, session: &mut Session, snapshots: Snapshots) -> Result<()> {
    let Target { database, journal, .. } = executor.target;
    let stages = database.backend.tables_starting(session, &journal.namespace.stages())?;
    *executor.readers.lasting.lock() = Some(Lasting { snapshots, stages });
    Ok(())
}

/// Whether a snapshot that this command has waited for in vain is still open.
fn has_lasting(executor: &Executor, session: &mut Session) -> Result<bool> {
    let mut lasting = executor.readers.lasting.lock();
    let (Some(readers), Some(known)) = (session.dialect().readers(), lasting.as_mut()) else {
        return Ok(false);
    };
    if readers.have_ended(session, &executor.target.journal.tables.canary.name, &mut known.snapshots)? {
        *lasting = None;
    }
    Ok(lasting.is_some())
}

/// Takes out the statements that would drop a stage under a lasting snapshot. A dump fails if a table that it has listed
/// is gone. A later command drops them.
pub fn spare_stages(executor: &Executor, session: &mut Session, statements: &mut Vec<Sql>) -> Result<()> {
    if statements.is_empty() || !has_lasting(executor, session)? {
        return Ok(());
    }
    let lasting = executor.readers.lasting.lock();
    let stages = lasting.iter().flat_map(|lasting| &lasting.stages);
    let spared: Vec<_> = stages.map(|stage| session.dialect().drop_table(stage)).collect();
    if statements.iter().any(|sql| spared.contains(sql)) {
        executor.note("stages are left for a later command to drop, as a dump may be reading them".into());
    }
    statements.retain(|sql| !spared.contains(sql));
    Ok(())
}

//! The table locks under which a fact and its aggregates change at one moment.

use std::time::Duration;

use super::Mysql;
use crate::db::{Moving, Session, StepRunner, Swap, TableLock, Work};
use crate::error::Result;
use crate::step::StepName;

/// The server ends a session that holds a lock once it has been idle for this long.
pub const HOLDER_IDLE: Duration = Duration::from_secs(60);

impl Mysql {
    /// A lock for each table with its stage. None if the account may not lock tables.
    ///
    /// Each lock needs a session of its own, because with a third table locked MariaDB's exchange waits for itself.
    pub(super) fn locks(self, swaps: &[Swap]) -> Option<Vec<TableLock>> {
        swaps.iter().map(|swap| self.lock_tables(&[swap.table, swap.stage])).collect()
    }

    /// The locks that these exchanges need. A single one needs none, except that on Galera it would end the
    /// transactions in its way instead of waiting for them.
    pub(super) fn group_locks(self, swaps: &[Swap]) -> Option<Vec<TableLock>> {
        if swaps.len() > 1 || self.is_galera && !swaps.is_empty() { self.locks(swaps) } else { None }
    }

    /// Whether the account can have a session for each lock, beside the main one.
    pub(super) fn can_hold(self, locks: &[TableLock]) -> bool {
        self.connection_limit.is_none_or(|limit| locks.len() < limit)
    }
}

/// Waits until no transaction uses the tables. The sessions that it returns keep readers out until they are dropped.
/// The wait is timed as a step of `table`.
pub fn take<'a>(
    runner: &dyn StepRunner,
    main: &mut Session<'a>,
    table: &str,
    locks: &[TableLock],
) -> Result<Vec<Session<'a>>> {
    let database = main.database;
    let take = |mut session: Session<'a>, lock: &TableLock| -> Result<(Session<'a>, Work)> {
        let before = session.work()?.unwrap_or_default();
        let mut holder = session.hold(lock)?;
        let work = holder.work()?.unwrap_or_default() - before;
        Ok((holder, work))
    };
    // The locks are asked for at the same time, so that a reader of several tables waits only once.
    let take_all = || -> Result<Vec<_>> {
        let sessions = locks.iter().map(|_| database.session()).collect::<Result<Vec<_>>>()?;
        std::thread::scope(|scope| {
            let pairs = sessions.into_iter().zip(locks);
            let threads: Vec<_> = pairs.map(|(session, lock)| scope.spawn(|| take(session, lock))).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.map(|taken| taken.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    };
    let mut holders = Vec::new();
    runner.timed(main, table, StepName::Lock, &mut |main, work_of_holders| {
        for (holder, work) in main.patiently(|_| take_all())? {
            *work_of_holders += work;
            holders.push(holder);
        }
        Ok(())
    })?;
    Ok(holders)
}

/// Does `work` on one of the holders. Meanwhile it pings the others at each `pause`, so that they keep their locks.
pub fn on_holder<'a, T>(
    holders: &mut [Session<'a>],
    position: usize,
    pause: Duration,
    work: impl FnOnce(&mut Session<'a>) -> Result<T>,
) -> Result<T> {
    let (before, rest) = holders.split_at_mut(position);
    let (own, after) = rest.split_first_mut().expect("each exchange has its holder");
    std::thread::scope(|scope| {
        let (_working, ended) = crossbeam_channel::bounded::<()>(0);
        scope.spawn(move || {
            while ended.recv_timeout(pause).is_err_and(|error| error.is_timeout()) {
                // A holder that is lost fails at its own exchange.
                before.iter_mut().chain(after.iter_mut()).for_each(|holder| drop(holder.ping()));
            }
        });
        work(own)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use crossbeam_channel::Sender;

    use super::*;
    use crate::db::{Canceller, Connection, Database, Query, Receiver, Settings, Table, Visit};
    use crate::model::Rows;

    /// Sends its number for each query.
    struct Numbered(usize, Sender<usize>);

    impl Connection for Numbered {
        fn query(&mut self, _: &Query, _: Visit) -> Result<()> {
            self.1.send(self.0).unwrap();
            Ok(())
        }

        fn canceller(&self) -> Canceller {
            Box::new(|| ())
        }

        fn execute(&mut self, _: &str) -> Result<u64> {
            unimplemented!()
        }

        fn fetch(&mut self, _: &str, _: &mut dyn Receiver) -> Result<()> {
            unimplemented!()
        }

        fn load(&mut self, _: &str, _: &Table, _: &Rows) -> Result<u64> {
            unimplemented!()
        }

        fn begin(&mut self) -> Result<()> {
            unimplemented!()
        }

        fn commit(&mut self) -> Result<()> {
            unimplemented!()
        }

        fn rollback(&mut self) -> Result<()> {
            unimplemented!()
        }
    }

    #[test]
    fn the_other_holders_are_kept_awake_during_a_long_exchange() {
        let (sender, pinged) = crossbeam_channel::unbounded();
        let opened = AtomicUsize::new(0);
        let connect =
            move || Ok(Box::new(Numbered(opened.fetch_add(1, Ordering::Relaxed), sender.clone())) as _);
        let first = connect().unwrap();
        let database =
            Database::new(Box::new(Mysql::default()), first, Box::new(connect), Settings::default());
        let mut holders = [(); 3].map(|()| database.session().unwrap());
        let awake = on_holder(&mut holders, 1, Duration::from_millis(1), |_| {
            Ok((0..6).map(|_| pinged.recv_timeout(HOLDER_IDLE).unwrap()).collect::<BTreeSet<_>>())
        });
        assert_eq!(awake.unwrap(), [0, 2].into());
    }
}

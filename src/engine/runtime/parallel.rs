//! Work on several threads: independent tasks, and one stream of rows over several connections.

use std::thread::ScopedJoinHandle;

use crossbeam_channel::Sender;

use super::executor::Effort;
use super::target::Target;
use crate::db::Table;
use crate::error::{Error, Result};
use crate::model::{Rows, Value};

pub type Task<'a, T = ()> = Box<dyn FnOnce() -> Result<T> + Send + 'a>;

/// Runs every task to its end. The first in order that fails gives the error.
pub fn all<T: Send>(tasks: Vec<Task<T>>) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = tasks.into_iter().map(|task| scope.spawn(task)).collect();
        threads.into_iter().map(join).collect()
    })
}

pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Takes rows for a table, and sends them on in chunks.
pub struct BulkWriter<'a> {
    pending: &'a mut Rows,
    sender: Sender<Rows>,
}

impl BulkWriter<'_> {
    pub fn push<'v>(&mut self, row: impl IntoIterator<Item = Value<'v>>) -> Result<()> {
        self.pending.push(row);
        if self.pending.is_full() { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(self.pending);
        if rows.is_empty() { Ok(()) } else { self.send(rows) }
    }

    /// Fails only when every connection has failed, and then their error is the one reported.
    pub fn send(&mut self, rows: Rows) -> Result<()> {
        self.sender.send(rows).map_err(|_| Error::failed("no connection takes rows"))
    }
}

/// Loads what `produce` pushes into `table`. Rows short of a chunk stay in `pending` unless flushed.
pub fn stream<T>(
    target: Target,
    table: &Table,
    pending: &mut Rows,
    effort: &mut Effort,
    produce: impl FnOnce(&mut BulkWriter) -> Result<T>,
) -> Result<T> {
    let (sender, receiver) = crossbeam_channel::bounded::<Rows>(1);
    std::thread::scope(|scope| {
        let send = |receiver: crossbeam_channel::Receiver<Rows>| -> Result<Effort> {
            // A few rows need no more than one connection.
            let (mut effort, Ok(first)) = (Effort::default(), receiver.recv()) else {
                return Ok(Effort::default());
            };
            effort.watch(&mut target.database.session()?, |session, _| {
                std::iter::once(first).chain(receiver).try_for_each(|rows| {
                    target.database.settings.interrupt.check()?;
                    session.load(table, &rows)
                })
            })?;
            Ok(effort)
        };
        let receivers = std::iter::repeat_n(receiver, target.connections() as usize);
        let senders: Vec<_> = receivers.map(|receiver| scope.spawn(move || send(receiver))).collect();
        let produced = produce(&mut BulkWriter { pending, sender });
        for sender in senders {
            let own = join(sender)?;
            effort.lock_wait = effort.lock_wait.max(own.lock_wait);
            effort.work += own.work;
        }
        produced
    })
}

//! Sends one stream of rows to a table over several connections.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::executor::Effort;
use super::parallel::join;
use super::target::Target;
use crate::db::{Session, Share, Table};
use crate::error::{Error, Result};
use crate::model::{Rows, Value};
use crate::spill::Reader;

/// Takes rows for a table, and sends them on in chunks.
pub struct BulkWriter<'a> {
    pending: &'a mut Rows,
    sender: Sender<Rows>,
    /// Starts the further connections that are wanted, as far as the pool has any to spare by now.
    widen: &'a mut dyn FnMut(),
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

    /// Hands rows to a connection. It fails only when every connection has failed, and then their error is the one
    /// reported.
    pub fn send(&mut self, rows: Rows) -> Result<()> {
        (self.widen)();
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
        let send = |receiver: Arc<Receiver<Rows>>, _share: Option<Share>| -> Result<Effort> {
            // A thread connects only once it has rows, so that a few rows take no more than one connection.
            let Ok(first) = receiver.recv() else { return Ok(Effort::default()) };
            let mut effort = Effort::default();
            effort.watch(&mut target.database.session()?, |session, _| {
                std::iter::once(first).chain(receiver.iter()).try_for_each(|rows| {
                    target.database.settings.interrupt.check()?;
                    session.load(table, &rows)
                })
            })?;
            Ok(effort)
        };
        // Only the threads keep the receiver alive, so that the channel closes once all of them have failed.
        let receiver = Arc::new(receiver);
        let for_others = Arc::downgrade(&receiver);
        let mut senders = vec![scope.spawn(move || send(receiver, None))];
        let wanted = target.connections() as usize;
        let widen = &mut || {
            while senders.len() < wanted
                && let Some(share) = target.database.pool.for_sender()
                && let Some(receiver) = for_others.upgrade()
            {
                senders.push(scope.spawn(move || send(receiver, Some(share))));
            }
        };
        let produced = produce(&mut BulkWriter { pending, sender, widen });
        for sender in senders {
            effort.add(&join(sender)?);
        }
        produced
    })
}

/// Loads rows that have waited on disk, over one connection. Each gets the `first_value` in front, if there is one.
pub fn send_spooled(
    session: &mut Session,
    table: &Table,
    first_value: Option<&str>,
    rows: &mut Reader,
) -> Result<()> {
    rows.each_chunk(|chunk| {
        session.database.settings.interrupt.check()?;
        let Some(first) = first_value else { return session.load(table, chunk) };
        session.load_all(table, chunk.iter().map(|row| std::iter::once(first.into()).chain(row))).map(drop)
    })
}

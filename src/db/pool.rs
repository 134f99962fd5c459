//! How many connections a command may have open, and who may use them.
//!
//! Nobody ever waits for a connection, since whoever holds one may need a second before giving it back. Instead, work
//! goes to another thread only with a `Share` of the pool that covers all its needs. Otherwise it is done in turn.

use std::sync::Arc;

use parking_lot::Mutex;

/// The most connections that work is spread over, however many the server allows.
const MOST: usize = 48;
/// The most connections that one thread holds at once: a landing's, its query's, and one for rejects.
const FOR_A_THREAD: usize = 3;
/// These are never shared out. The writer lock takes up to two, the commit and a cancellation one each, and the rest is
/// for the thread that does the work if no other can.
const KEPT: usize = 4 + FOR_A_THREAD;

pub struct Pool(Mutex<Counts>);

struct Counts {
    size: usize,
    shared_out: usize,
    was_refused: bool,
}

/// The right to some connections. It goes back to the pool when it is dropped.
pub struct Share {
    pool: Arc<Pool>,
    connections: usize,
}

impl Pool {
    /// `limit` is the most that the server gives the account, if that is known. `senders` is the most connections that
    /// the strategy asks for to carry one fact's rows.
    pub fn new(limit: Option<usize>, senders: Option<u32>) -> Arc<Self> {
        let wanted = MOST.max(KEPT + senders.unwrap_or(0) as usize);
        let size = limit.map_or(wanted, |limit| limit.min(wanted));
        Arc::new(Self(Mutex::new(Counts { size, shared_out: 0, was_refused: false })))
    }

    /// A share for a thread that may do any work.
    pub fn for_thread(self: &Arc<Self>) -> Option<Share> {
        self.share(FOR_A_THREAD)
    }

    /// A share for a thread that only sends rows.
    pub fn for_sender(self: &Arc<Self>) -> Option<Share> {
        self.share(1)
    }

    fn share(self: &Arc<Self>, connections: usize) -> Option<Share> {
        let mut counts = self.0.lock();
        (KEPT + counts.shared_out + connections <= counts.size).then(|| {
            counts.shared_out += connections;
            Share { pool: self.clone(), connections }
        })
    }

    /// Call it when the server refuses a connection as one too many, with the number that are `open`. The command's next
    /// try then makes do with those.
    pub(super) fn shrink(&self, open: usize) {
        let mut counts = self.0.lock();
        counts.size = counts.size.min(open);
        counts.was_refused = true;
    }

    pub(super) fn was_refused(&self) -> bool {
        self.0.lock().was_refused
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.pool.0.lock().shared_out -= self.connections;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn threads(pool: &Arc<Pool>) -> usize {
        std::iter::from_fn(|| pool.for_thread()).collect::<Vec<_>>().len()
    }

    #[test]
    fn shares_stay_within_the_limit_and_come_back() {
        assert_eq!(
            [None, Some(151), Some(15), Some(3)].map(|limit| threads(&Pool::new(limit, None))),
            [13, 13, 2, 0]
        );
        let pool = Pool::new(None, None);
        assert_eq!([threads(&pool), threads(&pool)], [13, 13]);
        pool.shrink(10);
        assert_eq!(threads(&pool), 1);
    }
}

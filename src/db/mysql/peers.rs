//! The open connections to one address. A stall ends them all, or each would take its own time to find it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Peers(Mutex<Vec<Weak<Peer>>>);

pub struct Peer {
    /// The id in the greeting. Behind a proxy it may be the proxy's own.
    pub id: u32,
    /// The server's id for the connection, where that is another.
    pub id_behind_proxy: OnceLock<u64>,
    pub opened: Instant,
    /// The server whose process list has the connection under that id. None where a proxy or the kind of server hides
    /// that.
    pub server: Mutex<Option<String>>,
    is_lost: AtomicBool,
}

impl Peers {
    pub fn add(&self, id: u32) -> Arc<Peer> {
        let peer = Arc::new(Peer {
            id,
            id_behind_proxy: OnceLock::new(),
            opened: Instant::now(),
            server: Mutex::default(),
            is_lost: AtomicBool::new(false),
        });
        let mut peers = self.0.lock();
        peers.retain(|peer| peer.strong_count() > 0);
        peers.push(Arc::downgrade(&peer));
        peer
    }

    pub fn give_up(&self) -> Vec<Arc<Peer>> {
        let peers: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        peers.iter().for_each(|peer| peer.is_lost.store(true, Ordering::Relaxed));
        peers
    }
}

impl Peer {
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    pub fn is_on(&self, server: &str) -> bool {
        self.server.lock().as_deref() == Some(server)
    }
}

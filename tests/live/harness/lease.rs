//! Lends each test a MySQL and a MariaDB server that no other test uses meanwhile.
//!
//! The snapshot guard looks at the whole server, so on a shared one a test's open transaction would change how
//! another test publishes. The list of transactions and the status counters are the whole server's too.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use parking_lot::{Condvar, Mutex};

static LENT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static RETURNED: Condvar = Condvar::new();

thread_local! {
    /// A test has a thread to itself, so its leases end when it does.
    static LEASES: RefCell<BTreeMap<&'static str, Lease>> = const { RefCell::new(BTreeMap::new()) };
}

struct Lease {
    url: String,
}

impl Lease {
    fn wait_for_one_of(urls: &[&str]) -> Self {
        let mut lent = LENT.lock();
        loop {
            if let Some(url) = urls.iter().find(|url| !lent.contains(**url)) {
                lent.insert(url.to_string());
                return Self { url: url.to_string() };
            }
            RETURNED.wait(&mut lent);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        LENT.lock().remove(&self.url);
        RETURNED.notify_all();
    }
}

/// The URL of this test's server of that name. Call it from the test's own thread, since another would wait for a
/// second server.
pub fn own_url(name: &'static str, urls: &[&str]) -> String {
    LEASES.with_borrow_mut(|leases| {
        leases.entry(name).or_insert_with(|| Lease::wait_for_one_of(urls)).url.clone()
    })
}

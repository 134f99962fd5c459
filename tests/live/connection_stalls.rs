//! A network that swallows packets and reports nothing, on MySQL and MariaDB.
//!
//! Tests start in the order of their names. These mostly wait, so with a late name they would hold up the end of a run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::common::Outcome;
use crate::harness::*;

const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    AllConnections,
    OneConnection,
}

/// Holds back the server's answers from the first exchange on, until it is dropped.
struct Stall {
    proxy: Proxy,
    has_begun: Arc<AtomicBool>,
    is_over: Arc<AtomicBool>,
}

impl Stall {
    fn before(w: &Warehouse, reach: Reach) -> Self {
        let [has_begun, is_over] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        let flags = (has_begun.clone(), is_over.clone());
        let proxy = Proxy::before(&w.url, move |request, _| {
            let (has_begun, is_over) = &flags;
            let is_exchange = String::from_utf8_lossy(request).contains("EXCHANGE PARTITION");
            let is_first = is_exchange && !has_begun.swap(true, SeqCst);
            let is_held = is_first || reach == Reach::AllConnections && has_begun.load(SeqCst);
            while is_held && !is_over.load(SeqCst) {
                thread::sleep(POLL);
            }
            false
        });
        Self { proxy, has_begun, is_over }
    }

    fn start_run(&self, w: &Warehouse) -> std::process::Child {
        w.sales(D1, &["1,7,10"]);
        let run =
            ["run", "--date", D1, "--json", "--on-failure", "cat >told", "--url", self.proxy.url.as_str()];
        w.command(&run).spawn().unwrap()
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
    }
}

fn a_dead_network_fails_the_run_and_its_hook_hears_of_it(server: &Server) {
    let w = &Warehouse::new(server, &STAR.only_fact());
    let stall = Stall::before(w.init(), Reach::AllConnections);
    Outcome::wait(stall.start_run(w)).ends("failed").says(&["has stalled"]);
    assert!(w.read("told").contains(r#""status":"failed""#));
    drop(stall);
    w.load(D1);
    w.has_totals(&["D1|10|1"]);
}

/// The server takes the session for alive, and it holds the writer lock.
fn a_forgotten_connection_is_ended_and_the_run_starts_again(server: &Server) {
    let w = &Warehouse::new(server, &STAR.only_fact());
    let stall = Stall::before(w.init(), Reach::OneConnection);
    Outcome::wait(stall.start_run(w)).ends("ok").says(&["has stalled", "trying again"]);
    w.has_totals(&["D1|10|1"]);
    w.verifies();
}

fn a_long_statement_is_waited_for(server: &Server) {
    let file = "[fact.f]
        source = { query = 'select :from as day, sleep(35) as slept' }
        date = 'day'
        columns = { day = 'date', slept = 'int' }";
    let w = &Warehouse::new(server, file);
    w.init().load(D1).never_shows("stalled");
    w.has("select slept from f", &["0"]);
}

/// Side by side, since each does little but wait.
#[test]
fn a_stall_is_told_from_a_long_statement() {
    on_each(mysql_servers(), |server| {
        thread::scope(|scope| {
            scope.spawn(|| a_dead_network_fails_the_run_and_its_hook_hears_of_it(server));
            scope.spawn(|| a_forgotten_connection_is_ended_and_the_run_starts_again(server));
            scope.spawn(|| a_long_statement_is_waited_for(server));
        });
    });
}

#[test]
fn sigterm_ends_a_stalled_run_before_the_stall_is_found_and_its_hook_runs() {
    on_each(mysql_servers_because("the proxy that stalls a run reads only MySQL's protocol"), |server| {
        let w = &Warehouse::new(server, &STAR.only_fact());
        w.init();
        let stall = Stall::before(w, Reach::AllConnections);
        let mut run = stall.start_run(w);
        while !stall.has_begun.load(SeqCst) && run.try_wait().unwrap().is_none() {
            thread::sleep(POLL);
        }
        send_signal("TERM", run.id());
        Outcome::wait(run).ends("failed").says(&["interrupted", "without cleaning up"]);
        assert!(w.read("told").contains("interrupted"));
        drop(stall);
        w.load(D1);
        w.has_totals(&["D1|10|1"]);
    });
}

//! Deals tests, and the cases of long tests, out among the servers, so that not everything runs on every server.
//!
//! `FLATLOAD_TEST_TURN=N` moves every case on by N servers. `FLATLOAD_TEST_EVERY_SERVER` gives each case to all.

use std::{env, thread};

use super::{Server, servers};

pub fn takes_every_point() -> bool {
    env::var_os("FLATLOAD_TEST_EVERY_POINT").is_some()
}

/// Those of `servers` that run the case with this number.
pub fn in_turn(servers: &[Server], case: usize) -> Vec<Server> {
    if servers.is_empty() || takes_every_point() || env::var_os("FLATLOAD_TEST_EVERY_SERVER").is_some() {
        return servers.to_vec();
    }
    let turn: usize = env::var("FLATLOAD_TEST_TURN").map_or(0, |turn| turn.parse().unwrap());
    vec![servers[(case + turn) % servers.len()].clone()]
}

/// One server for each of flatload's two back ends. MySQL and MariaDB share one, so they take turns, by the test's name.
pub fn back_ends() -> Vec<Server> {
    let (oracle, mysql_family): (Vec<_>, Vec<_>) = servers().into_iter().partition(Server::is_oracle);
    let number = thread::current().name().unwrap_or_default().bytes().map(usize::from).sum();
    [in_turn(&mysql_family, number), oracle].concat()
}

/// The cases that fall to the one of `servers` with this name.
pub fn share_of<T>(name: &str, servers: &[Server], cases: impl IntoIterator<Item = T>) -> Vec<T> {
    let is_own = |number: usize| in_turn(servers, number).iter().any(|server| server.name == name);
    cases.into_iter().enumerate().filter(|(number, _)| is_own(*number)).map(|(_, case)| case).collect()
}

//! Deals the cases of a long test out among its servers, so that each case runs once and not once on every server.
//!
//! `FLATLOAD_TEST_TURN=N` moves every case on by N servers. `FLATLOAD_TEST_EVERY_SERVER` gives each case to all.

use std::env;

use super::Server;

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

/// The cases that fall to the one of `servers` with this name.
pub fn share_of<T>(name: &str, servers: &[Server], cases: impl IntoIterator<Item = T>) -> Vec<T> {
    let is_own = |number: usize| in_turn(servers, number).iter().any(|server| server.name == name);
    cases.into_iter().enumerate().filter(|(number, _)| is_own(*number)).map(|(_, case)| case).collect()
}

//! Behaviour on real servers. Each test drives the built binary on every configured server, then
//! reads the tables over a connection of its own. `scripts/test` starts the servers.
//!
//! | Variable | Holds |
//! |---|---|
//! | `FLATLOAD_TEST_MYSQL_URL`, `FLATLOAD_TEST_MARIADB_URL` | Admin URLs, with spaces between. Each serves one test at a time |
//! | `FLATLOAD_TEST_EMULATOR_URL` | What `scripts/emulator` prints. Each test makes a database |
//! | `FLATLOAD_TEST_ORACLE_URL` | A scratch schema. Tests take turns, and drop their tables and `FLATLOAD_*` |
//! | `FLATLOAD_TEST_EVERY_SERVER` | Anything, to run each case of the long tests on every server, not on one |
//! | `FLATLOAD_TEST_TURN` | A number, which chooses that one server otherwise |
//! | `FLATLOAD_TEST_EVERY_POINT` | Anything, to stop commands at all their failure points and statements |
//! | `FLATLOAD_TEST_SWEEP_SEED` | A number, which chooses the statements that get a fault otherwise |
//! | `FLATLOAD_TEST_DATA` | The folder of public data sets, for the ignored tests |
//!
//! SQL in the tests is portable, and compared as the canonical text of `harness::session`.

#[path = "../common/mod.rs"]
mod common;
mod guide;
mod harness;
#[path = "../common/markdown.rs"]
mod markdown;
#[path = "../common/scheduler.rs"]
mod scheduler;

mod access;
mod after_load;
mod aggregates;
mod batches;
mod bench;
mod both_ways;
#[cfg(feature = "failpoints")]
mod capabilities;
mod changes;
mod changing_feeds;
mod check;
mod closing;
#[cfg(feature = "failpoints")]
mod clusters;
mod commands;
mod completeness;
mod computed_keys;
mod concurrency;
mod connection_stalls;
#[cfg(feature = "failpoints")]
mod connections;
mod control;
mod derived;
mod dimensions;
mod doctor;
mod drafts;
mod examples;
mod existing;
#[cfg(feature = "failpoints")]
mod failure_points;
mod forms;
mod hostile_files;
mod import;
mod inferred;
mod journal;
mod limits;
mod local_files;
mod lookups;
mod maintain;
mod managed;
mod migrate;
mod mistakes;
mod mixed_types;
mod older_days;
mod only;
mod optimizer;
#[cfg(feature = "failpoints")]
mod oracle;
mod other_servers;
mod partitions;
mod passwords;
#[cfg(feature = "failpoints")]
mod plans;
mod preflight;
mod private_server;
mod queries;
mod quoting;
mod random_days;
mod random_history;
mod ranges;
mod readers;
mod real_data;
mod rejects;
mod released;
mod replay;
mod replica;
mod report;
mod reruns;
mod retries;
mod rollback;
mod rollups;
mod scheduling;
mod secrets;
mod selftest;
#[cfg(feature = "failpoints")]
mod server_settings;
mod several_sources;
mod sources;
mod staging;
#[cfg(feature = "failpoints")]
mod statements;
mod strategies;
mod tls;
mod values;
mod verify;
mod work;

//! The server's errors, classed by number, each with its remedy.

use mysql_async::{Error as DriverError, IoError};

use crate::error::{Error, ErrorKind, Symptom};

const GRANTS: &str = "the user needs SELECT, INSERT, UPDATE, DELETE, CREATE, DROP and ALTER on the database";

pub const LOCK_WAIT_TIMEOUT: u32 = 1205;

/// These warn of old syntax, modes, types or character sets, of an index that repeats another, or of a slow plan. Any
/// other may mean that a value or a row was lost.
pub const HARMLESS: [u32; 7] = [1287, 1681, 1831, 3135, 3170, 3719, 3778];

pub const NEEDS_PRIVILEGE: u32 = 1227;
pub const UNKNOWN_ZONE: u32 = 1298;
/// These say that a table and a stage differ in what an exchange compares.
pub const UNLIKE: [u32; 2] = [1731, 1736];

/// The dictionary does not wait for a table that DDL has locked. It comes as an error or as a warning.
const TABLE_SKIPPED: u32 = 1684;

/// These come from a server that is stopping, is full of connections or is out of step with a dead run, and from a
/// deadlock or a killed session.
const TRANSIENT: [u32; 14] =
    [1040, 1053, 1158, 1159, 1160, 1161, 1203, 1213, 1226, 1412, 1493, 1517, 1927, 4031];

/// The limits on connections: the server's, that for any account, and one account's own.
const TOO_MANY_CONNECTIONS: [u32; 3] = [1040, 1203, 1226];

/// These end a query that was killed or ran past the server's time limit, or come from a server that is out of memory
/// or room.
const CUT_SHORT: [u32; 12] = [1317, 1969, 3024, 3, 1021, 1028, 1030, 1037, 1038, 1041, 1114, 4082];

/// The account may not log in, or lacks a grant.
const DENIED: [u32; 6] = [1044, 1045, 1142, 1143, 1227, 1698];
/// The server lacks connections or disk, is stopping, or takes no writes.
const LACKING: [u32; 9] = [1021, 1040, 1053, 1114, 1203, 1226, 1290, 1836, 1927];
/// The server demands a primary key of a table that has none.
const NEEDS_KEY: [u32; 3] = [1173, 3098, 3750];

pub fn from_driver(error: DriverError) -> Error {
    match error {
        DriverError::Server(error) => from_server(error.code.into(), &error.message),
        DriverError::Io(IoError::Io(error)) => lost(error),
        DriverError::Driver(mysql_async::DriverError::LocalInfile(_)) => {
            Error::failed("the server asked for a local file outside a load, and got nothing")
                .with_remedy("check the server and any proxy before it")
        }
        DriverError::Driver(
            error @ (mysql_async::DriverError::UnknownAuthPlugin { .. }
            | mysql_async::DriverError::CleartextPluginDisabled
            | mysql_async::DriverError::MysqlOldPasswordDisabled),
        ) => Error::failed(format!("the account logs in by a method that flatload lacks ({error})"))
            .with_remedy("have it use caching_sha2_password, mysql_native_password, ed25519 or PARSEC"),
        other => lost(other),
    }
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("the connection failed: {cause}")).showing(Symptom::NoConnection).transient()
}

pub fn from_warning(code: u32, message: &str) -> Error {
    match code {
        TABLE_SKIPPED => from_server(code, message),
        _ => {
            Error::failed(format!("the server warned: {message} (warning {code})")).showing(Symptom::Warning)
        }
    }
}

/// A few numbers have several causes, which only the server's text tells apart.
pub fn from_server(code: u32, message: &str) -> Error {
    let too_large = limit_passed(code, message).map(|limit| {
        format!(
            "raise the server's {limit}; or if nobody reads in a snapshot, set `readers.snapshot_guard = \"off\"`, \
             which spares a day its large transaction"
        )
    });
    let (kind, remedy) = match code {
        _ if let Some(remedy) = &too_large => (ErrorKind::Failed, remedy.as_str()),
        1045 | 1698 => (ErrorKind::Failed, "check the user and the password"),
        1049 => (ErrorKind::Invalid, "create the database, or correct its name in the URL"),
        1142 if message.contains("CREATE VIEW") => (ErrorKind::Failed, ""),
        1044 | 1142 | 1143 | 1227 => (ErrorKind::Failed, GRANTS),
        1146 => (ErrorKind::Invalid, "run `flatload init`"),
        1069..=1071 => (ErrorKind::Invalid, "use fewer or shorter columns in keys and indexes"),
        1074 | 1117 | 1118 => {
            (ErrorKind::Invalid, "use fewer or shorter columns; a varchar takes 4 bytes a character")
        }
        1499 => (ErrorKind::Invalid, "a table holds 8,192 partitions; merge old ones"),
        1731 if message.contains("INSTANT") => (
            ErrorKind::Invalid,
            "a column was added or dropped instantly; rebuild the table once with ALTER TABLE ... FORCE",
        ),
        1731 if message.contains("TABLESPACE") => (
            ErrorKind::Invalid,
            "MySQL exchanges only what was made while `innodb_file_per_table` was on, and names no tablespace",
        ),
        1731 | 1736 => {
            (ErrorKind::Invalid, "the table was altered, so that its stage no longer matches; undo that")
        }
        3 | 1021 | 1114 | 1878 | 3675 => (ErrorKind::Failed, "make room on the server's disk"),
        1030 if is_out_of_space(message) => (ErrorKind::Failed, "make room on the server's disk"),
        // MariaDB gives this number for an index that it had no room to build.
        1034 if message.contains("flatload_stage_") => (ErrorKind::Failed, "make room on the server's disk"),
        1062 => {
            (ErrorKind::Failed, "if that unique key is the table's own, correct the input or drop the key")
        }
        _ if NEEDS_KEY.contains(&code) => {
            (ErrorKind::Failed, "`flatload migrate` gives a declared table a primary key")
        }
        // ProxySQL answers so.
        1047 if message.contains("LOAD DATA") => (ErrorKind::Failed, "add local_infile=false to the URL"),
        1526 => (ErrorKind::Failed, "add such a partition, or see what `flatload migrate` would do"),
        1451 => (ErrorKind::Invalid, "delete the rows that point at it, or drop that foreign key"),
        1264 | 1690 => (ErrorKind::Refused, "a measure is too large for its column"),
        TABLE_SKIPPED => (ErrorKind::Busy, "try again when that statement ends"),
        // The server's own advice, to restart the transaction, would mislead.
        LOCK_WAIT_TIMEOUT => {
            let cause = "another transaction is using the table or its aggregates";
            return Error::of_server(ErrorKind::Busy, code, cause, "end it, or raise --lock-wait");
        }
        _ => (ErrorKind::Failed, ""),
    };
    let cause = format!("{message} (server error {code})");
    Error {
        transient: TRANSIENT.contains(&code),
        cut_short: CUT_SHORT.contains(&code),
        lacks_means: DENIED.contains(&code) || LACKING.contains(&code) || NEEDS_KEY.contains(&code),
        symptom: TOO_MANY_CONNECTIONS.contains(&code).then_some(Symptom::TooManyConnections),
        ..Error::of_server(kind, code, &cause, remedy)
    }
}

/// The limit on a transaction's size that an error comes from. Group Replication does not say why it refuses a commit, but
/// this is the usual cause.
fn limit_passed(code: u32, message: &str) -> Option<&'static str> {
    match code {
        1197 => Some("max_binlog_cache_size"),
        3100 if message.contains("before_commit") => Some("group_replication_transaction_size_limit"),
        1105 if message.contains("writeset size") => Some("wsrep_max_ws_size"),
        1180 if message.contains("wsrep_max_ws_rows") => Some("wsrep_max_ws_rows"),
        _ => None,
    }
}

/// Whether the first number in an engine's error is ENOSPC.
fn is_out_of_space(message: &str) -> bool {
    message.split(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty()) == Some("28")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skipped_table_is_waited_for_and_any_other_warning_fails() {
        assert_eq!([from_server(1684, "").kind, from_warning(1684, "").kind], [ErrorKind::Busy; 2]);
        assert_eq!(from_warning(1264, "Out of range value").kind, ErrorKind::Failed);
    }

    #[test]
    fn only_the_engines_error_28_is_a_full_disk() {
        let remedy = |number| {
            from_server(1030, &format!("Got error {number} from storage engine"))
                .remedy()
                .unwrap_or_default()
                .to_owned()
        };
        assert_eq!([28, 128, 280].map(remedy), ["make room on the server's disk", "", ""]);
    }
}

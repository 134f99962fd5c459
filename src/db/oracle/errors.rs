//! The server's and the client library's errors, classed by number, each with its remedy.

use crate::error::ErrorKind::{Busy, Failed, Invalid, Refused};
use crate::error::{Error, ErrorKind, Symptom};

/// The numbers that flatload's own PL/SQL raises.
pub const LOCK_NOT_FREE: u32 = 20_901;
pub const LOCK_BROKEN: u32 = 20_902;
pub const VIEW_NOT_FLAT: u32 = 20_903;

pub const NO_SUCH_TABLE: u32 = 942;
const CANCELLED: u32 = 1013;

const TOO_MANY_SESSIONS: [u32; 6] = [18, 20, 2391, 12_516, 12_519, 12_520];
const CONNECTION_LOST: [u32; 13] =
    [28, 1012, 1033, 1034, 1089, 1092, 2396, 3113, 3114, 3135, 12_537, 12_547, 25_408];
/// What a listener says, or its absence, while the server restarts.
const NOT_UP: [u32; 6] = [12_505, 12_514, 12_521, 12_527, 12_528, 12_541];
/// A deadlock, or a read that another session's change has spoiled.
const COLLISIONS: [u32; 4] = [60, 1466, 1555, 8103];
const TRANSIENT: [&[u32]; 4] = [&TOO_MANY_SESSIONS, &CONNECTION_LOST, &NOT_UP, &COLLISIONS];

/// These numbers say only where an error happened: in recursive SQL, in a view's refresh, or in a parallel server.
const WRAPPERS: [u32; 4] = [604, 12_008, 12_048, 12_801];

/// These end a query that was cancelled or ran past a limit of the user's profile, or come from a server that is out of
/// memory or room.
const CUT_SHORT: [u32; 10] = [CANCELLED, 40, 2392, 2393, 2394, 2395, 1652, 4030, 4031, 4036];

/// These failures have a remedy, yet on tables that nobody else uses they can only be flatload's fault.
const SELF_INFLICTED: [u32; 3] = [60, 1502, 8103];

const RUN_AGAIN: &str = "the connection was lost; run the same command again";
const INSTALL_CLIENT: &str = "\
Oracle's client library is not installed, cannot be found, or is too old. To install it:
  1. Download Instant Client \"Basic\", 19 or later, for this machine's architecture, from
     https://www.oracle.com/database/technologies/instant-client/downloads.html
  2. Unzip it, for example into /opt/oracle, and install the system's libaio package.
  3. Add its folder to LD_LIBRARY_PATH, or to a file in /etc/ld.so.conf.d and run ldconfig.
Only oracle:// URLs need it.";

/// Whether the server has turned a statement down, and would do so again.
pub fn is_lasting(error: &Error) -> bool {
    error.code.is_some_and(|code| code != CANCELLED) && !error.transient && error.kind != Busy
}

pub fn from_driver(error: oracle::Error) -> Error {
    match (error.dpi_code(), error.oci_code(), error.db_error()) {
        (Some(code), _, Some(client)) => from_client(code, client.message()),
        (_, Some(code), Some(server)) => from_server(code.unsigned_abs(), server.message()),
        _ => Error::failed(format!("the Oracle driver failed: {error}")),
    }
}

/// Reads an error with a DPI number, which has no ORA number even where the server caused it.
pub fn from_client(code: i32, message: &str) -> Error {
    let message = match code {
        1047 | 1049 | 1050 | 1072 => format!("{INSTALL_CLIENT}\nThe loader said: {}", message.trim_end()),
        1010 | 1080 => {
            let cause = message.lines().next().unwrap_or_default();
            return Error::failed(cause).with_remedy(RUN_AGAIN).showing(Symptom::NoConnection).transient();
        }
        _ => format!("the Oracle driver failed: {}", message.trim_end()),
    };
    Error::failed(message)
}

pub fn from_server(code: u32, message: &str) -> Error {
    let stack = message.lines().filter_map(|line| line.strip_prefix("ORA-")?.get(..5)?.parse().ok());
    let is_cause = |code: &u32| !WRAPPERS.contains(code) && *code != 6512;
    let code = std::iter::once(code).chain(stack).find(is_cause).unwrap_or(code);
    let (kind, remedy) = classify(code);
    // The other lines are PL/SQL's call stack and a link.
    let is_news = |line: &&str| !line.starts_with("ORA-06512") && !line.starts_with("Help:");
    let message = message.lines().filter(is_news).collect::<Vec<_>>().join(" ");
    let error = Error::of_server(kind, code, message.trim_end(), remedy);
    Error {
        transient: TRANSIENT.iter().any(|codes| codes.contains(&code)),
        cut_short: CUT_SHORT.contains(&code),
        // The failures that `classify` has a remedy for are those of grants, quotas, sessions and the network.
        lacks_means: kind == Failed && error.remedy().is_some() && !SELF_INFLICTED.contains(&code),
        symptom: TOO_MANY_SESSIONS.contains(&code).then_some(Symptom::TooManyConnections),
        ..error
    }
}

fn classify(code: u32) -> (ErrorKind, &'static str) {
    match code {
        54 | 4020 | 4021 | 30_006 => {
            (Busy, "another transaction is using the table; end it, or raise --lock-wait")
        }
        LOCK_NOT_FREE => (Busy, "try again when the other run ends"),

        1005 | 1017 => (Failed, "check the user and the password in the URL, or the wallet"),
        28_000 | 28_001 => (Failed, "have the account unlocked, or its password renewed"),
        1031 | 1045 | 41_900 => (Failed, "a grant is missing; docs/oracle.md lists them"),
        1536 | 1950 => (Failed, "the owner needs a quota, or a larger one, on the tablespace"),
        1652..=1654 | 1658 | 1659 | 1683 | 1688 | 1691 | 30_036 => {
            (Failed, "the tablespace is full; extend it")
        }
        12_154 => (Failed, "no such alias; check TNS_ADMIN and tnsnames.ora, or write host:port/service"),
        12_505 | 12_514 => {
            (Failed, "the listener knows no such service; check its name, and that it is open")
        }
        12_170 | 12_262 | 12_541 | 12_543 | 12_545 => (Failed, "check the host, the port and the listener"),
        12_578 | 28_759 | 29_024 => (Failed, "check the wallet's location and its certificates"),
        _ if TOO_MANY_SESSIONS.contains(&code) => {
            (Failed, "too many sessions; allow more, or lower `connections`")
        }
        _ if CONNECTION_LOST.contains(&code) => (Failed, RUN_AGAIN),
        _ if COLLISIONS.contains(&code) => {
            (Failed, "another session got in the way; run the same command again")
        }
        CANCELLED => (Failed, "the statement was cancelled"),
        1502 => (Failed, "rebuild that index"),

        439 => (Invalid, "this edition or installation lacks that option; flatload needs Partitioning"),
        NO_SUCH_TABLE => (Invalid, "run `flatload init`, and check `schema` and the grants"),
        955 | 2264 => (Invalid, "another object in the schema has that name"),
        1435 | 1918 => (Invalid, "correct `schema`"),
        959 => (Invalid, "correct `tablespace` in the strategy file"),
        910 => (Invalid, "a varchar holds 4,000 characters unless MAX_STRING_SIZE is EXTENDED"),
        972 => (Invalid, "names longer than 30 bytes need COMPATIBLE of 12.2 or more"),
        1408 => (Invalid, "two of the `indexes` have the same columns"),
        1450 | 1793 | 2257 => (Invalid, "use fewer or shorter columns in keys and indexes"),
        2149 | 14_702 => (Invalid, "the table has no partition for that day; give it back its INTERVAL"),
        14_400 => {
            (Invalid, "a row fits no partition; give the table back its INTERVAL, or add a subpartition")
        }
        14_402 => (Invalid, "the dimension needs ALTER TABLE ... ENABLE ROW MOVEMENT"),
        14_096..=14_098 | 14_118 | 14_128 | 14_130 | 14_278 | 14_290 => (Invalid, ""),
        2266 => (Invalid, "disable the foreign keys to the table"),
        25_128 => {
            (Invalid, "only an exchange can change such a table; make the constraint DISABLE NOVALIDATE")
        }
        2270 | 25_158 => (Invalid, "the dimension needs a RELY primary key on its surrogate key alone"),
        2449 => (Invalid, "first drop the facts and stages that refer to the table"),
        14_296 | 14_297 => {
            (Invalid, "set `tablespace` in the strategy file to one with the table's block size")
        }
        14_646 => (Invalid, "the table was made without compression; turn it off in the strategy file"),
        20_005 => (Invalid, "unlock the table's statistics with DBMS_STATS.UNLOCK_TABLE_STATS"),
        VIEW_NOT_FLAT => (Invalid, "set `method` under [aggregates] back to \"exchange\""),
        12_034 | 12_047 | 12_057 | 32_313 => {
            (Invalid, "the view can no longer be refreshed by partition; refresh it once with the method 'C'")
        }

        1426 | 1438 => (Refused, "a measure is too large for its column"),
        1452 | 2299 | 2437 => (Refused, "two rows have the same values in a unique key"),
        2290 | 2291 | 2293 | 2298 => (Refused, "correct the input, or add the missing parent row"),
        1461 | 12_899 => (Refused, "a VARCHAR2 holds 4,000 bytes unless MAX_STRING_SIZE is EXTENDED"),
        _ => (Failed, ""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_decides_in_any_language() {
        let exit = |code| from_server(code, "ORA-?: Ressource belegt").kind.exit_code();
        assert_eq!([3113, 1017, 14_097, 439, 1438, 54, 600].map(exit), [1, 1, 2, 2, 3, 4, 1]);
    }

    #[test]
    fn a_full_or_restarting_server_is_tried_again_but_a_wrong_login_is_not() {
        let is_transient = |code| from_server(code, "").transient;
        assert!(
            [18, 20, 2391, 12_516, 12_519, 12_520, 12_514, 12_528, 12_541, 3113, 60]
                .into_iter()
                .all(is_transient)
        );
        assert!(![1017, 28_000, 12_154, 942].into_iter().any(is_transient));
    }

    #[test]
    fn any_error_lasts_but_a_lock_a_cancel_and_a_lost_connection() {
        let lasts = |code| is_lasting(&from_server(code, ""));
        assert!([14_098, 14_128, 1031, 600, 55_610].into_iter().all(lasts));
        assert!(![54, 60, 1013, 3113].into_iter().any(lasts));
        assert!(!is_lasting(&from_client(1080, "DPI-1080: connection was closed")));
    }

    #[test]
    fn a_fault_in_a_block_is_not_taken_for_a_missing_grant() {
        assert_eq!([6550, 20_000].map(|code| from_server(code, "").remedy().is_some()), [false, false]);
    }

    #[test]
    fn a_wrapped_error_is_classed_by_its_cause() {
        let parallel = "ORA-12801: error signaled in parallel query server P000\nORA-01438: value larger";
        assert_eq!(from_server(12_801, parallel).kind, Refused);
        let refresh = "ORA-12008: error in refresh path\nORA-06512: at line 1\nORA-00054: resource busy";
        assert_eq!(from_server(12_008, refresh).kind, Busy);
        assert_eq!(from_server(604, "ORA-00604: error at recursive SQL level 1").code, Some(604));
        assert_eq!(from_server(3113, "ORA-03113: end-of-file\nORA-00054: resource busy").kind, Failed);
    }

    #[test]
    fn a_lost_connection_has_its_remedy_though_the_driver_hides_its_number() {
        let error = from_client(1080, "DPI-1080: connection was closed by ORA-03113\nORA-03113: end-of-file");
        assert_eq!(error.to_string(), format!("DPI-1080: connection was closed by ORA-03113; {RUN_AGAIN}"));
        assert!(error.transient && error.shows(Symptom::NoConnection));
    }

    #[test]
    fn the_call_stack_gives_way_to_the_remedy() {
        let error = from_server(20_005, "ORA-20005: object statistics are locked\nORA-06512: at line 1\n");
        assert!(error.to_string().starts_with("ORA-20005: object statistics are locked; unlock"), "{error}");
    }
}

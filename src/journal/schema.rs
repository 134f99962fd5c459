//! The journal's tables. Each nightly query on them reads a bounded range of a key.

use super::Namespace;
use crate::db::{Index, Role, Table};
use crate::model::ColumnType::{Bigint, Bool, Date, Int, LongText, Timestamp, Varchar};
use crate::model::{Column, ColumnType};

const NAME: ColumnType = Varchar(64);
const HASH: ColumnType = Varchar(64);
const WORD: ColumnType = Varchar(30);
const SECONDS: ColumnType = ColumnType::Decimal { precision: 12, scale: 3 };
/// At four bytes a character this is Oracle's longest VARCHAR2.
pub const NOTE_LENGTH: u32 = 1000;
const NOTE: ColumnType = Varchar(NOTE_LENGTH);

type Columns<'a> = &'a [(&'a str, ColumnType)];

const DAY_KEY: Columns = &[("table_name", NAME), ("business_day", Date), ("run_id", Bigint)];
const LOAD_KEY: Columns = &[DAY_KEY[0], DAY_KEY[1], DAY_KEY[2], ("batch_number", Int)];

pub struct Tables {
    pub format: Table,
    pub runs: Table,
    pub loads: Table,
    pub inputs: Table,
    pub sums: Table,
    pub former: Table,
    pub rejects: Table,
    pub steps: Table,
    pub swaps: Table,
    pub batches: Table,
    pub designs: Table,
    pub corrections: Table,
    pub watermarks: Table,
    pub migrations: Table,
    pub registry: Table,
    pub dependencies: Table,
    pub canary: Table,
    pub moves: Table,
    /// The name of the view of complete and missing days.
    pub days: String,
}

impl Tables {
    pub fn new(namespace: &Namespace) -> Self {
        let table = |name: &str, key: &[Columns], rest: Columns| {
            let key = key.concat();
            let columns = key.iter().map(|(name, kind)| Column::new(name, *kind));
            let columns = columns.chain(rest.iter().map(|(name, kind)| Column::nullable(name, *kind)));
            let primary_key = key.iter().map(|(name, _)| name.to_string()).collect();
            Table { primary_key, ..Table::new(&namespace.table(name), Role::Journal, columns.collect()) }
        };
        let with_state_index =
            |table: Table| Table { indexes: vec![Index::on("by_state", ["state"])], ..table };
        Self {
            format: table("format", &[&[("format_version", Int)]], &[]),
            runs: table(
                "runs",
                &[&[("run_id", Bigint)]],
                &[
                    ("command", WORD),
                    ("first_day", Date),
                    ("last_day", Date),
                    ("strategy", NOTE),
                    ("program_version", WORD),
                    ("started_at", Timestamp),
                    ("status", WORD),
                    ("seconds", SECONDS),
                    ("peak_memory_bytes", Bigint),
                    ("message", NOTE),
                    ("undoes", Bigint),
                    ("definition", HASH),
                ],
            ),
            loads: table(
                "loads",
                &[LOAD_KEY],
                &[
                    ("state", WORD),
                    ("rows_read", Bigint),
                    ("rows_loaded", Bigint),
                    ("rows_rejected", Bigint),
                    ("rows_filtered", Bigint),
                    ("rows_new", Bigint),
                    ("rows_changed", Bigint),
                    ("rows_deleted", Bigint),
                    ("rows_unchanged", Bigint),
                    ("first_key", Bigint),
                    ("next_key", Bigint),
                    ("rejects_kept", Bigint),
                    ("is_complete", Bool),
                    ("is_daily", Bool),
                    ("rows_held", Bigint),
                    ("is_replaced", Bool),
                    ("changes_day", Date),
                    ("definition", HASH),
                    ("day_definition", HASH),
                ],
            ),
            inputs: table(
                "inputs",
                &[LOAD_KEY, &[("part_number", Int)]],
                &[
                    ("source_number", Int),
                    ("file_name", NOTE),
                    ("file_bytes", Bigint),
                    ("fingerprint", HASH),
                    ("header", LongText),
                    ("maps_fingerprint", HASH),
                    ("source_identity", HASH),
                    ("row_count", Bigint),
                    ("has_line_end", Bool),
                    ("staged_files", LongText),
                ],
            ),
            sums: table("sums", &[LOAD_KEY, &[("column_name", NAME)]], &[("total", Varchar(80))]),
            former: table(
                "former",
                &[DAY_KEY, &[("surrogate_key", Bigint), ("column_name", NAME)]],
                &[("former_value", LongText)],
            ),
            rejects: table(
                "rejects",
                &[LOAD_KEY, &[("part_number", Int), ("line_number", Bigint), ("reason_number", Int)]],
                &[
                    ("file_name", NOTE),
                    ("column_name", NOTE),
                    ("bad_value", NOTE),
                    ("reason", NOTE),
                    ("source_row", LongText),
                ],
            ),
            steps: table(
                "steps",
                &[&[("run_id", Bigint), ("batch_number", Int), ("step_number", Int)]],
                &[
                    ("table_name", NAME),
                    ("business_day", Date),
                    ("last_day", Date),
                    ("step_name", WORD),
                    ("seconds", SECONDS),
                    ("row_count", Bigint),
                    ("lock_wait_seconds", SECONDS),
                ],
            ),
            swaps: with_state_index(table(
                "swaps",
                &[&[("run_id", Bigint), ("batch_number", Int), ("swap_number", Int)]],
                &[
                    ("table_name", NAME),
                    ("method", WORD),
                    ("state", WORD),
                    ("first_day", Date),
                    ("last_day", Date),
                    ("period_start", Date),
                    ("period_end", Date),
                    ("stage_name", NAME),
                    ("holds_former_rows", Bool),
                    ("witness", WORD),
                    ("stage_mark", Varchar(80)),
                    ("partition_mark", Varchar(80)),
                    ("done_at", Timestamp),
                ],
            )),
            batches: with_state_index(table(
                "batches",
                &[&[("run_id", Bigint), ("batch_number", Int)]],
                &[("first_day", Date), ("last_day", Date), ("state", WORD)],
            )),
            designs: table("designs", &[&[("table_name", NAME)]], &[("design", HASH)]),
            corrections: table(
                "corrections",
                &[LOAD_KEY, &[("line_number", Bigint)]],
                &[("row_key", LongText), ("first_row", LongText), ("new_row", LongText)],
            ),
            watermarks: table(
                "landmarks",
                &[&[("kind", WORD), ("table_name", NAME), ("first_day", Date)]],
                &[("last_day", Date), ("run_id", Bigint)],
            ),
            migrations: table(
                "migrations",
                &[&[("table_name", NAME)]],
                &[("copy_name", NAME), ("design", HASH), ("old_name", NAME)],
            ),
            registry: table(
                "tables",
                &[&[("table_name", NAME)]],
                &[
                    ("definition", HASH),
                    ("date_column", NAME),
                    ("date_type", WORD),
                    ("period_name", WORD),
                    ("next_key", Bigint),
                ],
            ),
            dependencies: table(
                "dependencies",
                &[&[("table_name", NAME), ("source_name", NAME), ("column_name", NAME)]],
                &[],
            ),
            canary: table("canary", &[&[("canary_id", Bigint)]], &[]),
            moves: table(
                "moves",
                &[&[("table_name", NAME), ("part_number", Int)]],
                &[("partition_name", NAME), ("start_day", Date), ("end_day", Date)],
            ),
            days: namespace.table("days"),
        }
    }

    /// The format table comes last, so that its row vouches for the others.
    pub fn all(&self) -> [&Table; 18] {
        let Self {
            format,
            runs,
            loads,
            inputs,
            sums,
            former,
            rejects,
            steps,
            swaps,
            batches,
            designs,
            corrections,
            watermarks,
            migrations,
            registry,
            dependencies,
            canary,
            moves,
            days: _,
        } = self;
        [
            runs,
            loads,
            inputs,
            sums,
            former,
            rejects,
            steps,
            swaps,
            batches,
            designs,
            corrections,
            watermarks,
            migrations,
            registry,
            dependencies,
            canary,
            moves,
            format,
        ]
    }
}

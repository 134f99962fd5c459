//! The names of flatload's own tables.

use crate::db::{Filter, Table, TableDdl};
use crate::model::OWN_PREFIX;

const FORMER: &str = "_former";
const AT_COMMIT: &str = "_commit";
/// How much of a table's name goes into the name of its work table. This leaves room in 64 characters for the longest
/// prefix and suffix.
const NAME_PART: usize = 14;

/// The prefix of one journal and its stages.
#[derive(Clone, Debug)]
pub struct Namespace(String);

impl Default for Namespace {
    fn default() -> Self {
        Self(OWN_PREFIX.into())
    }
}

impl Namespace {
    /// The columns that say which run and batch a row of a lasting table is kept for.
    pub const OWNER: [&str; 2] = ["flatload_run", "flatload_batch"];

    /// The namespace of a separate journal, beside the warehouse's.
    pub fn named(name: &str) -> Self {
        Self(format!("{OWN_PREFIX}{name}_"))
    }

    pub fn table(&self, name: &str) -> String {
        format!("{}{name}", self.0)
    }

    /// What the name of every stage starts with.
    pub fn stages(&self) -> String {
        self.table("stage_")
    }

    pub fn batch_stages(&self, run: i64, batch: i64) -> String {
        format!("{}{run}_{batch}_", self.stages())
    }

    /// What the name of every lasting work table starts with.
    pub fn work_tables(&self) -> String {
        self.table("work_")
    }

    /// The name of the lasting work table with this design. A changed design gets another name, so that no table is
    /// used with the wrong columns.
    pub fn lasting(&self, design: &Table) -> String {
        let columns = design
            .columns
            .iter()
            .map(|column| format!("{} {} {}", column.name, column.kind, column.nullable));
        let mut definition = vec![design.name.clone()];
        definition.extend(columns);
        definition.extend(design.primary_key.iter().cloned());
        definition.extend(design.ddl.iter().map(TableDdl::text));
        let unprefixed = design.name.strip_prefix(&self.0).unwrap_or(&design.name).to_lowercase();
        let plain = unprefixed.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_');
        let hash = blake3::hash(definition.join("\n").as_bytes()).to_hex();
        format!("{}{}_{}", self.work_tables(), plain.take(NAME_PART).collect::<String>(), &hash[..8])
    }

    /// The name of the table that keeps the replaced rows, when no exchange leaves them in the stage.
    pub fn former_rows(stage: &str) -> String {
        format!("{stage}{FORMER}")
    }

    /// The name of a second stage, which gets the rows of the first in the batch's transaction.
    pub fn filled_at_commit(stage: &str) -> String {
        format!("{stage}{AT_COMMIT}")
    }

    pub fn was_filled_at_commit(stage: &str) -> bool {
        stage.ends_with(AT_COMMIT)
    }

    /// The name of the table that keeps the rows of a swap that was given up.
    pub fn unpublished(&self, run: i64, batch: i64, swap: i64) -> String {
        self.table(&format!("unpublished_{run}_{batch}_{swap}"))
    }

    pub fn holds_former_rows(table: &str) -> bool {
        table.ends_with(FORMER)
    }

    /// Finds the replaced rows that a batch has kept, given the stage that the journal names for its swap. Returns the
    /// table that holds them and the filters that pick them, since a lasting work table is shared by many batches.
    pub fn kept_rows(&self, stage: &str, run: i64, batch: i64) -> (String, Vec<Filter<'static>>) {
        if stage.starts_with(&self.work_tables()) {
            let table = Self::former_rows(stage.strip_suffix(FORMER).unwrap_or(stage));
            (table, Self::owned_by(run, batch).into())
        } else {
            (stage.to_owned(), Vec::new())
        }
    }

    pub fn owned_by(run: i64, batch: i64) -> [Filter<'static>; 2] {
        [Filter::Is(Self::OWNER[0], run.into()), Filter::Is(Self::OWNER[1], batch.into())]
    }

    /// The run and the batch that made a stage.
    pub fn owner_of(&self, stage: &str) -> Option<(i64, i64)> {
        let mut numbers = stage.strip_prefix(&self.stages())?.split('_').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    }
}

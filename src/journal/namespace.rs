//! The names of flatload's own tables.

use crate::db::{Filter, Table, TableDdl};
use crate::model::OWN_PREFIX;

const FORMER: &str = "_former";
const AT_COMMIT: &str = "_commit";
/// Leaves room in 64 characters for the longest prefix and suffix.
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

    /// For a journal of its own, beside the warehouse's.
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

    /// A changed design gets another name, so that no table is used with the wrong columns.
    pub fn lasting(&self, design: &Table) -> String {
        let columns = design
            .columns
            .iter()
            .map(|column| format!("{} {} {}", column.name, column.kind, column.nullable));
        let definition = [vec![design.name.clone()], columns.collect(), design.primary_key.clone()].concat();
        let definition: Vec<_> =
            definition.into_iter().chain(design.ddl.iter().map(TableDdl::text)).collect();
        let own_name = design.name.strip_prefix(&self.0).unwrap_or(&design.name).to_lowercase();
        let plain = own_name.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_');
        let hash = blake3::hash(definition.join("\n").as_bytes()).to_hex();
        format!("{}{}_{}", self.work_tables(), plain.take(NAME_PART).collect::<String>(), &hash[..8])
    }

    /// Where the replaced rows are kept, when no exchange leaves them in the stage.
    pub fn former_rows(stage: &str) -> String {
        format!("{stage}{FORMER}")
    }

    /// A second stage, which gets the rows of the first in the batch's transaction.
    pub fn filled_at_commit(stage: &str) -> String {
        format!("{stage}{AT_COMMIT}")
    }

    pub fn was_filled_at_commit(stage: &str) -> bool {
        stage.ends_with(AT_COMMIT)
    }

    /// Where the rows of a swap that was given up are kept.
    pub fn unpublished(&self, run: i64, batch: i64, swap: i64) -> String {
        self.table(&format!("unpublished_{run}_{batch}_{swap}"))
    }

    pub fn holds_former_rows(table: &str) -> bool {
        table.ends_with(FORMER)
    }

    /// The table with the rows that a batch kept of the stage that the journal names, and what picks them there.
    pub fn kept_rows(&self, stage: &str, run: i64, batch: i64) -> (String, Vec<Filter<'static>>) {
        match stage.starts_with(&self.work_tables()) {
            true => (
                Self::former_rows(stage.strip_suffix(FORMER).unwrap_or(stage)),
                Self::owned_by(run, batch).into(),
            ),
            false => (stage.to_owned(), Vec::new()),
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

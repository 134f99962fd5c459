use std::path::PathBuf;

use chrono::NaiveDate;
use clap::Args;
use serde_json::json;

use super::flags::{DEFAULT_LOCK_WAIT, Globals, span_between};
use super::output::{Output, count};
use super::progress::Progress;
use crate::commands::init::{init, init_steps, needs_baseline};
use crate::db::DialectName;
use crate::error::Result;
use crate::model::parse_business_day;
use crate::tools::draft;

/// Creates the tables and indexes that are missing, and records the rows that are there
#[derive(Args)]
#[command(
    after_help = "Examples:\n  flatload init --url mysql://etl@db.example/dwh\n  flatload init --from-file *.csv > flatload.toml"
)]
pub struct Init {
    /// Prints a draft of a warehouse file for these samples, without a server
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["dry_run", "dialect", "from", "to"])]
    from_file: Vec<PathBuf>,
    /// The encoding of the samples, such as windows-1252, where it is not UTF-8
    #[arg(long, value_name = "NAME", requires = "from_file")]
    encoding: Option<String>,
    /// Prints the DDL, and changes nothing
    #[arg(long)]
    dry_run: bool,
    /// Prints all the DDL for this kind of server, without connecting to one
    #[arg(long, requires = "dry_run")]
    dialect: Option<DialectName>,
    /// Also makes the partitions from this day on, for a strategy whose runs may not
    #[arg(long, value_name = "DAY", value_parser = parse_business_day, requires = "to", conflicts_with = "dry_run")]
    from: Option<NaiveDate>,
    /// The last day to make a partition for
    #[arg(long, value_name = "DAY", value_parser = parse_business_day, requires = "from")]
    to: Option<NaiveDate>,
}

impl Init {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        if !self.from_file.is_empty() {
            let draft = draft::draft(&self.from_file, self.encoding.as_deref(), &globals.interrupt)?;
            draft.open.iter().for_each(|open| Progress::new(globals.quiet).warn(open));
            return Ok(Output::new(draft.warehouse_file.clone(), draft));
        }
        let project = globals.project()?;
        if self.dry_run {
            return globals.with_dialect(&project, self.dialect, |dialect, target| {
                let steps =
                    init_steps(dialect, &project.warehouse, &project.strategy, &project.journal, target)?;
                let sql: Vec<_> = steps.into_iter().flat_map(|step| step.sql).collect();
                let mut script =
                    if sql.is_empty() { "-- Nothing is missing.\n".into() } else { dialect.script(&sql) };
                if target.map_or(Ok(false), needs_baseline)? {
                    script +=
                        "-- Only `flatload init` itself records the rows that are there as the baseline.\n";
                }
                Ok(Output::new(script, json!({ "sql": sql })))
            });
        }
        let days = span_between(self.from, self.to)?;
        let created = init(project.at(&globals.connect(&project, DEFAULT_LOCK_WAIT)?), days)?;
        created.notes.iter().for_each(|note| Progress::new(globals.quiet).note(note));
        let tables = created.tables.iter().map(|table| format!("created {table}\n"));
        let indexes = created.indexed.iter().map(|table| format!("created an index on {table}\n"));
        let partitions = created.partitioned.iter().map(|table| format!("created partitions of {table}\n"));
        let baseline = created.baseline.iter().map(|recorded| {
            let days = recorded.days.map_or(String::new(), |days| format!(", {days}"));
            format!("recorded the baseline of {}: {} rows{days}\n", recorded.table, count(recorded.rows))
        });
        let text: String = tables.chain(indexes).chain(partitions).chain(baseline).collect();
        Ok(Output::new(if text.is_empty() { "Nothing is missing.\n".into() } else { text }, created))
    }
}

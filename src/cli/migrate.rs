use clap::Args;
use serde_json::json;

use super::flags::{Globals, LockWait};
use super::output::{Output, seconds, table};
use super::plan::{commented, describe};
use super::progress::Progress;
use crate::commands::migrate;
use crate::commands::migrate::{Migrated, Permits, Rename};
use crate::error::{Error, Result};

/// Brings the tables in line with the warehouse file: partitions, columns, indexes and aggregates
#[derive(Args)]
#[command(after_help = "Examples:\n  flatload migrate\n  flatload migrate --apply")]
pub struct Migrate {
    /// Does it. Without this, the plan is printed and nothing changes
    #[arg(long)]
    apply: bool,
    /// Also copies this table into the declared partitions, though its own would do
    #[arg(long, value_name = "TABLE")]
    repartition: Vec<String>,
    /// Lets a column become narrower, if all its values fit
    #[arg(long)]
    narrow: bool,
    /// Drops a column that the warehouse file lacks, with its values
    #[arg(long, value_name = "TABLE.COLUMN", value_parser = table_and_column)]
    drop_column: Vec<(String, String)>,
    /// Gives a column the name that the warehouse file now has for it
    #[arg(long, value_name = "TABLE.OLD=NEW", value_parser = table_and_rename)]
    rename_column: Vec<(String, Rename)>,
    #[command(flatten)]
    lock_wait: LockWait,
}

fn table_and_column(text: &str) -> Result<(String, String), &'static str> {
    let (table, column) =
        text.split_once('.').ok_or("expected a table and a column, with a point between them")?;
    Ok((table.into(), column.into()))
}

fn table_and_rename(text: &str) -> Result<(String, Rename), &'static str> {
    let (column, new) =
        text.split_once('=').ok_or("expected the new name after a `=`, as in sales.qty=quantity")?;
    table_and_column(column).map(|(table, old)| (table, Rename { old, new: new.into() }))
}

impl Migrate {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let project = globals.project()?;
        let progress = Progress::new(globals.quiet);
        let database = globals.connect(&project, self.lock_wait.seconds)?;
        let permits = Permits {
            narrow: self.narrow,
            drop_columns: self.drop_column,
            rename_columns: self.rename_column,
            repartition: self.repartition,
        };
        let migrate = if self.apply { migrate::apply } else { migrate::preview };
        let (report, done) = migrate(project.at(&database), &permits, &|event| progress.show(event));
        let Migrated { actions, refusals } = match done {
            Ok(done) => done,
            Err(error) => return Ok(Output::from(error).with_run(&report)),
        };
        let text = if actions.is_empty() && refusals.is_empty() {
            "The tables match the warehouse file.\n".into()
        } else if actions.is_empty() {
            "Nothing has been changed.\n".into()
        } else if self.apply {
            let rows = actions.iter().map(|step| vec![step.table.clone(), step.name.to_string()]);
            format!("{}\nMigrated in {} s.\n", table(&["table", "step"], rows, 0..0), seconds(report.took))
        } else {
            let steps: String = (1..).zip(&actions).map(|(number, step)| describe(number, step)).collect();
            commented(&format!("Nothing has been changed. `migrate --apply` would do this:\n{steps}"))
        };
        let error = if refusals.is_empty() {
            None
        } else {
            Some(
                Error::invalid("`migrate` cannot do all that the warehouse file asks:")
                    .with_details(&refusals),
            )
        };
        let fields = json!({ "applied": self.apply, "actions": actions, "refusals": refusals });
        Ok(Output::new(text, fields).with_run(&report).with_error(error))
    }
}

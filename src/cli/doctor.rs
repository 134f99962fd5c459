use bytesize::ByteSize;
use clap::Args;

use super::flags::{DEFAULT_LOCK_WAIT, Globals};
use super::output::{Output, count, table};
use super::progress::Progress;
use crate::db::Dialect;
use crate::error::{Error, Result};
use crate::tools::doctor;
use crate::tools::doctor::{Examination, Finding};

/// Says what will fail or grow with history, and how to fix it
#[derive(Args)]
#[command(after_help = "Examples:\n  flatload doctor --url mysql://reader@host/dwh\n  \
    flatload doctor --query \"select sum(amount) from sales where year(sold_on) = 2024\"")]
pub struct Doctor {
    /// A SELECT whose partition pruning to check; it is planned, and never run
    #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
    query: Option<String>,
    /// The tables' owner, where that is not the user or the URL's database and there is no warehouse file
    #[arg(long, value_name = "NAME")]
    schema: Option<String>,
}

impl Doctor {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let project = globals.names_a_project().then(|| globals.project()).transpose()?;
        let database = match (&project, self.schema) {
            (None, schema) => globals.connect_without_project(schema)?,
            (Some(project), None) => globals.connect(project, DEFAULT_LOCK_WAIT)?,
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    "with a warehouse file, set `schema` under [warehouse] in place of --schema",
                ));
            }
        };
        let warehouse = project.as_ref().map(|project| &project.warehouse);
        let examination = doctor::examine(&database, warehouse, self.query.as_deref())?;
        let progress = Progress::new(globals.quiet);
        examination.notes.iter().for_each(|note| progress.note(note));
        let error = match examination.findings.len() {
            0 => None,
            1 => Some(Error::found("1 finding")),
            several => Some(Error::found(format!("{several} findings"))),
        };
        let sections =
            [tables(&examination), reads(&examination), findings(&examination.findings, database.dialect())];
        let text = sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n");
        Ok(Output::new(text, examination).with_error(error))
    }
}

fn tables(examination: &Examination) -> String {
    if examination.tables.is_empty() {
        return String::new();
    }
    let rows = examination.tables.iter().map(|examined| {
        let sizes =
            [count(examined.rows), ByteSize(examined.bytes).to_string(), examined.partitions.to_string()];
        [[examined.table.clone(), examined.role.into(), examined.date.clone()], sizes].concat()
    });
    let guess = "There is no warehouse file, so these roles and dates are a guess.\n\n";
    let listed = table(&["table", "role", "date", "rows", "size", "partitions"], rows, 3..6);
    if examination.guessed { format!("{guess}{listed}") } else { listed }
}

fn reads(examination: &Examination) -> String {
    let Some(reads) = &examination.query else { return String::new() };
    if reads.is_empty() {
        return "The query reads no partition of these tables.\n".into();
    }
    let lines = reads.iter().map(|read| {
        let some = read.partitions_read.map_or("some".into(), |number| number.to_string());
        format!("The query reads {some} of the {} partitions of {}.\n", read.partitions, read.table)
    });
    lines.collect()
}

fn findings(findings: &[Finding], dialect: &dyn Dialect) -> String {
    if findings.is_empty() {
        return "Nothing was found that will fail or grow with history.\n".into();
    }
    let mut sections = Vec::new();
    let mut statements = Vec::new();
    for (number, Finding { kind, effect, table, problem, cost, remedy, sql, .. }) in (1..).zip(findings) {
        let kind = kind.name();
        let place = table.as_ref().map_or(String::new(), |table| format!("{table}: "));
        sections
            .push(format!("{number}. {place}{problem} [{kind}]\n   {effect}: {cost}\n   fix: {remedy}\n"));
        let mut heading = Some(format!("-- {number}. {kind}\n"));
        statements.extend(sql.iter().map(|sql| heading.take().unwrap_or_default() + sql));
    }
    if !statements.is_empty() {
        sections.push(format!(
            "The SQL, to be read first and run in this order:\n\n{}",
            dialect.script(&statements)
        ));
    }
    sections.join("\n")
}

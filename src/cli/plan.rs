use clap::Args;
use serde_json::json;

use super::flags::{DayFlags, Globals};
use super::output::Output;
use crate::commands::plan::preview;
use crate::db::DialectName;
use crate::engine::plan::{Choice, Outline};
use crate::error::Result;
use crate::journal::Batch;
use crate::model::DateRange;
use crate::secret::masked;
use crate::step::Step;

/// Prints the steps of a load, why each was chosen, and their SQL
#[derive(Args)]
#[command(after_help = "Example:\n  flatload plan --date 2024-03-25 --dialect mysql")]
pub struct Plan {
    #[command(flatten)]
    days: DayFlags,
    /// Plans for new tables on this kind of server, without connecting to one
    #[arg(long)]
    dialect: Option<DialectName>,
}

impl Plan {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let project = globals.project()?;
        let (range, strategy) = (self.days.span(&project.warehouse)?, &project.strategy);
        let Outline { days, choices, mut steps } =
            globals.with_dialect(&project, self.dialect, |dialect, target| {
                preview(dialect, &project.warehouse, strategy, target, range)
            })?;
        for sql in steps.iter_mut().flat_map(|step| &mut step.sql) {
            *sql = masked(std::mem::take(sql));
        }
        // If the memory budget or a join has cut this batch short, the later ones are taken to be as long.
        let is_cut_short = Batch::first(&project.warehouse, range) != Some(days);
        let pieces = |span: &DateRange| {
            span.days().count().div_ceil(if is_cut_short { days.days().count() } else { usize::MAX })
        };
        let batches: usize = Batch::cut(&project.warehouse, range).iter().map(pieces).sum();
        let mut text = format!("Plan for {days} with the strategy {}.\n", strategy.name);
        if batches > 1 {
            text +=
                &format!("It is the first of {batches} batches, which are published one after another.\n");
        }
        text += "For review only: without the loader's rows this SQL would publish empty days.\n";
        text += "\nChoices\n";
        for Choice { table, subject, chosen, why } in &choices {
            text += &format!("   {}{subject}: {chosen}\n     Why: {why}.\n", heading(table));
        }
        text.extend((1..).zip(&steps).map(|(number, step)| describe(number, step)));
        Ok(Output::new(
            commented(&text),
            json!({ "days": days, "batches": batches, "strategy": strategy.name, "choices": choices, "steps": steps }),
        ))
    }
}

/// Every line becomes a comment, so that pasting it into a console does nothing.
pub fn commented(text: &str) -> String {
    text.split_terminator(['\n', '\r'])
        .map(|line| format!("-- {line}").trim_end().to_owned() + "\n")
        .collect()
}

pub fn describe(number: u32, Step { table, name, why, condition, for_each, sql }: &Step) -> String {
    let statements: String =
        sql.iter().flat_map(|sql| sql.lines()).map(|line| format!("     {line}\n")).collect();
    let condition =
        condition.as_ref().map_or(String::new(), |condition| format!("   Only if {condition}.\n"));
    let for_each = for_each.as_ref().map_or(String::new(), |item| format!("   For each {item}.\n"));
    format!("\n{number}. {}{name}\n{for_each}{condition}   Why: {why}.\n{statements}", heading(table))
}

fn heading(table: &str) -> String {
    if table.is_empty() { String::new() } else { format!("{table}: ") }
}

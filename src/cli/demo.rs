use clap::Args;
use serde_json::json;

use super::flags::{DEFAULT_LOCK_WAIT, Globals};
use super::output::{Output, count, seconds, table};
use super::progress::Progress;
use crate::commands::init::init;
use crate::commands::run::load;
use crate::db::{Select, Session, Table, tables};
use crate::engine::plan::Request;
use crate::engine::runtime::Event;
use crate::error::Result;
use crate::model::DateRange;
use crate::tools::bench::Workload;
use crate::tools::sandbox::{Sandbox, ServerKind};

const WORKLOAD: Workload = Workload { scale: 0.01, ..Workload::FULL };
const DAYS: u32 = 14;
const SAMPLE_ROWS: u64 = 4;

/// Loads two weeks of example sales into a private server, shows the result, and cleans up
#[derive(Args)]
#[command(after_help = "Example:\n  flatload demo --server mariadb")]
pub struct Demo {
    /// Which server [default: MariaDB if it is installed, else MySQL]
    #[arg(long)]
    server: Option<ServerKind>,
}

impl Demo {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let progress = Progress::new(globals.quiet);
        progress.line("Starting a private server...");
        let sandbox = Sandbox::start(self.server, &[], &globals.interrupt)?;
        let project = globals.project_of(Workload::warehouse(sandbox.folder())?)?;
        let database = globals.connect_to(sandbox.url(), &project, DEFAULT_LOCK_WAIT)?;
        let target = project.at(&database);
        init(target, None)?;

        let mut days = Vec::new();
        let mut lines = Vec::new();
        let mut history = 0;
        for (number, day) in (0..DAYS).zip(Workload::FIRST_DAY.iter_days()) {
            WORKLOAD.write_day(sandbox.folder(), number)?;
            let only_days = |event: Event| {
                if matches!(event, Event::BatchPublished(..)) {
                    progress.show(event);
                }
            };
            let (report, result) = load(target, Request::of(DateRange::day(day)), &only_days);
            result?;
            let customers = report.tables["dim_customer"].loaded;
            let sales = report.tables["fact_sales"].loaded;
            history += sales;
            lines.push(vec![
                day.to_string(),
                count(customers),
                count(sales),
                count(history),
                seconds(report.took),
            ]);
            days.push(json!({ "day": day, "seconds": report.took.as_secs_f64(), "tables": report.tables }));
        }

        let mut text = String::new();
        for table in tables::all(&project.warehouse) {
            text += &format!(
                "The first rows of {}:\n{}\n",
                table.name,
                sample(&mut database.session()?, &table)?
            );
        }
        text += &format!("Each day's load on {}:\n", sandbox.description());
        text += &table(&["day", "customer versions", "sales", "sales so far", "seconds"], lines, 1..5);
        Ok(Output::new(text, json!({ "server": sandbox.description(), "days": days })))
    }
}

fn sample(session: &mut Session, of: &Table) -> Result<String> {
    let columns: Vec<_> = of.column_names().collect();
    let query = session
        .dialect()
        .select(of, Select { columns: &columns, limit: Some(SAMPLE_ROWS), ..Select::default() });
    let rows = session.collect(&query, |row| Some(row.iter().map(ToString::to_string).collect()))?;
    Ok(table(&columns, rows, 0..0))
}

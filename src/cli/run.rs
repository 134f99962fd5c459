use clap::Args;

use super::flags::{DayFlags, Globals, LockWait, Project, Tolerance};
use super::output::{Output, count, seconds, table};
use super::progress::Progress;
use super::scheduling::Sample;
use crate::commands::run::load;
use crate::engine::plan::{Request, TableChoice};
use crate::engine::runtime::{CheckCount, Observer, Report, Target};
use crate::error::{Error, Result};
use crate::model::{DateRange, Warehouse};

/// Loads a business day, or a range of them
#[derive(Args)]
#[command(
    after_help = "Examples:\n  flatload run --date 2024-03-25\n  flatload run --from 2024-01-01 --to 2024-03-24\n  flatload run --date yesterday --only fact_sales\n  flatload run --period 2024-03\n  flatload run --missing --metrics-file sales.prom --on-failure ./notify\n  flatload run --date 2024-03-25 --check"
)]
pub struct Run {
    #[command(flatten)]
    request: RequestFlags,
    /// Reads and checks one day's input, shows its first rows and rejects, and writes nothing. It needs no server
    #[arg(long, conflicts_with_all = ["missing", "from", "period"])]
    check: bool,
    #[command(flatten)]
    lock_wait: LockWait,
}

/// What `run` is to load. `plan` takes the same flags.
#[derive(Args)]
pub struct RequestFlags {
    #[command(flatten)]
    days: DayFlags,
    /// Catches up: loads each day after the latest loaded one that has files, up to yesterday or within the range
    #[arg(long, conflicts_with = "date")]
    missing: bool,
    /// Loads just this fact with its aggregates and dimensions, this dimension or this aggregate. It can be repeated, and
    /// derived tables follow
    #[arg(long, value_name = "TABLE")]
    only: Vec<String>,
    /// Leaves this table out with all that is built on it, until --missing catches them up. It can be repeated
    #[arg(long, value_name = "TABLE")]
    except: Vec<String>,
    #[command(flatten)]
    tolerance: Tolerance,
}

impl RequestFlags {
    pub fn request(&self, warehouse: &Warehouse) -> Result<Request<'_>> {
        let days = if self.missing {
            // Today's files may still be growing.
            self.days.given(warehouse)?.unwrap_or(DateRange::before(warehouse.timezone.today()))
        } else {
            self.days.until_now(warehouse)?
        };
        let tables = TableChoice { only: &self.only, except: &self.except, is_exact: false };
        Ok(Request { only_missing: self.missing, tables, ..self.tolerance.request(days) })
    }
}

impl Run {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        Ok(self.load(globals).unwrap_or_else(failure))
    }

    fn load(self, globals: &Globals) -> Result<Output> {
        let project = globals.project()?;
        let request = self.request.request(&project.warehouse)?;
        if self.check {
            return super::check::execute(globals, &project, request, self.lock_wait.seconds);
        }
        Ok(loading(globals, &project, &self.lock_wait, "Loaded", |target, observer| {
            load(target, request, observer)
        }))
    }
}

/// Runs a command that loads days, and reports on it.
pub fn loading(
    globals: &Globals,
    project: &Project,
    lock_wait: &LockWait,
    verb: &str,
    load: impl FnOnce(Target, Observer) -> (Report, Result<()>),
) -> Output {
    let progress = Progress::new(globals.quiet);
    let (report, result) = match globals.connect(project, lock_wait.seconds) {
        Ok(database) => load(project.at(&database), &|event| progress.show(event)),
        Err(error) => (Report::of(&project.warehouse), Err(error)),
    };
    let text = match (&result, report.days.extent()) {
        (Err(_), _) => String::new(),
        (Ok(()), None) => "There is no day to catch up on.\n".into(),
        (Ok(()), Some(days)) => {
            format!("{}\n{verb} {days} in {} s.\n", summary(&report), seconds(report.took))
        }
    };
    Output::new(text, &report).with_samples(Sample::of_load(&report)).with_error(result.err())
}

/// A run that never began has the same fields as any other.
pub fn failure(error: Error) -> Output {
    Output::new(String::new(), Report::default()).with_error(Some(error))
}

/// The steps, table by table, and then the rows.
pub fn summary(report: &Report) -> String {
    let mut steps: Vec<_> = report.steps.iter().collect();
    steps.sort_by_key(|step| report.tables.get_index_of(&step.table).unwrap_or(usize::MAX));
    let steps = steps.iter().map(|step| {
        vec![
            step.table.clone(),
            step.name.to_string(),
            step.rows.map(count).unwrap_or_default(),
            seconds(step.took),
        ]
    });
    let rows = report.tables.iter().map(|(name, counts)| {
        let classes = counts
            .members
            .map_or(Default::default(), |m| [m.new, m.changed, m.deleted, m.unchanged].map(count));
        let counts = [counts.read, counts.loaded, counts.rejected, counts.filtered].map(count);
        std::iter::once(name.clone()).chain(counts).chain(classes).collect()
    });
    format!(
        "{}\n{}{}",
        table(&["table", "step", "rows", "seconds"], steps, 2..4),
        table(
            &["table", "read", "loaded", "rejected", "filtered", "new", "changed", "deleted", "unchanged"],
            rows,
            1..9
        ),
        checks(&report.checks)
    )
}

/// Nothing for a warehouse without checks.
pub fn checks(counts: &[CheckCount]) -> String {
    let lines = counts
        .iter()
        .map(|own| vec![own.table.clone(), own.check.clone(), own.severity.into(), count(own.failed)]);
    if counts.is_empty() {
        String::new()
    } else {
        format!("\n{}", table(&["table", "check", "severity", "failed"], lines, 3..4))
    }
}

//! Exchanges an expired partition with a new table, which keeps its rows.
//!
//! The archive table is empty until the exchange, and the partition is empty after it. So after a crash the rows show how
//! far this has come.

use crate::db::{
    EXCHANGE_REFUSED, Filter, Partition, PendingExchange, Publisher, Refusal, Session, Swap, Table,
    TableState,
};
use crate::engine::partitions::forecast::PlannedTable;
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::model::{DateRange, OPEN, Retention};
use crate::step::{Step, StepName};

/// The archiving of one partition.
pub struct Archive {
    /// The archive table's name.
    name: String,
    /// The partition's last day, by which statements find it.
    last_day: DateRange,
    takes_rows: bool,
    steps: Vec<Step>,
}

/// The steps that give a partition's rows to its archive.
struct Transfer {
    create: Step,
    /// Makes up for a `create` that the server refuses.
    create_plainly: Step,
    exchange: Step,
    /// Makes up for an `exchange` that the server refuses, in one transaction. Not every server has a way.
    copy_out: Option<Step>,
}

impl Archive {
    pub fn plan(
        target: Target,
        session: &mut Session,
        planned: &PlannedTable,
        partition: &Partition,
    ) -> Result<Self> {
        let table = &planned.table;
        let last = partition.end.unwrap_or(OPEN) - chrono::Days::new(1);
        let declared = target.warehouse.declared_name(&table.name);
        let name = format!("{declared}{}{}", Retention::ARCHIVE, last.format("%Y%m%d"));
        let last_day = DateRange::day(last);
        let swap = Swap { table: &table.name, state: &planned.planned, period: last_day, stage: &name };
        let takes_rows = will_have_rows(session, planned, swap)?;
        let steps = if takes_rows {
            let state = session.state_for(swap)?;
            let swap = Swap { state: &state, ..swap };
            Transfer::read(target, session, table, swap)?.steps(session.publisher(), swap)
        } else {
            // A command that broke off just after its exchange may have left constraints on the archive.
            let mut steps = session.publisher().exchange_steps(&[swap]);
            steps.retain(|step| step.name == StepName::DropConstraints);
            if !session.has_table(&name)? {
                steps.clear();
            }
            steps.into_iter().map(|step| step.only_if("the archive still has them")).collect()
        };
        Ok(Self { name, last_day, takes_rows, steps })
    }

    pub fn takes_rows(&self) -> bool {
        self.takes_rows
    }

    pub fn steps(&self) -> Vec<Step> {
        self.steps.clone()
    }

    /// Looks for rows again, since the partition is dropped next. Returns the steps to report.
    pub fn run(
        &self,
        executor: &Executor,
        main: &mut Session,
        table: &Table,
        state: &TableState,
    ) -> Result<Vec<Step>> {
        let swap = Swap { table: &table.name, state, period: self.last_day, stage: &self.name };
        if main.integer(&main.dialect().any_row_in(swap))?.is_none() {
            main.publisher().clean_up_exchange(executor, main, swap, false)?;
            return Ok(Vec::new());
        }
        let state = main.state_for(swap)?;
        let swap = Swap { state: &state, ..swap };
        Transfer::read(executor.target, main, table, swap)?.run(executor, main, swap)
    }
}

/// A partition that the plan makes or splits cannot be asked yet, so its days are looked for in the whole table.
fn will_have_rows(session: &mut Session, planned: &PlannedTable, swap: Swap) -> Result<bool> {
    let dialect = session.dialect();
    let days_now = planned.present.as_ref().and_then(|state| state.days_sharing(swap.period.start));
    let query = match (planned.planned.days_sharing(swap.period.start), &planned.table.layout) {
        (Some(days), Some(layout)) if Some(days) != days_now => {
            let days = days.overlap(swap.state.possible_days(&layout.column)).unwrap_or(days);
            dialect.any_row(swap.table, &[Filter::On(&layout.column, &days.into())])
        }
        _ => dialect.any_row_in(swap),
    };
    Ok(session.integer(&query)?.is_some())
}

impl Transfer {
    /// Fails if a table with rows has the archive's name.
    fn read(target: Target, session: &mut Session, table: &Table, swap: Swap) -> Result<Self> {
        let dialect = session.dialect();
        let archive = swap.stage;
        let last = swap.period.start;
        let mut sql = Vec::new();
        if session.has_table(archive)? {
            if session.integer(&dialect.any_row(archive, &[]))?.is_some() {
                let declared = target.warehouse.declared_name(&table.name);
                let cause = format!("{archive} has rows already, so {declared} cannot be archived there");
                return Err(Error::invalid(cause).with_remedy("rename it"));
            }
            sql.push(dialect.drop_table(archive));
        }
        let twin = swap.state.twin(table);
        sql.extend(dialect.publisher().stage_ddl(&twin, swap));
        sql.extend(dialect.publisher().index_ddl(swap));
        let why = format!("{archive} takes the rows up to {last}");
        let create = Step::new(&table.name, StepName::CreateArchive, why, sql);

        let why = "a table that has only the same columns can still take the rows";
        let sql = dialect.create_table(&Table { primary_key: Vec::new(), ..twin.stage(archive) });
        let create_plainly = Step::new(&table.name, StepName::CreateArchive, why, sql);

        let why = format!("the partition becomes {archive}, and no row is copied");
        let exchange = Step { why, ..dialect.publisher().first_exchange(swap) };

        let copy_out = dialect.publisher().copy_out(swap);
        Ok(Self { create, create_plainly, exchange, copy_out })
    }

    /// Lists these steps, and among them those that the publisher sends around the exchange itself.
    fn steps(self, publisher: &dyn Publisher, swap: Swap) -> Vec<Step> {
        let mut steps = vec![
            self.create,
            self.create_plainly.only_if("the server refuses to create the archive like that"),
        ];
        for step in publisher.exchange_steps(&[swap]) {
            steps.push(if step.sql == self.exchange.sql { self.exchange.clone() } else { step });
        }
        steps.extend(self.copy_out.map(|step| step.only_if(EXCHANGE_REFUSED)));
        steps
    }

    fn run(self, executor: &Executor, main: &mut Session, swap: Swap) -> Result<Vec<Step>> {
        let archive = swap.stage;
        // An archive that lacks an index, or has only the partition's columns, can still take the rows.
        if let Some(refusal) = executor.attempt(main, &self.create)? {
            if !main.has_table(archive)? {
                executor.execute(main, &self.create_plainly)?;
            }
            executor.warn(format!("{archive} is not in all ways like its partition: {refusal}"));
        }
        let publisher = main.publisher();
        let fingerprints = publisher.find_fingerprints(main, swap)?;
        let pending = PendingExchange { swap, fingerprints: fingerprints.as_ref() };
        let Some(Refusal { error: refusal, .. }) = publisher.exchange(executor, main, &[pending])?.pop()
        else {
            return Ok(vec![self.create, self.exchange]);
        };
        let Some(copy_out) = self.copy_out else { return Err(refusal) };
        main.transaction(|main| executor.execute(main, &copy_out))?;
        executor.warn(format!("rows were copied to {archive}, not exchanged: {refusal}"));
        Ok(vec![self.create, copy_out])
    }
}

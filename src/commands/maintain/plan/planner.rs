//! What the parts of the plan share, and its plainest parts: new partitions and statistics.

use std::collections::HashMap;

use chrono::NaiveDate;

use crate::commands::maintain::action::{Action, NewPartitions};
use crate::db::{Session, Statistics};
use crate::engine::partitions::forecast::PlannedTable;
use crate::engine::partitions::without_ddl;
use crate::engine::plan::Catalog;
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::journal::Watermarks;
use crate::model::DateRange;
use crate::step::{Step, StepName};

/// Each part of the plan sees the warehouse as the parts before it will leave it.
pub struct Planner<'a, 's> {
    pub executor: &'a Executor<'a>,
    pub session: &'a mut Session<'s>,
    pub today: NaiveDate,
    /// The latest loaded day.
    pub latest: NaiveDate,
    /// The watermarks as they are before the plan runs.
    pub watermarks: Watermarks,
    /// The declared tables, by name.
    pub tables: HashMap<String, PlannedTable>,
    /// The first day that each table keeps, for those from which the plan expires days.
    pub newly_kept_from: HashMap<String, NaiveDate>,
    pub actions: Vec<Action>,
}

impl Planner<'_, '_> {
    /// Ages count back from this day, so that neither a pause in loading nor a day in the far future expires everything.
    pub fn reference_day(&self) -> NaiveDate {
        self.latest.min(self.today)
    }

    /// The first day that the table has once the expiry that has been planned so far is done.
    pub fn first_kept(&self, table: &str) -> NaiveDate {
        self.newly_kept_from.get(table).copied().unwrap_or_else(|| self.watermarks.first_kept(table))
    }

    pub fn plan_partitions_ahead(&mut self, catalog: &Catalog) -> Result<()> {
        let target = self.executor.target;
        let days = if target.strategy.ddl {
            DateRange { start: DateRange::day(self.latest).end, ..without_ddl::ahead(target, self.latest) }
                .into()
        } else {
            without_ddl::days_to_partition(target, self.session, None)?
        };
        for lack in without_ddl::lacks(target, self.session, catalog, &days)? {
            self.plan_partitions(&lack.table.name, lack.ends, &lack.step.why)?;
        }
        Ok(())
    }

    /// Plans a partition for each of the bounds at which the table has none yet.
    pub fn plan_partitions(&mut self, name: &str, ends: Vec<NaiveDate>, why: &str) -> Result<()> {
        let planned = self.tables.get_mut(name).expect("the table is declared");
        let summary = Step {
            why: why.to_owned(),
            ..Step::add_partitions(self.session.dialect(), &planned.table, &planned.planned, &ends, &[])
        };
        if summary.sql.is_empty() {
            return Ok(());
        }
        let forecast = planned.add_partitions(self.executor.target, self.session, [&ends, &[]], why)?;
        let new = NewPartitions { table: planned.table.clone(), ends, summary, forecast };
        self.actions.push(Action::AddPartitions(Box::new(new)));
        Ok(())
    }

    pub fn plan_statistics(&mut self, catalog: &Catalog) {
        for table in self.executor.target.warehouse.table_names() {
            if catalog[table].statistics == Statistics::Locked {
                self.executor.note(format!("{table}: its statistics are locked, so none are gathered on it"));
                continue;
            }
            let why = "those of the whole table and its indexes cannot be kept at a flat cost";
            let sql = self.session.dialect().analyze_table(table);
            self.actions.push(Action::GatherStatistics(Step::new(table, StepName::Statistics, why, sql)));
        }
    }
}

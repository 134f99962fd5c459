//! Builds the plan of `maintain`, by reading only.

mod closed_versions;
mod expiry;
mod merging;
mod planner;
mod trimming;

use std::collections::HashMap;

use chrono::NaiveDate;

use self::planner::Planner;
use super::action::Action;
use super::state::absent;
use crate::commands::cleanup;
use crate::db::{Session, tables};
use crate::engine::inspect::catalog;
use crate::engine::partitions::forecast::PlannedTable;
use crate::engine::runtime::Executor;
use crate::error::Result;

pub fn plan<'a>(
    executor: &'a Executor<'a>,
    session: &'a mut Session,
    today: NaiveDate,
    latest: NaiveDate,
) -> Result<Vec<Action>> {
    let target = executor.target;
    let catalog = catalog::read_existing(target, session, None)?;
    let mut planned_tables = HashMap::new();
    for table in tables::all(target.warehouse) {
        let state = catalog.get(&table.name).ok_or_else(|| absent(&table.name))?;
        let name = table.name.clone();
        planned_tables
            .insert(name, PlannedTable { table, present: Some(state.clone()), planned: state.clone() });
    }
    let mut planner = Planner {
        executor,
        today,
        latest,
        watermarks: target.journal.watermarks(session)?,
        session,
        tables: planned_tables,
        newly_kept_from: HashMap::new(),
        actions: Vec::new(),
    };
    planner.plan_partitions_ahead(&catalog)?;
    planner.plan_expiry()?;
    planner.plan_merges()?;
    planner.plan_closed_versions()?;
    planner.plan_trimming()?;
    planner.actions.extend(cleanup::drop_stages_step(target, planner.session)?.map(Action::DropStages));
    planner.plan_statistics(&catalog);
    Ok(planner.actions)
}

//! Builds the plan of `migrate`, by reading only.

mod additions;
mod backfill;
mod columns;
mod planner;
mod repartition;

pub use self::planner::Plan;
use self::planner::Planner;
use super::permits;
use super::permits::Permits;
use crate::db::Session;
use crate::engine::inspect::catalog;
use crate::engine::plan::Catalog;
use crate::engine::runtime::Executor;
use crate::error::{Error, Result};

pub fn plan<'a>(executor: &'a Executor<'a>, session: &mut Session, permits: &Permits) -> Result<Plan<'a>> {
    let target = executor.target;
    catalog::require_fit(session.dialect(), target.warehouse, target.strategy)?;
    if let [first, others @ ..] = permits::misdirected(target.warehouse, permits).as_slice() {
        return Err(Error::invalid(first).with_details(others));
    }
    let mut planner = Planner {
        executor,
        session,
        permits,
        changed: Catalog::new(),
        created: Vec::new(),
        invalidated: Vec::new(),
        renamed: Vec::new(),
        plan: Plan::default(),
    };
    planner.plan_columns()?;
    // A refused column stops everything, unlike a table that cannot be repartitioned.
    if planner.plan.refusals.is_empty() {
        planner.plan_repartitioning()?;
        planner.plan_additions()?;
        planner.plan_backfills()?;
    }
    Ok(planner.plan)
}

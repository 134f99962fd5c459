//! Takes back some tables only, so that a derived dimension can be loaded again.

use super::inputs::Inputs;
use super::{judging, obstacles, rewind};
use crate::db::Session;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::plan::{Action, Plan, Request};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::DateRange;

/// Plans the rewinding of the request's tables alone: the `dimension` and its facts. It refuses what a replay of them would.
pub fn rewind(
    executor: &Executor,
    session: &mut Session,
    dimension: &str,
    request: Request,
) -> Result<Plan<'static>> {
    let target = executor.target;
    let first = request.days.start;
    let latest = recent_days(target, session)?.latest().map_or(first, |latest| latest.max(first));
    let request = Request { days: DateRange::inclusive(first, latest), ..request };
    let inputs = Inputs::find(executor, session, request)?;
    let watermarks = target.journal.watermarks(session)?;
    obstacles::require_reach(executor, session, &watermarks, request)?;
    // Its query gives the rows that it will give afterwards, unless it reads itself or a table that has yet to follow.
    let due = target.journal.due(session, request.days)?;
    let stands = |input: &str| {
        input != dimension && !due.iter().any(|due| due.table == input && due.task.is_awaited())
    };
    let is_ready =
        target.warehouse.reads_of(dimension).all(|read| stands(target.warehouse.loaded_as(&read.input)));
    judging::judge_all_input(
        executor,
        session,
        &watermarks,
        &inputs,
        request,
        is_ready.then_some(dimension),
    )?;
    let mut actions = rewind::actions(target, session, request)?;
    actions.push(Action::EndReplay { begun_by: None });
    Ok(Plan { actions })
}

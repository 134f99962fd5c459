//! The step with which the plans of `maintain` and `migrate` name the dropping of old stages.

use crate::db::Session;
use crate::engine::publish::drop_stages;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::SnapshotGuard;
use crate::step::{Step, StepName};

/// None if there is no stage to drop and no work table to empty.
pub fn drop_stages_step(target: Target, session: &mut Session) -> Result<Option<Step>> {
    let sql = drop_stages::statements(target, session, None, true)?;
    if sql.is_empty() {
        return Ok(None);
    }
    let step =
        Step::new("", StepName::DropStages, "no reader and no rollback needs their rows any more", sql);
    if !target.strategy.ddl {
        return Ok(Some(
            step.for_each("cleanup of the work tables, which a command does as it starts and ends too"),
        ));
    }
    if session.dialect().readers().is_some() && target.strategy.snapshot_guard != SnapshotGuard::Off {
        return Ok(Some(step.only_if("no snapshot has outlasted a wait, since a dump may be reading them")));
    }
    Ok(Some(step))
}

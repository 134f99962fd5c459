//! Makes the empty stage of a fact or an aggregate.

use crate::db::Session;
use crate::engine::plan::Staging;
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::DateRange;

pub fn create_stage(executor: &Executor, session: &mut Session, staging: &Staging) -> Result<()> {
    if !staging.is_made_for_exchange() {
        return executor.execute(session, &staging.create_stage()).map(drop);
    }
    // The stage must be housed like its partition, and the server chooses the tablespace of an interval partition only
    // when it makes it. It can make those in any order.
    if staging.state().interval.is_some() && !staging.state().has_own_layout() {
        executor.execute(session, &staging.add_partitions(&DateRange::day(staging.period.start).into()))?;
    }
    session.publisher().create_stage(executor, session, staging.new_stage())
}

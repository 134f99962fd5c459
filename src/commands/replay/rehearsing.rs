//! Reads all of a replay's input before anything is taken back, and refuses what its load would.

use std::sync::Arc;

use super::inputs::Inputs;
use crate::commands::dry_run::{Audience, DryRun, KnownMembers, Roster, RowKeys};
use crate::commands::run::Request;
use crate::db::Session;
use crate::engine::inspect::catalog;
use crate::engine::inspect::versions::Versions;
use crate::engine::runtime::Executor;
use crate::engine::validate::reload::{LoadedDays, require_no_undeclared_values};
use crate::engine::validate::row_validator::Verdict;
use crate::error::Result;
use crate::journal::{Batch, Watermarks};

struct Strict;

impl Audience for Strict {
    fn hear(&mut self, verdict: Verdict) -> Result<()> {
        verdict.require(Some("they are"))
    }
}

/// `request` is for the days that are left to replay.
pub fn rehearse(
    executor: &Executor,
    main: &mut Session,
    watermarks: &Watermarks,
    inputs: &Inputs,
    request: Request,
) -> Result<()> {
    // The limits learn of the members that they see, and the load must meet those afresh.
    let mut fork = executor.fork();
    fork.limits = Arc::default();
    let result = rehearse_days(&fork, main, watermarks, inputs, request);
    executor.adopt_steps(&fork);
    result
}

fn rehearse_days(
    executor: &Executor,
    main: &mut Session,
    watermarks: &Watermarks,
    inputs: &Inputs,
    request: Request,
) -> Result<()> {
    let target = executor.target;
    let first_day = request.days.start;
    let catalog = catalog::read_existing(target, main, None)?;
    let planner = target.planner(&catalog, Batch::ANY);
    executor.limits.learn(planner);
    let plans = planner.prepare().dimensions;
    let mut dry_run = DryRun { executor, audience: Strict, members: Vec::new() };
    for plan in &plans {
        let versions = Versions { executor, plan };
        // An undated dimension is not applied again, so its versions stand.
        let roster =
            plan.dimension.source.is_dated.then(|| Roster::before(versions, main, first_day)).transpose()?;
        dry_run.members.push(KnownMembers { roster, stored: Some(versions) });
    }
    let mut row_keys = Vec::new();
    for fact in &target.warehouse.facts {
        let staging = planner.fact(fact, Batch::ANY).staging;
        row_keys.push(fact.source.operation.is_some().then(|| RowKeys::new(fact, staging, first_day)));
    }
    for &days in inputs.days.within(request.days).spans() {
        let mut feeds = inputs.feeds(Request { days, ..request });
        for (fact, feed) in
            target.warehouse.facts.iter().zip(&mut feeds.facts).filter(|(fact, _)| !fact.takes_changes())
        {
            feed.loaded = LoadedDays::read(target, main, &fact.name, Request { days, ..request })?;
            if !request.allow_empty {
                require_no_undeclared_values(main, &planner.fact(fact, Batch::ANY).staging, days)?;
            }
        }
        for day in days.days() {
            for (position, feed) in feeds.dimensions.iter_mut().enumerate() {
                dry_run.dimension(position, feed, day)?;
            }
            for ((fact, feed), row_keys) in
                target.warehouse.facts.iter().zip(&mut feeds.facts).zip(&mut row_keys)
            {
                let changed = dry_run.fact(fact, feed, day, row_keys.as_mut())?;
                watermarks.require_writable(target.warehouse, &fact.name, &changed)?;
            }
        }
    }
    Ok(())
}

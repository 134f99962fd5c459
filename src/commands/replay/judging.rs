//! Reads all of a replay's input before anything is taken back, and refuses what its load would.

use super::inputs::Inputs;
use super::rewind::is_rewound;
use crate::commands::dry_run::{Audience, DryRun, KnownMembers, Readers, Roster, RowKeys};
use crate::db::Session;
use crate::engine::inspect::catalog;
use crate::engine::inspect::versions::VersionReader;
use crate::engine::plan::Request;
use crate::engine::runtime::Executor;
use crate::engine::validate::reload;
use crate::engine::validate::reload::require_no_undeclared_values;
use crate::engine::validate::row_validator::Verdict;
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::journal::{Batch, Watermarks};

/// Stops the dry run at the first input that a load would refuse.
struct Strict<'a> {
    has_present_rows: bool,
    ready: Option<&'a str>,
}

impl Audience for Strict<'_> {
    fn has_inputs_of(&self, table: &str) -> bool {
        self.ready == Some(table)
    }

    fn tries_derived(&self) -> bool {
        self.has_present_rows
    }

    fn hear(&mut self, verdict: Verdict) -> Result<()> {
        verdict.require(Some("they are"))
    }
}

/// Judges the input of the days that are left to replay, which `request` names. `ready` is a derived dimension whose inputs
/// stay as they are.
pub fn judge_all_input(
    executor: &Executor,
    main: &mut Session,
    watermarks: &Watermarks,
    inputs: &Inputs,
    request: Request,
    ready: Option<&str>,
) -> Result<()> {
    let target = executor.target;
    let first_day = request.days.start;
    let catalog = catalog::read_existing(target, main, None)?;
    let planner = target.planner(&catalog, Batch::ANY);
    let constraints = TargetConstraints::new(planner);
    let plans = planner.dimensions();
    let is_taken = |table: &str| request.takes(target.warehouse, table);
    // An unfinished replay has emptied the tables that a derived one reads.
    let audience = Strict { has_present_rows: watermarks.replay.is_none(), ready };
    let mut dry_run = DryRun { executor, audience, members: Vec::new() };
    for plan in &plans {
        let versions = VersionReader::new(executor, plan);
        let roster = if is_rewound(target.warehouse, request, plan.dimension) {
            Some(Roster::before(versions, &constraints, main, first_day)?)
        } else {
            None
        };
        dry_run.members.push(KnownMembers { roster, stored: Some(versions), by_name: false });
    }
    dry_run.forget_derived();
    let mut row_keys = Vec::new();
    for fact in &target.warehouse.facts {
        let staging = planner.fact(fact).staging;
        row_keys.push(fact.source.operation.is_some().then(|| RowKeys::new(fact, staging, first_day)));
    }
    for &days in inputs.days.within(request.days).spans() {
        let mut schedule = inputs.schedule(Request { days, ..request });
        for (fact, source) in target
            .warehouse
            .facts
            .iter()
            .zip(&mut schedule.facts)
            .filter(|(fact, _)| !fact.takes_changes() && is_taken(&fact.name))
        {
            source.loaded = reload::read_loaded_days(target, main, &fact.name, Request { days, ..request })?;
            if !request.allow_empty {
                require_no_undeclared_values(main, &planner.fact(fact).staging, days)?;
            }
        }
        let mut readers = Readers::new(&schedule, &constraints);
        for day in days.days() {
            for (position, source) in readers.dimensions.iter_mut().enumerate() {
                if is_taken(source.schedule.table) {
                    dry_run.dimension(position, source, day)?;
                }
            }
            for ((fact, source), row_keys) in
                target.warehouse.facts.iter().zip(&mut readers.facts).zip(&mut row_keys)
            {
                if !is_taken(&fact.name) {
                    continue;
                }
                let changed = dry_run.fact(fact, source, day, row_keys.as_mut())?;
                watermarks.require_writable(target.warehouse, &fact.name, &changed)?;
            }
        }
    }
    Ok(())
}

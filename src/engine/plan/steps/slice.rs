//! The steps that replace a slice of a fact and its aggregates.

use super::landing;
use super::phases::{Moment, Phases};
use crate::db::{Breach, CopyIn, EXCHANGE_REFUSED, Role, Swap};
use crate::engine::plan::batch::{BatchPlan, Changes, KeptTable, RowSource, Slice};
use crate::engine::plan::fact::FactPlan;
use crate::engine::plan::landed_fact::LandedFact;
use crate::engine::plan::landing::LandingPlan;
use crate::engine::plan::method::{Found, Method};
use crate::engine::plan::planner::Planner;
use crate::engine::plan::staging::{Staging, choose_method};
use crate::journal::Namespace;
use crate::model::{Days, SnapshotGuard};
use crate::step::{Step, StepName};

pub fn add(phases: &mut Phases, planner: Planner, batch: &BatchPlan, slice: &Slice, moment: &Moment) {
    let landing = planner
        .landing(&planner.warehouse.facts[slice.fact].name, batch.coverage(planner.warehouse, slice.fact))
        .and_then(Result::ok);
    let fact = &planner.warehouse.facts[slice.fact];
    let pieces = match slice.rows {
        RowSource::Kept(_) | RowSource::Nothing => planner.pieces(fact, &slice.days),
        RowSource::Input | RowSource::Merge(_) => vec![planner.whole_batch()],
    };
    for piece in pieces {
        let plan = planner.for_piece(piece).fact(fact);
        let days = &slice.days.within(piece.days);
        let mut steps = SliceSteps { phases: Phases::default(), plan: &plan, days, moment };
        let tables = steps.fill(&slice.rows, landing.as_ref());
        let filled: Vec<_> = steps.phases.filling.iter().map(|step| step.sql.clone()).collect();
        steps.publish(&tables, matches!(slice.rows, RowSource::Kept(_) | RowSource::Nothing));
        if matches!(slice.rows, RowSource::Merge(Changes::File(_))) && plan.patch_obstacle().is_none() {
            steps.patch();
        }
        phases.append(steps.phases, |mut step| {
            // The server compares the rows only once they are staged.
            let is_filling = landing.is_some() && filled.contains(&step.sql);
            if let Some(condition) = condition(planner, slice).filter(|_| !is_filling) {
                step = step.only_if(condition);
            }
            if let RowSource::Merge(Changes::File(_)) = slice.rows {
                step = step.for_each("partition with a day that the file changes");
            }
            step
        });
    }
}

/// What must hold for the slice to be written at all.
pub fn condition(planner: Planner, slice: &Slice) -> Option<&'static str> {
    match slice.rows {
        RowSource::Input if planner.warehouse.facts[slice.fact].is_resent() => {
            Some("the input's rows differ from the table's")
        }
        RowSource::Merge(Changes::File(_)) => Some("a row changes"),
        RowSource::Merge(Changes::Retry(_)) => Some("a row passes"),
        _ => None,
    }
}

struct SliceSteps<'a> {
    phases: Phases,
    plan: &'a FactPlan<'a>,
    days: &'a Days,
    moment: &'a Moment,
}

impl<'a> SliceSteps<'a> {
    /// Lists how the stages get their rows. Returns the tables that have one.
    fn fill(&mut self, rows: &RowSource, landing: Option<&LandingPlan>) -> Vec<&'a Staging<'a>> {
        let plan = self.plan;
        let FactPlan { fact, staging, .. } = plan;
        let Planner { dialect, batch, .. } = staging.planner;
        let fill = match rows {
            RowSource::Kept(kept) => return self.restore(Some(kept)),
            RowSource::Nothing => return self.restore(None),
            RowSource::Input if plan.is_joined() => {
                self.phases.stages.push(plan.input.name.clone());
                let left_out = plan.load().only_if("the join has left out rows that pass");
                let mut steps =
                    vec![plan.create_input(), plan.land(), plan.join_keys(), plan.judge(), left_out];
                if let Some(landing) = landing {
                    let landed = LandedFact { landing, plan, day: batch.days.start };
                    steps = steps
                        .into_iter()
                        .map(|step| step.aside_if("the loader has been handed rows"))
                        .collect();
                    steps.splice(..0, landing::fill(landed));
                    steps.extend(fact.is_resent().then(|| landed.compare().only_if("the day has rows")));
                }
                steps
            }
            RowSource::Input => vec![plan.load()],
            RowSource::Merge(Changes::Retry(_)) => vec![staging.copy_present(self.days), plan.load()],
            RowSource::Merge(_) => vec![plan.compare(batch.days.start), plan.load()],
        };
        if let Some(landing) = landing {
            landing::read(&mut self.phases, landing);
        } else if let RowSource::Input | RowSource::Merge(Changes::File(_)) = rows {
            self.phases.read(dialect, &fact.name, &fact.source, batch.days);
        }
        self.stage(staging, fill.into_iter().chain([plan.copy_landed()]));

        let loader_sees_all_rows = !matches!(rows, RowSource::Merge(Changes::Retry(_)));
        for aggregate in &plan.aggregates {
            let in_server = aggregate.in_server.clone();
            if aggregate.obstacle.is_none() && loader_sees_all_rows {
                self.stage(
                    &aggregate.staging,
                    [aggregate.in_loader(), in_server.only_if("the loader has too many groups")],
                );
            } else {
                self.stage(&aggregate.staging, [in_server]);
            }
        }
        plan.stagings().collect()
    }

    /// Lists the steps for a day that is changed by key, after those for one that is staged whole.
    fn patch(&mut self) {
        let FactPlan { staging, aggregates, .. } = self.plan;
        let mut whole = std::mem::take(&mut self.phases);
        let patched = aggregates.iter().filter(|aggregate| aggregate.can_be_patched());
        for staging in std::iter::once(staging).chain(patched.map(|aggregate| &aggregate.staging)) {
            let patch = staging.patch();
            let when = |step: Step| match staging.table.role {
                Role::Fact => step,
                _ => step.only_if("the changes alone tell its groups"),
            };
            self.phases.stages.push(patch.table.name.clone());
            self.phases.filling.extend([patch.create(), patch.load(), patch.check_totals()].map(when));
            self.phases.committing.extend(patch.publish().map(when));
        }
        let by_key = std::mem::take(&mut self.phases);

        let mut regrouped = Vec::new();
        for aggregate in aggregates {
            self.stage(&aggregate.staging, [staging.patch().regroup(aggregate)]);
            self.phases.preparing.push(aggregate.staging.add_partitions(self.days));
            regrouped.push((&aggregate.staging, Found { replaced: 1, ..Found::default() }));
        }
        self.publish_by(&regrouped, Method::Replace, None);
        let regrouping = std::mem::take(&mut self.phases);

        self.phases.reading = std::mem::take(&mut whole.reading);
        self.phases.append(whole, |step| step.only_if("the day is staged whole"));
        self.phases.append(by_key, |step| step.only_if("the day is changed by key"));
        self.phases.append(regrouping, |step| {
            step.only_if("the day is changed by key, and only all its facts tell the groups")
        });
    }

    fn restore(&mut self, kept: Option<&[KeptTable]>) -> Vec<&'a Staging<'a>> {
        let mut tables = Vec::new();
        for staging in self.plan.stagings() {
            let Some(copies) = staging.restore(kept, self.days) else { continue };
            if !staging.is_view() {
                self.stage(staging, copies);
            }
            tables.push(staging);
        }
        tables
    }

    fn stage(&mut self, staging: &Staging, fill: impl IntoIterator<Item = Step>) {
        self.phases.stages.push(staging.stage.name.clone());
        self.phases.stages.extend(staging.landing.iter().map(|landing| landing.name.clone()));
        // An aggregate's stage is filled only when that of its fact has been checked.
        let is_fact = staging.table.name == self.plan.fact.name;
        let phase = if is_fact { &mut self.phases.filling } else { &mut self.phases.checking };
        phase.extend(staging.creation_steps());
        phase.extend(fill);
        self.phases.checking.push(staging.check_totals());
    }

    /// Lists the method that is expected, and then the other one if the rows or the moment may still ask for it.
    fn publish(&mut self, stagings: &[&'a Staging<'a>], is_restored: bool) {
        let Self { days, moment, .. } = *self;
        let found = |staging: &Staging| {
            let table = &staging.table.name;
            Found {
                replaced: moment.tables_with_rows.contains(table).into(),
                is_indexed: staging.fills_partition(days) && !moment.minds_replicas,
                is_restored,
                other_days: moment.other_days.get(table).cloned().unwrap_or_default(),
                ..staging.expected(days)
            }
        };
        let tables: Vec<_> = stagings.iter().map(|staging| (*staging, found(staging))).collect();
        let (fact, _) = tables[0];
        let publisher = fact.planner.dialect.publisher();
        for (staging, found) in tables.iter().filter(|(staging, _)| !staging.is_view()) {
            if found.is_indexed {
                self.phases.checking.extend(publisher.stage_steps(staging.swap()));
            }
            self.phases.preparing.push(staging.add_partitions(days));
        }

        let suits_replicas = tables.iter().all(|(staging, found)| staging.suits_replicas(found));
        let may_exchange = !moment.minds_replicas || suits_replicas;
        let method = if may_exchange { choose_method(&tables, days) } else { Method::Replace };
        let counts_decide = may_exchange
            && fact.can_take_partition(days)
            && !fact.fills_partition(days)
            && fact.planner.strategy.publish.is_none();
        let may_fall_back = tables.iter().any(|(staging, found)| {
            !staging.add_partitions(days).sql.is_empty() || !staging.breaches(days, found).is_empty()
        });
        if counts_decide {
            self.publish_by(
                &tables,
                Method::Exchange,
                Some("the partition's other days hold few enough rows"),
            );
            self.publish_by(&tables, Method::Replace, Some("the partition's other days hold too many rows"));
        } else {
            self.publish_by(&tables, method, None);
            if method == Method::Exchange && may_fall_back {
                let condition = "the days get no partition of their own, or a constraint cannot be checked";
                self.publish_by(&tables, Method::Replace, Some(condition));
            }
        }

        let upkeep = fact.planner.upkeep();
        self.phases.statistics.push(upkeep.indexes(&fact.table, fact.state()));
        self.phases.statistics.extend(stagings.iter().map(|staging| upkeep.statistics(staging.swap())));
    }

    fn publish_by(&mut self, tables: &[(&Staging, Found)], method: Method, condition: Option<&str>) {
        let Self { plan, days, moment, .. } = *self;
        let publisher = plan.staging.planner.dialect.publisher();
        let mut phases = Phases::default();
        let mut exchanged = Vec::new();
        let mut refreshes = Vec::new();
        for (staging, found) in tables {
            let name = &staging.table.name;
            if moment.minds_replicas && method == Method::Exchange && !staging.is_in_place() {
                let stage = Namespace::filled_at_commit(&staging.stage.name);
                let [create, fill] = staging.restage_at_commit(&stage);
                phases.preparing.push(create);
                phases.committing.push(fill);
                phases.swapping.extend(publisher.stage_steps(Swap { stage: &stage, ..staging.swap() }));
                exchanged.push((*staging, stage, false));
                continue;
            }
            // The partition may have rows of other days, whatever the plan expects.
            let kept = (!staging.fills_partition(days)).into();
            let publication = staging.publish(days, &Found { kept, ..found.clone() }, method);
            phases.stages.extend(publication.former_rows.clone());
            phases.preparing.extend(publication.finish_stage.into_iter().map(|step| match step.name {
                StepName::KeepOtherDays => step.only_if("the partition has rows of other days"),
                _ => step,
            }));
            if publication.lacks_indexes {
                phases.preparing.extend(publisher.stage_steps(staging.swap()));
            }
            phases.committing.push(Breach::step(name, &publication.breaches));
            match publication.method {
                Method::Replace => phases.committing.push(publication.publish),
                Method::Exchange => {
                    exchanged.push((*staging, staging.stage.name.clone(), found.replaced > 0))
                }
                Method::Refresh => refreshes.push(publication.publish),
            }
        }
        if !exchanged.is_empty() {
            exchange(&mut phases, plan.staging.planner, &exchanged);
        }
        phases.swapping.extend(refreshes);
        self.phases.append(phases, |step| match condition {
            Some(condition) => step.only_if(condition),
            None => step,
        });
    }
}

/// Each table comes with the stage that is exchanged, and with whether it has rows on the days.
fn exchange(phases: &mut Phases, planner: Planner, tables: &[(&Staging, String, bool)]) {
    let Planner { dialect, strategy, .. } = planner;
    let swaps: Vec<_> = tables.iter().map(|(staging, stage, _)| Swap { stage, ..staging.swap() }).collect();
    let guard =
        if dialect.capabilities().ddl_hides_rows { strategy.snapshot_guard } else { SnapshotGuard::Off };
    if let (SnapshotGuard::Auto, Some(readers)) = (guard, dialect.readers()) {
        let waits = readers.waiting_steps(&swaps).into_iter();
        phases.swapping.extend(waits.map(|step| step.only_if("a REPEATABLE READ snapshot stays open")));
    }
    if guard != SnapshotGuard::Always {
        phases.swapping.extend(dialect.publisher().exchange_steps(&swaps));
    }
    let condition = match guard {
        SnapshotGuard::Always => None,
        SnapshotGuard::Auto => {
            Some("a REPEATABLE READ snapshot may be open, which would see the day empty after an exchange")
        }
        SnapshotGuard::Off => Some(EXCHANGE_REFUSED),
    };
    for (swap, (_, stage, has_rows)) in swaps.iter().zip(tables) {
        let former = has_rows.then(|| Namespace::former_rows(stage));
        let Some(CopyIn { prepare, publish, analyze }) =
            dialect.publisher().copy_in(*swap, former.as_deref())
        else {
            continue;
        };
        let with_condition = |step: Step| match condition {
            Some(condition) => step.only_if(condition),
            None => step,
        };
        phases.swapping.extend([prepare, publish].map(with_condition));
        phases.statistics.push(with_condition(Step { sql: analyze, ..planner.upkeep().statistics(*swap) }));
        phases.stages.extend(former.into_iter().chain([stage.clone()]));
    }
}

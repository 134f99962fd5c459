//! The steps of a table whose rows stay in the server.

use super::phases::Phases;

use crate::engine::plan::landed_dimension::LandedDimension;
use crate::engine::plan::landed_fact::LandedFact;
use crate::engine::plan::landing::LandingPlan;
use crate::step::Step;

const ANY_LISTED: &str = "rows are listed";

/// Lands the query's rows, and hands over those that the loader must judge.
pub fn read(phases: &mut Phases, plan: &LandingPlan) {
    phases.stages.extend(plan.tables());
    phases.land_staging_inputs(plan.planner.dialect, plan.table, plan.source, plan.coverage.days());
    let hand_over = |condition| plan.hand_over().aside_if(condition);
    let mut steps = vec![
        plan.create(),
        plan.run_query(),
        plan.count_other_days(),
        plan.list_doubtful(),
        plan.drop_other_days().only_if("there are rows of other days"),
        plan.index_days(),
        hand_over(ANY_LISTED),
    ];
    if !plan.typing.examples.is_empty() {
        steps.extend([plan.list_examples().aside_if("a row is in doubt"), hand_over(ANY_LISTED)]);
    }
    if plan.has_key() {
        let claimed = || [plan.list_claimed().aside_if("keys are claimed"), hand_over(ANY_LISTED)];
        steps.push(plan.send_claims().aside_if("a row in doubt has a key"));
        steps.extend(claimed());
        steps.extend([plan.supersede(), plan.claim_duplicates()]);
        steps.extend(claimed());
    }
    steps.push(plan.add_up(None));
    let steps = steps.into_iter().filter(|step| !step.sql.is_empty());
    phases.reading.extend(
        steps.map(
            |step| if plan.has_many_days() { step.only_if("it is the range's first batch") } else { step },
        ),
    );
}

/// Fills a fact's stage with the rows that stay in the server.
pub fn fill(fact: LandedFact) -> Vec<Step> {
    let mut fill = fact.fill(1..=i64::MAX.unsigned_abs());
    if fact.landing.planner.dialect.capabilities().shares_inserts {
        fill = fill.for_each("connection's share of the rows");
    }
    let mut steps = vec![fill];
    if let Some(list) = fact.list_without_keys() {
        let left_out = [list, fact.landing.hand_over(), fact.landing.add_up(Some(fact.day))];
        steps.extend(left_out.map(|step| step.aside_if("the join has left out rows")));
    }
    steps
}

/// Compares a dimension's rows with its members, and stages what the server can of the delta.
pub fn compare(phases: &mut Phases, dimension: LandedDimension) {
    let LandedDimension { landing, plan, .. } = dimension;
    phases.reading.push(dimension.count_members());
    let claims = dimension.claim(dimension.may_close_absent());
    let has_claims = !claims.is_empty();
    phases.filling.extend(claims.into_iter().map(|step| step.only_if("it can find such members")));
    if has_claims {
        let handing = [landing.list_claimed(), landing.hand_over(), landing.add_up(None)];
        phases.filling.extend(handing.map(|step| step.aside_if("it has found any")));
    }
    if !dimension.stages_changes() {
        return;
    }
    let (_, changed) = dimension.stage_changed();
    // The first key is known only once the loader has given out its own.
    phases.filling.extend([
        plan.create_stage(),
        dimension.stage_new(1).for_each("day, from its first free key on"),
        changed,
    ]);
    if dimension.may_close_absent() {
        phases.filling.push(
            dimension.stage_absent().only_if("members are missing, and no rejected row could be one of them"),
        );
    }
}

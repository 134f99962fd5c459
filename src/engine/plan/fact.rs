//! How the stages of a fact and its aggregates are filled.

use chrono::NaiveDate;

use super::{Choice, Planner, Staging, choices, connections};
use crate::db::{Join, JoinedColumn, JoinedDimension, Query, Role, Table, tables};
use crate::model::{Aggregate, Column, ColumnType, Fact, Missing, Origin};
use crate::step::{Step, StepName};

pub struct FactPlan<'a> {
    planner: Planner<'a>,
    pub fact: &'a Fact,
    pub staging: Staging<'a>,
    pub aggregates: Vec<AggregatePlan<'a>>,
    /// The join that gives the rows their keys in the server. It is used only if `is_joined` says so.
    pub join: Join,
}

pub struct AggregatePlan<'a> {
    pub aggregate: &'a Aggregate,
    pub staging: Staging<'a>,
    /// The step that fills the aggregate's stage from the fact's stage, which is always possible.
    pub in_server: Step,
    /// Why the loader does not add the groups up itself.
    pub obstacle: Option<&'static str>,
}

impl<'a> FactPlan<'a> {
    pub(super) fn new(planner: Planner<'a>, fact: &'a Fact) -> Self {
        let summed = fact.summed_columns().map(|position| fact.columns[position].clone()).collect();
        let staging = Staging::new(planner, tables::fact(planner.warehouse, fact), summed, None);
        let join = join(planner, fact);
        let mut plan = Self { planner, fact, staging, aggregates: Vec::new(), join };
        plan.aggregates = fact.aggregates.iter().map(|aggregate| plan.aggregate(aggregate)).collect();
        plan
    }

    fn aggregate(&self, aggregate: &'a Aggregate) -> AggregatePlan<'a> {
        let Self { planner, fact, .. } = *self;
        let exact = aggregate.measures.iter().filter(|measure| measure.column.kind.is_exact_number());
        let summed = exact.map(|measure| measure.column.clone()).collect();
        let staging =
            Staging::new(planner, tables::aggregate(fact, aggregate), summed, Some((fact, aggregate)));
        let sql = planner.dialect.aggregate(
            aggregate,
            &self.staging.date,
            &self.staging.stage.name,
            &staging.stage,
        );
        let in_server = staging.step(StepName::Aggregate, "only the staged facts are read", vec![sql]);
        let obstacle = choices::grouping_obstacle(planner, fact, aggregate, self.is_joined());
        AggregatePlan { aggregate, staging, in_server, obstacle }
    }

    /// The fact's staging, and then those of its aggregates.
    pub fn stagings(&self) -> impl Iterator<Item = &Staging<'a>> + Clone {
        std::iter::once(&self.staging).chain(self.aggregates.iter().map(|plan| &plan.staging))
    }

    /// Whether the server gives the rows one of their keys.
    pub fn is_joined(&self) -> bool {
        self.join.columns.iter().any(|column| column.dimension.is_some())
    }

    pub fn load(&self) -> Step {
        let why = format!(
            "rows are checked and their keys looked up in the loader, then sent in key order over {}",
            connections(self.planner.strategy).shown()
        );
        self.staging.step(StepName::Load, why, vec![self.planner.dialect.bulk_load(self.staging.inlet())])
    }

    /// Reads the rows that changes are merged with.
    pub fn compare(&self, day: NaiveDate) -> Step {
        let why =
            "the loader merges the present rows with the changes by key, and stages the whole day again";
        self.staging.step(StepName::Compare, why, vec![self.staging.rows_on(&self.staging.table, day).sql])
    }

    pub fn create_input(&self) -> Step {
        let why = "the rows wait here with their natural keys";
        self.staging.step(StepName::CreateStage, why, self.planner.make_empty(&self.join.input))
    }

    pub fn land(&self) -> Step {
        let why = format!(
            "rows are checked in the loader, and sent over {}",
            connections(self.planner.strategy).shown()
        );
        self.staging.step(StepName::Land, why, vec![self.planner.dialect.bulk_load(&self.join.input)])
    }

    pub fn join_keys(&self) -> Step {
        let why = "each row gets the day's new key of its member, or else the current one";
        self.staging.step(
            StepName::JoinKeys,
            why,
            vec![self.planner.dialect.join_into_stage(&self.join, &self.staging.stage)],
        )
    }

    pub fn left_by_join(&self) -> Query {
        self.planner.dialect.left_by_join(&self.join)
    }

    pub fn judge(&self) -> Step {
        let why =
            "the loader adds the rows up; it asks for those that the join left out, if any, to reject them";
        self.staging.step(StepName::JudgeRows, why, vec![self.left_by_join().sql])
    }

    pub fn copy_landed(&self) -> Step {
        let Staging { stage, landing, .. } = &self.staging;
        let sql =
            landing.iter().map(|landing| self.planner.dialect.copy_into_stage(&landing.name, stage, &[]));
        self.staging.step(
            StepName::Copy,
            "only a direct-path insert compresses rows or skips the log",
            sql.collect(),
        )
    }
}

impl<'a> Planner<'a> {
    pub fn fact(self, fact: &'a Fact) -> FactPlan<'a> {
        FactPlan::new(self, fact)
    }

    pub fn facts(self) -> Vec<FactPlan<'a>> {
        self.warehouse.facts.iter().map(|fact| self.fact(fact)).collect()
    }
}

impl AggregatePlan<'_> {
    pub fn in_loader(&self) -> Step {
        let sql = vec![self.staging.dialect().bulk_load(&self.staging.stage)];
        Step {
            why: "the loader has added the groups up as the facts passed".into(),
            sql,
            ..self.in_server.clone()
        }
    }

    pub fn choice(&self) -> Choice {
        let (chosen, why) = match self.obstacle {
            Some(obstacle) => ("in the server", obstacle),
            None => (
                "in the loader",
                "that spares the server a pass over the facts; it takes over if the groups are too many",
            ),
        };
        Choice::new(&self.aggregate.name, "grouping", chosen, why)
    }
}

/// Plans the join in the server. Its input table has the row's number, whether the row is sound, the fact's columns, and
/// then the natural key of each lookup.
fn join(planner: Planner, fact: &Fact) -> Join {
    let mut landed =
        vec![Column::new(Join::ROW, ColumnType::Bigint), Column::new(Join::IS_SOUND, ColumnType::Bool)];
    landed.extend(fact.columns.iter().map(|column| Column::nullable(&column.name, column.kind)));
    let mut columns = Vec::new();
    for (position, (Column { name, .. }, origin)) in fact.columns.iter().zip(&fact.origins).enumerate() {
        let mut column =
            JoinedColumn { name: name.clone(), is_lookup: false, falls_back: false, dimension: None };
        if let Origin::Lookup(lookup) = origin {
            let dimension = &planner.warehouse.dimensions[lookup.dimension];
            let first = landed.len();
            landed.extend((1..).zip(dimension.key_columns()).map(|(part, key)| {
                Column::nullable(&format!("flatload_key_{}_{part}", position + 1), key.kind)
            }));
            column.is_lookup = true;
            // Unknown members share one key, which may make rows duplicates.
            column.falls_back = lookup.missing == Missing::Unknown && !fact.key.contains(&position);
            column.dimension = planner.joined.contains(&lookup.dimension).then(|| JoinedDimension {
                table: planner.adopt(tables::dimension(dimension)),
                new_keys: planner.new_keys(dimension),
                on: landed[first..].iter().map(|column| column.name.clone()).collect(),
            });
        }
        columns.push(column);
    }
    let input = Table { primary_key: vec![Join::ROW.into()], ..Table::new(&fact.name, Role::Stage, landed) };
    Join { input: planner.work_table(input, "_input"), columns }
}

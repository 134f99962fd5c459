//! How the stages of a fact and its aggregates are filled.

use chrono::NaiveDate;

use super::{Choice, Planner, Staging, choices, connections};
use crate::db::{Join, JoinedColumn, JoinedDimension, JoinedValue, Query, Role, Sql, Table, tables};
use crate::model::{Aggregate, Column, ColumnType, Fact, Missing, Origin};
use crate::step::{Step, StepName};

pub struct FactPlan<'a> {
    planner: Planner<'a>,
    pub fact: &'a Fact,
    pub staging: Staging<'a>,
    pub aggregates: Vec<AggregatePlan<'a>>,
    /// The join that gives the rows their keys in the server. It is used only if `is_joined` says so.
    pub join: Join,
    /// The table in which the loader's rows wait for that join.
    pub input: Table,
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
        let (input, join) = join(planner, fact);
        let mut plan = Self { planner, fact, staging, aggregates: Vec::new(), join, input };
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

    /// Whether the rows come from a query, and stay in the server.
    pub fn is_landed(&self) -> bool {
        self.planner.placements.in_server(&self.fact.name).is_some()
    }

    /// Whether the server fills the stage, and gives the rows the keys that the loader does not have.
    pub fn is_joined(&self) -> bool {
        self.is_landed() || self.join.columns.iter().any(|column| matches!(column.value, JoinedValue::Key(_)))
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
        let why = "the loader merges the present rows with the changes by key; a patch reads only those with their keys";
        self.staging.step(StepName::Compare, why, vec![self.staging.rows_on(&self.staging.table, day).sql])
    }

    pub fn create_input(&self) -> Step {
        let why = "the rows wait here with their natural keys";
        self.staging.step(StepName::CreateStage, why, self.planner.make_empty(&self.input))
    }

    pub fn land(&self) -> Step {
        let why = format!(
            "rows are checked in the loader, and sent over {}",
            connections(self.planner.strategy).shown()
        );
        self.staging.step(StepName::Land, why, vec![self.planner.dialect.bulk_load(&self.input)])
    }

    pub fn join_keys(&self) -> Step {
        let why = "each row gets the day's new key of its member, or else the current one";
        self.staging.step(
            StepName::JoinKeys,
            why,
            vec![self.planner.dialect.join_into_stage(
                (&self.planner.dialect.insert_into_stage(), ""),
                &self.join,
                &self.staging.stage,
            )],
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

/// What a join has of a column.
pub(super) enum Operand {
    Value(Sql),
    NaturalKey(Vec<Sql>),
}

pub(super) fn joined_column(
    planner: Planner,
    fact: &Fact,
    position: usize,
    operand: Operand,
) -> JoinedColumn {
    let lookup = fact.lookups().find(|(own, _)| *own == position).map(|(_, lookup)| lookup);
    let value = match (operand, lookup) {
        (Operand::NaturalKey(on), Some(lookup)) => {
            let dimension = &planner.warehouse.dimensions[lookup.dimension];
            let table = planner.adopt(tables::dimension(dimension));
            JoinedValue::Key(Box::new(JoinedDimension { table, new_keys: planner.new_keys(dimension), on }))
        }
        (Operand::Value(value), _) => JoinedValue::Landed(value),
        (Operand::NaturalKey(_), None) => unreachable!("only a lookup has a natural key"),
    };
    JoinedColumn {
        name: fact.columns[position].name.clone(),
        value,
        is_lookup: lookup.is_some(),
        // Unknown members share one key, which may make rows duplicates.
        falls_back: lookup.is_some_and(|lookup| lookup.missing == Missing::Unknown)
            && !fact.key.contains(&position),
    }
}

/// Plans the join of the loader's rows. Its input table has the row's number, whether the row is sound, the fact's columns,
/// and then the natural key of each lookup.
fn join(planner: Planner, fact: &Fact) -> (Table, Join) {
    let landed_value = |name: &str| format!("i.{}", planner.dialect.name(name));
    let mut landed =
        vec![Column::new(Join::ROW, ColumnType::Bigint), Column::new(Join::IS_SOUND, ColumnType::Bool)];
    landed.extend(fact.columns.iter().map(|column| Column::nullable(&column.name, column.kind)));
    let mut columns = Vec::new();
    for (position, (column, origin)) in fact.columns.iter().zip(&fact.origins).enumerate() {
        let mut operand = Operand::Value(landed_value(&column.name));
        if let Origin::Lookup(lookup) = origin {
            let first = landed.len();
            let parts = (1..).zip(planner.warehouse.dimensions[lookup.dimension].key_columns());
            landed.extend(parts.map(|(part, key)| {
                Column::nullable(&format!("flatload_key_{}_{part}", position + 1), key.kind)
            }));
            if planner.joined.contains(&lookup.dimension) {
                operand = Operand::NaturalKey(
                    landed[first..].iter().map(|part| landed_value(&part.name)).collect(),
                );
            }
        }
        columns.push(joined_column(planner, fact, position, operand));
    }
    let input = Table { primary_key: vec![Join::ROW.into()], ..Table::new(&fact.name, Role::Stage, landed) };
    let input = planner.work_table(input, "_input");
    let wanted = vec![format!("{} = 1", landed_value(Join::IS_SOUND))];
    let join = Join { input: input.name.clone(), wanted, columns };
    (input, join)
}

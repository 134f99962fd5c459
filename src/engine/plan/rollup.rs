//! The steps of an aggregate that is computed from published rows, and the views that a warehouse file declares.

use super::planner::Planner;
use crate::db::{
    AttributeJoin, Dialect, End, Filter, Grouping, Query, Select, Sql, Swap, Table, TableState, tables,
};
use crate::model::{
    Aggregate, Attribute, Column, DateRange, Fact, OPEN, Period, Treatment, Versions, Warehouse,
};
use crate::step::{Step, StepName};

pub struct RollupPlan<'a> {
    dialect: &'a dyn Dialect,
    warehouse: &'a Warehouse,
    pub fact: &'a Fact,
    pub aggregate: &'a Aggregate,
    pub table: Table,
}

impl<'a> RollupPlan<'a> {
    pub const STEP: StepName = StepName::RollUp;

    pub fn new(
        dialect: &'a dyn Dialect,
        warehouse: &'a Warehouse,
        fact: &'a Fact,
        aggregate: &'a Aggregate,
    ) -> Self {
        Self { dialect, warehouse, fact, aggregate, table: tables::aggregate(fact, aggregate) }
    }

    pub fn date(&self) -> &Column {
        &self.table.columns[0]
    }

    /// Cuts changed days into units, which are each computed in one go: a whole period, or the days of one partition.
    pub fn units(&self, days: DateRange) -> Vec<DateRange> {
        match self.aggregate.period {
            Period::Day => days.cut(&[self.aggregate.partition]).collect(),
            period => days.cut(&[period]).map(|piece| period.around(piece.start)).collect(),
        }
    }

    /// Replaces the rows of a unit.
    pub fn refresh(&self, unit: DateRange) -> Step {
        let Self { dialect, fact, aggregate, table, .. } = self;
        let mut grouping = self.of_facts(unit);
        if let Some(parent) = &aggregate.parent {
            grouping = Grouping {
                from: &parent.table,
                date: self.date().clone(),
                joins: self.joins(&parent.attributes, Some(unit)),
                measures: &parent.measures,
                ..grouping
            };
        }
        let why = format!(
            "the {} is computed again from {}, in one transaction",
            aggregate.period.name(),
            self.warehouse.declared_name(fact.source_of(aggregate))
        );
        let mut sql = dialect.exclude_writers(&table.name);
        sql.extend([self.clear(unit), dialect.roll_up(&grouping, table)]);
        Step::new(&table.name, Self::STEP, why, sql)
    }

    /// The days of a unit on which the aggregate has rows. A week, a month or a year is stored under its first day.
    pub fn stored_days(&self, unit: DateRange) -> DateRange {
        if self.aggregate.period == Period::Day { unit } else { DateRange::day(unit.start) }
    }

    /// The step that gathers a unit's statistics. If the unit shares a partition with other days, `shared` is all its
    /// days.
    pub fn statistics(&self, planner: Planner, unit: DateRange, shared: Option<DateRange>) -> Step {
        let table = &self.table.name;
        let state = &planner.catalog[table];
        let period = shared.unwrap_or(state.period_around(self.aggregate.partition, unit.start));
        planner.upkeep().statistics(Swap { table, state, period, stage: table })
    }

    /// The steps that computing one unit sends.
    pub fn steps(&self, planner: Planner, unit: DateRange) -> [Step; 3] {
        let partitions = planner.add_partitions(&self.table, self.stored_days(unit).days());
        [partitions, self.refresh(unit), self.statistics(planner, unit, None)]
    }

    pub fn clear(&self, unit: DateRange) -> Sql {
        self.dialect.delete(&self.table.name, &[Filter::On(self.date(), &unit.into())])
    }

    /// The measures whose exact sums are journaled.
    pub fn summed(&self) -> Vec<Column> {
        let columns = self.aggregate.measures.iter().map(|measure| &measure.column);
        columns.filter(|column| column.kind.is_exact_number()).cloned().collect()
    }

    pub fn totals(&self, unit: DateRange) -> Query {
        let on_days = [Filter::On(self.date(), &unit.into())];
        self.dialect.totals_by_day(&self.table.name, self.date(), &self.summed(), &on_days)
    }

    /// The query for a unit's groups that differ from what the facts themselves give, whatever the aggregate is built on.
    pub fn wrong_groups(&self, state: &TableState, unit: DateRange) -> Query {
        self.dialect.wrong_groups(
            self.aggregate,
            (&self.table, state),
            &self.dialect.grouping(&self.of_facts(unit)),
            unit,
        )
    }

    fn of_facts(&self, unit: DateRange) -> Grouping<'a> {
        let Self { fact, aggregate, .. } = *self;
        Grouping {
            from: &fact.name,
            date: fact.date_column().clone(),
            days: Some(unit),
            is_one_period: aggregate.period != Period::Day,
            group_by: &aggregate.group_by,
            joins: self.joins(&aggregate.attributes, Some(unit)),
            measures: &aggregate.measures,
        }
    }

    fn joins(&self, attributes: &'a [Attribute], days: Option<DateRange>) -> Vec<AttributeJoin<'a>> {
        AttributeJoin::merged(attributes.iter().map(|Attribute { name, lookup, dimension }| {
            let dimension = &self.warehouse.dimensions[*dimension];
            AttributeJoin {
                lookup,
                dimension: &dimension.name,
                key: &dimension.surrogate_key,
                attributes: vec![name],
                ending_from: match days {
                    Some(days) if dimension.is_versioned() => Some((&dimension.versions, days.start)),
                    _ => None,
                },
            }
        }))
    }

    fn view(&self) -> Option<View<'a>> {
        let view = self.aggregate.view.as_ref()?;
        let from = &view.derivation.table;
        let grouping = Grouping {
            from,
            date: self.date().clone(),
            days: None,
            is_one_period: false,
            group_by: &view.group_by,
            joins: self.joins(&view.derivation.attributes, None),
            measures: &view.derivation.measures,
        };
        let why = "it groups by attributes that are overwritten, so that no stored row has to follow them";
        Some(View::new(self.dialect, &view.name, from, why, &self.dialect.grouping(&grouping)))
    }
}

pub struct View<'a> {
    /// The table that the view shows.
    pub table: &'a str,
    /// A hash of its query.
    pub design: String,
    pub create: Step,
}

impl<'a> View<'a> {
    pub const STEP: StepName = StepName::CreateDeclaredView;

    fn new(dialect: &dyn Dialect, name: &str, table: &'a str, why: &str, query: &str) -> Self {
        let create = Step::new(name, Self::STEP, why, vec![dialect.create_view(name, query)]);
        Self { table, design: blake3::hash(query.as_bytes()).to_string(), create }
    }

    pub fn all(dialect: &'a dyn Dialect, warehouse: &'a Warehouse) -> Vec<Self> {
        let mut views = Vec::new();
        for dimension in &warehouse.dimensions {
            let Some(name) = &dimension.current_view else { continue };
            let table = tables::dimension(dimension);
            let is_date = |name: &&str| {
                table.versions.iter().flat_map(Versions::columns).any(|column| column.name == *name)
            };
            let columns: Vec<_> = table.column_names().filter(|name| !is_date(name)).collect();
            let current = table.ending(End::On(OPEN));
            let kept = dimension.column_for(Treatment::Deleted).map(|mark| Filter::Is(&mark.name, 0.into()));
            let select =
                Select { columns: &columns, filters: &Vec::from_iter(current.or(kept)), ..Select::default() };
            let why = "it shows each member as it is now";
            let query = dialect.select(&table, select).sql;
            views.push(Self::new(dialect, name, &dimension.name, why, &query));
        }
        for fact in &warehouse.facts {
            for aggregate in fact.summaries() {
                views.extend(RollupPlan::new(dialect, warehouse, fact, aggregate).view());
            }
        }
        views
    }
}

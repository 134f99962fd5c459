//! The steps of one dimension.

use chrono::NaiveDate;

use super::Planner;
use super::batch::KeptRows;
use super::lookups::Reading;
use crate::db::{
    Change, Dialect, End, Filter, Query, Role, Select, Sql, Table, TableState, same_name, tables,
};
use crate::model::{
    Column, ColumnType, DateRange, Dimension, Fact, OPEN, Rows, Scope, Treatment, UNKNOWN_KEY, Value,
    Versions,
};
use crate::scd::RowShape;
use crate::step::{Step, StepName};

pub struct DimensionPlan<'a> {
    pub planner: Planner<'a>,
    pub dimension: &'a Dimension,
    pub table: Table,
    pub shape: RowShape<'a>,
    /// The table with its columns as the loader sends them: the surrogate key, those of the `shape`, and those
    /// that say when a version is valid.
    pub member_table: Table,
    /// How many columns of `member_table` the loader reads. A version's two days come last.
    pub width: usize,
    /// The table that takes the delta. It has the kind of change, the columns that the loader reads, and for an adopted
    /// table the values that it is to store for a version's days.
    pub stage: Table,
    /// The table that a join in the server reads the day's new keys from. It has the natural key, and the surrogate key
    /// that the member is to have, if any.
    pub new_keys: Table,
    /// Whether the server gives facts their keys, because the members are too many for the loader or the strategy says so.
    pub is_joined: bool,
}

impl<'a> DimensionPlan<'a> {
    pub(super) fn new(planner: Planner<'a>, dimension: &'a Dimension) -> Self {
        let table = planner.adopt(tables::dimension(dimension));
        let shape = RowShape::of(dimension);
        let order = &shape.order;
        let mut columns = vec![Column::new(Change::COLUMN, ColumnType::Varchar(1)), table.columns[0].clone()];
        columns.extend(order.iter().map(|&position| dimension.columns[position].clone()));
        columns.extend_from_slice(&table.columns[1 + order.len()..]);
        let member_table = Table { columns: columns[1..].to_vec(), ..table.clone() };
        let validity = columns.split_off(2 + order.len());
        columns.extend(validity.iter().take(2).map(|column| Column::new(&column.name, ColumnType::Date)));
        let width = columns.len() - 1;
        if table.is_adopted {
            for (column, name) in validity.iter().zip(Change::STORED) {
                columns.push(Column::nullable(name, column.kind));
            }
        }
        let mut stage = Table::new(&dimension.name, Role::Stage, columns);
        stage.primary_key = vec![Change::COLUMN.into(), dimension.surrogate_key.clone()];
        let stage = planner.work_table(stage, "");
        let new_keys = planner.new_keys(dimension);
        let is_joined =
            planner.joined.iter().any(|&at| planner.warehouse.dimensions[at].name == dimension.name);
        Self { planner, dimension, table, shape, member_table, width, stage, new_keys, is_joined }
    }

    fn step(&self, name: StepName, why: &str, sql: Vec<String>) -> Step {
        Step::new(&self.table.name, name, why, sql)
    }

    /// Whether the server joins the dimension to this fact's rows.
    pub fn is_joined_to(&self, fact: &Fact) -> bool {
        let dimensions = &self.planner.warehouse.dimensions;
        fact.lookups().any(|(_, lookup)| dimensions[lookup.dimension].name == self.dimension.name)
            && (self.is_joined || self.planner.placements.in_server(&fact.name).is_some())
    }

    /// The current members. A plain dimension needs the dates of its versions only for a rerun.
    pub fn members(&self, among: Option<Filter>) -> Query {
        if self.dimension.is_plain() {
            self.ending(1 + self.shape.order.len(), OPEN, among)
        } else {
            self.versions(OPEN, among)
        }
    }

    /// The versions that end on a day.
    pub fn versions(&self, end: NaiveDate, among: Option<Filter>) -> Query {
        self.ending(self.width, end, among)
    }

    fn ending(&self, columns: usize, end: NaiveDate, among: Option<Filter>) -> Query {
        let columns: Vec<_> = self.member_table.column_names().take(columns).collect();
        let filters: Vec<_> = self.table.ending(End::On(end)).into_iter().chain(among).collect();
        self.planner
            .dialect
            .select(&self.table, Select { columns: &columns, filters: &filters, ..Select::default() })
    }

    /// The rows that pass the filters, with the columns of `member_table`. In a dimension with versions, they must also
    /// end on `ending_from` or later.
    pub fn rows(&self, ending_from: NaiveDate, filters: &[Filter]) -> Query {
        let columns: Vec<_> = self.member_table.column_names().take(self.width).collect();
        self.since(&columns, ending_from, filters, &[])
    }

    /// The surrogate and the natural key of the versions that end after `day`, the earliest last.
    pub fn keys_after(&self, day: NaiveDate, among: Option<Filter>) -> Query {
        let columns: Vec<_> =
            self.member_table.column_names().take(1 + self.dimension.source.key.len()).collect();
        let Versions { from, to, .. } = self.table.versions.as_ref().unwrap_or(&self.dimension.versions);
        // Servers differ in where they sort an end that is NULL.
        let order = if to.nullable { from } else { to };
        self.since(&columns, self.dimension.first_end(day), among.as_slice(), &[&order.name])
    }

    fn since(&self, columns: &[&str], day: NaiveDate, filters: &[Filter], newest_first: &[&str]) -> Query {
        let recent = [self.table.ending(End::From(day)).as_slice(), filters].concat();
        let select = Select { columns, filters, ..Select::default() };
        let select = if self.dimension.is_versioned() {
            Select { filters: &recent, newest_first, ..select }
        } else {
            select
        };
        self.planner.dialect.select(&self.table, select)
    }

    fn current(&self) -> Option<Filter<'_>> {
        self.table.ending(End::On(OPEN))
    }

    /// The key that the table would give out by itself. Lower ones may be those of deleted members, which facts still
    /// hold.
    pub fn counter(&self) -> Option<i64> {
        self.state_with_counted_key()?.next_number
    }

    /// The declared `sequence`, or else the one behind a surrogate key that is an identity column.
    pub fn sequence(&self) -> Option<&str> {
        let of_identity = || self.state_with_counted_key()?.counter_sequence.as_deref();
        self.dimension.sequence.as_deref().or_else(of_identity)
    }

    /// The table's state, if the server numbers its surrogate key.
    fn state_with_counted_key(&self) -> Option<&TableState> {
        let state = self.planner.catalog.get(&self.table.name)?;
        same_name(&state.counter()?.name, &self.dimension.surrogate_key).then_some(state)
    }

    /// The query that draws the next surrogate key, if the dimension has a sequence.
    pub fn draw_key(&self) -> Option<Query> {
        self.planner.dialect.next_in_sequence(self.sequence()?)
    }

    pub fn count_members(&self) -> Query {
        self.planner.dialect.count_by(&self.table.name, &[], self.current().as_slice())
    }

    /// The query that finds the unknown member, if any lookup falls back to it.
    pub fn unknown_member(&self) -> Option<Query> {
        let filters: Vec<_> = self
            .current()
            .into_iter()
            .chain([Filter::Is(&self.dimension.surrogate_key, UNKNOWN_KEY.into())])
            .collect();
        self.dimension.needs_unknown.then(|| self.planner.dialect.any_row(&self.table.name, &filters))
    }

    /// The rows that an earlier batch staged, from the table that keeps them.
    pub fn staged(&self, table: &str, filters: &[Filter]) -> Query {
        let columns: Vec<_> = self.stage.column_names().take(1 + self.width).collect();
        let select = Select { columns: &columns, filters, ..Select::default() };
        self.planner.dialect.select(&self.stage.stage(table), select)
    }

    pub fn read_members(&self, reading: Reading) -> Step {
        let step = |why, among| self.step(StepName::ReadMembers, why, vec![self.members(among).sql]);
        match reading {
            Reading::All => step(
                "input is compared and keys are looked up in the loader, which needs the current members only",
                None,
            ),
            Reading::Named { .. } => {
                let key = self.planner.dialect.names(self.dimension.key_columns().map(|column| &column.name));
                let among = format!("({key}) IN (...)");
                step("the loader needs only the members that the input names", Some(Filter::Sql(&among)))
                    .for_each("list of their keys")
            }
            Reading::Sorted => {
                step("the current members are sorted on disk, and pass the input in key order", None)
            }
        }
    }

    pub fn read_past_keys(&self) -> Step {
        let why = "the current members are not those of the day, so its keys are read from the versions of that day";
        self.step(StepName::ReadKeys, why, Vec::new())
    }

    /// Reads the rows that loads since `day` may have added or changed. Their keys and ends narrow that query down.
    pub fn read_undone(&self, day: NaiveDate) -> Step {
        let why = "their dates, their keys and the journal's former values show what they were";
        self.step(StepName::ReadMembers, why, vec![self.rows(day, &[]).sql])
    }

    pub fn read_kept(&self, kept: &KeptRows) -> Step {
        let why = "the stage that the run has kept shows each row that it changed";
        self.step(StepName::ReadMembers, why, vec![self.staged(&kept.holder, &kept.filters).sql])
    }

    /// The statements that create the table `new_keys`, or empty it if it is a lasting one.
    pub fn empty_new_keys(&self) -> Vec<Sql> {
        self.planner.make_empty(&self.new_keys)
    }

    pub fn stage_keys(&self) -> Step {
        let why = "the join must see the keys that the day gives out, before they are committed";
        let load = self.planner.dialect.bulk_load(&self.new_keys);
        self.step(StepName::StageKeys, why, [self.empty_new_keys(), vec![load]].concat())
    }

    /// The statement that fills `new_keys` with the members whose key on a past day is not their current one. Where rows do not
    /// say when they came, `next_key` is the first surrogate key that was given out after the day.
    pub fn past_keys(&self, day: NaiveDate, next_key: i64) -> Option<Sql> {
        let Self { table, dimension, new_keys, .. } = self;
        let dialect = self.planner.dialect;
        let after = DateRange::day(day).end;
        let key = dialect.name(&dimension.surrogate_key);
        let ends = |end| table.ending(end).map_or(Sql::new(), |filter| dialect.condition(filter));
        let (found, others) = match (&table.versions, dimension.column_for(Treatment::Since)) {
            (Some(versions), _) => {
                let begun_by =
                    |day| dialect.condition(Filter::Below(&versions.from.name, versions.stored_start(day)));
                let valid = |first_end| {
                    format!(
                        "MAX(CASE WHEN {} AND {} THEN {key} END)",
                        begun_by(after),
                        ends(End::From(first_end))
                    )
                };
                let first_end = dimension.first_end(day);
                // A version that a delete mark has closed on the day counts only if no other has followed it.
                let found = if first_end == after {
                    valid(after)
                } else {
                    format!("COALESCE({}, {})", valid(after), valid(day))
                };
                (
                    found,
                    format!(
                        "{} AND NOT ({} AND {})",
                        ends(End::From(first_end)),
                        ends(End::On(OPEN)),
                        begun_by(day)
                    ),
                )
            }
            (None, Some(since)) if dimension.dates_members() => {
                ("NULL".into(), dialect.condition(Filter::AtLeast(&since.name, after.into())))
            }
            (None, None) if dimension.source.is_dated => ("NULL".into(), format!("{key} >= {next_key}")),
            (None, _) => return None,
        };
        let names = dimension.key_columns().map(|column| {
            (table.reading(&column.name, dialect.name(&column.name)), dialect.name(&column.name))
        });
        let (parts, names): (Vec<_>, Vec<_>) = names.unzip();
        let (parts, has_key) = (parts.join(", "), names.join(" IS NOT NULL AND "));
        Some(format!(
            "INSERT INTO {} ({})\nSELECT {parts}, {found} FROM {}\nWHERE {others} AND {has_key} IS NOT NULL\nGROUP BY {parts}",
            dialect.table(&new_keys.name),
            dialect.names(new_keys.column_names()),
            dialect.table(&table.name)
        ))
    }

    /// The step that keeps the stage's rows, for a batch whose stage is the record of what it did.
    pub fn keep_stage(&self) -> Step {
        let Self { planner, stage, .. } = self;
        let sql =
            if planner.strategy.ddl { Vec::new() } else { planner.keep_former(stage, &stage.name, &[]) };
        self.step(StepName::SaveFormerRows, "the next batch empties the work table", sql)
    }

    /// The step that adds the partitions for versions that are closed on `days`.
    pub fn add_partitions(&self, days: impl IntoIterator<Item = NaiveDate>) -> Step {
        self.planner.add_partitions(&self.table, days)
    }

    pub fn create_stage(&self) -> Step {
        let why = "the changes wait out of readers' sight";
        self.step(StepName::CreateStage, why, self.planner.make_empty(&self.stage))
    }

    pub fn load(&self) -> Step {
        self.step(
            StepName::Load,
            "only rows that differ are sent",
            vec![self.planner.dialect.bulk_load(&self.stage)],
        )
    }

    pub fn exclude_writers(&self) -> Step {
        Step::exclude_writers(self.planner.dialect, &self.table.name)
    }

    /// The step that gathers statistics for the current versions, and for those that were closed on `days`.
    pub fn statistics(&self, days: impl IntoIterator<Item = NaiveDate>) -> Step {
        self.planner.upkeep().dimension_statistics(&self.table, &self.planner.catalog[&self.table.name], days)
    }

    /// Whether the statistics after a few changes are left to the server's own upkeep, as gathering them reads all members.
    pub fn spares_statistics(&self) -> bool {
        self.planner.strategy.statistics == Scope::Partition
    }

    /// The step that closes some versions without a stage, which is quicker. None if the table or the server needs one.
    pub fn close_by_key(&self, day: NaiveDate, keys: &Rows) -> Option<Step> {
        let sql =
            self.planner.dialect.close_by_key(&self.table, day, keys).filter(|_| !self.table.is_adopted)?;
        Some(Step { sql: vec![sql], ..self.apply(Change::Close) })
    }

    /// A sample of the step that `close_by_key` gives. None if the versions are closed from the stage instead. They always
    /// are with `has_stage`, which says that all of the delta's rows are staged anyway.
    pub fn closing_by_key(&self, has_stage: bool) -> Option<Step> {
        let mut keys = Rows::default();
        keys.push([Value::Int(1)]);
        self.close_by_key(self.planner.batch.days.start, &keys).filter(|_| !has_stage)
    }

    pub fn apply(&self, change: Change) -> Step {
        Step::change(self.planner.dialect, change, &self.member_table, &self.stage.name)
    }
}

impl<'a> Planner<'a> {
    /// The plan of the dimension at this position in the warehouse.
    pub fn dimension(self, position: usize) -> DimensionPlan<'a> {
        DimensionPlan::new(self, &self.warehouse.dimensions[position])
    }

    pub fn dimensions(self) -> Vec<DimensionPlan<'a>> {
        (0..self.warehouse.dimensions.len()).map(|position| self.dimension(position)).collect()
    }

    pub(super) fn new_keys(self, dimension: &Dimension) -> Table {
        let natural_key = dimension.key_columns().map(|column| Column::new(&column.name, column.kind));
        let columns = natural_key.chain([Column::nullable(&dimension.surrogate_key, ColumnType::Bigint)]);
        let mut table = Table::new(&dimension.name, Role::Stage, columns.collect());
        table.primary_key = dimension.key_columns().map(|column| column.name.clone()).collect();
        self.work_table(table, "_keys")
    }
}

impl Step {
    pub fn exclude_writers(dialect: &dyn Dialect, table: &str) -> Self {
        Self::new(
            table,
            StepName::Lock,
            "no change then waits for another writer's row",
            dialect.exclude_writers(table),
        )
    }

    pub fn change(dialect: &dyn Dialect, change: Change, dimension: &Table, stage: &str) -> Self {
        let (name, why) = match change {
            Change::Delete => (
                StepName::TakeBack,
                "a version that is to go, or to be written anew, makes way for the others",
            ),
            Change::Rewrite => {
                (StepName::Rewrite, "versions that get other values and an end stay the rows that they are")
            }
            Change::Reopen => (StepName::Reopen, "the versions that followed these are out of the way"),
            Change::Close => (StepName::CloseVersions, "each moves out of the current partition"),
            Change::Overwrite => {
                (StepName::Overwrite, "the member keeps its key; the journal keeps the former values")
            }
            Change::Insert => {
                (StepName::Insert, "it runs while the facts are checked and indexed, and commits after that")
            }
            Change::Retract => (StepName::Retract, "no fact points at these rows any more"),
        };
        Self::new(&dimension.name, name, why, vec![dialect.change_dimension(change, dimension, stage)])
    }
}

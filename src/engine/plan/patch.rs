//! A patch changes a few rows of one day by their key, where a stage would replace the whole day.

use chrono::NaiveDate;

use super::choices::Choice;
use super::fact::{AggregatePlan, FactPlan};
use super::probing::has_index_on;
use super::staging::Staging;
use crate::db::{Change, Filter, Patched, Query, Select, Table, same_name, tables};
use crate::model::{Applying, Column, ColumnType, DateRange, Days, Publishing, Scope, Value};
use crate::step::{Step, StepName};

/// Changing a row in an indexed table costs as much as staging this many.
const CHANGE_COST: u64 = 5;
/// A day of this many rows is staged as quickly as it is patched.
const FEW_ROWS: u64 = 500;

/// The patch of a fact or an aggregate, for the one day of its planner's piece.
pub struct Patch<'s, 'a> {
    pub staging: &'s Staging<'a>,
    /// The table that takes the patch, with the columns that the loader sends: the kind of change, and then the declared
    /// ones. It has each row that goes and each that comes, and so is all that `rollback` needs.
    pub table: Table,
    day: NaiveDate,
}

fn change_column() -> Column {
    Column::new(Change::COLUMN, ColumnType::Varchar(1))
}

fn of_kind(change: Change) -> Filter<'static> {
    Filter::Is(Change::COLUMN, change.code().into())
}

impl<'a> Staging<'a> {
    pub fn patch(&self) -> Patch<'_, 'a> {
        let columns = [vec![change_column()], self.stage.columns.clone()].concat();
        let table = Table { name: format!("{}_patch", self.stage.name), columns, ..self.stage.clone() };
        Patch { staging: self, table, day: self.planner.batch.days.start }
    }

    /// Why the table's rows cannot be changed by their key, if they cannot.
    fn patch_obstacle(&self) -> Option<&'static str> {
        let Self { table, twin, .. } = self;
        let state = self.state();
        let key: Vec<_> = table.primary_key.iter().map(|name| table.column(name).clone()).collect();
        let is_own_key = key.len() == state.primary_key.len()
            && key.iter().all(|column| state.primary_key.iter().any(|name| same_name(name, &column.name)));
        let is_inexact = |column: &Column| {
            matches!(column.kind, ColumnType::Double | ColumnType::LongText)
                || state
                    .column(&column.name)
                    .is_none_or(|found| found.collation.is_some() || found.room.is_padded)
        };
        let obstacles = [
            (key.is_empty(), "it has no primary key"),
            (!is_own_key, "its primary key is not the declared one"),
            (key.iter().any(is_inexact), "its key is not compared exactly"),
            (!tables::fit_in_key(&[key, vec![change_column()]].concat()), "its key is too long"),
            (
                table.columns.iter().any(|column| !self.dialect().can_compare(column.kind)),
                "it has a `text`, which this server takes in no union",
            ),
            (twin.columns.len() > table.columns.len(), "it has columns that are not declared"),
        ];
        obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why)
    }

    /// The day's rows with these keys, which may leave out the date.
    pub fn rows_among(&self, day: NaiveDate, among: Filter) -> Query {
        let Self { table, date, .. } = self;
        let columns: Vec<_> = table.column_names().collect();
        let days = DateRange::day(day).into();
        // An index is not probed beyond a column that is asked for a range.
        let on_day = match date.kind {
            ColumnType::Timestamp => Filter::On(date, &days),
            kind => Filter::Is(&date.name, Value::Date(day).stored_as(kind)),
        };
        self.dialect()
            .select(table, Select { columns: &columns, filters: &[on_day, among], ..Select::default() })
    }

    /// Whether an index finds a day's rows by these columns. Otherwise each query reads the whole day.
    pub fn finds_by(&self, key: &[&str]) -> bool {
        let day = (self.date.kind != ColumnType::Timestamp).then_some(self.date.name.as_str());
        has_index_on(self.state(), self.dialect().capabilities().clusters_by_primary_key, key, day)
    }

    /// The step that stages the rows which the `days` had before the patch in this table.
    pub(super) fn copy_unpatched(&self, patch: &str, days: &Days) -> Step {
        let like = Table { primary_key: self.table.primary_key.clone(), ..self.twin.clone() };
        let patched = Patched { table: &self.table.name, like: &like, date: &self.date, days, patch };
        let sql = self.dialect().copy_patched(patched, Change::Delete);
        self.step(
            StepName::Copy,
            "the patch has the rows that the run changed, and the table the others",
            vec![sql],
        )
    }
}

impl Patch<'_, '_> {
    fn patched<'p>(&'p self, days: &'p Days) -> Patched<'p> {
        let Staging { table, date, .. } = self.staging;
        Patched { table: &table.name, like: table, date, days, patch: &self.table.name }
    }

    pub fn create(&self) -> Step {
        let mut design = self.staging.twin.stage(&self.table.name);
        design.columns.insert(0, change_column());
        design.primary_key.push(Change::COLUMN.into());
        if let Some(ddl) = &mut design.ddl {
            ddl.stop_counting();
            ddl.primary_key = None;
        }
        let why = "the changes wait out of readers' sight, and stay there for `rollback`";
        self.staging.step(StepName::CreateStage, why, self.staging.dialect().create_table(&design))
    }

    pub fn load(&self) -> Step {
        let sql = vec![self.staging.dialect().bulk_load(&self.table)];
        self.staging.step(StepName::Load, "only the rows that go and those that come are sent", sql)
    }

    pub fn totals(&self, change: Change) -> Query {
        let Staging { date, summed, .. } = self.staging;
        self.staging.dialect().totals_by_day(&self.table.name, date, summed, &[of_kind(change)])
    }

    pub fn check_totals(&self) -> Step {
        let why = "the counts and exact sums must equal the loader's, and change those of the journal";
        let sql = [Change::Delete, Change::Insert].map(|change| self.totals(change).sql);
        self.staging.step(StepName::CheckTotals, why, sql.into())
    }

    /// The steps that delete the rows which go, and insert those which come.
    pub fn publish(&self) -> [Step; 2] {
        let Staging { table, .. } = self.staging;
        let dialect = self.staging.dialect();
        let mut delete = dialect.exclude_writers(&table.name);
        delete.push(dialect.publisher().delete_patched(self.patched(&DateRange::day(self.day).into())));
        let insert = dialect.copy(table, &self.table.name, &table.name, &[of_kind(Change::Insert)]);
        let why =
            "the rows are changed by key in the batch's transaction, and the day's others stay in place";
        [delete, vec![insert]].map(|sql| self.staging.step(StepName::Replace, why, sql))
    }

    /// The step that fills an aggregate's stage from the facts as this patch will leave them.
    pub fn regroup(&self, aggregate: &AggregatePlan) -> Step {
        let dialect = self.staging.dialect();
        let facts = dialect.patched_rows(self.patched(&DateRange::day(self.day).into()), Change::Insert);
        let Staging { stage, .. } = &aggregate.staging;
        let sql = dialect.aggregate_rows(
            aggregate.aggregate,
            &self.staging.date,
            &format!("({facts}) facts"),
            stage,
        );
        aggregate.staging.step(StepName::Aggregate, "the day's facts are read with their changes", vec![sql])
    }
}

impl AggregatePlan<'_> {
    /// Whether the loader may work out its changed groups from the facts' changes alone.
    pub fn can_be_patched(&self) -> bool {
        self.obstacle.is_none() && self.staging.patch_obstacle().is_none()
    }
}

impl FactPlan<'_> {
    /// Why each day that a file of changes names is staged whole, if it is.
    pub fn patch_obstacle(&self) -> Option<&'static str> {
        let strategy = self.staging.planner.strategy;
        let asks_for_exchange = strategy.changes.is_none() && strategy.publish == Some(Publishing::Exchange);
        let obstacles = [
            (strategy.changes == Some(Applying::Restage) || asks_for_exchange, "the strategy says so"),
            (!strategy.ddl, "a patch needs a table of its own, and the strategy sends no DDL"),
            (
                [strategy.indexes, strategy.statistics, strategy.refresh].contains(&Scope::Table),
                "the strategy works on whole tables",
            ),
            (self.staging.landing.is_some(), "only a direct-path insert compresses rows or skips the log"),
            (self.stagings().any(Staging::is_view), "an aggregate is a materialized view"),
            (self.stagings().any(|own| own.state().forbids_dml()), "a disabled constraint forbids DML"),
        ];
        let obstacle = obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why);
        obstacle.or_else(|| self.staging.patch_obstacle())
    }

    /// Whether to apply so many `changes` to a day of so many `rows` by key.
    pub fn patches(&self, changes: u64, rows: u64) -> bool {
        let is_asked_for = self.staging.planner.strategy.changes == Some(Applying::ByKey);
        self.patch_obstacle().is_none() && (is_asked_for || FEW_ROWS + changes * CHANGE_COST <= rows)
    }

    /// The choice for a fact of changes.
    pub(super) fn changes_choice(&self) -> Choice {
        let (chosen, why) = match (self.patch_obstacle(), self.staging.planner.strategy.changes) {
            (Some(why), _) => ("restage the days that change", why.to_owned()),
            (None, Some(_)) => ("by key", "the strategy says so".to_owned()),
            (None, None) => (
                "by key, or restage the day",
                format!(
                    "a change by key costs as much as staging {CHANGE_COST} rows, and a day of up to {FEW_ROWS} is always staged"
                ),
            ),
        };
        Choice::new(&self.fact.name, "changes", chosen, why)
    }
}

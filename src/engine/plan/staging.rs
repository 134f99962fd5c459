//! The stage of a fact or an aggregate: how it is made and checked, and how it is then published.

use chrono::NaiveDate;

use super::batch::{KeptRows, KeptTable};
use super::method::{Found, Method};
use super::{Planner, method};
use crate::db::design::{exchange_obstacle, is_view};
use crate::db::{
    Breach, Dialect, Fill, Filter, NewRows, NewStage, Query, Role, Select, Sql, Swap, Table, TableState,
    Views,
};
use crate::journal::Namespace;
use crate::model::{Aggregate, Column, DateRange, Days, FIRST_DAY, Fact, Scope, Value};
use crate::step::{Step, StepName};

/// One partition of a fact or an aggregate, and the stage for its new rows.
pub struct Staging<'a> {
    pub planner: Planner<'a>,
    pub table: Table,
    /// The stage with only the declared columns, as the loader fills and reads it.
    pub stage: Table,
    /// The stage with all of the table's columns, as it is made and copied.
    pub twin: Table,
    /// Why the table is loaded in place whatever the strategy. The text completes a sentence that starts with its name.
    pub obstacle: Option<String>,
    /// The table that takes a fact's rows before they are copied into the stage, on a server that needs one.
    pub landing: Option<Table>,
    /// The aggregate that is staged, with its fact. It is `None` when a fact is staged.
    source: Option<(&'a Fact, &'a Aggregate)>,
    pub date: Column,
    /// All days of the partition.
    pub period: DateRange,
    /// The columns whose exact sums are journaled.
    pub summed: Vec<Column>,
}

/// The steps that publish a stage by one method.
pub struct Publication {
    pub method: Method,
    /// The steps that come first, while the rows are still out of readers' sight.
    pub finish_stage: Vec<Step>,
    /// Whether the stage is then still to be indexed.
    pub lacks_indexes: bool,
    /// The queries for rows that the table would refuse. The batch's transaction must find no such row.
    pub breaches: Vec<Breach>,
    pub publish: Step,
    /// The table that will hold the replaced rows.
    pub former_rows: Option<String>,
}

impl<'a> Staging<'a> {
    pub(super) fn new(
        planner: Planner<'a>,
        table: Table,
        summed: Vec<Column>,
        source: Option<(&'a Fact, &'a Aggregate)>,
    ) -> Self {
        let layout = table.layout.clone().expect("facts and aggregates have a date");
        let state = planner.catalog.get(&table.name);
        let day = planner.batch.days.start;
        let obstacle = state.and_then(|state| exchange_obstacle(&table, state));
        let table = planner.adopt(table);
        let twin = planner.twin(&table, planner.strategy.is_in_place() || obstacle.is_some());
        let stage = Table { columns: table.columns.clone(), ddl: None, ..twin.clone() };
        let period = state.map_or(layout.period.around(day), |state| state.period_around(layout.period, day));
        let landing = (table.role == Role::Fact && planner.dialect.capabilities().lands_rows)
            .then(|| Table::new(&format!("{}_landing", stage.name), Role::Stage, table.columns.clone()));
        Self { planner, table, stage, twin, obstacle, landing, source, date: layout.column, period, summed }
    }

    /// The table that takes the loader's rows.
    pub fn inlet(&self) -> &Table {
        self.landing.as_ref().unwrap_or(&self.stage)
    }

    pub fn is_in_place(&self) -> bool {
        self.planner.strategy.is_in_place() || self.obstacle.is_some()
    }

    /// Whether the stage's partition holds all the days, and belongs to no other stage of the batch. A list partition may
    /// belong to several, since it holds periods that are far apart.
    pub fn can_take_partition(&self, days: &Days) -> bool {
        let may_share =
            self.planner.shares_partition || self.planner.piece > 0 && !self.state().lists.is_empty();
        !self.is_in_place() && days.within(self.period) == *days && !may_share
    }

    pub fn is_view(&self) -> bool {
        is_view(self.dialect(), &self.table)
    }

    pub(super) fn dialect(&self) -> &'a dyn Dialect {
        self.planner.dialect
    }

    pub(super) fn step(&self, name: StepName, why: impl Into<String>, sql: Vec<String>) -> Step {
        Step::new(&self.table.name, name, why, sql)
    }

    pub fn state(&self) -> &'a TableState {
        &self.planner.catalog[&self.table.name]
    }

    pub fn swap(&self) -> Swap<'_> {
        Swap { table: &self.table.name, state: self.state(), period: self.period, stage: &self.stage.name }
    }

    /// Whether its stage is made to take a partition's place.
    pub fn is_made_for_exchange(&self) -> bool {
        !self.is_view() && !self.is_in_place()
    }

    pub fn new_stage(&self) -> NewStage<'_> {
        NewStage { swap: self.swap(), twin: &self.twin, landing: self.landing.as_ref() }
    }

    /// The step that makes a stage which is not exchanged. The server's `Publisher` makes those that are.
    pub fn create_plain_stage(&self) -> Step {
        if self.is_view() {
            self.create_plain(&self.stage)
        } else {
            self.creation(self.planner.make_empty(&self.twin))
        }
    }

    /// Makes the stage's partition first, where the server chooses its tablespace only then. The stage must be housed
    /// like it, and the server can make such partitions in any order.
    pub fn add_interval_partition(&self) -> Option<Step> {
        let is_needed = self.state().interval.is_some() && !self.state().has_own_layout();
        is_needed.then(|| self.add_partitions(&DateRange::day(self.period.start).into()))
    }

    /// All steps that make the empty stage.
    pub fn creation_steps(&self) -> Vec<Step> {
        if !self.is_made_for_exchange() {
            return vec![self.create_plain_stage()];
        }
        let creation = self.dialect().publisher().creation_steps(self.new_stage());
        self.add_interval_partition().into_iter().chain(creation).collect()
    }

    /// The step that makes a stage with the columns of `like`, and nothing else.
    fn create_plain(&self, like: &Table) -> Step {
        self.creation(self.dialect().create_table(&Table { primary_key: Vec::new(), ..like.clone() }))
    }

    fn creation(&self, mut sql: Vec<Sql>) -> Step {
        let why = "rows go fastest into an empty table with no secondary index, and readers see none of it";
        sql.extend(self.landing.iter().flat_map(|landing| self.dialect().create_table(landing)));
        self.step(StepName::CreateStage, why, sql)
    }

    /// The table's present rows on some days, counted by day.
    pub fn present_rows(&self, days: &Days) -> Query {
        self.dialect().totals_by_day(&self.table.name, &self.date, &[], &[Filter::On(&self.date, days)])
    }

    /// All columns of a day's rows, in the table or in its stage.
    pub fn rows_on(&self, table: &Table, day: NaiveDate) -> Query {
        let columns: Vec<_> = table.column_names().collect();
        let days = DateRange::day(day).into();
        let select =
            Select { columns: &columns, filters: &[Filter::On(&self.date, &days)], ..Select::default() };
        self.dialect().select(table, select)
    }

    pub fn staged_totals(&self) -> Query {
        self.dialect().totals_by_day(&self.stage.name, &self.date, &self.summed, &[])
    }

    pub fn check_totals(&self) -> Step {
        let why = "the stage's counts and exact sums go in the journal, and a fact's must equal the loader's";
        self.step(StepName::CheckTotals, why, vec![self.staged_totals().sql])
    }

    pub fn add_partitions(&self, days: &Days) -> Step {
        let partitioned_days = if self.is_view() { &Days::default() } else { days };
        self.planner.add_partitions(&self.table, partitioned_days.iter())
    }

    /// The query that counts the rows of the partition's other days. Only an exchange needs it, so there is none
    /// otherwise.
    pub fn kept_rows(&self, days: &Days, staged: u64) -> Option<Query> {
        let limit = method::most_rows_kept(staged) + 1;
        self.can_take_partition(days)
            .then(|| self.dialect().count_other_days(self.swap(), &self.date, days, limit))
    }

    /// Whether publishing computes all of the table's days again.
    pub fn is_refreshed_whole(&self) -> bool {
        self.source.is_some() && self.planner.strategy.refresh == Scope::Table
    }

    /// Whether an exchange is all but certain, so that the stage can be indexed before its partition is looked at.
    pub fn fills_partition(&self, days: &Days) -> bool {
        days.spans() == [self.period] && self.can_take_partition(days) && !self.is_view()
    }

    /// Whether an exchange is safe for the readers of a replica. Their snapshots would miss any rows that it takes away,
    /// and a unique index could refuse the new ones only after the commit.
    pub fn suits_replicas(&self, found: &Found) -> bool {
        found.replaced + found.kept == 0 && self.state().indexes.iter().all(|index| !index.unique)
    }

    /// The steps for a day's first load where replicas are read. The first makes another `stage`, which is exchanged
    /// instead.
    /// The second fills it in the batch's transaction, so any snapshot sees all of its rows with their dimension
    /// rows, or none.
    pub fn restage_at_commit(&self, stage: &str) -> [Step; 2] {
        let dialect = self.dialect();
        let create = dialect.publisher().stage_ddl(&self.twin, Swap { stage, ..self.swap() });
        let copy = dialect.copy(&self.twin, &self.stage.name, stage, &[]);
        let why = "the rows commit together with the dimensions";
        [self.step(StepName::CreateStage, why, create), self.step(StepName::Copy, why, vec![copy])]
    }

    /// The steps that copy the rows which were `kept` of these `days` into the stage. Without any `kept` tables the days
    /// become empty, which takes no step. It is `None` for a table that is not among those kept, and so is left alone.
    pub fn restore(&self, kept: Option<&[KeptTable]>, days: &Days) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        let Some(kept) = kept else { return Some(steps) };
        let kept = &kept.iter().find(|kept| kept.table == self.table.name)?.rows;
        for KeptRows { holder, filters, days: kept_days, is_patch } in kept {
            let days = days.within(*kept_days);
            if days.is_empty() {
                continue;
            }
            if *is_patch {
                steps.push(self.copy_unpatched(holder, &days));
            } else {
                steps.push(self.copy_from(
                    holder,
                    &days,
                    filters,
                    "these are the rows that the run replaced",
                ));
            }
        }
        Some(steps)
    }

    pub fn copy_present(&self, days: &Days) -> Step {
        self.copy_from(&self.table.name, days, &[], "the day keeps its rows")
    }

    /// Fills the stage with the rows that `table` has on `days` and that pass the filters.
    fn copy_from(&self, table: &str, days: &Days, filters: &[Filter], why: &str) -> Step {
        let filters = [filters, &[Filter::On(&self.date, days)]].concat();
        self.step(StepName::Copy, why, vec![self.dialect().copy_into_stage(table, &self.twin, &filters)])
    }

    /// What a plan expects to find before any row is counted: each earlier day of the partition holds as many as a
    /// new one.
    pub fn expected(&self, days: &Days) -> Found {
        let first = days.iter().next().unwrap_or(self.period.start);
        let kept = (first - self.period.start).num_days().unsigned_abs();
        Found { staged: days.iter().count() as u64, kept, ..Found::default() }
    }

    /// The queries for rows that the table would refuse, which an exchange must not let in.
    pub fn breaches(&self, days: &Days, found: &Found) -> Vec<Breach> {
        let rows = NewRows { table: &self.table, date: &self.date, days, are_restored: found.is_restored };
        self.dialect().publisher().breaches(self.swap(), rows)
    }

    /// The method that suits this table by itself. `choose_method` also takes a fact's aggregates into account.
    pub fn method(&self, days: &Days, found: &Found) -> Method {
        if !self.can_take_partition(days) {
            Method::Replace
        } else if self.state().forbids_dml() {
            Method::Exchange
        } else {
            method::preferred(self.planner.strategy, found).0
        }
    }

    /// The statements that ready an empty stage for the floor partition, which is empty too, and exchange the two.
    pub fn trial<'s>(&'s self, stage: &'s str) -> (Swap<'s>, Step) {
        let period = DateRange::day(FIRST_DAY - chrono::Days::new(1));
        let swap = Swap { period, stage, ..self.swap() };
        (swap, self.dialect().publisher().trial_exchange(&self.twin, swap))
    }

    /// The steps that publish the stage. An aggregate takes its fact's `method`, so that the two can change at one
    /// moment, unless it cannot be exchanged.
    pub fn publish(&self, days: &Days, found: &Found, method: Method) -> Publication {
        if self.is_view()
            && let Some(views) = self.dialect().views()
        {
            return Publication {
                method: Method::Refresh,
                finish_stage: Vec::new(),
                lacks_indexes: false,
                breaches: Vec::new(),
                publish: Step::refresh(views, &self.table.name),
                former_rows: None,
            };
        }
        match method {
            Method::Exchange if !self.is_in_place() => self.exchange(days, found),
            Method::Exchange | Method::Replace => self.replace(days, found),
            Method::Refresh => unreachable!("only a view is refreshed"),
        }
    }

    fn exchange(&self, days: &Days, found: &Found) -> Publication {
        let dialect = self.dialect();
        let swap = self.swap();
        let keep = (found.kept > 0).then(|| dialect.copy_other_days(&self.twin, swap, &self.date, days));
        let why = "an exchange replaces the whole partition";
        Publication {
            method: Method::Exchange,
            finish_stage: vec![self.step(StepName::KeepOtherDays, why, keep.into_iter().collect())],
            lacks_indexes: !found.is_indexed,
            breaches: self.breaches(days, found),
            publish: dialect.publisher().first_exchange(swap),
            former_rows: (found.replaced > 0).then(|| self.stage.name.clone()),
        }
    }

    fn replace(&self, days: &Days, found: &Found) -> Publication {
        let dialect = self.dialect();
        let table = &self.table;
        let on_days = [Filter::On(&self.date, days)];
        let mut former_rows = None;
        let mut save = Vec::new();
        let mut sql = dialect.exclude_writers(&table.name);
        if found.replaced > 0 {
            former_rows = Some(Namespace::former_rows(&self.stage.name));
            save = self.planner.keep_former(&self.twin, &table.name, &on_days);
            sql.push(dialect.delete(&table.name, &on_days));
        }
        let mut why = "the days are replaced in the batch's transaction, and all other rows stay in place";
        if let Some((fact, aggregate)) = self.source
            && !found.other_days.is_empty()
        {
            why = "the strategy computes every loaded day again";
            sql.push(dialect.delete(&table.name, &[Filter::On(&self.date, &found.other_days)]));
            sql.push(dialect.regroup(aggregate, fact.date_column(), &fact.name, &found.other_days, table));
        }
        sql.extend(self.insert_staged());
        Publication {
            method: Method::Replace,
            finish_stage: vec![self.step(
                StepName::SaveFormerRows,
                "the load that is replaced is kept",
                save,
            )],
            lacks_indexes: false,
            breaches: Vec::new(),
            publish: self.step(StepName::Replace, why, sql),
            former_rows,
        }
    }

    /// The statements that insert the stage's rows. If the table has a counter, it numbers the new rows, while those that
    /// come back keep the numbers that they had.
    fn insert_staged(&self) -> Vec<Sql> {
        let copy =
            |like, filters: &[Filter]| self.dialect().copy(like, &self.stage.name, &self.table.name, filters);
        let Some(counter) = self.state().undeclared(&self.table).find(|column| column.fill == Fill::Counter)
        else {
            return vec![copy(&self.twin, &[])];
        };
        let mut unnumbered = self.twin.clone();
        unnumbered.columns.retain(|column| column.name != counter.name);
        vec![
            copy(&self.twin, &[Filter::IsNot(&counter.name, Value::Null)]),
            copy(&unnumbered, &[Filter::Is(&counter.name, Value::Null)]),
        ]
    }
}

impl Step {
    pub fn refresh(views: &dyn Views, view: &str) -> Self {
        let mut why =
            "the server recomputes the partitions whose facts have changed, and no others".to_owned();
        if !views.is_atomic() {
            why += "; with `atomic_refresh` off, readers see those days empty meanwhile";
        }
        Self::new(view, StepName::Refresh, why, vec![views.refresh(view)])
    }
}

/// Chooses one method for a fact and its aggregates, so that they can change at one moment. The fact comes first, and its
/// counts decide.
pub fn choose_method(tables: &[(&Staging, Found)], days: &Days) -> Method {
    let (fact, found_in_fact) = &tables[0];
    // Where a month is merged in only some of the tables, a stage fits no one partition, or shares one.
    let can_follow = |(staging, found): &(&Staging, Found)| {
        let has_partition =
            staging.period == fact.period && staging.can_take_partition(days) && found.shared.is_none();
        staging.is_in_place() || has_partition && !found.needs_dml
    };
    if tables.iter().all(can_follow) { fact.method(days, found_in_fact) } else { Method::Replace }
}

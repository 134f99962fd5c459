//! The steps that land a query's rows in the server, and sort out those that the loader must judge.
//!
//! The server hands a row over by listing its number. The loader fetches the listed rows, and the server deletes them. All
//! rows that share a key go together, so each side can judge its own without the other's.

use chrono::NaiveDate;
use indexmap::IndexSet;

use super::planner::Planner;
use crate::db::{Dialect, Index, Join, Query, ResultColumn, Role, Sql, Table};
use crate::model::{Column, ColumnType, DateRange, Origin, Source, Supply};
use crate::source::{Coverage, Obstacle, Subject, Typing, as_subquery, bound, digest_query};
use crate::step::{Step, StepName};

const DAY: &str = "flatload_day";
const SUPERSEDED: &str = "flatload_superseded";

/// How the server is to type a table's rows, or why it cannot.
pub(super) fn typing(
    planner: Planner,
    table: &str,
    columns: &[ResultColumn],
    coverage: Coverage,
) -> Result<Typing, Obstacle> {
    let warehouse = planner.warehouse;
    let mut stored = Vec::new();
    if let Some(dimension) = warehouse.dimension_of(table) {
        stored.extend(
            dimension
                .columns
                .iter()
                .enumerate()
                .filter(|(position, _)| dimension.treatments[*position].is_declared()),
        );
    }
    if let Some(fact) = warehouse.fact_of(table) {
        for (origin, column) in fact.origins.iter().zip(&fact.columns) {
            if let Origin::Field(field) = origin {
                stored.push((*field, column));
            }
        }
    }
    let state = planner.catalog.get(table);
    let found: Vec<_> = stored
        .into_iter()
        .filter_map(|(field, column)| Some((field, state?.column(&column.name)?)))
        .collect();
    let source = warehouse.source_of(table).expect("the table has input");
    Typing::new(
        planner.dialect,
        Subject { source, columns, found: &found, zone: warehouse.timezone },
        coverage,
    )
}

pub struct LandingPlan<'a> {
    pub planner: Planner<'a>,
    pub table: &'a str,
    pub source: &'a Source,
    pub coverage: Coverage,
    pub typing: Typing,
    /// The name of the table of landed rows.
    pub rows: String,
    /// The numbers of the rows that are about to be handed over.
    lines: Table,
    /// The keys whose rows are the loader's, after the day where the table is a fact.
    pub claims: Table,
}

impl<'a> Planner<'a> {
    /// The plan for a table whose rows stay in the server. Its tables are named after the planner's batch.
    pub fn landing(self, table: &str, coverage: Coverage) -> Option<Result<LandingPlan<'a>, Obstacle>> {
        let columns = self.placements.in_server(table)?;
        let (table, source) = self.warehouse.sources().find(|(name, _)| *name == table)?;
        let keyed = |columns: Vec<Column>, suffix| {
            let primary_key = columns.iter().map(|column| column.name.clone()).collect();
            self.work_table(Table { primary_key, ..Table::new(table, Role::Stage, columns) }, suffix)
        };
        let key = (1..)
            .zip(&source.key)
            .map(|(part, &field)| Column::new(&format!("flatload_key_{part}"), source.fields[field].kind));
        let claims = keyed(
            source.date.map(|_| Column::new(DAY, ColumnType::Date)).into_iter().chain(key).collect(),
            "_claims",
        );
        let lines = keyed(vec![Column::new(Join::ROW, ColumnType::Bigint)], "_lines");
        let rows = keyed(Vec::new(), "_rows").name;
        Some(typing(self, table, columns, coverage).map(|typing| LandingPlan {
            planner: self,
            table,
            source,
            coverage,
            typing,
            rows,
            lines,
            claims,
        }))
    }
}

/// The WHERE clause with these conditions, if there are any.
pub(super) fn filter(conditions: impl IntoIterator<Item = Sql>) -> Sql {
    let conditions: Vec<_> = conditions.into_iter().collect();
    if conditions.is_empty() { Sql::new() } else { format!("\nWHERE {}", conditions.join(" AND ")) }
}

impl LandingPlan<'_> {
    pub(super) fn dialect(&self) -> &dyn Dialect {
        self.planner.dialect
    }

    pub(super) fn step(&self, name: StepName, why: &str, sql: Vec<Sql>) -> Step {
        Step::new(self.table, name, why, sql)
    }

    /// The landed rows as they stand after FROM.
    pub(super) fn landed(&self) -> Sql {
        format!("{} i", self.dialect().table(&self.rows))
    }

    /// One of flatload's own columns of a landed row.
    pub(super) fn own(&self, column: &str) -> Sql {
        format!("i.{}", self.dialect().name(column))
    }

    pub fn has_key(&self) -> bool {
        !self.source.key.is_empty()
    }

    /// Only then do the landed rows have a column for their day, which is indexed.
    pub fn has_many_days(&self) -> bool {
        let days = self.coverage.days();
        days != DateRange::day(days.start)
    }

    /// The day of a row that is neither in doubt nor of another day.
    fn sound_day(&self) -> Sql {
        if self.has_many_days() {
            self.own(DAY)
        } else {
            self.dialect().typed_literal(self.coverage.days().start.into())
        }
    }

    pub fn tables(&self) -> Vec<String> {
        [self.rows.clone(), self.lines.name.clone()]
            .into_iter()
            .chain(self.has_key().then(|| self.claims.name.clone()))
            .collect()
    }

    /// The conditions on the rows that are to be loaded, of one day or of all.
    pub(super) fn taken(&self, day: Option<NaiveDate>) -> Vec<Sql> {
        let is_first = self.source.order_by.map(|_| format!("{} IS NULL", self.own(SUPERSEDED)));
        self.on_day(day).into_iter().chain(self.typing.filter.clone()).chain(is_first).collect()
    }

    fn on_day(&self, day: Option<NaiveDate>) -> Option<Sql> {
        let day = day.filter(|_| self.has_many_days())?;
        Some(format!("{} = {}", self.own(DAY), self.dialect().typed_literal(day.into())))
    }

    /// A sound row's values for the columns of `claims`.
    pub(super) fn key(&self) -> Vec<Sql> {
        let parts = self.source.key.iter().map(|&field| self.typing.values[field].clone());
        self.source.date.map(|_| self.sound_day()).into_iter().chain(parts).collect()
    }

    pub fn create(&self) -> Step {
        let dialect = self.dialect();
        let day = self.has_many_days().then(|| Column::nullable(DAY, ColumnType::Date));
        let own: Vec<_> = day
            .into_iter()
            .chain(self.source.order_by.map(|_| Column::nullable(SUPERSEDED, ColumnType::Bool)))
            .collect();
        let mut sql = vec![dialect.row_sql().create_landing(&self.rows, &own, &self.typing.cells)];
        sql.extend(dialect.create_table(&self.lines));
        if self.has_key() {
            sql.extend(dialect.create_table(&self.claims));
        }
        self.step(
            StepName::CreateStage,
            "the query's rows wait here as they came, so that it is read only once",
            sql,
        )
    }

    /// The statements that land the rows of `subquery`.
    pub fn landing_statements(&self, subquery: &str) -> Vec<Sql> {
        let dialect = self.dialect();
        let cells = self.typing.cells.iter().map(|cell| dialect.row_sql().result_name(&cell.name));
        let day = self.typing.day.clone().filter(|_| self.has_many_days());
        let columns: Vec<_> = day.iter().map(|_| dialect.name(DAY)).chain(cells.clone()).collect();
        let values: Vec<_> = day.into_iter().chain(cells.map(|cell| format!("i.{cell}"))).collect();
        dialect.row_sql().land(&self.rows, &columns.join(", "), &values.join(", "), subquery)
    }

    pub fn run_query(&self) -> Step {
        let Supply::Query(query) = &self.source.inputs[0].supply else {
            unreachable!("only the rows of a query are landed")
        };
        let mut sql = self.landing_statements(&as_subquery(&bound(
            self.dialect(),
            &query.sql,
            self.coverage.days(),
            None,
        )));
        if let Coverage::OneDay(_) = self.coverage {
            sql.push(digest_query(self.dialect(), &self.typing.cells, &self.landed()).sql);
        }
        self.step(StepName::RunQuery, "its rows stay in the server, each with its number in the result", sql)
    }

    /// The condition that a row's day is certain, and is none of those that are asked for.
    fn is_on_other_day(&self) -> Option<Sql> {
        let days = self.coverage.days();
        let [first, last] = [days.start, days.last()].map(|bound| self.dialect().typed_literal(bound.into()));
        self.typing.day.as_ref().map(|day| format!("{day} NOT BETWEEN {first} AND {last}"))
    }

    /// The same, where such rows only count as filtered out.
    fn is_passed_over(&self) -> Option<Sql> {
        self.is_on_other_day().filter(|_| matches!(self.coverage, Coverage::ManyDays(_)))
    }

    /// The query for how many rows are passed over. A DELETE would lock each row just to find that there are none.
    pub fn other_days(&self) -> Option<Query> {
        let sql = format!("SELECT COUNT(*) FROM {} WHERE {}", self.landed(), self.is_passed_over()?);
        Some(Query::new(sql, vec![ColumnType::Bigint]))
    }

    pub fn count_other_days(&self) -> Step {
        let sql = self.other_days().map(|query| query.sql);
        self.step(StepName::CheckRows, "rows of other days are only counted", Vec::from_iter(sql))
    }

    pub fn drop_other_days(&self) -> Step {
        let sql = self
            .is_passed_over()
            .map(|condition| self.dialect().row_sql().delete_landed(&self.rows, &condition));
        self.step(StepName::CheckRows, "those are filtered out", Vec::from_iter(sql))
    }

    pub fn index_days(&self) -> Step {
        let rows = Table::new(&self.rows, Role::Stage, Vec::new());
        let sql = if self.has_many_days() {
            self.dialect().create_index(&rows, &Index::on("by_day", [DAY]))
        } else {
            Vec::new()
        };
        self.step(StepName::Index, "each day's batch then reads only its own rows", sql)
    }

    /// Lists the rows whose numbers a query selects.
    pub(super) fn list(&self, name: StepName, why: &str, numbers: &str) -> Step {
        let dialect = self.dialect();
        self.step(
            name,
            why,
            vec![format!(
                "INSERT INTO {} ({})\n{numbers}",
                dialect.table(&self.lines.name),
                dialect.name(Join::ROW)
            )],
        )
    }

    pub fn list_doubtful(&self) -> Step {
        let mut doubts = vec![self.typing.is_in_doubt.clone()];
        if let Some(day) = self.typing.day.as_ref().filter(|_| self.has_many_days()) {
            // The column was computed from the source's own types, which may compare texts otherwise.
            doubts.push(self.dialect().row_sql().differ(&self.own(DAY), day));
        }

        let mut is_doubtful = doubts.join(" OR ");
        if let Some(is_passed_over) = self.is_passed_over() {
            is_doubtful = format!("({is_doubtful}) AND CASE WHEN {is_passed_over} THEN 1 END IS NULL");
        } else if let Some(is_misplaced) = self.is_on_other_day() {
            is_doubtful = format!("{is_doubtful} OR {is_misplaced}");
        }
        let why = "a row that does not plainly fit its types and checks goes to the loader, which says why";
        self.list(
            StepName::CheckRows,
            why,
            &format!("SELECT {} FROM {}\nWHERE {is_doubtful}", self.own(Join::ROW), self.landed()),
        )
    }

    pub fn list_examples(&self) -> Step {
        let groups = if self.has_many_days() { format!(" GROUP BY {}", self.own(DAY)) } else { Sql::new() };
        let first = |example: &Sql| {
            let rows = filter(self.typing.filter.iter().chain([example]).cloned());
            format!(
                "SELECT MIN({}) FROM {}{rows}{groups} HAVING COUNT(*) > 0",
                self.own(Join::ROW),
                self.landed()
            )
        };
        let numbers: Vec<_> = self.typing.examples.iter().map(first).collect();
        let step = self.list(
            StepName::CheckRows,
            "the loader compares how the numbers of a column are spelled",
            &numbers.join("\nUNION\n"),
        );
        if numbers.is_empty() { Step { sql: Vec::new(), ..step } } else { step }
    }

    /// The statement that adds the keys which a query selects to the `claims`.
    pub(super) fn claim(&self, keys: &str) -> Sql {
        let dialect = self.dialect();
        format!(
            "INSERT INTO {} ({})\n{keys}",
            dialect.table(&self.claims.name),
            dialect.names(self.claims.column_names())
        )
    }

    pub fn send_claims(&self) -> Step {
        self.step(
            StepName::HandOver,
            "the loader names the keys of the rows that it has",
            vec![self.dialect().bulk_load(&self.claims)],
        )
    }

    /// The query for the keys that several rows have. MariaDB groups by an expression only once it has a name.
    pub(super) fn repeated(&self, key: &[Sql], from: &str) -> Sql {
        let names: Vec<_> = (1..=key.len()).map(|part| format!("k{part}")).collect();
        let parts: Vec<_> =
            key.iter().zip(&names).map(|(value, name)| format!("{value} AS {name}")).collect();
        let (names, hint) = (names.join(", "), self.dialect().row_sql().many_groups());
        format!(
            "SELECT {hint}{names} FROM (SELECT {} FROM {from}) t\nGROUP BY {names} HAVING COUNT(*) > 1",
            parts.join(", ")
        )
    }

    pub fn claim_duplicates(&self) -> Step {
        let sql = self
            .has_key()
            .then(|| self.claim(&self.repeated(&self.key(), &(self.landed() + &filter(self.taken(None))))));
        self.step(StepName::FindDuplicates, "the rows that share a key go to the loader", Vec::from_iter(sql))
    }

    pub fn list_claimed(&self) -> Step {
        let dialect = self.dialect();
        let same = dialect.is_member("k", &self.claims, &self.claims.primary_key, &self.key());
        let claims = dialect.table(&self.claims.name);
        let numbers = format!(
            "SELECT {} FROM {} JOIN {claims} k ON {same}{}",
            self.own(Join::ROW),
            self.landed(),
            filter(self.typing.filter.clone())
        );
        self.list(StepName::HandOver, "all rows of a key are judged together", &numbers)
    }

    /// Marks the rows that another with their key outranks.
    pub fn supersede(&self) -> Step {
        let dialect = self.dialect();
        let sql = self.source.order_by.filter(|_| self.has_key()).map(|field| {
            let (row, key, rank) = (dialect.name(Join::ROW), self.key().join(", "), &self.typing.values[field]);
            let ranked = format!(
                "SELECT i.{row}, RANK() OVER (PARTITION BY {key} ORDER BY {rank} DESC) AS place FROM {}{}",
                self.landed(),
                filter(self.typing.filter.clone())
            );
            let (rows, mark) = (dialect.table(&self.rows), dialect.name(SUPERSEDED));
            format!("UPDATE {rows} SET {mark} = 1\nWHERE {row} IN (SELECT {row} FROM ({ranked}) r WHERE place > 1)")
        });
        self.step(
            StepName::FindDuplicates,
            "`order_by` picks one of the rows that share a key",
            Vec::from_iter(sql),
        )
    }

    /// The query for the listed rows, each after its number.
    pub fn listed_rows(&self) -> Sql {
        let dialect = self.dialect();
        let cells: Vec<_> =
            self.typing.cells.iter().map(|cell| dialect.row_sql().result_name(&cell.name)).collect();
        let (row, rows) = (dialect.name(Join::ROW), dialect.table(&self.rows));
        format!("SELECT {row}, {} FROM {rows}\nWHERE {}", cells.join(", "), self.is_listed())
    }

    /// The statements that delete the listed rows and empty the list.
    pub fn delete_listed(&self) -> [Sql; 2] {
        let dialect = self.dialect();
        [
            format!("DELETE FROM {} WHERE {}", dialect.table(&self.rows), self.is_listed()),
            dialect.delete(&self.lines.name, &[]),
        ]
    }

    fn is_listed(&self) -> Sql {
        let row = self.dialect().name(Join::ROW);
        format!("{row} IN (SELECT {row} FROM {})", self.dialect().table(&self.lines.name))
    }

    pub fn hand_over(&self) -> Step {
        let sql = std::iter::once(self.listed_rows()).chain(self.delete_listed()).collect();
        self.step(StepName::HandOver, "the loader judges the listed rows as it does those of a file", sql)
    }

    /// The fields whose exact sums are needed: over all rows for the control totals, and over those that are loaded.
    pub fn summed(&self) -> [Vec<usize>; 2] {
        let of_control = self.source.control.iter().flat_map(|control| control.summed.clone()).collect();
        let of_fact = self.planner.warehouse.fact_of(self.table).into_iter().flat_map(|fact| {
            fact.summed_columns().filter_map(|position| {
                if let Origin::Field(field) = fact.origins[position] { Some(field) } else { None }
            })
        });
        [of_control, of_fact.collect()]
    }

    /// Counts and adds up the rows that are left, of one day or by day. The result has the day, the rows, those that pass the
    /// filter, those that are taken, and the first and the last number. Then come the count and the first number for each
    /// check that warns, and the sums of `summed`.
    pub fn survey(&self, day: Option<NaiveDate>) -> Query {
        let dialect = self.dialect();
        let row = self.own(Join::ROW);
        let only_if = |conditions: &[Sql], value: &str| match conditions {
            [] => value.to_owned(),
            _ => format!("CASE WHEN {} THEN {value} END", conditions.join(" AND ")),
        };
        let taken = self.taken(None);
        let mut columns = Survey::default();
        columns.add(dialect, only_if(self.typing.filter.as_slice(), &row), &["COUNT"]);
        columns.add(dialect, only_if(&taken, &row), &["COUNT"]);
        columns.add(dialect, row.clone(), &["MIN", "MAX"]);
        for (_, fails) in &self.typing.warnings {
            columns.add(
                dialect,
                only_if(&[taken.as_slice(), std::slice::from_ref(fails)].concat(), &row),
                &["COUNT", "MIN"],
            );
        }
        for (fields, conditions) in self.summed().into_iter().zip([&[], taken.as_slice()]) {
            for field in fields {
                let name = columns.name(only_if(conditions, &self.typing.values[field]));
                columns.totals.push(dialect.exact_sum(&Column::new(&name, self.source.fields[field].kind)));
                columns.types.push(ColumnType::Varchar(80));
            }
        }
        let (mut own_day, mut groups) = (self.sound_day(), Sql::new());
        if self.has_many_days() {
            own_day = dialect.name(&columns.name(self.own(DAY)));
            groups = format!(" GROUP BY {own_day}");
        }
        let Survey { values, totals, types } = columns;
        let named = |(number, value)| format!("{value} AS {}", dialect.name(&format!("v{number}")));
        let values: Vec<_> = (1..).zip(values).map(named).collect();
        let rows = format!("SELECT {} FROM {}{}", values.join(", "), self.landed(), filter(self.on_day(day)));
        let sql = format!("SELECT {own_day}, COUNT(*), {}\nFROM ({rows}) t{groups}", totals.join(", "));
        Query::new(sql, [vec![ColumnType::Date, ColumnType::Bigint], types].concat())
    }

    pub fn add_up(&self, day: Option<NaiveDate>) -> Step {
        self.step(
            StepName::CheckRows,
            "only the counts and sums of the sound rows reach the loader",
            vec![self.survey(day).sql],
        )
    }
}

/// The columns of the two queries that make up `LandingPlan::survey`.
#[derive(Default)]
struct Survey {
    values: IndexSet<Sql>,
    totals: Vec<Sql>,
    types: Vec<ColumnType>,
}

impl Survey {
    /// Adds a value to the inner query, and returns its name.
    fn name(&mut self, value: Sql) -> String {
        format!("v{}", self.values.insert_full(value).0 + 1)
    }

    fn add(&mut self, dialect: &dyn Dialect, value: Sql, functions: &[&str]) {
        let name = dialect.name(&self.name(value));
        self.totals.extend(functions.iter().map(|function| format!("{function}({name})")));
        self.types.extend(functions.iter().map(|_| ColumnType::Bigint));
    }
}

//! The copy of a table that has the declared partitions. After a crash the rows show how far it has come: a period is
//! copied if its count or its checksum differs.

use chrono::NaiveDate;

use super::census::Census;
use super::partitioner;
use super::partitioner::{Partitioner, RowsByDay};
use super::swap::read_state;
use crate::commands::maintain;
use crate::db::{Blueprint, Dialect, FoundColumn, Layout, Partition, Renaming, Session, Table, TableState};
use crate::engine::partitions::guard;
use crate::engine::runtime::{Executor, Target};
use crate::error::{ErrorKind, Result};
use crate::model::{DateRange, FIRST_DAY, OPEN};
use crate::step::{Step, StepName};

/// A copy of a table, worked out from the table's state and its rows.
pub struct TableCopy<'t> {
    state: &'t TableState,
    /// That of the table, before any row is copied.
    pub census: Census,
    pub partitioner: Partitioner<'t>,
    pub partitions: Vec<Partition>,
    pub names: Renaming,
    /// The copy's state, if an earlier command has begun it from the same design. It is then kept.
    pub resumed: Option<TableState>,
}

/// Why a table is left as it is. Each reason names the table.
pub type Refusals = Vec<String>;

impl<'t> TableCopy<'t> {
    /// Reads the table once, for the rows of each day and a checksum of the `summed` columns.
    pub fn survey(
        executor: &Executor,
        session: &mut Session,
        table: &'t Table,
        state: &'t TableState,
        summed: &[&FoundColumn],
    ) -> Result<Result<Self, Refusals>> {
        let target = executor.target;
        let name = table.name.as_str();
        let refusal = |reason: String| format!("{name} is not repartitioned: {reason}");
        let obstacles = target.database.altering()?.copy_obstacles(session, name, state)?;
        if !obstacles.is_empty() {
            return Ok(Err(obstacles.iter().map(|obstacle| refusal(format!("it {obstacle}"))).collect()));
        }
        match guard::require_no_replicas(target, session, "a copy took the table's place") {
            Err(error) if error.kind == ErrorKind::Refused => {
                return Ok(Err(vec![refusal(error.to_string())]));
            }
            outcome => outcome?,
        }

        let layout: &Layout = table.layout.as_ref().expect("it has a date to partition by");
        let census = Census::take(executor, session, name, &layout.column, summed)?;
        let rows = census.rows();
        let partitioner = Partitioner { table, layout, merged_before: merged_before(target, table, &rows) };
        let out_of_range: u64 =
            rows.iter().filter(|(day, _)| !partitioner.takes(**day)).map(|(_, count)| count).sum();
        let misplaced = census.undated + out_of_range;
        if misplaced > 0 {
            let date = &layout.column.name;
            let reason = format!("it has rows whose `{date}` is no day from {}: {misplaced}", DateRange::ALL);
            return Ok(Err(vec![refusal(reason)]));
        }

        let names = free_names(target, session, name)?;
        let design = partitioner::design(table, state);
        let begun = target.journal.migrations(session)?;
        let is_begun = begun.iter().any(|migration| migration.table == name && migration.design == design);
        let resumed = if is_begun { session.describe(&names.copy)? } else { None };
        Ok(Ok(Self { state, census, partitioner, partitions: partitioner.partitions(&rows), names, resumed }))
    }

    pub fn blueprint(&self) -> Blueprint<'_> {
        let Partitioner { table, layout, .. } = self.partitioner;
        Blueprint {
            table,
            state: self.state,
            copy: &self.names.copy,
            date: &layout.column,
            partitions: &self.partitions,
        }
    }

    pub fn create_step(&self, session: &mut Session, reason: &str) -> Result<Step> {
        let blueprint @ Blueprint { table, state, copy, date, .. } = self.blueprint();
        let mut sql = Vec::new();
        if session.has_table(copy)? {
            sql.push(session.dialect().drop_table(copy));
        }
        sql.extend(session.database.altering()?.create_copy(session, blueprint)?);

        let period = self.partitioner.layout.period.name();
        let key = if state.lacks_key { "a hidden key, and " } else { "" };
        let partitions = if table.has_wide_partitions {
            format!("a few wide partitions by `{}`", date.name)
        } else {
            format!("a partition for each {period} of `{}`", date.name)
        };
        let mut why = format!("{reason}; {copy} gets {key}{partitions}");
        let mut widened_keys = Vec::new();
        if blueprint.key_lacks_date() {
            widened_keys.push("the primary key");
        }
        let indexes = state.indexes.iter().filter(|index| blueprint.index_lacks_date(index));
        widened_keys.extend(indexes.map(|index| index.name.as_str()));
        if !widened_keys.is_empty() {
            why += &format!(
                ". That column is added to {}, whose other columns may then repeat on another day",
                widened_keys.join(" and ")
            );
        }
        Ok(Step::new(&table.name, StepName::CreateCopy, why, sql))
    }

    /// Not every server creates a copy with its dated partitions, and loads may have brought new days since it was made.
    pub fn partitions_step(&self, dialect: &dyn Dialect, copy_state: &TableState) -> Step {
        let table = self.partitioner.table;
        let mut sql = Vec::new();
        if copy_state.interval.is_none() {
            let copy = Table { name: self.names.copy.clone(), ..table.clone() };
            sql = dialect.add_partitions(&copy, copy_state, &self.partitioner.ends(&self.census.rows()), &[]);
        }
        Step::new(&table.name, StepName::AddPartitions, "the copy lacks them", sql)
    }

    fn copy_step(&self, dialect: &dyn Dialect, piece: DateRange, why: impl Into<String>) -> Step {
        Step::new(&self.names.table, StepName::CopyRows, why, dialect.copy_days(self.blueprint(), piece))
    }

    /// The step that stands for the copying of all pieces. None if the table is empty.
    pub fn first_copy_step(&self, dialect: &dyn Dialect) -> Option<Step> {
        let rows = self.census.rows();
        let pieces = self.partitioner.pieces(self.state, &rows);
        let why = format!(
            "{} rows go to {} in {} transactions, but for those that it has already; the SQL is that of the first",
            rows.values().sum::<u64>(),
            self.names.copy,
            pieces.len()
        );
        Some(self.copy_step(dialect, *pieces.first()?, why))
    }

    /// Names what `fill` sends to copy the rows.
    pub fn planned_copy_steps(&self, dialect: &dyn Dialect) -> Vec<Step> {
        let pieces = self.partitioner.pieces(self.state, &self.census.rows());
        let mut steps = Vec::from_iter(self.first_copy_step(dialect));
        if let [_, .., last] = pieces[..] {
            steps[0] = steps[0].clone().for_each("of those transactions");
            if last.end == OPEN {
                let why = "the last transaction takes the current versions, so its days have no end";
                steps.push(self.copy_step(dialect, last, why));
            }
        }
        if self.resumed.is_some() {
            steps = steps
                .into_iter()
                .map(|step| step.only_if("the copy differs from the table on those days"))
                .collect();
        }
        steps
    }

    pub fn statistics_step(&self, dialect: &dyn Dialect) -> Step {
        let sql = dialect.analyze_table(&self.names.copy);
        Step::new(&self.names.table, StepName::Statistics, "the first queries need them", sql)
    }

    /// Copies each piece in which the copy differs from the table, in a transaction of its own.
    pub fn fill(&self, executor: &Executor, main: &mut Session, summed: &[&FoundColumn]) -> Result<()> {
        let dialect = main.dialect();
        let copy_state = read_state(main, &self.names.copy)?;
        executor.execute(main, &self.partitions_step(dialect, &copy_state))?;

        let copied = Census::take(executor, main, &self.names.copy, self.blueprint().date, summed)?;
        let differing = copied.differing_days(&self.census);
        // The copy may have days that the table has lost since, and they must be emptied.
        let mut rows = copied.rows();
        rows.extend(self.census.rows());
        let mut pieces = self.partitioner.pieces(self.state, &rows);
        pieces.retain(|piece| {
            differing.range(piece.start..).next().is_some_and(|day| *day < piece.end || piece.end == OPEN)
        });
        main.holding(executor.target.database.altering()?.verbatim(), |main| {
            pieces.iter().try_for_each(|piece| {
                main.transaction(|main| {
                    executor.execute(main, &self.copy_step(dialect, *piece, "")).map(drop)
                })
            })
        })
    }
}

/// The months before the returned day get one partition each, by the rule of `maintain`.
fn merged_before(target: Target, table: &Table, rows: &RowsByDay) -> NaiveDate {
    if !target.database.dialect().capabilities().merges_partitions {
        return FIRST_DAY;
    }
    // The end of a dimension's current versions is no loaded day.
    let open = table.versions.as_ref().and_then(|versions| versions.open).unwrap_or(OPEN);
    let Some((&latest, _)) = rows.range(..open.min(DateRange::ALL.end)).next_back() else { return FIRST_DAY };
    maintain::first_unmerged_day(target.warehouse, &table.name, target.warehouse.timezone.today(), latest)
}

/// The table that is replaced gets a number after its name if an earlier migration has left an old table too.
fn free_names(target: Target, session: &mut Session, table: &str) -> Result<Renaming> {
    let [copy, first] = partitioner::names(&target.journal.namespace, table);
    let mut old = first.clone();
    let mut number = 1;
    while session.has_table(&old)? {
        number += 1;
        old = format!("{first}_{number}");
    }
    Ok(Renaming { table: table.to_owned(), copy, old })
}

//! Splits or merges partitions that hold rows, on a server that would hide those from every snapshot which begins before it
//! is done.
//!
//! The rows are copied into stages, and the snapshots that are older than these are waited for. Then the old partitions are
//! emptied and regrouped, and the stages exchanged in. Meanwhile a placeholder has the table's name. Readers wait for its
//! lock, and after a crash they get an error from it until the next command has finished the move.

use bigdecimal::BigDecimal;

use super::guard;
use super::regrouping::{Purpose, Regrouping, Withheld, has_rows};
use crate::db::{Dialect, Moving, Partition, PartitionRows, Session, Snapshots, Sql, Swap};
use crate::engine::runtime::Executor;
use crate::error::{Error, Result};
use crate::journal::{Move, Namespace};
use crate::model::DateRange;
use crate::step::{Step, StepName};

/// The journal's table of moves, and every table of a move, have this at the start of their names.
const PREFIX: &str = "move";

/// The tables of one move.
pub(super) struct Names {
    /// The start of the names of the tables that are dropped when the move has ended.
    prefix: String,
    /// The name that the table itself has while the placeholder has its real one.
    pub aside: String,
    pub placeholder: String,
    /// An empty stage, which shows whether the server would exchange at all.
    pub trial: String,
}

impl Names {
    pub fn new(namespace: &Namespace, table: &str) -> Self {
        let hash = &blake3::hash(table.as_bytes()).to_hex()[..8];
        let prefix = namespace.table(&format!("{PREFIX}_{hash}_"));
        Self {
            aside: namespace.table(&format!("{PREFIX}d_{hash}")),
            placeholder: format!("{prefix}placeholder"),
            trial: format!("{prefix}trial"),
            prefix,
        }
    }

    /// The stage for the new partition at this position.
    pub fn stage(&self, position: usize) -> String {
        format!("{}{position}", self.prefix)
    }
}

struct Mover<'a> {
    executor: &'a Executor<'a>,
    moving: &'a dyn Moving,
    intent: Move,
    names: Names,
}

/// The server's statements for a move. None where it can split and merge partitions without hiding their rows.
pub fn of_server<'a>(session: &Session<'a>) -> Option<&'a dyn Moving> {
    session.dialect().readers()?.moving()
}

pub fn move_rows(
    executor: &Executor,
    session: &mut Session,
    moving: &dyn Moving,
    regrouping: Regrouping,
) -> Result<Withheld> {
    let Regrouping { table, state, parts, into, purpose, .. } = regrouping;
    if state.partitioning.as_ref().is_some_and(|partitioning| partitioning.has_subpartitions) {
        return Ok(Some(cannot_exchange(&table.name, "it has subpartitions")));
    }
    // Without a lock, a dead session's last statement could still come while the next command finishes its move.
    if purpose == Purpose::Load && moving.lock_tables(&[&table.name]).is_none() {
        return Ok(Some(Error::failed(
            "splitting a partition with rows during a load takes GRANT LOCK TABLES",
        )));
    }
    let before = state.partitions.iter().take_while(|partition| **partition != parts[0]).last();
    let intent =
        Move { table: table.name.clone(), start: before.and_then(|before| before.end), into: into.to_vec() };
    let mover = Mover::new(executor, moving, intent);
    // A dead session may have made a stage after its move was settled.
    mover.settle(session)?;
    let moved = mover.copy_and_swap(session, regrouping);
    let settled = mover.settle(session);
    let withheld = moved?;
    settled?;
    Ok(withheld)
}

pub(super) fn cannot_exchange(table: &str, reason: &str) -> Error {
    Error::refused(format!(
        "a snapshot could miss rows if a partition of {table} were split or merged, and no stage can take their place, as \
         {reason}"
    ))
    .with_remedy("while nobody reads the table, use a strategy with `readers.snapshot_guard = \"off\"`")
}

/// The statements that create an empty stage, and those that ready it once it is filled.
pub(super) fn stage_statements(dialect: &dyn Dialect, regrouping: Regrouping, stage: &str) -> [Vec<Sql>; 2] {
    let Regrouping { table, state, .. } = regrouping;
    let swap = Swap { table: &table.name, state, period: DateRange::ALL, stage };
    let publisher = dialect.publisher();
    let ready = publisher.stage_steps(swap).into_iter().flat_map(|step| step.sql).collect();
    [publisher.stage_ddl(&state.twin(table), swap), ready]
}

/// Finishes the moves that a dead command left, and drops their stages. It needs the writer lock.
pub fn settle_moves(executor: &Executor, main: &mut Session) -> Result<()> {
    let Some(moving) = of_server(main) else { return Ok(()) };
    let journal = executor.target.journal;
    let tables = main.database.backend.tables_starting(main, &journal.namespace.table(PREFIX))?;
    if !tables.contains(&journal.tables.moves.name) {
        return Ok(());
    }
    for intent in journal.moves(main)? {
        let mover = Mover::new(executor, moving, intent);
        if mover.settle(main)? {
            executor.note(format!(
                "gave {} its name back, which it lacked after a broken split or merge",
                mover.intent.table
            ));
        }
    }
    Ok(())
}

impl<'a> Mover<'a> {
    fn new(executor: &'a Executor<'a>, moving: &'a dyn Moving, intent: Move) -> Self {
        let names = Names::new(&executor.target.journal.namespace, &intent.table);
        Self { executor, moving, intent, names }
    }

    fn copy_and_swap(&self, session: &mut Session, regrouping: Regrouping) -> Result<Withheld> {
        let Self { executor, moving, names, .. } = self;
        let Regrouping { table, parts, purpose, .. } = regrouping;
        session.transaction(|session| executor.target.journal.record_move(session, &self.intent))?;
        let written_before = self.last_write(session, parts)?;
        let stages = self.fill_stages(session, regrouping)?;
        let mut copied = BigDecimal::default();
        for stage in &stages {
            copied += self.checksum(session, stage, regrouping, &[])?;
        }
        let patience = match purpose {
            Purpose::Load => guard::PATIENCE,
            Purpose::Upkeep => executor.target.database.settings.lock_wait,
        };
        if !guard::outlast(executor, session, Snapshots::open_now(), patience)? {
            return Ok(Some(guard::still_open("would miss the rows of split or merged partitions")));
        }
        let [create, index] = stage_statements(session.dialect(), regrouping, &names.trial);
        let sql = [create, index, moving.create_placeholder(&names.placeholder)].concat();
        executor.execute(session, &Step::new(&table.name, StepName::CreateStage, "", sql))?;
        let mut locked = vec![table.name.as_str(), &names.placeholder, &names.trial];
        locked.extend(stages.iter().map(String::as_str));
        session.holding(moving.lock_tables(&locked), |session| {
            // Reading all rows again keeps readers waiting, so it is spared where the server has seen no write.
            let is_untouched = written_before.is_some() && self.last_write(session, parts)? == written_before;
            if !is_untouched && self.checksum(session, &table.name, regrouping, parts)? != copied {
                let cause = format!("{} was written to while its rows were copied", table.name);
                return Ok(Some(Error::busy(cause).with_remedy("stop its other writers, and try again")));
            }
            executor.interrupt().check()?;
            self.send(session, moving.replace_table(&table.name, &names.aside, &names.placeholder))?;
            // The trial is exchanged in and out again, so that no partition is emptied unless the server will exchange.
            let trial = moving.exchange_with(&names.aside, &parts[0], &names.trial);
            let withheld = match self.send(session, trial.clone()) {
                Err(refusal) if session.publisher().is_refusal(&refusal) => {
                    Some(cannot_exchange(&table.name, &format!("the server says: {refusal}")))
                }
                outcome => {
                    outcome?;
                    self.send(session, trial)?;
                    self.send(session, moving.truncate(&names.aside, parts))?;
                    None
                }
            };
            self.finish(session, &stages).map(|()| withheld)
        })
    }

    /// When the partitions were last written to. The server counts whole seconds, so this is None where a later write
    /// could leave the figure unchanged.
    fn last_write(&self, session: &mut Session, parts: &[Partition]) -> Result<Option<i64>> {
        let query = self.moving.last_write(&self.intent.table, parts);
        let times = session.collect(&query, |row| row[0].as_int().zip(row[1].as_int()))?;
        Ok(times.first().filter(|(written, now)| written < now).map(|(written, _)| *written))
    }

    fn checksum(
        &self,
        session: &mut Session,
        table: &str,
        regrouping: Regrouping,
        partitions: &[Partition],
    ) -> Result<BigDecimal> {
        let query = self.moving.checksum(table, regrouping.state, partitions);
        self.executor.timed_on(session, (&self.intent.table, StepName::CountRows), |session, _| {
            Ok(session.collect(&query, |row| row[0].as_text()?.parse::<BigDecimal>().ok())?.into_iter().sum())
        })
    }

    /// Fills a stage for each new partition that will have rows, and returns their names.
    fn fill_stages(&self, session: &mut Session, regrouping: Regrouping) -> Result<Vec<String>> {
        let Regrouping { table, state, parts, into, .. } = regrouping;
        let date = &table.layout.as_ref().expect("it has partitions").column;
        let mut stages = Vec::new();
        for position in 0..into.len() {
            // The first and the last new partition take all rows beyond them too, so that none is left out.
            let start = into[..position].last().and_then(|before| before.end);
            let end = if position + 1 < into.len() { into[position].end } else { None };
            let stage = self.names.stage(position);
            let mut copies = Vec::new();
            // A statement for each old partition keeps transactions as small as the loads' were.
            for partitions in parts.chunks(1) {
                let rows = PartitionRows { table: &table.name, state, partitions, date, start, end };
                if session.integer(&self.moving.any_row(rows))?.is_some() {
                    copies.push(self.moving.copy(rows, &stage));
                }
            }
            if copies.is_empty() {
                continue;
            }
            let [create, ready] = stage_statements(session.dialect(), regrouping, &stage);
            let step = |name, sql| Step::new(&table.name, name, "", sql);
            self.executor.execute(session, &step(StepName::CreateStage, create))?;
            let verbatim = Some(self.moving.verbatim_settings());
            session.holding(verbatim, |session| {
                self.executor.execute(session, &step(StepName::CopyRows, copies))
            })?;
            self.executor.execute(session, &step(StepName::Index, ready))?;
            stages.push(stage);
        }
        Ok(stages)
    }

    /// This bypasses `Executor::execute`, because an interrupt must not leave the table without its name.
    fn send(&self, session: &mut Session, sql: Sql) -> Result<()> {
        self.executor.timed_on(session, (&self.intent.table, StepName::MovePartitions), |session, _| {
            session.execute_despite_warnings(&sql)
        })
    }

    /// Gives the table its name back, from any state that a move passes through. Old partitions that still have their rows
    /// stay as they are. An exchange empties its stage, so the rows show which exchanges are left to do.
    fn finish(&self, session: &mut Session, stages: &[String]) -> Result<()> {
        let Self { moving, names, intent: Move { table, start, into }, .. } = self;
        let dialect = session.dialect();
        let gone = || Error::failed(format!("{table} has gone while its partitions were split or merged"));
        let state = session.describe(&names.aside)?.ok_or_else(gone)?;
        let last = into[into.len() - 1].end;
        let mut parts = state.partitions.clone();
        parts.retain(|part| match part.end {
            Some(end) => Some(end) > *start && last.is_none_or(|last| end <= last),
            None => last.is_none(),
        });
        let is_filled = |session: &mut Session, stage: &str| {
            Ok::<_, Error>(session.integer(&dialect.any_row(stage, &[]))?.is_some())
        };
        if is_filled(session, &names.trial)? {
            self.send(session, moving.exchange_with(&names.aside, &parts[0], &names.trial))?;
        }
        let is_regrouped = parts == *into;
        if is_regrouped || !has_rows(session, &names.aside, &state, &parts)? {
            if !is_regrouped {
                for sql in dialect.merge_partitions(&names.aside, &state, &parts, into) {
                    self.send(session, sql)?;
                }
            }
            for (position, partition) in into.iter().enumerate() {
                let stage = names.stage(position);
                if stages.contains(&stage) && is_filled(session, &stage)? {
                    self.send(session, moving.exchange_with(&names.aside, partition, &stage))?;
                }
            }
        }
        self.send(session, moving.replace_table(table, &names.placeholder, &names.aside))
    }

    /// Ends the move, wherever it has stopped. Tells whether the table was without its name.
    fn settle(&self, session: &mut Session) -> Result<bool> {
        let Self { executor, moving, names, intent } = self;
        let backend = &executor.target.database.backend;
        let dialect = session.dialect();
        let is_aside = !backend.tables_starting(session, &names.aside)?.is_empty();
        if is_aside {
            let tables = backend.tables_starting(session, &names.prefix)?;
            let mut locked = vec![intent.table.as_str(), &names.aside];
            locked.extend(tables.iter().map(String::as_str));
            let finished =
                session.holding(moving.lock_tables(&locked), |session| self.finish(session, &tables));
            finished.map_err(|error| {
                error.with_detail(format_args!(
                    "{} cannot be read until the next command has finished this; its rows are in {} and {}*",
                    intent.table, names.aside, names.prefix
                ))
            })?;
        }
        let mut tables = backend.tables_starting(session, &names.prefix)?;
        // The placeholder goes first. A dead session that is about to rename the table then fails, or makes this fail.
        tables.sort_by_key(|table| (*table != names.placeholder, table.clone()));
        if !backend.tables_starting(session, &names.aside)?.is_empty() {
            return Err(Error::failed(format!("another session is moving partitions of {}", intent.table))
                .transient());
        }
        executor.timed_on(session, (&intent.table, StepName::DropStages), |session, _| {
            tables.iter().try_for_each(|table| session.execute_despite_warnings(&dialect.drop_table(table)))
        })?;
        executor.target.journal.forget_move(session, &intent.table)?;
        Ok(is_aside)
    }
}

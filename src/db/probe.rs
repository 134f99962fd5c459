//! What `selftest` asks of a server beyond loading it, and the scratch tables on which it tries things out.

use std::fmt::Debug;
use std::time::Duration;

use chrono::NaiveDate;

use super::{Database, Index, Layout, Query, Role, Session, Sql, Swap, SwapFingerprints, Table, TableState};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Column, ColumnType, DateRange, Period, Value};

const CANCEL_EVERY: Duration = Duration::from_millis(250);

/// A method fails as `Found` where the server is not as it should be.
pub trait Probes {
    fn assumptions(&self) -> Vec<Assumption<'_>>;
    /// Whether the server's plan for the query reads only one partition.
    fn reads_one_partition(&self, database: &Database, query: &Query) -> Result<bool>;
    fn check_indexes(&self, session: &mut Session, table: &str) -> Result<()>;
    /// The number of rows that the statistics give for a daily partition.
    fn estimated_rows(&self, session: &mut Session, table: &str, day: NaiveDate) -> Result<Option<i64>>;
}

/// Something believed of a kind of server.
pub struct Assumption<'a> {
    pub claim: &'static str,
    pub test: Test<'a>,
}

pub type Probe<'a> = Box<dyn Fn(&mut Rig) -> Result<()> + 'a>;

pub enum Test<'a> {
    Probe(Probe<'a>),
    /// Why flatload does not depend on it.
    Unneeded(&'static str),
    /// Why it cannot be tried here.
    Untried(&'static str),
}

impl<'a> Assumption<'a> {
    pub fn probed(claim: &'static str, probe: impl Fn(&mut Rig) -> Result<()> + 'a) -> Self {
        Self { claim, test: Test::Probe(Box::new(probe)) }
    }

    pub fn untried(claim: &'static str, why: &'static str) -> Self {
        Self { claim, test: Test::Untried(why) }
    }
}

pub fn expect<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::found(format!("{what}: expected {expected:?}, found {found:?}")))
}

/// The attempt must end in the server error with this number.
pub fn expect_error<T>(attempt: Result<T>, code: u32) -> Result<()> {
    match attempt {
        Ok(_) => Err(Error::found(format!("expected error {code}, but the statement succeeded"))),
        Err(error) if error.code == Some(code) => Ok(()),
        Err(error) => Err(error.during(format_args!("expected error {code}"))),
    }
}

/// The attempt must give up on a lock.
pub fn expect_busy<T>(what: &str, attempt: Result<T>) -> Result<()> {
    match attempt {
        Ok(_) => Err(Error::found(format!("{what} was not kept out"))),
        Err(error) if error.kind == ErrorKind::Busy => Ok(()),
        Err(error) => Err(error),
    }
}

/// A new daily fact with the columns `d`, `n` and `t`, taken through a load's own statements one at a time.
pub struct Rig<'a> {
    pub session: Session<'a>,
    pub fact: Table,
    pub stage: String,
    state: TableState,
}

impl<'a> Rig<'a> {
    pub const DAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 3, 4).expect("a real date");

    /// The names of its tables start with `prefix`.
    pub fn new(database: &'a Database, prefix: &str) -> Result<Self> {
        let date = Column::new("d", ColumnType::Date);
        let columns = vec![
            date.clone(),
            Column::new("n", ColumnType::Int),
            Column::nullable("t", ColumnType::Varchar(4)),
        ];
        let fact = Table {
            primary_key: vec!["d".into(), "n".into()],
            indexes: vec![Index { bitmap: true, ..Index::on("ix1", ["n"]) }],
            layout: Some(Layout { column: date, period: Period::Day }),
            ..Table::new(&format!("{prefix}fact"), Role::Fact, columns)
        };
        let stage = format!("{prefix}stage");
        let mut rig = Self { session: database.session()?, fact, stage, state: TableState::default() };
        rig.run_all(database.dialect().create_table(&rig.fact))?;
        rig.describe()?;
        Ok(rig)
    }

    pub fn swap(&self) -> Swap<'_> {
        Swap {
            table: &self.fact.name,
            state: &self.state,
            period: DateRange::day(Self::DAY),
            stage: &self.stage,
        }
    }

    /// Fills in `{fact}`, `{stage}`, `{partition}` and `{day}`.
    pub fn sql(&self, template: &str) -> Sql {
        let dialect = self.session.dialect();
        let swap = self.swap();
        template
            .replace("{fact}", &dialect.table(swap.table))
            .replace("{stage}", &dialect.table(swap.stage))
            .replace("{partition}", &dialect.partition(swap.table, swap.state, swap.period))
            .replace("{day}", &dialect.literal(Self::DAY.into()))
    }

    pub fn run(&mut self, template: &str) -> Result<()> {
        self.run_all([self.sql(template)])
    }

    pub fn run_all(&mut self, statements: impl IntoIterator<Item = Sql>) -> Result<()> {
        statements.into_iter().try_for_each(|sql| self.session.execute(&sql).map(drop))
    }

    pub fn run_as_one(&mut self, statements: &[Sql]) -> Result<()> {
        self.session
            .transaction(|session| statements.iter().try_for_each(|sql| session.execute(sql).map(drop)))
    }

    pub fn query(&self, template: &str) -> Query {
        Query::new(self.sql(template), vec![ColumnType::Bigint])
    }

    /// The query's first value must be this integer.
    pub fn gives(&mut self, template: &str, expected: i64) -> Result<()> {
        let query = self.query(template);
        expect(&query.sql, self.session.integer(&query)?, Some(expected))
    }

    pub fn describe(&mut self) -> Result<()> {
        let state = self.session.describe(&self.fact.name)?;
        self.state = state.ok_or_else(|| Error::found("the catalogue does not list a new table"))?;
        Ok(())
    }

    pub fn add_partition(&mut self) -> Result<()> {
        let ends = [self.swap().period.end];
        self.run_all(self.session.dialect().add_partitions(&self.fact, &self.state, &ends, &[]))?;
        self.describe()
    }

    pub fn create_stage(&mut self) -> Result<()> {
        self.run_all(self.session.publisher().stage_ddl(&self.fact, self.swap()))
    }

    /// Makes the partition, and a stage that is ready to be exchanged with it, where `n` counts to `rows`.
    pub fn prepare(&mut self, rows: i64) -> Result<()> {
        self.add_partition()?;
        let swap = Swap {
            table: &self.fact.name,
            state: &self.state,
            period: DateRange::day(Self::DAY),
            stage: &self.stage,
        };
        self.state = self.session.state_for(swap)?.into_owned();
        self.create_stage()?;
        self.fill_stage(rows)
    }

    /// Fills and finishes a stage that is there already, and empty.
    pub fn fill_stage(&mut self, rows: i64) -> Result<()> {
        let rows = (1..=rows).map(|n| [Self::DAY.into(), n.into(), Value::Null]);
        self.session.load_all(&self.fact.stage(&self.stage), rows)?;
        let steps = self.session.publisher().stage_steps(self.swap());
        self.run_all(steps.into_iter().flat_map(|step| step.sql))
    }

    pub fn exchange_statement(&self) -> Sql {
        self.session.publisher().first_exchange(self.swap()).sql.concat()
    }

    pub fn exchange(&mut self) -> Result<()> {
        self.run_all([self.exchange_statement()])
    }

    pub fn analyze_published(&mut self) -> Result<()> {
        self.run_all(self.session.dialect().analyze_published(self.swap()))
    }

    /// Exchanges a prepared stage. Every kind of fingerprint must show that the two sides change places.
    pub fn exchange_and_compare(&mut self) -> Result<()> {
        let before = self.fingerprints()?;
        self.exchange()?;
        for (before, after) in before.into_iter().zip(self.fingerprints()?) {
            expect("the two sides can be told apart", before.stage != before.partition, true)?;
            expect(&before.kind, (after.stage, after.partition), (before.partition, before.stage))?;
        }
        Ok(())
    }

    fn fingerprints(&self) -> Result<Vec<SwapFingerprints>> {
        let mut session = self.session.database.session()?;
        let publisher = session.publisher();
        let kinds = publisher.fingerprint_kinds().iter();
        kinds.map(|kind| publisher.fingerprints(&mut session, self.swap(), kind)).collect()
    }

    /// While another session's transaction has run `template`, an exchange must give up and change nothing.
    pub fn exchange_yields_to(&mut self, template: &str) -> Result<()> {
        let sql = self.sql(template);
        let exchange = self.exchange_statement();
        let attempt = self.session.database.session()?.transaction(|other| {
            other.execute(&sql)?;
            Ok(self.session.execute_anyway(&exchange))
        })?;
        expect_busy("the exchange", attempt)
    }

    /// Runs a statement that takes some seconds, and cancels it as Ctrl-C would.
    pub fn run_cancelled(&mut self, template: &str) -> Result<()> {
        let database = self.session.database;
        std::thread::scope(|scope| {
            let (_running, ended) = crossbeam_channel::bounded::<()>(0);
            scope.spawn(move || {
                while ended.recv_timeout(CANCEL_EVERY).is_err_and(|error| error.is_timeout()) {
                    database.cancel();
                }
            });
            self.run(template)
        })
    }
}

//! What `doctor` asks of a server. All of it only reads, and the statements that it gives are for the user to run.

mod sample;

use chrono::NaiveDate;

pub use self::sample::Sample;
use super::{Layout, Partition, Role, Session, Sql, Table, TableState};
use crate::error::Result;
use crate::model::{Column, Period, Size, Versions};

/// A table that history adds to.
pub struct Subject {
    pub name: String,
    pub holds: Holds,
    /// A fact's date, or the end of a version.
    pub date: Column,
    /// How wide the partitions are to be, if a warehouse file says so.
    pub period: Option<Period>,
    /// Partitions by another column than `date` count as none here.
    pub state: TableState,
    pub storage: Storage,
}

impl Subject {
    /// The table with as much of its design as its partitions depend on.
    pub fn table(&self) -> Table {
        let (role, versions) = match self.holds {
            Holds::Facts => (Role::Fact, None),
            Holds::Versions { open } => (Role::Dimension, Some(Versions { open, ..Versions::default() })),
        };
        let layout = Some(Layout { column: self.date.clone(), period: self.period.unwrap_or(Period::Day) });
        let has_wide_partitions = self.has_wide_partitions();
        Table {
            layout,
            versions,
            has_wide_partitions,
            ..Table::new(&self.name, role, vec![self.date.clone()])
        }
    }

    /// Whether it is a dimension whose closed versions are to share a few wide partitions.
    pub fn has_wide_partitions(&self) -> bool {
        self.holds != Holds::Facts && self.period.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// The table holds facts, or an aggregate of them.
    Facts,
    /// The table holds versions, and `open` is the end that a current one has. None stands for NULL.
    Versions { open: Option<NaiveDate> },
}

/// The size of a table and its partitions, as the server's statistics have it.
#[derive(Default)]
pub struct Storage {
    pub size: Size,
    pub partitions: Vec<StoredPartition>,
}

pub struct StoredPartition {
    pub name: String,
    pub size: Size,
    /// The number of its subpartitions, or 1 if it has none.
    pub segments: usize,
}

impl Storage {
    pub fn segments(&self) -> usize {
        self.partitions.iter().map(|partition| partition.segments).sum()
    }

    pub fn size_of(&self, partition: &str) -> Size {
        self.partitions
            .iter()
            .find(|stored| stored.name == partition)
            .map_or_else(Size::default, |stored| stored.size)
    }
}

/// What only some kinds of server can have wrong with a table.
pub enum Hazard {
    /// A foreign key from or to the table, on a server where a partitioned table can have neither.
    ForeignKey {
        name: String,
        child: String,
    },
    /// A key that an exchange checks, or a foreign key to the table, which it is refused for.
    EnabledConstraint {
        name: String,
        owner: String,
    },
    GlobalIndex {
        name: String,
        is_widened: bool,
    },
    InstantColumns,
    /// The user lacks this grant, and so cannot see all columns that were added instantly.
    InstantColumnsHidden(&'static str),
    /// Statistics are gathered from the whole table, because these preferences rule out incremental ones.
    WholeTableStatistics(Vec<String>),
    LockedStatistics,
    /// `is_tracked` says whether the server knows which of the table's partitions have changed.
    CompleteRefresh {
        view: String,
        is_tracked: bool,
    },
    NoRowMovement,
}

/// What the account or the server lacks for a load.
pub enum Lack {
    Grants(Vec<String>),
    Setting(String),
}

/// A cause, with the statements that remove it.
pub type Curable<T> = (T, Vec<Sql>);

/// How to give a table other partitions where it stands.
#[derive(Default)]
pub struct Repartitioning {
    pub sql: Vec<Sql>,
    /// The unique keys that must take in the partition column.
    pub widened_keys: Vec<String>,
    /// The indexes of a kind that a partitioned table cannot have.
    pub lost_indexes: Vec<String>,
    /// Whether the date holds instants, and must become a time without a zone.
    pub makes_times_local: bool,
}

/// One step of a plan, which reads a partitioned table.
pub struct Scan {
    /// The table's position among the subjects.
    pub subject: usize,
    /// How many partitions are read. None where the plan does not tell, as when they are chosen while the query runs.
    pub partitions: Option<usize>,
}

pub trait Health {
    fn storage(&self, session: &mut Session, table: &str) -> Result<Storage>;
    /// Finds the table's hazards. If `is_repartitioned`, it leaves out those that `repartition` cures, and adds what
    /// stands in the way of that.
    fn hazards(
        &self,
        session: &mut Session,
        subject: &Subject,
        is_repartitioned: bool,
    ) -> Result<Vec<Curable<Hazard>>>;
    fn lacks(&self, session: &mut Session) -> Result<Vec<Curable<Lack>>>;
    /// The statements that give the table these `partitions`, of which the last is for MAXVALUE.
    fn repartition(
        &self,
        session: &mut Session,
        subject: &Subject,
        partitions: &[Partition],
    ) -> Result<Repartitioning>;
    /// Makes an index that finds the rows whose date is NULL.
    fn index_open_versions(&self, subject: &Subject) -> Sql;
    /// Plans a query without running it. None where this server's plans cannot be read.
    fn explain(&self, session: Session, query: &str, subjects: &[Subject]) -> Result<Option<Vec<Scan>>>;
}

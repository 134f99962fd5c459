//! A dimension, and what a change does to each of its columns.

use chrono::NaiveDate;

use super::{
    Column, ColumnType, DateRange, Formula, Limit, Mode, Period, Retention, Source, Value, Versions,
};

#[derive(Debug)]
pub struct Dimension {
    pub name: String,
    /// The source's first fields are the declared columns, in the same order.
    pub source: Source,
    pub mode: Mode,
    /// How many of the current members one snapshot may close.
    pub max_deleted: Option<Limit>,
    pub history: History,
    /// This is ignored unless `history` keeps versions.
    pub versions: Versions,
    /// Keys are drawn from this sequence, where other programs take theirs from it too.
    pub sequence: Option<String>,
    pub surrogate_key: String,
    /// This computes the surrogate key from the natural key. Without it, keys count up.
    pub key_formula: Option<Formula>,
    /// The declared columns come first, and then those that the loader fills by itself.
    pub columns: Vec<Column>,
    /// Each of the `columns` has its treatment here, at the same position.
    pub treatments: Vec<Treatment>,
    /// Whether a lookup falls back to the unknown member.
    pub needs_unknown: bool,
    pub current_view: Option<String>,
    /// This says how long closed versions are kept.
    pub retention: Option<Retention>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// No column is of type 2.
    Overwrite,
    /// Closed versions are kept: in a partition for each of these periods, or else in a few wide ones.
    Versions(Option<Period>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Key,
    /// The column is of type 2: a change makes a new version.
    Versioned,
    /// The column is of type 1 or 3: all versions of a member have its newest value.
    Overwritten,
    /// The column holds the previous value of the type 3 column at this position.
    Previous(usize),
    /// The column is 1 while the row is a placeholder for an inferred member.
    Inferred,
    /// The column holds the day on which input gave the row its values. It is NULL in a placeholder.
    Arrived,
    /// The column holds the day on which a type 1 member was added. A dimension has it where members may be inferred,
    /// or where keys are computed and so do not count up.
    Since,
    /// The column is 1 once input has marked a type 1 member as deleted. Facts may point at the member, so its row
    /// stays.
    Deleted,
}

impl Treatment {
    pub fn is_declared(self) -> bool {
        matches!(self, Self::Key | Self::Versioned | Self::Overwritten)
    }

    /// Returns the column's value in a placeholder, or `None` where a placeholder has the same as the real member.
    pub fn in_placeholder(self) -> Option<Value<'static>> {
        match self {
            Self::Key | Self::Since => None,
            Self::Inferred => Some(Value::Int(1)),
            Self::Deleted => Some(Value::Int(0)),
            _ => Some(Value::Null),
        }
    }

    /// Tells whether all versions of a member have the same value in this column.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Overwritten | Self::Previous(_))
    }
}

impl Dimension {
    pub fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.source.key.iter().map(|&position| &self.columns[position])
    }

    /// The bytes that a member's values take in the loader, if its texts are half as long as they may be.
    pub fn usual_bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.kind.usual_bytes()).sum()
    }

    pub fn is_versioned(&self) -> bool {
        self.history != History::Overwrite
    }

    /// Whether a day's input closes the members that it lacks.
    pub fn closes_absent(&self) -> bool {
        self.is_versioned() && self.mode == Mode::Snapshot
    }

    pub fn column_for(&self, treatment: Treatment) -> Option<&Column> {
        self.treatments.iter().position(|other| *other == treatment).map(|position| &self.columns[position])
    }

    pub fn infers(&self) -> bool {
        self.treatments.contains(&Treatment::Inferred)
    }

    /// Tells whether a change may have to be written to closed versions too.
    pub fn overwrites_versions(&self) -> bool {
        self.is_versioned() && self.treatments.contains(&Treatment::Overwritten)
    }

    /// Tells whether a row holds only what its input gave, and all its attributes have the same `scd` type.
    pub fn is_plain(&self) -> bool {
        self.treatments.iter().all(|treatment| treatment.is_declared()) && !self.overwrites_versions()
    }

    /// Whether it has inferred members, delete marks, or columns of both type 1 and type 2.
    pub fn has_marks_or_mixed_types(&self) -> bool {
        self.treatments.iter().any(|treatment| !treatment.is_declared() && *treatment != Treatment::Since)
            || self.overwrites_versions()
            || self.deletes_last()
    }

    /// Tells whether a member exists only from the day that brought it. The members of an undated type 1 file have no
    /// day.
    pub fn dates_members(&self) -> bool {
        self.source.is_dated || self.is_versioned() || self.infers()
    }

    /// Tells whether a day's facts still find a version that was closed on that day. They do where the input has delete
    /// marks, which take effect after the day's facts.
    pub fn deletes_last(&self) -> bool {
        self.is_versioned() && self.source.operation.is_some()
    }

    /// Returns the earliest end that a version can have if a fact of `day` points at it.
    pub fn first_end(&self, day: NaiveDate) -> NaiveDate {
        if self.deletes_last() { day } else { DateRange::day(day).end }
    }

    pub(super) fn add_column(&mut self, name: &str, kind: ColumnType, treatment: Treatment) {
        self.columns.push(Column::nullable(name, kind));
        self.treatments.push(treatment);
    }

    pub(super) fn allow_placeholders(&mut self) {
        if !self.infers() {
            self.add_column("flatload_inferred", ColumnType::Bool, Treatment::Inferred);
            self.add_column("flatload_arrived", ColumnType::Date, Treatment::Arrived);
            self.record_arrivals();
        }
    }

    pub(super) fn record_arrivals(&mut self) {
        if !self.is_versioned() && self.column_for(Treatment::Since).is_none() {
            self.add_column("flatload_since", ColumnType::Date, Treatment::Since);
        }
    }
}

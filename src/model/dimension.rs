//! A dimension, and what a change does to each of its columns.

use chrono::NaiveDate;

use super::{
    Column, ColumnType, DateRange, Formula, Limit, Mode, Period, Retention, Source, Value, Versions,
};

#[derive(Debug)]
pub struct Dimension {
    pub name: String,
    /// Its first fields are the declared columns, in the same order.
    pub source: Source,
    pub mode: Mode,
    /// How many of the current members one snapshot may close.
    pub max_deleted: Option<Limit>,
    pub history: History,
    /// Counts only where the `history` has versions.
    pub versions: Versions,
    /// The one that other programs take its keys from, if any.
    pub sequence: Option<String>,
    pub surrogate_key: String,
    /// Gives that key from the values of the natural one. Without it, keys count up.
    pub key_formula: Option<Formula>,
    /// Those declared, and then those that the loader fills by itself.
    pub columns: Vec<Column>,
    /// For each column.
    pub treatments: Vec<Treatment>,
    /// Whether a lookup falls back to the unknown member.
    pub needs_unknown: bool,
    pub current_view: Option<String>,
    /// Of closed versions.
    pub retention: Option<Retention>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// No column is of type 2.
    Overwrite,
    /// With closed versions in partitions of this size.
    Versions(Period),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Key,
    /// Type 2.
    Versioned,
    /// Type 1 or 3: all versions of a member have its newest value.
    Overwritten,
    /// The value before that, of the type 3 column at this position.
    Previous(usize),
    /// 1 while the row is a placeholder.
    Inferred,
    /// The day on which input gave the row its values; NULL in a placeholder.
    Arrived,
    /// What `valid_from` is to a version, for a type 1 member that may have been inferred or whose key does not count up.
    Since,
    /// 1 once input has marked a type 1 member as deleted. Facts may point at it, so it stays.
    Deleted,
}

impl Treatment {
    pub fn is_declared(self) -> bool {
        matches!(self, Self::Key | Self::Versioned | Self::Overwritten)
    }

    /// None for the columns that a placeholder shares with the real member.
    pub fn in_placeholder(self) -> Option<Value<'static>> {
        match self {
            Self::Key | Self::Since => None,
            Self::Inferred => Some(Value::Int(1)),
            Self::Deleted => Some(Value::Int(0)),
            _ => Some(Value::Null),
        }
    }

    /// Whether all versions of a member have the same value.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Overwritten | Self::Previous(_))
    }
}

impl Dimension {
    pub fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.source.key.iter().map(|&position| &self.columns[position])
    }

    pub fn is_versioned(&self) -> bool {
        self.history != History::Overwrite
    }

    pub fn column_for(&self, treatment: Treatment) -> Option<&Column> {
        self.treatments.iter().position(|own| *own == treatment).map(|position| &self.columns[position])
    }

    pub fn infers(&self) -> bool {
        self.treatments.contains(&Treatment::Inferred)
    }

    /// Whether a change may have to be written to closed versions too.
    pub fn overwrites_versions(&self) -> bool {
        self.is_versioned() && self.treatments.contains(&Treatment::Overwritten)
    }

    /// Whether a row is just its input, and all its attributes are of one type.
    pub fn is_plain(&self) -> bool {
        self.treatments.iter().all(|treatment| treatment.is_declared()) && !self.overwrites_versions()
    }

    /// Whether a day's work starts from what the day before has published.
    pub fn goes_day_by_day(&self) -> bool {
        self.treatments.iter().any(|own| !own.is_declared() && *own != Treatment::Since)
            || self.overwrites_versions()
            || self.deletes_last()
    }

    /// Whether a member counts only from the day that brought it. Those of a type 1 file without a date have no day.
    pub fn dates_members(&self) -> bool {
        self.source.is_dated || self.is_versioned() || self.infers()
    }

    /// Whether the facts of a day still find a version that was closed on it. A delete mark takes effect after them.
    pub fn deletes_last(&self) -> bool {
        self.is_versioned() && self.source.operation.is_some()
    }

    /// The earliest end of a version that a fact of `day` can point at.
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

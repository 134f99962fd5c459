//! Typed records: structs whose fields are named like the columns of a journal table.
//!
//! [`journal_table!`] declares a table together with the struct of its rows, so a new column is one more field there.
//! [`record!`] declares the result of a query that reads only some of a table's columns.

use super::columns::{ColumnDesign, Field};
use crate::db::{Dialect, Sql, Table};
use crate::model::Value;

/// A row whose texts are borrowed for `'a`, so that writing or reading it allocates nothing.
pub trait Record<'a>: Sized {
    /// The names of the fields, in the order of their declaration.
    const COLUMNS: &'static [&'static str];

    /// Returns `None` if a column holds something that its field cannot, such as NULL for a field that is no `Option`.
    fn read(row: FetchedRow<'a>) -> Option<Self>;

    /// The values of the fields, in the order of `COLUMNS`.
    fn values(self) -> impl IntoIterator<Item = Value<'a>>;

    /// The INSERT statement for this row.
    fn inserting(self, dialect: &dyn Dialect, table: &Table) -> Sql {
        self.inserting_without(dialect, table, &[])
    }

    /// The INSERT statement for this row, which leaves out the columns that a later UPDATE fills.
    fn inserting_without(self, dialect: &dyn Dialect, table: &Table, filled_later: &[&str]) -> Sql {
        let mut values: Vec<_> = Self::COLUMNS.iter().copied().zip(self.values()).collect();
        values.retain(|(column, _)| !filled_later.contains(column));
        dialect.insert(&table.name, &values)
    }
}

/// A record that has every column of a journal table.
pub trait TableRow {
    /// The table's name without the journal's prefix.
    const TABLE: &'static str;
    const DESIGN: &'static [(&'static str, ColumnDesign)];
}

/// A row of a query's result, with the names of the columns that the query asked for.
#[derive(Clone, Copy)]
pub struct FetchedRow<'a> {
    pub columns: &'a [&'a str],
    pub values: &'a [Value<'a>],
}

impl<'a> FetchedRow<'a> {
    /// A column that was not fetched reads as NULL. That is how a journal of an earlier format, which lacks some
    /// columns, is read.
    pub fn field<T: Field<'a>>(self, column: &str) -> Option<T> {
        let found = self.columns.iter().zip(self.values).find(|(name, _)| **name == column);
        T::from_value(found.map_or(Value::Null, |(_, value)| *value))
    }
}

/// Declares a struct that implements [`Record`]. If it borrows, its lifetime must be named `'a`.
macro_rules! record {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty,)+
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name $(<$lifetime>)? {
            $($(#[$field_attribute])* $field: $type,)+
        }

        impl<'a> $crate::journal::record::Record<'a> for $name $(<$lifetime>)? {
            const COLUMNS: &'static [&'static str] = &[$(stringify!($field)),+];

            fn read(row: $crate::journal::record::FetchedRow<'a>) -> Option<Self> {
                Some(Self { $($field: row.field(stringify!($field))?),+ })
            }

            fn values(self) -> impl IntoIterator<Item = $crate::model::Value<'a>> {
                [$($crate::journal::columns::Field::into_value(self.$field)),+]
            }
        }
    };
}

/// Declares a table and the [`Record`] of its rows. Each field is followed by the [`ColumnDesign`] of its column.
macro_rules! journal_table {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? in $table:literal {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty = $design:expr,)+
        }
    ) => {
        $crate::journal::record::record! {
            $(#[$attribute])*
            $visibility struct $name $(<$lifetime>)? {
                $($(#[$field_attribute])* $field: $type,)+
            }
        }

        impl $(<$lifetime>)? $crate::journal::record::TableRow for $name $(<$lifetime>)? {
            const TABLE: &'static str = $table;
            const DESIGN: &'static [(&'static str, $crate::journal::columns::ColumnDesign)] =
                &[$((stringify!($field), $design)),+];
        }
    };
}

pub(super) use {journal_table, record};

#[cfg(test)]
mod tests {
    use super::*;

    record! {
        #[derive(Debug, PartialEq)]
        struct Example<'a> {
            run_id: i64,
            message: Option<&'a str>,
        }
    }

    fn read<'a>(columns: &'a [&'a str], values: &'a [Value<'a>]) -> Option<Example<'a>> {
        Example::read(FetchedRow { columns, values })
    }

    #[test]
    fn fields_are_found_by_name_in_any_order() {
        let values = ["late".into(), 7.into()];
        let example = read(&["message", "run_id"], &values).unwrap();
        assert_eq!(example, Example { run_id: 7, message: Some("late") });
        assert_eq!(Vec::from_iter(example.values()), [7.into(), "late".into()]);
    }

    #[test]
    fn only_an_optional_field_may_lack_its_column() {
        assert_eq!(read(&["run_id"], &[7.into()]), Some(Example { run_id: 7, message: None }));
        assert_eq!(read(&["message"], &["late".into()]), None);
    }

    #[test]
    fn a_value_of_another_type_is_not_taken_for_null() {
        assert_eq!(read(Example::COLUMNS, &[7.into(), 8.into()]), None);
    }
}

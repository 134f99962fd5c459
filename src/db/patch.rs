//! The statements for a patch, which lists the rows of a day that go and those that come.

use super::{Change, Dialect, Filter, Sql, Table};
use crate::model::{Column, Days};

/// Some days of a fact or an aggregate, and the table that lists which of their rows go and come.
#[derive(Clone, Copy)]
pub struct Patched<'a> {
    pub table: &'a str,
    /// It has the columns and the key that the two tables share.
    pub like: &'a Table,
    pub date: &'a Column,
    pub days: &'a Days,
    pub patch: &'a str,
}

impl dyn Dialect + '_ {
    /// The query of the days' rows without those that the patch has, and with its rows of one kind instead. That gives the
    /// rows as they are after the patch, or before it.
    pub fn patched_rows(&self, patched: Patched, kind: Change) -> Sql {
        let columns = self.names(patched.like.column_names());
        let on_days = Filter::On(patched.date, patched.days);
        let patch = self.table(patched.patch);
        format!(
            "SELECT {columns} FROM {} d{}\nAND NOT EXISTS (SELECT 1 FROM {patch} s WHERE {})\n\
             UNION ALL SELECT {columns} FROM {patch} WHERE {}",
            self.table(patched.table),
            self.clause(&[on_days]),
            self.same_key(patched.like),
            self.is_change(kind)
        )
    }

    /// Fills the stage that `like` names with the `patched_rows`.
    pub fn copy_patched(&self, patched: Patched, kind: Change) -> Sql {
        let (stage, columns) = (self.table(&patched.like.name), self.names(patched.like.column_names()));
        format!("{} {stage} ({columns})\n{}", self.insert_into_stage(), self.patched_rows(patched, kind))
    }

    /// Joins the table `d` to its patch `s`.
    pub(super) fn same_key(&self, table: &Table) -> Sql {
        let same = table.primary_key.iter().map(|key| format!("d.{0} = s.{0}", self.name(key)));
        same.collect::<Vec<_>>().join(" AND ")
    }
}

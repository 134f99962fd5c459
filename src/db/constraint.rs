//! A table's constraints, on a server whose exchange demands the same of a stage.

use super::{Sql, TableState, same_name};

#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub name: String,
    pub rule: Rule,
    pub columns: Vec<String>,
    /// Whether new rows are checked.
    pub is_enabled: bool,
    /// Whether the rows that are there are known to keep it.
    pub is_validated: bool,
    /// Whether the optimizer may trust it.
    pub is_relied_on: bool,
    /// When it is checked, in the server's SQL. It is empty for a check after each statement.
    pub deferral: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    PrimaryKey,
    Unique,
    Check(Sql),
    ForeignKey(Parent),
}

/// What a foreign key points at. Its names are empty if the account cannot see it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parent {
    pub schema: String,
    pub table: String,
    pub columns: Vec<String>,
    /// The ON DELETE clause in the server's SQL. It is empty where a parent row with children cannot be deleted.
    pub on_delete: &'static str,
}

impl Constraint {
    /// A constraint that is not in force is a mere declaration, which neither DML nor an exchange heeds.
    pub fn is_in_force(&self) -> bool {
        self.is_enabled || self.is_validated
    }

    pub fn is_key(&self) -> bool {
        matches!(self.rule, Rule::PrimaryKey | Rule::Unique)
    }

    pub fn is_on(&self, column: &str) -> bool {
        matches!(self.columns.as_slice(), [only] if same_name(only, column))
    }
}

impl TableState {
    pub fn constraints_in_force(&self) -> impl Iterator<Item = &Constraint> {
        self.constraints.iter().filter(|constraint| constraint.is_in_force())
    }

    /// A constraint that holds but is not checked lets only an exchange change the table.
    pub fn forbids_dml(&self) -> bool {
        self.constraints.iter().any(|constraint| constraint.is_validated && !constraint.is_enabled)
    }

    /// Whether a foreign key that the optimizer may trust can point at this column.
    pub fn has_trusted_key(&self, column: &str) -> bool {
        self.constraints.iter().any(|key| key.is_key() && key.is_relied_on && key.is_on(column))
    }
}

//! What the parts of the plan share.

use crate::commands::migrate::action::Action;
use crate::commands::migrate::permits::{Permits, Rename};
use crate::db::{Session, TableState};
use crate::engine::plan::Catalog;
use crate::engine::runtime::Executor;
use crate::error::Result;

#[derive(Default)]
pub struct Plan<'a> {
    pub actions: Vec<Action<'a>>,
    /// What the warehouse file asks for and the plan leaves out, each with its remedy.
    pub refusals: Vec<String>,
}

/// Each part of the plan sees the tables as the parts before it will leave them.
pub struct Planner<'a, 'p, 's> {
    pub executor: &'a Executor<'a>,
    pub session: &'p mut Session<'s>,
    pub permits: &'p Permits,
    /// The tables that the actions so far alter or replace, in the state that those will leave them in.
    pub changed: Catalog,
    /// The declared tables that the plan creates.
    pub created: Vec<String>,
    /// The aggregates whose periods are all computed anew.
    pub invalidated: Vec<String>,
    /// Each rename with the name of its table.
    pub renamed: Vec<(String, Rename)>,
    pub plan: Plan<'a>,
}

impl Planner<'_, '_, '_> {
    /// The state that an existing table has once the actions so far are done.
    pub fn planned_state(&mut self, table: &str) -> Result<Option<TableState>> {
        match self.changed.get(table) {
            Some(state) => Ok(Some(state.clone())),
            None => self.session.describe(table),
        }
    }

    /// Each refusal reads on from the table's name.
    pub fn refuse(&mut self, table: &str, refusals: impl IntoIterator<Item = String>) {
        self.plan.refusals.extend(refusals.into_iter().map(|refusal| format!("{table} {refusal}")));
    }
}

/// The name by which a query finds a declared column before the `renamed` columns have their new names.
pub fn present_name(renamed: &[(String, Rename)], table: &str, column: &str) -> String {
    let rename = renamed.iter().find(|(renamed_in, rename)| renamed_in == table && rename.new == column);
    rename.map_or(column, |(_, rename)| &rename.old).to_owned()
}

//! The tables of a warehouse file, and what the file or its strategy gets wrong about them.

use super::hazards::NO_LOAD;
use super::{Examiner, Finding, Kind};
use crate::db::design::{check_design, exchange_obstacle};
use crate::db::fit::fits;
use crate::db::health::{Holds, Subject};
use crate::db::{Role, Table, tables};
use crate::error::Result;
use crate::model::{Scope, Warehouse};

impl Examiner<'_> {
    pub(super) fn declared_subjects(&mut self, warehouse: &Warehouse) -> Result<Vec<Subject>> {
        let database = self.session.database;
        for (table, _) in warehouse.sources() {
            if let Some(why) = warehouse.reading_beyond_the_day(table) {
                self.note(format!("{table} reads more than its day: {why}"));
            }
        }
        let mut subjects = Vec::new();
        for table in tables::all(warehouse) {
            let unfit =
                |problem: &str| Finding::new(Kind::CannotLoad, Some(&table.name), problem).costing(NO_LOAD);
            let Some(mut state) = self.session.describe_declared(&table, None)? else {
                self.report(unfit("it does not exist").cured_by("run `flatload init`", Vec::new()));
                continue;
            };
            for flaw in check_design(database.dialect(), &database.settings.strategy, &table, &state) {
                let problem = format!("it {}", flaw.problem);
                let remedy = "`flatload migrate` shows how to make it as the warehouse file has it; or change the file";
                self.report(unfit(&problem).cured_by(remedy, Vec::new()));
            }
            let layout = table.layout.as_ref().filter(|_| !table.has_wide_partitions);
            let versions = table.versions.as_ref();
            let date = table.history_column();
            let Some(date) =
                date.filter(|date| state.column(&date.name).is_some_and(|found| fits(&table, date, found)))
            else {
                continue;
            };
            if state.date_key().is_some() && state.exchange_obstacles.is_empty() {
                state.exchange_obstacles.extend(exchange_obstacle(&table, &state));
            }
            let dimension = warehouse.dimensions.iter().find(|dimension| dimension.name == table.name);
            if dimension.is_some_and(|dimension| dimension.overwrites_versions()) {
                let name = &table.name;
                self.note(format!(
                    "{name} has a type 1 or 3 column, so a member's change is written to all its versions"
                ));
            }
            let subject = Subject {
                storage: database.health()?.storage(&mut self.session, &table.name)?,
                name: table.name.clone(),
                holds: versions.map_or(Holds::Facts, |versions| Holds::Versions { open: versions.open }),
                date: state.adopt(table.clone()).column(&date.name).clone(),
                period: layout.map(|layout| layout.period),
                state,
            };
            self.check_strategy(warehouse, &table, &subject);
            subjects.push(subject);
        }
        Ok(subjects)
    }

    fn check_strategy(&mut self, warehouse: &Warehouse, table: &Table, subject: &Subject) {
        let strategy = &self.session.database.settings.strategy;
        let is_fact = table.role == Role::Fact;
        let has_aggregates = warehouse.fact_of(&table.name).is_some_and(|fact| !fact.aggregates.is_empty());
        let chores = [
            (
                Kind::IndexRebuild,
                strategy.indexes,
                is_fact && !table.indexes.is_empty(),
                "builds its indexes again",
            ),
            (Kind::WholeTableStatistics, strategy.statistics, is_fact, "gathers its statistics anew"),
            (
                Kind::CompleteRefresh,
                strategy.refresh,
                is_fact && has_aggregates,
                "computes its aggregates anew",
            ),
        ];
        for (kind, _, _, chore) in
            chores.into_iter().filter(|(_, scope, applies, _)| *scope == Scope::Table && *applies)
        {
            let finding =
                Finding::new(kind, Some(&table.name), format!("the strategy `{}` {chore}", strategy.name))
                    .through("each run does that for the whole table", subject.storage.size)
                    .cured_by("load with the default strategy, `exchange`", Vec::new());
            self.report(finding);
        }
    }
}

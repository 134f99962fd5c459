//! Puts into words what the server finds wrong with a table, the account or its own settings.

use super::{Examiner, Finding, Kind};
use crate::db::Sql;
use crate::db::design::LACKS_KEY;
use crate::db::health::{Hazard, Holds, Lack, Subject};
use crate::engine::partitions::guard::replica_advice;
use crate::error::Result;

pub const NO_LOAD: &str = "no load can start";
pub const IN_PLACE: &str = "each day goes in by DELETE and INSERT, with the indexes in place";

impl Examiner<'_> {
    pub(super) fn check_access(&mut self) -> Result<()> {
        let health = self.session.database.health()?;
        for (lack, sql) in health.lacks(&mut self.session)? {
            self.report(match lack {
                Lack::Grants(grants) => Finding::new(
                    Kind::MissingGrant,
                    None,
                    format!("this account lacks {}", grants.join(", ")),
                )
                .costing("it cannot load")
                .cured_by("grant that, unless another account loads", sql),
                Lack::Setting(problem) => Finding::new(Kind::ServerSetting, None, problem)
                    .costing(NO_LOAD)
                    .cured_by("change that on the server, and in its configuration", sql),
            });
        }
        if let Some(advice) = replica_advice(&mut self.session)? {
            self.note(advice);
        }
        Ok(())
    }

    pub(super) fn check_hazards(&mut self, subject: &Subject, is_repartitioned: bool) -> Result<()> {
        let database = self.session.database;
        let mut constraints = Vec::new();
        for (hazard, sql) in database.health()?.hazards(&mut self.session, subject, is_repartitioned)? {
            if let Hazard::EnabledConstraint { name, .. } = &hazard {
                constraints.push(name.clone());
            }
            match worded(subject, hazard, sql) {
                Ok(finding) => self.report(finding),
                Err(note) => self.note(note),
            }
        }
        if subject.state.lacks_key {
            let finding = Finding::new(Kind::ServerSetting, Some(&subject.name), format!("it {LACKS_KEY}"));
            self.report(finding.costing(NO_LOAD).cured_by("`flatload migrate` gives it one", Vec::new()));
        }
        let is_exchanged = subject.holds == Holds::Facts && !subject.state.is_view;
        if is_exchanged && !is_repartitioned && !database.settings.strategy.is_in_place() {
            if subject.state.hides_triggers {
                self.note(
                    "triggers were not looked for; that takes GRANT TRIGGER, without which a load copies each day in".into(),
                );
            }
            let is_news = |obstacle: &&String| !constraints.iter().any(|name| obstacle.contains(name));
            for obstacle in subject.state.exchange_obstacles.iter().filter(is_news) {
                let finding = Finding::new(Kind::NoExchange, Some(&subject.name), format!("it {obstacle}"))
                    .costing(IN_PLACE);
                self.report(finding.cured_by("remove that, and the days are exchanged", Vec::new()));
            }
        }
        Ok(())
    }
}

/// Puts a hazard into words as a finding. Where something could not be checked, it fails with a note that says so.
fn worded(subject: &Subject, hazard: Hazard, sql: Vec<Sql>) -> Result<Finding, String> {
    let Subject { name: table, date, storage, .. } = subject;
    let found = |kind, problem: &str| Finding::new(kind, Some(table), problem);
    let proven = "the load must then see to it itself, as flatload's lookups and checks do";
    Ok(match hazard {
        Hazard::ForeignKey { name, child } => found(
            Kind::ValidatingConstraint,
            &format!("the foreign key {name} of {child} is checked for each row"),
        )
        .through("it also keeps the table from having partitions", storage.size)
        .cured_by(format!("drop it; {proven}"), sql),
        Hazard::EnabledConstraint { name, owner } => {
            found(Kind::ValidatingConstraint, &format!("the constraint {name} of {owner} is enabled"))
                .through(
                    "an exchange is refused, or validates it, for a key against all partitions",
                    storage.size,
                )
                .cured_by(format!("disable it; {proven}"), sql)
        }
        Hazard::GlobalIndex { name, is_widened } => {
            let widening = format!("; it must take in `{}`, and is then unique only with it", date.name);
            found(Kind::GlobalIndex, &format!("the index {name} is global"))
                .through(
                    "each exchange updates it row by row, among the entries of all history",
                    storage.size,
                )
                .cured_by(format!("make it local{}", if is_widened { &widening } else { "" }), sql)
        }
        Hazard::InstantColumns => found(Kind::InstantColumns, "a column was added or dropped instantly")
            .through("the server refuses every exchange until the table is rebuilt", storage.size)
            .cured_by(
                "rebuild it once with ALTER TABLE ... FORCE, and add later columns with ALGORITHM=INPLACE",
                sql,
            ),
        Hazard::InstantColumnsHidden(grant) => {
            return Err(format!(
                "columns that were added instantly were not looked for; that takes GRANT {grant}"
            ));
        }
        Hazard::WholeTableStatistics(wrong) => found(
            Kind::WholeTableStatistics,
            &format!("its statistics are not incremental: {}", wrong.join(", ")),
        )
        .through("each gather reads the whole table, so loads leave it out", storage.size)
        .cured_by("set the preferences, and gather once", sql),
        Hazard::LockedStatistics => found(Kind::LockedStatistics, "its statistics are locked")
            .costing("loads gather none, so the optimizer does not learn of new days")
            .cured_by("unlock them", sql),
        Hazard::CompleteRefresh { view, is_tracked } => {
            let tracking = format!(
                "; it needs this table partitioned, and `{}` itself in its SELECT and GROUP BY; or declare it \
                 as an aggregate",
                date.name
            );
            found(Kind::CompleteRefresh, &format!("the materialized view {view} is refreshed completely"))
                .through("each refresh reads the whole table", storage.size)
                .cured_by(
                    format!(
                        "refresh it by partition, with method 'P'{}",
                        if is_tracked { "" } else { &tracking }
                    ),
                    sql,
                )
        }
        Hazard::NoRowMovement => found(Kind::NoRowMovement, "its rows may not move between partitions")
            .costing("closing a version fails")
            .cured_by("enable row movement", sql),
    })
}

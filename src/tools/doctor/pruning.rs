//! Whether the server reads only the partitions that a query needs, as EXPLAIN tells.

use serde::Serialize;

use super::{Examiner, Finding, Kind};
use crate::db::health::{Holds, Scan, Subject};
use crate::error::{Error, ErrorKind, Result};
use crate::model::user_sql;

/// With TO_DAYS and its like, MySQL also looks into the first partition, where the dates that are no days are.
const MOST_FOR_A_DAY: usize = 2;

/// A partitioned table that the user's query reads.
#[derive(PartialEq, Serialize)]
pub struct Read {
    pub table: String,
    /// This is `None` where the plan does not tell.
    pub partitions_read: Option<usize>,
    pub partitions: usize,
}

/// Checks that the text is one SELECT, and returns it without its final semicolon.
pub fn checked_query(sql: &str) -> Result<&str> {
    if user_sql::is_query(sql) {
        Ok(sql.trim_end().trim_end_matches(';'))
    } else {
        Err(Error::invalid("--query must be one SELECT"))
    }
}

impl Examiner<'_> {
    fn explain(&mut self, query: &str, subjects: &[Subject]) -> Result<Option<Vec<Scan>>> {
        let database = self.session.database;
        let scans = database.health()?.explain(database.session()?, query, subjects)?;
        if scans.is_none() {
            self.note("pruning was not checked, as flatload cannot read this server's plans".into());
        }
        Ok(scans)
    }

    /// Finds out whether the server fails to prune the query that each load sends.
    pub(super) fn not_pruned(&mut self, subject: &Subject) -> Result<Option<Finding>> {
        let Subject { name, state, storage, .. } = subject;
        let last_end = state
            .partitions
            .iter()
            .rfind(|partition| !partition.is_catch_all())
            .and_then(|partition| partition.end);
        let horizon = self.horizon();
        let last_day = if state.interval.is_none() { last_end.and_then(|end| end.pred_opt()) } else { None };
        let day = match last_day {
            Some(day) => day,
            None => {
                subject.sample(&mut self.session, None, horizon)?.days.map_or(self.today, |days| days.last())
            }
        };
        let query = subject.nightly_query(self.session.dialect(), day);
        let read = self
            .explain(&query, std::slice::from_ref(subject))?
            .iter()
            .flatten()
            .filter_map(|scan| scan.partitions)
            .max();
        Ok(read.filter(|read| *read > MOST_FOR_A_DAY).map(|read| {
            let key = state.partitioning.as_ref().map_or("", |partitioning| &partitioning.shown);
            let problem = format!(
                "the server cannot prune by {key}, and reads {read} of {} partitions for: {query}",
                storage.partitions.len()
            );
            Finding::new(Kind::NoPruning, Some(name), problem)
                .through("each load looks through them", storage.size)
        }))
    }

    /// A join to a dimension by its surrogate key has to look into every partition, so only facts count.
    pub(super) fn check_query(&mut self, query: &str, subjects: &[Subject]) -> Result<()> {
        let scans = self.explain(query, subjects).map_err(|error| match error.code {
            Some(_) if !error.transient && error.kind != ErrorKind::Busy => {
                Error::invalid(format!("the server cannot plan --query: {}", error.cause()))
            }
            _ => error,
        })?;
        let Some(scans) = scans else { return Ok(()) };
        let mut reads = Vec::new();
        for scan in scans {
            let subject @ Subject { name, date, storage, .. } = &subjects[scan.subject];
            let partitions = storage.partitions.len();
            let read = Read { table: name.clone(), partitions_read: scan.partitions, partitions };
            if reads.contains(&read) {
                continue;
            }
            reads.push(read);
            if subject.holds == Holds::Facts && partitions > 1 && scan.partitions == Some(partitions) {
                let remedy = format!(
                    "compare `{}` itself, in no function, with constants of its type, as in: {}",
                    date.name,
                    subject.nightly_query(self.session.dialect(), self.today)
                );
                let problem = format!("the query reads all its {partitions} partitions");
                let finding = Finding::new(Kind::QueryNotPruned, Some(name), problem);
                self.report(
                    finding
                        .through("it looks through all history", storage.size)
                        .cured_by(remedy, Vec::new()),
                );
            }
        }
        self.result.query = Some(reads);
        Ok(())
    }
}

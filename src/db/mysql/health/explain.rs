//! The partitions that a query would read.

use std::cmp::Reverse;
use std::collections::HashSet;

use regex::Regex;

use crate::db::health::{Scan, Subject};
use crate::db::mysql::Mysql;
use crate::db::{Dialect, Query, Session};
use crate::error::{Result, Symptom};
use crate::model::ColumnType::LongText;
use crate::model::user_sql;

/// The server works out a query's constants while it plans, and a subquery can be one.
const PLANNING_SECONDS: u32 = 10;

impl Mysql {
    /// A prepared statement cannot be several, and in a read-only transaction no function in it can write.
    pub(super) fn scans(self, mut session: Session, query: &str, subjects: &[Subject]) -> Result<Vec<Scan>> {
        let form = if self.is_mariadb() { "PARTITIONS" } else { "FORMAT=TRADITIONAL" };
        let limit = if self.is_mariadb() {
            format!("max_statement_time = {PLANNING_SECONDS}")
        } else {
            format!("max_execution_time = {}", PLANNING_SECONDS * 1000)
        };
        session.begin_for_user(true)?;
        let explain = self.literal(format!("EXPLAIN {form} {query}").as_str().into());
        session.execute(&format!("SET @flatload_plan = {explain}"))?;
        // The query is written for the server's own mode. Warnings about it do not change its plan.
        let ignoring_warnings = |outcome: Result<()>| {
            outcome.or_else(|error| if error.shows(Symptom::Warning) { Ok(()) } else { Err(error) })
        };
        for sql in
            [&format!("SET SESSION sql_mode = DEFAULT, {limit}"), "PREPARE flatload_plan FROM @flatload_plan"]
        {
            ignoring_warnings(session.execute(sql).map(drop))?;
        }
        let mut scans = Vec::new();
        let plan = Query::new("EXECUTE flatload_plan", vec![LongText; 4]);
        ignoring_warnings(session.query(&plan, |row| {
            let step = row[2].as_text().zip(row[3].as_text());
            scans.extend(step.and_then(|(alias, segments)| scan(query, subjects, alias, segments)));
            Ok(())
        }))?;
        Ok(scans)
    }
}

/// The plan names a table by its alias. So the table is taken to be one that has these partitions, and by preference
/// one that the query gives this alias.
fn scan(query: &str, subjects: &[Subject], alias: &str, segments: &str) -> Option<Scan> {
    let with_partitions = |(position, subject)| Some((position, partitions_among(subject, segments)?));
    let (subject, partitions) =
        subjects.iter().enumerate().filter_map(with_partitions).min_by_key(|(position, _)| {
            let Subject { name, storage, .. } = &subjects[*position];
            let [table, given] = [name.as_str(), alias].map(regex::escape);
            let naming = Regex::new(&format!(r#"(?i)(?:^|\W){table}[`"]?\s+(?:as\s+)?[`"]?{given}(?:\W|$)"#));
            let is_named = naming.is_ok_and(|naming| naming.is_match(query));
            Reverse((is_named, name == alias, user_sql::mentions(query, name), storage.size.rows))
        })?;
    Some(Scan { subject, partitions: Some(partitions) })
}

/// Counts the partitions that the listed segments belong to, or gives None unless all are the table's. A subpartition
/// is listed as its partition, `_` and its own name.
fn partitions_among(subject: &Subject, segments: &str) -> Option<usize> {
    let names: HashSet<_> =
        subject.storage.partitions.iter().map(|partition| partition.name.as_str()).collect();
    let partition_of = |segment: &str| {
        let starts = segment.match_indices('_').map(|(at, _)| &segment[..at]);
        std::iter::once(segment).chain(starts).find_map(|name| names.get(name))
    };
    segments.split(',').map(partition_of).collect::<Option<HashSet<_>>>().map(|found| found.len())
}

//! What a command tells when it ends.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::journal::{Counts, StepTime};
use crate::model::{Days, Warehouse};

#[derive(Debug, Serialize)]
pub struct CheckCount {
    pub table: String,
    pub check: String,
    pub severity: &'static str,
    pub failed: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub run_id: Option<i64>,
    /// The days that the command took on.
    pub days: Days,
    #[serde(rename = "seconds", serialize_with = "crate::journal::as_seconds")]
    pub took: Duration,
    /// Rows of days that were not published count as read and rejected, but not as loaded.
    pub tables: IndexMap<String, Counts>,
    pub checks: Vec<CheckCount>,
    pub steps: Vec<StepTime>,
    pub notes: IndexSet<String>,
    /// The notes that need attention.
    #[serde(skip)]
    pub warnings: IndexSet<String>,
}

impl Report {
    /// A report that lists every table, with no rows yet.
    pub fn of(warehouse: &Warehouse) -> Self {
        let tables = warehouse
            .table_names()
            .map(|name| (warehouse.declared_name(name).to_owned(), Counts::default()))
            .collect();
        let checks = warehouse.sources().flat_map(|(table, source)| {
            source.checks.iter().map(|check| CheckCount {
                table: table.to_owned(),
                check: check.name.clone(),
                severity: if check.rejects { "reject" } else { "warn" },
                failed: 0,
            })
        });
        Self { tables, checks: checks.collect(), ..Self::default() }
    }
}

//! Tells an observer what a command is doing, and gathers the same for its report.

use std::time::Duration;

use parking_lot::Mutex;

use super::report::Report;
use crate::journal::{Counts, Load, StepTime};
use crate::model::{DateRange, Days, Warehouse};
use crate::step::StepName;

pub enum Event<'a> {
    BatchStarted(DateRange),
    BatchPublished(DateRange, Duration),
    StepStarted {
        table: &'a str,
        step: StepName,
    },
    /// The step has handled `done` of `total` rows.
    Progress {
        table: &'a str,
        step: StepName,
        done: u64,
        total: u64,
    },
    StepFinished(&'a StepTime),
    Note(&'a str),
    /// What the operator must know, even one who has asked for quiet.
    Warning(&'a str),
}

pub type Observer<'a> = &'a (dyn Fn(Event) + Sync);

pub struct Events<'a> {
    warehouse: &'a Warehouse,
    observer: Observer<'a>,
    report: Mutex<Report>,
}

impl<'a> Events<'a> {
    pub fn new(warehouse: &'a Warehouse, observer: Observer<'a>) -> Self {
        Self { warehouse, observer, report: Mutex::new(Report::of(warehouse)) }
    }

    pub fn emit(&self, event: Event) {
        (self.observer)(event);
    }

    /// The same text is told only once.
    pub fn note(&self, text: &str) {
        if self.report.lock().notes.insert(text.to_owned()) {
            self.emit(Event::Note(text));
        }
    }

    /// A warning is among the report's notes too, and is told only once.
    pub fn warn(&self, text: &str) {
        let mut report = self.report.lock();
        report.warnings.insert(text.to_owned());
        let is_new = report.notes.insert(text.to_owned());
        drop(report);
        if is_new {
            self.emit(Event::Warning(text));
        }
    }

    pub fn set_run(&self, run: i64) {
        self.report.lock().run_id = Some(run);
    }

    /// Says which days the command has taken on.
    pub fn set_days(&self, days: Days) {
        self.report.lock().days = days;
    }

    pub fn count(&self, table: &str, counts: Counts) {
        let table = self.warehouse.declared_name(table);
        *self.report.lock().tables.entry(table.to_owned()).or_default() += counts;
    }

    /// Counts a load's rows, and those that have failed each of its table's checks.
    pub fn count_load(&self, load: &Load) {
        self.count(&load.table, load.counts);
        let mut report = self.report.lock();
        let checks = report.checks.iter_mut().filter(|check| check.table == load.table);
        for (check, rows) in checks.zip(&load.failed_checks) {
            check.failed += rows;
        }
    }

    /// Forgets the rows of a try that failed. Its steps and notes stay.
    pub fn forget_counts(&self) {
        let blank = Report::of(self.warehouse);
        let mut report = self.report.lock();
        report.tables = blank.tables;
        report.checks = blank.checks;
    }

    pub fn add_steps(&self, steps: &[StepTime]) {
        let mut report = self.report.lock();
        for step in steps {
            step.clone().add_to(&mut report.steps);
        }
    }

    pub fn into_report(self) -> Report {
        self.report.into_inner()
    }
}

//! Removes from the journal the rejects, former values and corrections that are no longer needed or wanted.

use chrono::NaiveDate;

use super::Chores;
use crate::error::Result;
use crate::journal::{LoadRecord, LoadState, Watermark};
use crate::model::{DateRange, FIRST_DAY};
use crate::step::StepName;

impl Chores<'_, '_> {
    pub fn trim(&mut self) -> Result<()> {
        let target = self.executor.target;
        let undoable = target.journal.undoable(self.main)?;
        for (table, _) in target.warehouse.sources() {
            self.trim_rejects(table, undoable.iter().map(|batch| batch.run).min().unwrap_or(i64::MAX))?;
        }
        for fact in &target.warehouse.facts {
            let sql = target.journal.forgetting_void_corrections(self.main, &fact.name)?;
            self.record(
                &fact.name,
                StepName::TrimCorrections,
                "their files were refused or taken back".into(),
                sql,
            )?;
        }
        let Some(age) = target.warehouse.retain_undo else { return Ok(()) };
        // A rollback needs those of its days, and a rerun those of the dimension's latest.
        let mut cutoff = undoable
            .iter()
            .map(|batch| batch.days.start)
            .fold(age.first_kept(self.present()), NaiveDate::min);
        for dimension in target.warehouse.dimensions.iter().filter(|dimension| dimension.source.is_dated) {
            let newest = target.journal.newest(self.main, &dimension.name)?;
            cutoff = cutoff.min(newest.map_or(cutoff, |load| load.day));
        }
        self.trim_undo(cutoff)
    }

    fn trim_rejects(&mut self, table: &str, first_undoable: i64) -> Result<()> {
        let (target, mut sql) = (self.executor.target, Vec::new());
        let cutoff = target.warehouse.retain_rejects.map_or(FIRST_DAY, |age| age.first_kept(self.present()));
        for day in target.journal.attempts(self.main, table, DateRange::ALL)?.chunk_by(|a, b| a.day == b.day)
        {
            // A load that replaced the day for good puts all before it out of force.
            let is_final = |load: &LoadRecord| {
                load.state == LoadState::Published && load.changes_day.is_none() && load.run < first_undoable
            };
            let newest_final = day.iter().position(is_final).unwrap_or(day.len());
            for (position, load) in day.iter().enumerate().filter(|(_, load)| load.rejects_kept > 0) {
                if position > newest_final || load.state.is_gone() || load.day < cutoff {
                    sql.extend(target.journal.forgetting_rejects(self.main.dialect(), table, load));
                }
            }
        }
        self.record(
            table,
            StepName::TrimRejects,
            "their loads are out of force, or older than `retain_rejects`".into(),
            sql,
        )
    }

    fn trim_undo(&mut self, cutoff: NaiveDate) -> Result<()> {
        let (target, mut sql) = (self.executor.target, Vec::new());
        let (journal, tables) = (target.journal, &target.journal.tables);
        for dimension in &target.warehouse.dimensions {
            let newest = journal.newest(self.main, &dimension.name)?.map_or(cutoff, |load| load.day);
            sql.extend(journal.forgetting(
                self.main,
                &tables.former,
                &dimension.name,
                DateRange::before(cutoff.min(newest)),
            )?);
        }
        for fact in &target.warehouse.facts {
            // A day's corrections go together, once no file from the cutoff on can have reached it.
            let reach = cutoff - chrono::Days::new(fact.late_days.unwrap_or(0).into());
            let loads = journal.published(self.main, &fact.name, DateRange::before(reach), None)?;
            let reached = loads.iter().filter(|load| load.changes_day >= Some(cutoff)).map(|load| load.day);
            let days = DateRange::before(reached.fold(reach, NaiveDate::min));
            sql.extend(journal.forgetting(self.main, &tables.corrections, &fact.name, days)?);
        }
        if !sql.is_empty() {
            let cutoff = cutoff.max(journal.watermarks(self.main)?.undo_from);
            sql.extend(journal.setting(
                self.main.dialect(),
                Watermark::UndoTrimmed,
                &DateRange::before(cutoff).into(),
            ));
        }
        self.record(
            "",
            StepName::TrimUndo,
            format!("`retain_undo` lets a replay reach back only to {cutoff}"),
            sql,
        )
    }
}

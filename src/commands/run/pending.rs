//! The files of changes that a fact has yet to apply.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use chrono::NaiveDate;

use crate::db::Session;
use crate::engine::plan::ChangeFiles;
use crate::engine::runtime::Executor;
use crate::error::{Error, Result};
use crate::journal::LoadState;
use crate::model::{DateRange, FIRST_DAY, Fact, Source, Value};
use crate::source::{Coverage, Part, fingerprint};

/// The days among `days` that can have files of changes. Files without a date belong to the last day.
pub fn file_days(source: &Source, days: DateRange) -> DateRange {
    if source.is_dated { days } else { DateRange::day(days.last()) }
}

/// The files of changes that are still to apply on `days`. A file is passed over if the last one of its name had the
/// same bytes.
pub fn pending(executor: &Executor, main: &mut Session, fact: &Fact, days: DateRange) -> Result<ChangeFiles> {
    let source = &fact.source;
    let mut applied =
        applied_files(executor, main, fact, if source.is_dated { days } else { DateRange::ALL })?;
    let mut files = ChangeFiles::new();
    for day in file_days(source, days).days() {
        let found = source.files(day);
        let applied = applied.remove(&source.is_dated.then_some(day)).unwrap_or_default();
        if found.is_empty() && applied.is_empty() {
            files.extend(source.lacks(day).map(|path| (day, path)));
        }
        for path in found {
            executor.interrupt().check()?;
            let last_version = applied.iter().find(|part| part.is_named_like(&path));
            if !last_version.is_some_and(|part| fingerprint(&path).is_ok_and(|now| part.has_bytes(&now))) {
                files.push((day, path));
            }
        }
    }
    Ok(files)
}

/// The files that have been applied, the newest first. They are grouped by day, or all under `None` if they have no date.
fn applied_files(
    executor: &Executor,
    main: &mut Session,
    fact: &Fact,
    days: DateRange,
) -> Result<HashMap<Option<NaiveDate>, Vec<Part>>> {
    let journal = executor.target.journal;
    let mut inputs = journal.inputs(main, &fact.name, days)?;
    let mut loads = journal.attempts(main, &fact.name, days)?;
    loads.retain(|load| {
        matches!(load.state, LoadState::Published | LoadState::Expired) && load.changes_day.is_some()
    });
    loads.sort_by_key(|load| std::cmp::Reverse((load.run, load.batch)));
    let mut applied = HashMap::<_, Vec<_>>::new();
    for load in loads {
        let parts = inputs.remove(&load.id()).unwrap_or_default().parts;
        applied.entry(fact.source.is_dated.then_some(load.day)).or_default().extend(parts);
    }
    Ok(applied)
}

/// A day's files count in the order of their names. One that comes after a file with a later name would overwrite that
/// file's newer changes, so it is refused if the two name the same row.
pub fn require_name_order(executor: &Executor, fact: &Fact, pending: &ChangeFiles) -> Result<()> {
    if !fact.source.is_dated {
        return Ok(());
    }
    let is_pending: HashSet<_> = pending.iter().map(|(day, path)| (*day, path)).collect();
    for (day, late) in pending {
        let found = fact.source.files(*day);
        let later = found.iter().skip_while(|path| *path != late);
        let applied: Vec<_> = later.filter(|path| !is_pending.contains(&(*day, *path))).collect();
        if applied.is_empty() {
            continue;
        }
        let keys = named_rows(executor, fact, late, *day)?;
        for path in applied {
            if !named_rows(executor, fact, path, *day)?.is_disjoint(&keys) {
                let cause = format!(
                    "{}: {} came after {}, which sorts behind it and changes the same rows",
                    fact.name,
                    late.display(),
                    path.display()
                );
                let remedy = format!(
                    "to apply them in the order of their names, run `flatload replay --from {day}`, \
                     or give the late file a later name"
                );
                return Err(Error::refused(cause).with_remedy(remedy));
            }
        }
    }
    Ok(())
}

/// The day and the packed key of each row that a file changes.
fn named_rows(
    executor: &Executor,
    fact: &Fact,
    path: &Path,
    day: NaiveDate,
) -> Result<HashSet<(NaiveDate, Vec<u8>)>> {
    let coverage = Coverage::Changes(DateRange::inclusive(FIRST_DAY, day));
    let mut extract = executor.target.reader().read_file(&fact.source, path, coverage)?;
    let mut named = HashSet::new();
    for day in extract.days() {
        extract.each_row(day, |row| {
            if !row.is_filtered && row.has(&fact.source.key) {
                named.insert((day, Value::packed(fact.source.key.iter().map(|&field| row.values[field]))));
            }
            executor.interrupt().check()
        })?;
    }
    Ok(named)
}

//! The loads that put each promise to the test.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::Connect;
use super::contents::{Contents, same_rows};
use super::days::*;
use crate::db::design::missing_indexes;
use crate::db::probe::{expect, expect_busy};
use crate::db::{Database, Filter, Select};
use crate::engine::runtime::Event;
use crate::error::{Error, ErrorKind, Result, Symptom};
use crate::model::{DateRange, OPEN, VALID_TO};
use crate::step::StepName;
use crate::tools::scratch::Scratch;

pub struct Trial<'a> {
    pub scratch: &'a Scratch,
    /// The folder that the input is written to.
    pub folder: &'a Path,
    pub database: &'a Database,
    pub connect: Connect<'a>,
}

pub struct Act {
    /// The act's place in the report.
    pub place: u8,
    pub name: &'static str,
    pub claim: &'static str,
    pub play: fn(&Trial) -> Result<()>,
}

/// Each act goes on from the tables that the one before it leaves.
pub const ACTS: [Act; 10] = [
    Act {
        place: 5,
        name: "Nothing silently changed or lost",
        claim: "rows add up, misfits are rejected, and 38 digits, doubles and microseconds come back exactly",
        play: nothing_changed_or_lost,
    },
    Act {
        place: 6,
        name: "Same answer everywhere",
        claim: "versions, facts and aggregates are as known; case, accents, trailing spaces and NULL count",
        play: same_answer,
    },
    Act {
        place: 3,
        name: "Old or new, never half",
        claim: "after each step of a load and a rerun, a reader finds whole days and every dimension row",
        play: old_or_new,
    },
    Act {
        place: 2,
        name: "Checked before it is seen",
        claim: "a day with a bad row is refused, and a reader never sees any of it",
        play: checked_before_seen,
    },
    Act {
        place: 4,
        name: "Safe to repeat",
        claim: "a rerun replaces its day and keeps surrogate keys; a run that dies at an exchange is finished",
        play: safe_to_repeat,
    },
    Act { place: 7, name: "Indexes", claim: "each is there and usable after the loads", play: indexes },
    Act { place: 8, name: "Statistics", claim: "each day's partition has its row count", play: statistics },
    Act { place: 9, name: "Empty day", claim: "a rerun without rows clears that day alone", play: empty_day },
    Act {
        place: 10,
        name: "One writer",
        claim: "a second run is kept out, even after DDL",
        play: one_writer,
    },
    // This act comes last, so that a server that shows no plans still has the rest checked.
    Act {
        place: 1,
        name: "Flat",
        claim: "the server plans one partition for a day's facts, and one for the current members (not timed)",
        play: flat,
    },
];

/// Whether the event marks the moment after an exchange, before the journal knows of it.
fn is_exchanged(event: &Event) -> bool {
    matches!(event, Event::StepFinished(step) if step.name == StepName::Exchange)
}

fn no_exchange() -> Error {
    Error::found("the load made no exchange")
}

impl Trial<'_> {
    fn contents(&self) -> Result<Contents> {
        Contents::read(self.scratch, self.database)
    }

    fn load(&self, day: Day) -> Result<Contents> {
        self.load_on(self.database, day, &|_| {})?;
        self.contents()
    }

    /// Loads a day while a reader looks at every table before it, after each step, and at its end.
    fn watch(&self, day: Day) -> Result<(Vec<Contents>, Result<()>)> {
        let sights = Mutex::new(vec![self.contents()]);
        let is_held = AtomicBool::new(false);
        let loaded = self.load_on(self.database, day, &|event| {
            let Event::StepFinished(step) = &event else { return };
            // While the load holds the tables, this reader would wait for it, and it for the reader.
            let holds = step.name == StepName::Lock || is_exchanged(&event) && is_held.load(Relaxed);
            is_held.store(holds, Relaxed);
            if !holds {
                // Steps end on several threads. Reading under the lock keeps the sights in order.
                let mut sights = sights.lock();
                sights.push(self.contents());
            }
        });
        let sights = sights.into_inner().into_iter().chain([self.contents()]);
        Ok((sights.collect::<Result<_>>()?, loaded.map(drop)))
    }

    /// Each table must go from its old rows to its new ones at once, and stay there.
    fn load_at_once(&self, day: Day) -> Result<()> {
        let (sights, loaded) = self.watch(day)?;
        loaded?;
        sights[0].tables.keys().try_for_each(|table| {
            match sights.windows(2).filter(|pair| !pair[0].agrees(&pair[1], table)).count() {
                0 | 1 => Ok(()),
                changes => {
                    Err(Error::found(format!("a reader saw {table} change {changes} times in one load")))
                }
            }
        })
    }

    /// Ends a load as a kill would: unwinding runs none of its error handling, and closes its connections.
    fn die_at_first_exchange(&self, day: Day) -> Result<()> {
        struct Death;
        let doomed = (self.connect)()?;
        let die = |event: Event| {
            if is_exchanged(&event) {
                panic::resume_unwind(Box::new(Death));
            }
        };
        match panic::catch_unwind(AssertUnwindSafe(|| self.load_on(&doomed, day, &die))) {
            Err(cause) if cause.is::<Death>() => Ok(()),
            Err(cause) => panic::resume_unwind(cause),
            Ok(loaded) => Err(loaded.err().unwrap_or_else(no_exchange)),
        }
    }
}

fn nothing_changed_or_lost(trial: &Trial) -> Result<()> {
    let report = trial.load_on(trial.database, FIRST, &|_| {})?;
    let counts = report.tables[&trial.scratch.name(READING)];
    let counts = [counts.read, counts.loaded, counts.rejected, counts.filtered];
    expect("rows read, loaded, rejected and filtered", counts, FIRST_READING_COUNTS)?;
    let contents = trial.contents()?;
    contents.check(READING, 1).and(contents.check(SALE, 1))
}

fn same_answer(trial: &Trial) -> Result<()> {
    trial.load(SECOND)?.check_all(2)
}

fn old_or_new(trial: &Trial) -> Result<()> {
    trial.load_at_once(THIRD)?;
    trial.load_at_once(THIRD_OTHERWISE)
}

fn checked_before_seen(trial: &Trial) -> Result<()> {
    let (sights, loaded) = trial.watch(FOURTH_WITH_A_BAD_SALE)?;
    match loaded {
        Ok(()) => return Err(Error::found("a sale to an unknown member was loaded")),
        Err(error) if error.kind != ErrorKind::Refused => return Err(error),
        Err(_) => {}
    }
    let is_changed = |table: &&String| sights.iter().any(|sight| !sight.agrees(&sights[0], table));
    let changed = sights[0].tables.keys().find(is_changed);
    changed.map_or(Ok(()), |table| Err(Error::found(format!("the refused day changed {table}"))))
}

fn safe_to_repeat(trial: &Trial) -> Result<()> {
    let before = trial.contents()?;
    let rerun = trial.load(THIRD)?;
    trial.die_at_first_exchange(FOURTH)?;
    // Were that exchange repeated, a reader would see the day go and come back.
    trial.load_at_once(FOURTH)?;
    rerun.check_all(3)?;
    for old in &before.tables[MEMBER] {
        let same = rerun.tables[MEMBER].iter().find(|new| new.text == old.text);
        same.map_or(Ok(()), |new| expect(&format!("the key of {}", old.text), &new.keys, &old.keys))?;
    }
    trial.contents()?.check_all(4)
}

fn flat(Trial { scratch, database, .. }: &Trial) -> Result<()> {
    let dialect = database.dialect();
    let day = DateRange::day(SECOND.date).into();
    for (short, table) in scratch.tables() {
        let Some(layout) = &table.layout else { continue };
        let query = if short == MEMBER {
            let columns = table.column_names().collect::<Vec<_>>();
            let current = [Filter::Is(VALID_TO, OPEN.into())];
            dialect.select(&table, Select { columns: &columns, filters: &current, ..Select::default() })
        } else {
            dialect.totals_by_day(&table.name, &layout.column, &[], &[Filter::On(&layout.column, &day)])
        };
        if !database.probes()?.reads_one_partition(database, &query)? {
            return Err(Error::found(format!("the plan is not kept to one partition: {}", query.sql)));
        }
    }
    Ok(())
}

fn indexes(Trial { scratch, database, .. }: &Trial) -> Result<()> {
    let mut session = database.session()?;
    scratch.tables().try_for_each(|(short, table)| {
        let state = session.describe(&table.name)?.unwrap_or_default();
        expect(&format!("indexes that {short} lacks"), missing_indexes(&table, &state).len(), 0)?;
        database.probes()?.check_indexes(&mut session, &table.name)
    })
}

fn statistics(Trial { scratch, database, .. }: &Trial) -> Result<()> {
    let mut session = database.session()?;
    let probes = database.probes()?;
    for (Day { date, .. }, answers) in [FIRST, SECOND, THIRD, FOURTH].into_iter().zip(&ANSWERS) {
        for (table, rows) in [(SALE, answers.sales), (TOTAL, answers.totals)] {
            let estimate = probes.estimated_rows(&mut session, &scratch.name(table), date)?;
            expect(&format!("the estimated rows of {table} on {date}"), estimate, Some(rows.len() as i64))?;
        }
    }
    Ok(())
}

fn empty_day(trial: &Trial) -> Result<()> {
    let before = trial.contents()?;
    let after = trial.load(FOURTH_WITHOUT_SALES)?;
    [SALE, TOTAL].into_iter().try_for_each(|table| {
        let mut others = before.texts(table);
        others.retain(|row| !row.starts_with(&FOURTH.date.to_string()));
        same_rows(table, after.texts(table), others)
    })
}

fn one_writer(trial: &Trial) -> Result<()> {
    let mut rival = (trial.connect)()?;
    let attempt = Mutex::new(None);
    rival.settings.lock_wait = Duration::ZERO;
    let loaded = trial.load_on(trial.database, FOURTH, &|event| {
        if is_exchanged(&event) {
            attempt.lock().get_or_insert_with(|| trial.load_on(&rival, FOURTH, &|_| {}));
        }
    });
    match attempt.into_inner() {
        // Being busy is not enough, since the load holds its tables too.
        Some(Err(error)) if error.kind == ErrorKind::Busy && !error.shows(Symptom::WriterLockHeld) => {
            Err(Error::found("a second run got past the writer lock"))
        }
        Some(attempt) => expect_busy("a second run", attempt).and(loaded.map(drop)),
        None => Err(loaded.err().unwrap_or_else(no_exchange)),
    }
}

//! Proves the promises on the user's own server, in scratch tables, and tries what flatload assumes of it.

mod contents;
mod days;
mod input;
mod report;
mod trial;

pub use input::warehouse;
pub use report::{Check, Report, Verdict};

use self::trial::{ACTS, Trial};
use crate::commands::init::init;
use crate::db::Database;
use crate::db::probe::{Assumption, Rig, Test};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{SnapshotGuard, Strategy};
use crate::tools::scratch::{Scratch, after_cleaning, random_id};

/// Opens another pool of connections to the same server, as a second process would.
pub type Connect<'a> = &'a (dyn Fn() -> Result<Database> + Sync);

/// The report is of use after a failure too. `progress` is told what is being tried.
pub fn run(connect: Connect, strategy: &Strategy, progress: &dyn Fn(&str)) -> (Report, Result<()>) {
    let mut report =
        Report { version: env!("CARGO_PKG_VERSION"), strategy: strategy.name.clone(), ..Report::default() };
    let result = connect().and_then(|database| {
        report.server = database.backend.server(&mut database.session()?)?;
        report.notes = database.backend.advice();
        database.probes()?;
        let folder = tempfile::tempdir().map_err(input::unwritable)?;
        // The exchange is on trial, whatever snapshots others have open.
        let strategy = Strategy { snapshot_guard: SnapshotGuard::Off, ..strategy.clone() };
        let scratch =
            Scratch::new(&format!("selftest_{}", random_id()?), warehouse(folder.path())?, strategy);
        progress(&format!("Working in tables named {}*", scratch.name("")));
        let trial = Trial { scratch: &scratch, folder: folder.path(), database: &database, connect };
        let tried = try_promises(&trial, &mut report.promises, progress)
            .and_then(|()| try_assumptions(&trial, &mut report.assumptions, progress));
        drop(database);
        after_cleaning(tried, scratch.clean_up(connect()))
    });
    let failed: Vec<_> =
        report.with(Verdict::Failed).map(|check| check.name.unwrap_or(check.claim)).collect();
    let found =
        (!failed.is_empty()).then(|| Error::found(format!("the self-test failed: {}", failed.join("; "))));
    (report, result.and(found.map_or(Ok(()), Err)))
}

/// A failure is a finding, unless it only shows that the test could not be made. Then it ends the command.
fn judge(database: &Database, outcome: Result<()>) -> Result<(Verdict, Option<String>)> {
    database.settings.interrupt.check()?;
    match outcome {
        Ok(()) => Ok((Verdict::Ok, None)),
        Err(error) if error.kind == ErrorKind::Busy || error.is_operational() => Err(error),
        Err(error) => Ok((Verdict::Failed, Some(error.to_string().replace('\n', " ")))),
    }
}

fn try_promises(trial: &Trial, checks: &mut Vec<Check>, progress: &dyn Fn(&str)) -> Result<()> {
    let created = match init(trial.scratch.at(trial.database), None) {
        // The server or the strategy rules out any warehouse, as `init` would say.
        Err(error) if error.kind == ErrorKind::Invalid => return Err(error),
        created => created.map(drop),
    };
    let (verdict, detail) = judge(trial.database, created)?;
    let claim = "tables are created, with reserved words and names of 64 characters";
    checks.push(Check { name: Some("Set-up"), claim, verdict, detail });
    // After a load that broke off, the tables are not as the next act expects them.
    let mut broken_by = (verdict == Verdict::Failed).then_some("Set-up");
    for (played, act) in ACTS.iter().enumerate() {
        let (verdict, detail) = match broken_by {
            Some(name) => (Verdict::NotChecked, Some(format!("\"{name}\" broke off"))),
            None => {
                progress(act.name);
                let outcome = (act.play)(trial);
                broken_by =
                    outcome.as_ref().is_err_and(|error| error.kind != ErrorKind::Found).then_some(act.name);
                judge(trial.database, outcome)?
            }
        };
        let place = 1 + ACTS[..played].iter().filter(|other| other.place < act.place).count();
        checks.insert(place, Check { name: Some(act.name), claim: act.claim, verdict, detail });
    }
    Ok(())
}

fn try_assumptions(trial: &Trial, checks: &mut Vec<Check>, progress: &dyn Fn(&str)) -> Result<()> {
    let Trial { scratch, database, .. } = *trial;
    progress("Assumptions about the server");
    for (number, Assumption { claim, test }) in database.probes()?.assumptions().into_iter().enumerate() {
        let (verdict, detail) = match test {
            Test::Unneeded(why) => (Verdict::NotNeeded, Some(why.into())),
            Test::Untried(why) => (Verdict::NotChecked, Some(why.into())),
            Test::Probe(probe) => {
                let tables = format!("probe{number}_");
                let outcome = Rig::new(database, &scratch.name(&tables)).and_then(|mut rig| probe(&mut rig));
                // This only spares the quota. The last clean-up reports what cannot be dropped.
                let _ = scratch.drop_tables(database, &tables);
                match outcome {
                    // Another session's snapshot may be in the way for hours, and the other checks need not wait for it.
                    Err(error) if error.kind == ErrorKind::Busy && error.code.is_none() => {
                        (Verdict::NotChecked, Some(error.to_string()))
                    }
                    outcome => judge(database, outcome)?,
                }
            }
        };
        checks.push(Check { name: None, claim, verdict, detail });
    }
    Ok(())
}

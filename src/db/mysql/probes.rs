//! What `selftest` tries on MySQL and MariaDB. Nothing here needs a grant that a load does not.

use std::time::{Duration, Instant};

use chrono::NaiveDate;

use super::Mysql;
use super::readers::CANARY_KEY;
use crate::db::probe::{Assumption, Probes, Rig, Test, expect, expect_error};
use crate::db::{Database, Dialect, Partition, Query, Session};
use crate::error::{Error, Result, Symptom};
use crate::model::ColumnType::{Bigint, LongText};
use crate::model::DateRange;

/// MariaDB purges once a second.
const PURGE_TIME: Duration = Duration::from_millis(1500);
const QUERY_INTERRUPTED: u32 = 1317;

impl Probes for Mysql {
    fn assumptions(&self) -> Vec<Assumption<'_>> {
        let statistics = if self.is_mariadb() || !self.can().swaps_statistics {
            "an exchanged partition can be given its statistics by itself"
        } else {
            "a stage's statistics travel with the exchange"
        };
        let mut all = vec![
            Assumption::probed("an exchange is its own inverse, and each witness sees it", |rig| {
                rig.prepare(3)?;
                for published in [3, 0] {
                    rig.exchange_and_compare()?;
                    rig.gives("SELECT COUNT(*) FROM {fact}", published)?;
                }
                Ok(())
            }),
            Assumption::probed(statistics, |rig| {
                // Building an index would gather statistics too.
                rig.run("ALTER TABLE {fact} DROP KEY ix1")?;
                rig.prepare(20)?;
                rig.exchange()?;
                rig.analyze_published()?;
                let rows = self.estimated_rows(&mut rig.session, &rig.fact.name, Rig::DAY)?;
                expect("the partition's estimated rows", rows, Some(20))
            }),
            Assumption::probed(
                "an exchange gives way to an open transaction, and can be tried again",
                |rig| {
                    rig.prepare(3)?;
                    rig.exchange_yields_to("SELECT COUNT(*) FROM {fact}")?;
                    rig.exchange()?;
                    rig.gives("SELECT COUNT(*) FROM {fact}", 3)
                },
            ),
            Assumption::probed("a bulk load does not cut a value without a warning", cut_value_is_reported),
            Assumption::probed("KILL QUERY ends a running statement", |rig| {
                rig.prepare(3)?;
                expect_error(rig.run_cancelled("SELECT n FROM {stage} WHERE SLEEP(n)"), QUERY_INTERRUPTED)
            }),
        ];
        if !self.can().has_innodb {
            all[2].test = Test::Unneeded("here it does not wait for readers");
        }
        if self.is_galera {
            all[2].test =
                Test::Unneeded("on Galera, LOCK TABLES waits for it, and otherwise it gets an error");
        }
        if !self.can().has_careful_bulk_load {
            all[3].test = Test::Unneeded("the loader checks each value, and the stage's counts and sums");
        }
        if self.can().has_innodb {
            all.push(Assumption::probed(
                "a deleted row outlasts a snapshot from before its deletion",
                |rig| self.watch_canary(rig, true),
            ));
            all.push(Assumption::probed("a deleted row goes once no older snapshot is open", |rig| {
                self.watch_canary(rig, false)
            }));
        }
        if self.capabilities().ignores_last_spaces {
            let why = "no collation here does that, so keys that differ only so are rejected, and such groups are one";
            all.push(Assumption::untried("a space at the end tells keys and groups apart", why));
        }
        all
    }

    fn reads_one_partition(&self, database: &Database, query: &Query) -> Result<bool> {
        // EXPLAIN leaves a note, which would count as a warning. No later statement gets this session.
        let mut session = database.session()?;
        session.begin_until_dropped()?;
        session.execute("SET SESSION sql_notes = 0")?;
        if !self.can().has_innodb {
            let plan = session.texts(&Query::new(format!("EXPLAIN {}", query.sql), vec![LongText]))?.concat();
            let read = plan.split_once("partitions(p").and_then(|(_, rest)| rest.split_once(')'));
            return Ok(read.is_some_and(|(position, _)| position.parse::<u32>().is_ok()));
        }
        let form = if self.is_mariadb() { "PARTITIONS" } else { "FORMAT=TRADITIONAL" };
        let plan = Query::new(format!("EXPLAIN {form} {}", query.sql), vec![LongText; 4]);
        let counts = session
            .collect(&plan, |row| Some(row[3].as_text().map_or(0, |names| names.split(',').count())))?;
        Ok(counts == [1])
    }

    /// CHECK TABLE walks every index, and compares its entries with the table's rows.
    fn check_indexes(&self, session: &mut Session, table: &str) -> Result<()> {
        let check = Query::new(format!("CHECK TABLE {}", self.table(table)), vec![LongText; 4]);
        let said = session.collect(&check, |row| Some(row[3].to_string()))?;
        expect(&check.sql, said.join("; ").as_str(), "OK")
    }

    fn estimated_rows(&self, session: &mut Session, table: &str, day: NaiveDate) -> Result<Option<i64>> {
        let sql = format!(
            "SELECT TABLE_ROWS FROM information_schema.PARTITIONS \
             WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = {} AND PARTITION_NAME = {}",
            self.literal(table.into()),
            self.literal(Partition::ending(DateRange::day(day).end).name.as_str().into())
        );
        session.integer(&Query::new(sql, vec![Bigint]))
    }
}

impl Mysql {
    /// The snapshot guard rests on both outcomes. A snapshot is taken before the canary's deletion if `is_older`, and
    /// otherwise after it.
    fn watch_canary(self, rig: &mut Rig, is_older: bool) -> Result<()> {
        let database = rig.session.database;
        let table = rig.stage.clone();
        rig.run(&format!(
            "CREATE TABLE {{stage}} ({} BIGINT PRIMARY KEY) ENGINE=InnoDB",
            self.name(CANARY_KEY)
        ))?;
        let take_snapshot = || {
            let mut reader = database.session()?;
            reader.begin_until_dropped()?;
            let statements = [
                "COMMIT",
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
                "START TRANSACTION WITH CONSISTENT SNAPSHOT",
            ];
            statements.iter().try_for_each(|sql| reader.execute(sql).map(drop)).map(|()| reader)
        };
        let older = is_older.then(take_snapshot).transpose()?;
        let key = self.bury_canary(&mut rig.session, &table)?;
        let _reader = older.map_or_else(take_snapshot, Ok)?;
        let patience = if is_older { PURGE_TIME } else { PURGE_TIME * 6 };
        let start = Instant::now();
        while start.elapsed() < patience {
            if self.is_purged(&mut rig.session, &table, key)? {
                return if is_older {
                    Err(Error::found("the row was purged under an open snapshot"))
                } else {
                    Ok(())
                };
            }
            database.settings.interrupt.sleep(Duration::from_millis(50))?;
        }
        if is_older {
            return Ok(());
        }
        Err(Error::busy(format!(
            "it was still there after {} s, so another session's snapshot may be open; meanwhile loads copy their rows in",
            patience.as_secs()
        )))
    }
}

fn cut_value_is_reported(rig: &mut Rig) -> Result<()> {
    rig.create_stage()?;
    let row = [Rig::DAY.into(), 1.into(), "12345".into()];
    match rig.session.load_all(&rig.fact.stage(&rig.stage), [row].into_iter()) {
        Ok(_) => Err(Error::found("five letters went into a varchar(4) without a warning")),
        // INSERT refuses the value; LOAD DATA cuts it, and warns.
        Err(error) if error.code == Some(1406) || error.shows(Symptom::Warning) => Ok(()),
        Err(error) => Err(error),
    }
}

//! What `selftest` tries on Oracle: each belief that a load depends on, and each way that it falls back to.

mod fallbacks;
mod layouts;
mod values;

use std::time::Duration;

use chrono::NaiveDate;

use super::Oracle;
use super::sql::{block, text};
use crate::db::probe::{Assumption, Probes, Rig, expect, expect_busy, expect_error};
use crate::db::{Database, Dialect, Query, Session, Statistics};
use crate::error::{Error, ErrorKind, Result};
use crate::model::ColumnType::{self, Bigint, LongText, Timestamp};

const PARTITIONS: &str =
    "SELECT COUNT(*) FROM all_tab_partitions WHERE table_owner = {owner} AND table_name = {table}";
const UNUSABLE_INDEXES: &str = "SELECT COUNT(*) FROM all_indexes i \
    LEFT JOIN all_ind_partitions p ON p.index_owner = i.owner AND p.index_name = i.index_name \
    WHERE i.table_owner = {owner} AND i.table_name = {table} AND 'UNUSABLE' IN (i.status, p.status)";
/// LAST_ANALYZED holds whole seconds.
const NEXT_SECOND: Duration = Duration::from_millis(1100);

/// Beliefs that one user on one server cannot try, and what it would take.
const UNTRIED: [(&str, &str); 2] = [
    ("a segment stays in its tablespace when exchanged", "it takes a second tablespace"),
    ("a DBMS_LOCK lock outlasts the DDL of a client that has died", "it takes cutting the network"),
];

impl Oracle {
    /// The dictionary must give this integer for the table.
    fn lists(&self, session: &mut Session, table: &str, sql: &str, expected: i64) -> Result<()> {
        let query = self.about(table, sql, &[Bigint]);
        expect(&query.sql, session.integer(&query)?, Some(expected))
    }

    /// A column of ALL_TAB_PARTITIONS for the partition that holds `day`.
    fn of_partition(
        &self,
        session: &mut Session,
        table: &str,
        day: NaiveDate,
        (column, kind): (&str, ColumnType),
    ) -> Result<Query> {
        let missing = || Error::found(format!("the dictionary lists no partition for {day}"));
        let state = session.describe(table)?.unwrap_or_default();
        let partition = self.partition_holding(session, table, &state, day)?.ok_or_else(missing)?;
        let sql = format!(
            "SELECT {column} FROM all_tab_partitions \
             WHERE table_owner = {{owner}} AND table_name = {{table}} AND partition_name = {{partition}}"
        );
        Ok(self.about_partition(table, &partition, &sql, &[kind]))
    }

    fn exchanges(&self) -> Vec<Assumption<'_>> {
        vec![
            Assumption::probed("an exchange ignores disabled keys, and swaps the data object ids", |rig| {
                rig.prepare(3)?;
                rig.exchange_and_compare()?;
                rig.gives("SELECT COUNT(*) FROM {fact}", 3)
            }),
            Assumption::probed("an empty stage has a data object id, and can be exchanged", |rig| {
                rig.prepare(0)?;
                rig.exchange_and_compare()
            }),
            Assumption::probed(
                "indexes pair off by kind and compression, not by name, and a global one needs no twin",
                |rig| {
                    for (suffix, rest) in [("local", "(d, n) COMPRESS 1 LOCAL"), ("global", "(n, t)")] {
                        let name = self.table(&format!("{}_{suffix}", rig.fact.name));
                        rig.run(&format!(
                            "CREATE UNIQUE INDEX {name} ON {{fact}} {rest}{}",
                            self.own_tablespace()
                        ))?;
                    }
                    rig.prepare(3)?;
                    rig.exchange()?;
                    self.check_indexes(&mut rig.session, &rig.fact.name)
                },
            ),
            Assumption::probed(
                "FOR EXCHANGE takes physical attributes before it, and copies no keys",
                |rig| {
                    let storage = format!("SEGMENT CREATION IMMEDIATE PCTFREE 7{}", self.own_tablespace());
                    rig.run(&format!("CREATE TABLE {{stage}} {storage} FOR EXCHANGE WITH TABLE {{fact}}"))?;
                    let free =
                        "SELECT pct_free FROM all_tables WHERE owner = {owner} AND table_name = {table}";
                    self.lists(&mut rig.session, &rig.stage, free, 7)?;
                    let keys = "SELECT COUNT(*) FROM all_constraints \
                            WHERE owner = {owner} AND table_name = {table} AND constraint_type IN ('P', 'U', 'R')";
                    self.lists(&mut rig.session, &rig.stage, keys, 0)
                },
            ),
            Assumption::probed("uncommitted changes block an exchange", |rig| {
                rig.prepare(3)?;
                rig.exchange_yields_to("INSERT INTO {fact} (d, n) VALUES ({day}, 9)")
            }),
            Assumption::probed("an open query does not block an exchange", |rig| {
                rig.prepare(1)?;
                rig.exchange()?;
                // More rows than one fetch brings, so that the cursor is still open at the first.
                let query =
                    rig.query("SELECT f.n FROM {fact} f, (SELECT 1 FROM dual CONNECT BY LEVEL <= 2000) many");
                let exchange = rig.exchange_statement();
                let mut attempt = None;
                rig.session.database.session()?.query(&query, |_| {
                    attempt.get_or_insert_with(|| rig.session.execute_anyway(&exchange));
                    Ok(())
                })?;
                match attempt {
                    Some(Err(error)) if error.kind == ErrorKind::Busy => {
                        Err(Error::found("the exchange was blocked"))
                    }
                    Some(result) => result.map(drop),
                    None => Err(Error::found("the exchanged row was not there")),
                }
            }),
        ]
    }

    fn partitions_and_statistics(&self) -> Vec<Assumption<'_>> {
        vec![
            Assumption::probed("LOCK TABLE creates an interval partition, and is safe to repeat", |rig| {
                (0..2).try_for_each(|_| {
                    rig.add_partition()?;
                    self.lists(&mut rig.session, &rig.fact.name, PARTITIONS, 2)
                })
            }),
            Assumption::probed(
                "an interval partition holds one interval, even with no neighbour below it",
                |rig| {
                    rig.add_partition()?;
                    rig.run("INSERT INTO {fact} (d, n) VALUES ({day} - 1, 1)")?;
                    rig.gives("SELECT COUNT(*) FROM {partition}", 0)
                },
            ),
            Assumption::probed(
                "a stage analyzed like its table is not read again for table-wide statistics",
                |rig| self.statistics_are_incremental(rig),
            ),
            Assumption::probed("the dictionary shows whether statistics are incremental or locked", |rig| {
                expect("a new table's statistics", &rig.swap().state.statistics, &Statistics::Free)?;
                rig.run(&block([format!("DBMS_STATS.LOCK_TABLE_STATS({})", self.subject(&rig.fact.name))]))?;
                rig.describe()?;
                expect("its locked statistics", &rig.swap().state.statistics, &Statistics::Locked)
            }),
        ]
    }

    fn statistics_are_incremental(&self, rig: &mut Rig) -> Result<()> {
        let moment = |session: &mut Session, query| session.collect(&query, |row| Some(row[0].to_string()));
        rig.prepare(3)?;
        let sql = "SELECT last_analyzed FROM all_tables WHERE owner = {owner} AND table_name = {table}";
        let of_stage = moment(&mut rig.session, self.about(&rig.stage, sql, &[Timestamp]))?;
        rig.exchange()?;
        rig.session.database.settings.interrupt.sleep(NEXT_SECOND)?;
        rig.analyze_published()?;
        let session = &mut rig.session;
        let fact = &rig.fact.name;
        let query = self.of_partition(session, fact, Rig::DAY, ("last_analyzed", Timestamp))?;
        expect("the partition's LAST_ANALYZED", moment(session, query)?, of_stage)?;
        self.lists(
            session,
            fact,
            "SELECT num_rows FROM all_tables WHERE owner = {owner} AND table_name = {table}",
            3,
        )?;
        let merged = "SELECT COUNT(*) FROM all_tab_col_statistics \
                      WHERE owner = {owner} AND table_name = {table} AND column_name = 'N' AND notes LIKE '%INCREMENTAL%'";
        self.lists(session, fact, merged, 1)
    }

    /// The assumptions that only this strategy depends on.
    fn of_strategy(&self) -> Vec<Assumption<'_>> {
        let mut all = Vec::new();
        if self.lands_rows() {
            all.push(Assumption::probed("an APPEND insert into a stage takes the direct path", |rig| {
                rig.create_stage()?;
                let insert = rig.sql("INSERT /*+ APPEND */ INTO {stage} (d, n) SELECT {day}, 1 FROM dual");
                let direct = planned(rig.session.database, &insert, "LOAD AS SELECT")?;
                expect("LOAD AS SELECT steps in the plan", direct.len(), 1)
            }));
        }
        if self.physical.parallel > 1 {
            all.push(Assumption::probed(
                "NOPARALLEL resets the degree that an index was built with",
                |rig| {
                    rig.prepare(3)?;
                    let sql = "SELECT COUNT(*) FROM all_indexes \
                           WHERE table_owner = {owner} AND table_name = {table} AND TRIM(degree) = '1'";
                    self.lists(&mut rig.session, &rig.stage, sql, 1)
                },
            ));
        }
        all
    }

    fn semantics(&self) -> Vec<Assumption<'_>> {
        vec![
            Assumption::probed(
                "plain names are stored in upper case, and reserved words work in quotes",
                |rig| {
                    rig.run(r#"CREATE TABLE {stage} (plain INT, "DATE" INT, "LEVEL" INT, "COMMENT" INT, "SIZE" INT, "NUMBER" INT)"#)?;
                    let sql = "SELECT COUNT(*) FROM all_tab_columns \
                           WHERE owner = {owner} AND table_name = {table} AND column_name = 'PLAIN'";
                    self.lists(&mut rig.session, &rig.stage, sql, 1)
                },
            ),
            Assumption::probed("too many digits give ORA-01438, and too many letters ORA-12899", |rig| {
                expect_error(rig.run("INSERT INTO {fact} (d, n) VALUES ({day}, 10000000000)"), 1438)?;
                expect_error(rig.run("INSERT INTO {fact} (d, n, t) VALUES ({day}, 1, '12345')"), 12_899)
            }),
            Assumption::probed(
                "a row locked by a second connection stays locked through the first one's DDL",
                |rig| {
                    rig.run("INSERT INTO {fact} (d, n) VALUES ({day}, 1)")?;
                    let lock = rig.query("SELECT n FROM {fact} FOR UPDATE NOWAIT");
                    rig.session.database.session()?.transaction(|holder| {
                        holder.integer(&lock)?;
                        rig.run("CREATE TABLE {stage} (n INT)")?;
                        expect_busy("a second locker", rig.session.query_anyway(&lock, &mut |_| Ok(())))
                    })
                },
            ),
            Assumption::probed("a cancelled call gives ORA-01013", |rig| {
                let sleep = "BEGIN FOR i IN 1 .. 100 LOOP DBMS_SESSION.SLEEP(0.1); END LOOP; END;";
                expect_error(rig.run_cancelled(sleep), 1013)
            }),
        ]
    }
}

/// The options of each step of this kind in the statement's plan. Its rows in PLAN_TABLE are never committed.
fn planned(database: &Database, sql: &str, operation: &str) -> Result<Vec<String>> {
    let mut session = database.session()?;
    session.begin_until_dropped()?;
    session.execute(&format!("EXPLAIN PLAN SET STATEMENT_ID = 'flatload selftest' FOR {sql}"))?;
    let sql = format!(
        "SELECT options FROM plan_table WHERE statement_id = 'flatload selftest' AND operation = {}",
        text(operation)
    );
    session.collect(&Query::new(sql, vec![LongText]), |row| Some(row[0].to_string()))
}

impl Probes for Oracle {
    fn assumptions(&self) -> Vec<Assumption<'_>> {
        let probed = [
            self.exchanges(),
            self.fallbacks(),
            self.layouts(),
            self.partitions_and_statistics(),
            self.of_strategy(),
            self.semantics(),
            self.values(),
        ];
        probed
            .into_iter()
            .flatten()
            .chain(UNTRIED.map(|(claim, why)| Assumption::untried(claim, why)))
            .collect()
    }

    fn reads_one_partition(&self, database: &Database, query: &Query) -> Result<bool> {
        let scans = planned(database, &query.sql, "PARTITION RANGE")?;
        Ok(!scans.is_empty() && scans.iter().all(|options| options == "SINGLE"))
    }

    fn check_indexes(&self, session: &mut Session, table: &str) -> Result<()> {
        let unusable = session.integer(&self.about(table, UNUSABLE_INDEXES, &[Bigint]))?;
        expect(&format!("unusable indexes and index partitions of {table}"), unusable, Some(0))
    }

    fn estimated_rows(&self, session: &mut Session, table: &str, day: NaiveDate) -> Result<Option<i64>> {
        let query = self.of_partition(session, table, day, ("num_rows", Bigint))?;
        session.integer(&query)
    }
}

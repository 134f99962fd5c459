//! Exchanges with tables that a DBA has made: with constraints, subpartitions or compression.

use crate::db::oracle::Oracle;
use crate::db::probe::{Assumption, Probes, Rig, expect};
use crate::db::{Dialect, Segment};
use crate::error::Result;

const BY_HASH: &str = "SUBPARTITION BY HASH (n) SUBPARTITIONS 4";
const BY_LIST: &str = "SUBPARTITION BY LIST (n) \
    SUBPARTITION TEMPLATE (SUBPARTITION few VALUES (1, 2), SUBPARTITION rest VALUES (DEFAULT))";

impl Oracle {
    pub(super) fn layouts(&self) -> Vec<Assumption<'_>> {
        vec![
            Assumption::probed(
                "a stage with a table's checks and foreign keys is exchanged, and then loses them",
                |rig| {
                    // The parent's name sorts after those of the tables that refer to it, so that they are dropped
                    // first.
                    let parent = self.table(&format!("{}_parent", rig.stage));
                    rig.run(&format!(
                        "CREATE TABLE {parent} (n NUMBER(10) PRIMARY KEY){}",
                        self.own_tablespace()
                    ))?;
                    for n in 1..=3 {
                        rig.run(&format!("INSERT INTO {parent} (n) VALUES ({n})"))?;
                    }
                    rig.run(&format!(
                        "ALTER TABLE {{fact}} ADD FOREIGN KEY (n) REFERENCES {parent} (n) ENABLE NOVALIDATE"
                    ))?;
                    rig.run("ALTER TABLE {fact} ADD CHECK (n > 0)")?;
                    self.exchange_constrained(rig, 2)
                },
            ),
            Assumption::probed("a key that is DISABLE VALIDATE on both sides allows an exchange", |rig| {
                rig.run("ALTER TABLE {fact} ADD UNIQUE (d, n, t) DISABLE VALIDATE")?;
                self.exchange_constrained(rig, 1)
            }),
            Assumption::probed(
                "a stage with hash partitions is exchanged with a partition's subpartitions",
                |rig| self.exchange_composite(rig, BY_HASH),
            ),
            Assumption::probed(
                "a stage with list partitions is exchanged with a partition's subpartitions",
                |rig| self.exchange_composite(rig, BY_LIST),
            ),
            Assumption::probed("a compressed partition is still compressed after an exchange", |rig| {
                self.make_fact_anew(rig, Some("BASIC".into()), "")?;
                rig.prepare(3)?;
                rig.exchange_and_compare()?;
                let housing = self.housing_of(&mut rig.session.database.session()?, rig.swap())?;
                let compression = housing.and_then(|housing| housing.segment.compression);
                expect("the partition's compression", compression, Some("BASIC".into()))
            }),
        ]
    }

    fn exchange_constrained(&self, rig: &mut Rig, count: usize) -> Result<()> {
        rig.prepare(3)?;
        rig.run_all(self.mirrors(rig.swap()))?;
        rig.exchange_and_compare()?;
        let drops = self.drop_mirrors(&mut rig.session, &rig.stage)?;
        expect("the stage's constraints", drops.len(), count)?;
        rig.run_all(drops)?;
        rig.gives("SELECT COUNT(*) FROM {partition}", 3)
    }

    /// The rows come with their indexes, and go again without them.
    fn exchange_composite(&self, rig: &mut Rig, subpartitions: &str) -> Result<()> {
        self.make_fact_anew(rig, None, subpartitions)?;
        let foreseen = rig.swap().state.housing.subpartitions.len();
        rig.prepare(3)?;
        expect("the new partition's subpartitions", rig.swap().state.housing.subpartitions.len(), foreseen)?;
        rig.exchange_and_compare()?;
        self.check_indexes(&mut rig.session, &rig.fact.name)?;
        rig.gives("SELECT COUNT(*) FROM {partition} WHERE n = 2", 1)?;
        rig.run_all(self.exchange_without_indexes(rig.swap()).sql)?;
        self.repair_twice(rig)
    }

    fn make_fact_anew(&self, rig: &mut Rig, compression: Option<String>, subpartitions: &str) -> Result<()> {
        rig.run_all([self.drop_table(&rig.fact.name)])?;
        rig.run(&format!(
            "CREATE TABLE {{fact}} (d DATE NOT NULL, n NUMBER(10) NOT NULL, t VARCHAR2(4 CHAR)){} \
             PARTITION BY RANGE (d) INTERVAL (NUMTODSINTERVAL(1, 'DAY')) {subpartitions} \
             (PARTITION p_first VALUES LESS THAN (TO_DATE('2024-01-01', 'YYYY-MM-DD')))",
            self.dense_storage(&Segment { tablespace: None, compression }, "")
        ))?;
        rig.run_all(self.create_index(&rig.fact, &rig.fact.indexes[0]))?;
        rig.describe()
    }
}

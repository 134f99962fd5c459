//! The ways that a load takes when the server refuses a stage or an exchange.

use super::UNUSABLE_INDEXES;
use crate::db::oracle::Oracle;
use crate::db::probe::{Assumption, Probes, Rig};
use crate::db::{Dialect, Publisher, Table};
use crate::error::{Error, Result};

impl Oracle {
    pub(super) fn fallbacks(&self) -> Vec<Assumption<'_>> {
        vec![
            Assumption::probed(
                "a stage that lacks an index is exchanged without them, and they are rebuilt",
                |rig| {
                    rig.add_partition()?;
                    rig.create_stage()?;
                    rig.run("INSERT INTO {stage} (d, n) VALUES ({day}, 1)")?;
                    self.refuses_exchange(rig)?;
                    rig.run_all(self.exchange_without_indexes(rig.swap()).sql)?;
                    self.lists(&mut rig.session, &rig.fact.name, UNUSABLE_INDEXES, 1)?;
                    self.repair_twice(rig)?;
                    rig.gives("SELECT COUNT(*) FROM {fact} WHERE n = 1", 1)
                },
            ),
            Assumption::probed(
                "a stage that cannot be exchanged is copied in, and the former rows are kept",
                |rig| {
                    rig.prepare(3)?;
                    rig.run("INSERT INTO {fact} (d, n) VALUES ({day}, 9)")?;
                    rig.run("ALTER TABLE {stage} ADD (unlike NUMBER(1))")?;
                    self.refuses_exchange(rig)?;
                    let former = format!("{}_former", rig.stage);
                    rig.run_all([self.create_former(rig.swap(), &former)])?;
                    rig.run_as_one(&self.copy_into_partition(rig.swap(), Some(&former)))?;
                    rig.gives("SELECT SUM(n) FROM {fact}", 6)?;
                    rig.gives(&format!("SELECT SUM(n) FROM {}", self.table(&former)), 9)
                },
            ),
            Assumption::probed("a partition's rows can be moved to an archive without an exchange", |rig| {
                rig.prepare(0)?;
                rig.run("INSERT INTO {fact} (d, n) VALUES ({day}, 9)")?;
                rig.run_as_one(&self.emptying(rig.swap(), Some(&rig.stage)))?;
                rig.gives("SELECT COUNT(*) FROM {fact}", 0)?;
                rig.gives("SELECT SUM(n) FROM {stage}", 9)
            }),
            Assumption::probed("a plain table can be the stage of a table that flatload made", |rig| {
                rig.add_partition()?;
                rig.run_all(
                    self.create_table(&Table { primary_key: Vec::new(), ..rig.fact.stage(&rig.stage) }),
                )?;
                rig.fill_stage(3)?;
                rig.run_all(self.exchange_without_indexes(rig.swap()).sql)?;
                rig.gives("SELECT COUNT(*) FROM {partition}", 3)
            }),
        ]
    }

    fn refuses_exchange(&self, rig: &mut Rig) -> Result<()> {
        match rig.exchange() {
            Ok(()) => Err(Error::found("a stage that is unlike the table was exchanged")),
            Err(error) if self.is_refusal(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The second time is that of a command which finishes a dead run.
    pub(super) fn repair_twice(&self, rig: &mut Rig) -> Result<()> {
        let repairs = self.index_repairs(&mut rig.session.database.session()?, rig.swap())?;
        rig.run_all([repairs.clone(), repairs].concat())?;
        self.check_indexes(&mut rig.session, &rig.fact.name)
    }
}

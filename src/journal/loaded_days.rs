//! The days that a warehouse has loaded.

use super::Journal;
use crate::db::Session;
use crate::error::Result;
use crate::model::{DateRange, Days, Warehouse};

impl Journal {
    /// Those of the `days` on which any of the warehouse's tables is loaded.
    pub fn days_with_any_load(
        &self,
        session: &mut Session,
        warehouse: &Warehouse,
        days: DateRange,
    ) -> Result<Days> {
        let mut loaded = Vec::new();
        for table in warehouse.loaded_tables() {
            loaded.extend(
                self.current_loads(session, table, days)?.iter().map(|load| DateRange::day(load.day)),
            );
        }
        Ok(Days::union(loaded))
    }
}

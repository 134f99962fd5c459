//! The sizes and partitions that the server shows now.

use crate::db::health::Storage;
use crate::db::{Session, Table, tables};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::Watermarks;
use crate::model::{FIRST_DAY, Period};
use crate::tools::report::history::History;
use crate::tools::report::space::{Catalogue, Stored};

pub fn read(
    target: Target,
    session: &mut Session,
    history: &History,
    watermarks: &Watermarks,
) -> Result<Catalogue> {
    let Target { warehouse, journal, .. } = target;
    let backend = &target.database.backend;
    let mut catalogue =
        Catalogue { partition_limit: backend.capabilities().partition_limit, ..Catalogue::default() };
    let is_maintained = watermarks.maintained_until > FIRST_DAY;
    for table in tables::all(warehouse) {
        let name = warehouse.declared_name(&table.name);
        let storage = target.database.health()?.storage(session, &table.name)?;
        let rows = history.stocks.iter().filter(|stock| stock.table == name).map(|stock| stock.rows()).sum();
        let stored =
            stored(&table, &storage, rows, is_maintained && backend.capabilities().merges_partitions);
        if stored.bytes == 0 && rows > 0 {
            catalogue
                .notes
                .push(format!("the server has no size for {name}; `flatload maintain` gathers it"));
        }
        catalogue.tables.insert(name.to_owned(), stored);
    }
    for table in journal.tables.all() {
        catalogue.journal_bytes += target.database.health()?.storage(session, &table.name)?.size.bytes;
    }
    for prefix in [journal.namespace.stages(), journal.namespace.work_tables()] {
        for stage in backend.tables_starting(session, &prefix)? {
            catalogue.kept_bytes += target.database.health()?.storage(session, &stage)?.size.bytes;
        }
    }
    Ok(catalogue)
}

fn stored(table: &Table, storage: &Storage, rows: u64, is_merged: bool) -> Stored {
    // The partitions that are made ahead take room, and have no rows to account for it.
    let empty = storage.partitions.iter().filter(|partition| partition.size.rows == 0);
    let empty: u64 = empty.map(|partition| partition.size.bytes).sum();
    let filled =
        if storage.size.rows == 0 { storage.size.bytes } else { storage.size.bytes.saturating_sub(empty) };
    let layout =
        if storage.partitions.is_empty() || table.has_wide_partitions { None } else { table.layout.as_ref() };
    let gains = layout.map(|layout| {
        let period = if is_merged && layout.period == Period::Day { Period::Month } else { layout.period };
        (period, storage.segments() / storage.partitions.len())
    });
    Stored {
        bytes: storage.size.bytes,
        bytes_a_row: if rows == 0 { 0.0 } else { filled as f64 / rows as f64 },
        partitions: storage.segments(),
        gains,
    }
}

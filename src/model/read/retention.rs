//! Reads a table's `retention`.

use super::names::MAX_LENGTH;
use crate::error::Result;
use crate::model::document::{Key, OrTable};
use crate::model::keys::table::RetentionKeys;
use crate::model::{Age, Retention};

pub fn read(retention: &Key<OrTable<Age, RetentionKeys>>, table: &str) -> Result<Option<Retention>> {
    let Some(given) = retention.get() else { return Ok(None) };
    let retention = match &given.value {
        OrTable::Short(age) => Retention { keep: age.value, archive: false },
        OrTable::Table(keys) => Retention { keep: keys.keep.value, archive: keys.archive.is_true() },
    };
    let longest_name = MAX_LENGTH - Retention::ARCHIVE.len() - "YYYYMMDD".len();
    if retention.archive && table.chars().count() > longest_name {
        let help = format!("a table that is archived has a name of at most {longest_name} characters");
        return Err(given.key_error("the archive tables' names would be too long", help));
    }
    Ok(Some(retention))
}

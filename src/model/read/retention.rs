//! A table's `retention`, and other ages.

use super::names::MAX_LENGTH;
use crate::error::Result;
use crate::model::document::{Node, Section};
use crate::model::keys::table::RETENTION;
use crate::model::{Age, Retention};

pub fn read(table: &Section) -> Result<Option<Retention>> {
    table.read("retention", |node| {
        if !node.is_table() {
            return Ok(Retention { keep: age(node)?, archive: false });
        }
        let section = node.table(&RETENTION)?;
        let archive = section.read("archive", Node::flag)?.unwrap_or(false);
        let room = MAX_LENGTH - Retention::ARCHIVE.len() - "YYYYMMDD".len();
        if archive && table.node.key.chars().count() > room {
            let help = format!("a table that is archived has a name of at most {room} characters");
            return Err(node.key_error("the archive tables' names would be too long", help));
        }
        Ok(Retention { keep: age(section.need("keep", "\"13 months\"")?)?, archive })
    })
}

pub fn age(node: &Node) -> Result<Age> {
    let text = node.scalar()?;
    Age::parse(&text).ok_or_else(|| {
        let help = "write a count with its unit, such as \"90 days\", \"13 months\" or \"10 years\"";
        node.error(format!("`{}` cannot be `{text}`", node.key), help)
    })
}

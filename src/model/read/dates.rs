//! The keys that say how dates are written, and those whose value is a day.

use chrono::NaiveDate;

use crate::error::Result;
use crate::model::document::{Node, Section};
use crate::model::keys::column::CENTURIES;
use crate::model::{DateFormat, DateStyle, Value};

/// Each format of a list is tried on each value.
const MAX_FORMATS: usize = 16;

pub fn style(section: &Section) -> Result<DateStyle> {
    Ok(DateStyle {
        formats: section.read("date_format", formats)?.unwrap_or_default(),
        century_starts: section.read("century_starts", |node| node.number(CENTURIES))?,
    })
}

fn formats(list: &Node) -> Result<Vec<DateFormat>> {
    if !(1..=MAX_FORMATS).contains(&list.items().len()) {
        return Err(
            list.error(format!("a list has 1 to {MAX_FORMATS} formats"), "write one such as \"%d/%m/%Y\"")
        );
    }
    let mut formats: Vec<DateFormat> = Vec::new();
    for node in list.items() {
        let format =
            DateFormat::parse(&node.text()?).map_err(|mistake| node.error(mistake.problem, mistake.help))?;
        for earlier in &formats {
            if let Some(text) = format.text_read_otherwise_by(earlier) {
                return Err(node.error(
                    format!("`{}` and `{}` read `{text}` in different ways", earlier.text, format.text),
                    "keep one; for files of the other kind, pass theirs in a variable, as in \"${DATES:-%d/%m/%Y}\"",
                ));
            }
        }
        formats.push(format);
    }
    Ok(formats)
}

pub fn day(node: &Node) -> Result<NaiveDate> {
    let text = node.scalar()?;
    Value::iso_date(&text).ok_or_else(|| node.error(format!("`{text}` is no day"), "write it as 2024-03-25"))
}

//! Which columns the input must bring, and the line that declares each.

use super::found::Found;
use super::toml::{Lines, comment, line, quoted};
use super::write::inline;
use crate::db::{Fill, FoundColumn};
use crate::model::{Column, ColumnType, OWN_PREFIX};

/// Why the input should not bring a column, or cannot.
pub fn why_left_out(table: &Found, column: &FoundColumn) -> Option<String> {
    let why = match &column.fill {
        Fill::Generated(_) => "the server computes it".into(),
        Fill::Counter => "the server numbers it".into(),
        Fill::Default(sql) if column.fill.varies() => format!("its default is {sql}"),
        _ if column.name.to_lowercase().starts_with(OWN_PREFIX) => {
            return Some("it is flatload's own, for a setting that the table does not show".into());
        }
        _ if table.unnamed.contains(&column.name) => "a warehouse file cannot spell its name".into(),
        _ if column.kinds.is_empty() => format!("flatload has no type for {}", column.stored),
        _ => return None,
    };
    Some(match &column.fill {
        Fill::Nothing if column.nullable => format!("{why}, so it is NULL in every row that flatload loads"),
        Fill::Nothing => format!("{why}; GIVE IT A DEFAULT, or no row can be loaded"),
        _ => why,
    })
}

pub fn left_out(column: &FoundColumn, why: &str) -> Lines {
    comment(&format!("`{}` is left out: {why}", column.name))
}

/// The line that declares a column. A column of a key is required without saying so.
pub fn declare(found: &FoundColumn, column: &Column, is_in_key: bool, scd: Option<u8>) -> Lines {
    let kind = quoted(&column.kind.to_string());
    let mut remarks = Vec::new();
    let mut more = Vec::from_iter((!found.nullable && !is_in_key).then(|| ("required", true.into())));
    if let Some(scd) = scd {
        more.push(("scd", i64::from(scd).into()));
        remarks.push(format!("`previous_{}` keeps the value before", column.name));
    }
    if found.is_any_number {
        remarks.push(format!("{} has no size, so choose the type", found.stored));
    }
    if column.kind == ColumnType::Bool && found.takes(ColumnType::Int) {
        remarks.push("the sample has no value but 0 and 1; if others come, make it an int".into());
    }
    if let Fill::Default(sql) = &found.fill {
        remarks.push(format!("remove this line to have its default, {sql}"));
    }
    let value = if more.is_empty() { kind } else { inline([("type", kind)].into_iter().chain(more)) };
    line(&column.name, &value, &remarks.join("; "))
}

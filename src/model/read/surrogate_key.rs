//! Reads a dimension's `surrogate_key`: its name, and where its values come from.

use super::calendar;
use crate::error::Result;
use crate::model::document::{OrTable, Spanned, Table, advice};
use crate::model::keys::table::SurrogateKeyKeys;
use crate::model::{Column, ColumnType, Formula, History, Kind, folded};

pub type SurrogateKey = Spanned<OrTable<String, SurrogateKeyKeys>>;

pub fn name(given: &SurrogateKey) -> &str {
    match &given.value {
        OrTable::Short(name) => name,
        OrTable::Table(keys) => &keys.name,
    }
}

pub fn sequence(given: &SurrogateKey) -> Option<String> {
    given.table().and_then(|keys| keys.sequence.value())
}

/// Returns the formula that computes the key. Without one, keys count up or are drawn from a sequence.
pub fn formula(
    given: &SurrogateKey,
    natural_key: &[&Column],
    history: History,
    is_calendar: bool,
) -> Result<Option<Formula>> {
    let text = if let Some(keys) = given.table() {
        if keys.sequence.is_given() {
            keys.value.forbid("computes the key, and `sequence` draws it", "remove one of them")?;
            return Ok(None);
        }
        keys.value.need(keys.node(), "\"branch_id * 1000 + store_id\"")?.value.clone()
    } else if is_calendar
        && history == History::Overwrite
        && let [day] = natural_key
        && day.kind == ColumnType::Date
    {
        calendar::key_formula(&day.name)
    } else {
        return Ok(None);
    };
    if history != History::Overwrite {
        let problem = "each version of a type 2 member needs a key of its own";
        return Err(given.error(problem, "give only the key's name"));
    }
    let help = "write arithmetic on the natural key, such as \"branch_id * 1000 + store_id\"";
    let formula = Formula::parse(&text, &mut |name| key_column(name, natural_key))
        .map_err(|problem| given.error(problem.to_string(), help))?;
    if formula.kind != Kind::Number {
        return Err(given.error(format!("this gives {}, and a key is a number", formula.kind), help));
    }
    Ok(Some(formula))
}

fn key_column(name: &str, natural_key: &[&Column]) -> Result<(usize, ColumnType), String> {
    match natural_key.iter().position(|column| folded(&column.name) == folded(name)) {
        Some(position) => Ok((position, natural_key[position].kind)),
        None => {
            let advice = advice(name, natural_key.iter().map(|column| column.name.as_str()));
            Err(format!("`{name}` is no column of the `key`; {advice}"))
        }
    }
}

//! A source's `control`: where its expected count and sums are.

use super::fields::{Fields, header};
use super::source::Sources;
use super::{Shared, staging};
use crate::error::Result;
use crate::model::document::{Node, Section, advice};
use crate::model::keys::source::{CONTROL_FILE, CONTROL_QUERY};
use crate::model::{ColumnType, Control, Field, Source, Totals};

const TOTAL_SCALE: u8 = 12;

/// `columns` has the name of each column that is read straight from the input, and its field.
pub fn read(
    section: &Section,
    shared: &Shared,
    checked: &Source,
    columns: &[(&str, usize)],
) -> Result<Option<Box<Control>>> {
    let Some(node) = section.get("control") else { return Ok(None) };
    let is_query = node.entries()?.iter().any(|entry| entry.key == "query");
    let section = node.table(if is_query { &CONTROL_QUERY } else { &CONTROL_FILE })?;
    let field = |node: &Node, kind, required| Ok(Field { required, ..Field::new(&header(node)?, kind) });
    let mut fields = Vec::from_iter(section.read("rows", |node| field(node, ColumnType::Bigint, true))?);
    let (has_count, mut summed) = (!fields.is_empty(), Vec::new());
    for sum in section.entries("sums")? {
        let exact = columns.iter().filter(|(_, field)| checked.fields[*field].kind.is_exact_number());
        let (_, position) = exact.clone().find(|(name, _)| *name == sum.key).ok_or_else(|| {
            let problem = format!("`{}` is no integer or decimal column of the input", sum.key);
            sum.key_error(problem, advice(sum.key, exact.map(|(name, _)| *name)))
        })?;
        // Wider than the column, since a total counts rejected values too, and may have been added up in floats.
        let scale =
            if let ColumnType::Decimal { scale, .. } = checked.fields[*position].kind { scale } else { 0 };
        fields.push(field(
            &sum,
            ColumnType::Decimal { precision: 38, scale: scale.max(TOTAL_SCALE) },
            false,
        )?);
        summed.push(*position);
    }
    if fields.is_empty() {
        let help =
            "add rows = \"row_count\" or sums = { amount = \"total_amount\" }, naming the control's columns";
        return Err(node.key_error("this `control` checks nothing", help));
    }
    let totals = match section.get("query") {
        Some(query) => Totals::Query {
            query: staging::query(&section, query, shared, false)?,
            columns: fields.into_iter().map(|field| field.name).collect(),
        },
        None => {
            let date = section.read("date", |node| field(node, ColumnType::Date, true))?;
            let date_field = date.as_ref().map(|_| fields.len());
            fields.extend(date);
            let mut own = Fields::default();
            own.list = fields;
            let file = Source { date: date_field, ..Sources::only(&section).read(own, shared)? };
            let holds_many_days = checked.date.is_some() && !checked.is_dated;
            if holds_many_days && !file.is_dated && file.date.is_none() {
                let help = "put {date} in its path, or name its day's column in `date`";
                return Err(node.key_error(
                    "the input holds many days, and its control must give each day's totals",
                    help,
                ));
            }
            Totals::File(file.into())
        }
    };
    Ok(Some(Box::new(Control { totals, has_count, summed })))
}

//! Reads the keys that hold for all of a table's sources: `control`, the bounds on rows, `order_by` and `operation`.

use super::fields::typed_field;
use super::{Shared, control};
use crate::error::Result;
use crate::model::document::{OrTable, Spanned, advice};
use crate::model::keys::source::{OperationKeys, OrderByKey, TableWideKeys};
use crate::model::keys::values::InputNames;
use crate::model::{ColumnType, Field, Marking, Operation, Source, Tidying};

/// Completes the source of a dimension or a fact, which must have its key and know whether it holds changes.
///
/// `order_by` may stand in the source or, as `table_order`, in the table. `columns` has each column that is no lookup,
/// with the position of its field.
pub fn read(
    keys: &TableWideKeys,
    table_order: &OrderByKey,
    source: &mut Source,
    columns: &[(&str, usize)],
    shared: &Shared,
) -> Result<()> {
    source.min_rows = keys.min_rows.value();
    source.max_rows = keys.max_rows.value();
    if let Some(control) = keys.control.get() {
        source.control = Some(control::read(control, source, columns, shared)?.into());
    }
    if keys.order.order_by.is_given() {
        table_order.order_by.forbid("is in the source too", "remove one")?;
        order_by(&keys.order, source, columns)?;
    } else {
        order_by(table_order, source, columns)?;
    }
    if let Some(given) = keys.operation.get() {
        operation(given, source)?;
    }
    Ok(())
}

pub fn order_by(keys: &OrderByKey, source: &mut Source, columns: &[(&str, usize)]) -> Result<()> {
    let Some(given) = keys.order_by.get() else { return Ok(()) };
    if source.key.is_empty() {
        return Err(given.node.misplaced("picks one of the rows that share a key", "give the table a `key`"));
    }
    let position = match &given.value {
        OrTable::Short(name) => ordering_column(name, columns)?,
        OrTable::Table(keys) => {
            let from = keys.from.0.clone();
            let field = typed_field(&from[0], &keys.typed)?;
            source.fields.push(Field { from, ..field });
            source.fields.len() - 1
        }
    };
    if source.fields[position].kind == ColumnType::Double {
        return Err(
            given.error("a double is too inexact to order by", "use an integer, a decimal or a timestamp")
        );
    }
    source.fields[position].required = true;
    source.order_by = Some(position);
    Ok(())
}

fn ordering_column(given: &Spanned<String>, columns: &[(&str, usize)]) -> Result<usize> {
    let name = &given.value;
    if let Some((_, field)) = columns.iter().find(|(column, _)| column.to_lowercase() == name.to_lowercase())
    {
        return Ok(*field);
    }
    let advice = advice(name, columns.iter().map(|(column, _)| *column));
    let help = format!(
        "{}. For an input column that is not stored, write {{ from = \"{name}\", type = \"timestamp\" }}",
        advice.trim_end_matches('?')
    );
    Err(given.error(format!("there is no column `{name}`"), help))
}

fn operation(given: &Spanned<OrTable<InputNames, OperationKeys>>, source: &mut Source) -> Result<()> {
    if !source.holds_changes {
        return Err(given.key_error("only changes can mark what each row asks for", "add mode = \"changes\""));
    }
    let mut spellings: Vec<(String, Operation)> = Vec::new();
    for operation in [Operation::Insert, Operation::Update, Operation::Delete] {
        for mark in marks(given.table(), operation) {
            if spellings.iter().any(|(other, _)| other.eq_ignore_ascii_case(mark.trim())) {
                let help = "list the marks of `insert`, `update` and `delete`, each once";
                return Err(given.error(format!("the mark `{mark}` has two meanings"), help));
            }
            spellings.push((mark.trim().to_owned(), operation));
        }
    }
    let from = match &given.value {
        OrTable::Short(names) => &names.0,
        OrTable::Table(keys) => &keys.from.0,
    };
    source.operation = Some(Marking { field: source.fields.len(), spellings });
    source.fields.push(Field {
        tidying: Tidying { trim: true, case: None },
        from: from.clone(),
        ..Field::new(&from[0], ColumnType::LongText)
    });
    Ok(())
}

/// Returns the marks that the file lists for an operation, or else the usual ones.
fn marks(keys: Option<&OperationKeys>, operation: Operation) -> Vec<&str> {
    let (listed, usual) = match operation {
        Operation::Insert => (keys.and_then(|keys| keys.insert.get()), ["I", "insert"]),
        Operation::Update => (keys.and_then(|keys| keys.update.get()), ["U", "update"]),
        Operation::Delete => (keys.and_then(|keys| keys.delete.get()), ["D", "delete"]),
    };
    match listed {
        Some(marks) => marks.iter().map(|mark| mark.0.as_str()).collect(),
        None => usual.to_vec(),
    }
}

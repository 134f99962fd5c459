//! The input columns that say which rows count and what they ask for: `order_by` and `operation`.

use super::fields::{headers, typed};
use crate::error::Result;
use crate::model::document::{Node, Section, advice};
use crate::model::keys::column::ORDER;
use crate::model::keys::source::OPERATION;
use crate::model::{ColumnType, Field, Marking, Operation, Source, Tidying};

const OPERATIONS: [(&str, Operation, [&str; 2]); 3] = [
    ("insert", Operation::Insert, ["I", "insert"]),
    ("update", Operation::Update, ["U", "update"]),
    ("delete", Operation::Delete, ["D", "delete"]),
];

/// It may stand in the table or in its source. `columns` has the fields of those that are read straight from the input.
pub fn order_by(sections: [&Section; 2], source: &mut Source, columns: &[(&str, usize)]) -> Result<()> {
    let node = match sections.map(|section| section.get("order_by")) {
        [Some(node), Some(_)] => return Err(node.key_error("`order_by` is in the source too", "remove one")),
        [None, None] => return Ok(()),
        [Some(node), None] | [None, Some(node)] => node,
    };
    if source.key.is_empty() {
        return Err(
            node.key_error("`order_by` picks one of the rows that share a key", "give the table a `key`")
        );
    }
    let field = if node.is_table() {
        let section = node.table(&ORDER)?;
        let from = headers(section.need("from", "\"changed_at\"")?)?;
        source.fields.push(Field { name: from[0].clone(), from, ..typed(&section)? });
        source.fields.len() - 1
    } else {
        let name = node.text()?;
        let found = columns.iter().find(|(column, _)| column.to_lowercase() == name.to_lowercase());
        found.map(|(_, field)| *field).ok_or_else(|| {
            let help = format!(
                "{} For an input column that is not stored, write {{ from = \"{name}\", type = \"timestamp\" }}",
                advice(&name, columns.iter().map(|(column, _)| *column)).trim_end_matches('?').to_owned() + "."
            );
            node.error(format!("there is no column `{name}`"), help)
        })?
    };
    if source.fields[field].kind == ColumnType::Double {
        return Err(
            node.error("a double is too inexact to order by", "use an integer, a decimal or a timestamp")
        );
    }
    (source.fields[field].required, source.order_by) = (true, Some(field));
    Ok(())
}

pub fn operation(section: &Section, source: &mut Source, takes_changes: bool) -> Result<()> {
    source.holds_changes = takes_changes;
    let Some(node) = section.get("operation") else { return Ok(()) };
    if !takes_changes {
        return Err(node.key_error("only changes can mark what each row asks for", "add mode = \"changes\""));
    }
    let own = node.is_table().then(|| node.table(&OPERATION)).transpose()?;
    let from = headers(own.as_ref().map_or(Ok(node), |own| own.need("from", "\"op\""))?)?;
    let mut spellings: Vec<(String, Operation)> = Vec::new();
    for (key, operation, usual) in OPERATIONS {
        let given = own.as_ref().and_then(|own| own.get(key));
        let marks = given.map_or(Ok(usual.map(String::from).into()), |given| {
            given.items().iter().map(Node::scalar).collect::<Result<Vec<_>>>()
        })?;
        for mark in marks {
            if spellings.iter().any(|(other, _)| other.eq_ignore_ascii_case(mark.trim())) {
                let help = "list the marks of `insert`, `update` and `delete`, each once";
                return Err(node.error(format!("the mark `{mark}` has two meanings"), help));
            }
            spellings.push((mark.trim().to_owned(), operation));
        }
    }
    source.operation = Some(Marking { field: source.fields.len(), spellings });
    source.fields.push(Field {
        tidying: Tidying { trim: true, case: None },
        from: from.clone(),
        ..Field::new(&from[0], ColumnType::LongText)
    });
    Ok(())
}

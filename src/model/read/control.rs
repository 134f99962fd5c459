//! Reads a source's `control`, which says where its expected count and sums are.

use super::{Shared, files, input};
use crate::error::Result;
use crate::model::document::{Spanned, Table, advice};
use crate::model::keys::source::ControlKeys;
use crate::model::keys::values::InputName;
use crate::model::{ColumnType, Control, Field, MAX_PRECISION, Source, Supply, Totals};

/// A control's sum is read with at least this many decimals, since it may have been added up in floats.
const TOTAL_SCALE: u8 = 12;

/// `checked` is the source that the control speaks for, and `columns` has its columns with their fields' positions.
pub fn read(
    keys: &ControlKeys,
    checked: &Source,
    columns: &[(&str, usize)],
    shared: &Shared,
) -> Result<Control> {
    let mut fields = Vec::new();
    if let Some(rows) = keys.rows.get() {
        fields.push(Field { required: true, ..Field::new(&rows.0, ColumnType::Bigint) });
    }
    let mut summed = Vec::new();
    for sum in keys.sums.list() {
        let position = summed_field(sum, checked, columns)?;
        fields.push(Field::new(&sum.0, total_type(checked.fields[position].kind)));
        summed.push(position);
    }
    if fields.is_empty() {
        let help =
            "add rows = \"row_count\" or sums = { amount = \"total_amount\" }, naming the control's columns";
        return Err(keys.node().key_error("this `control` checks nothing", help));
    }
    let totals = match keys.query.query.get() {
        Some(sql) => {
            let why = "is for a control file, and this control has a `query`";
            keys.files.forbid_all(why, "remove one of them")?;
            keys.values.forbid_all(why, "remove the key")?;
            keys.date.forbid(why, "remove the key")?;
            let query = input::query(&keys.query, sql, shared, false)?;
            Totals::Query { query, columns: fields.into_iter().map(|field| field.name).collect() }
        }
        None => Totals::File(control_file(keys, fields, checked, shared)?.into()),
    };
    Ok(Control { totals, has_count: keys.rows.is_given(), summed })
}

fn summed_field(sum: &Spanned<InputName>, checked: &Source, columns: &[(&str, usize)]) -> Result<usize> {
    let exact = columns.iter().filter(|(_, field)| checked.fields[*field].kind.is_exact_number());
    match exact.clone().find(|(name, _)| *name == sum.name()) {
        Some((_, position)) => Ok(*position),
        None => {
            let problem = format!("`{}` is no integer or decimal column of the input", sum.name());
            Err(sum.key_error(problem, advice(sum.name(), exact.map(|(name, _)| *name))))
        }
    }
}

/// A total is wider than its column, since it counts rejected values too.
fn total_type(column: ColumnType) -> ColumnType {
    let scale = if let ColumnType::Decimal { scale, .. } = column { scale } else { 0 };
    ColumnType::Decimal { precision: MAX_PRECISION, scale: scale.max(TOTAL_SCALE) }
}

fn control_file(
    keys: &ControlKeys,
    mut fields: Vec<Field>,
    checked: &Source,
    shared: &Shared,
) -> Result<Source> {
    keys.query.forbid_all("is for a control with a `query`", "add query = \"select ...\"")?;
    let mut date = None;
    if let Some(name) = keys.date.get() {
        date = Some(fields.len());
        fields.push(Field { required: true, ..Field::new(&name.0, ColumnType::Date) });
    }
    let mut input = input::with_spellings(&keys.values);
    let files = files::read(&keys.files, shared.folder, Some(input::column_names(&input, &fields)))?;
    let is_dated = files.path.is_dated();
    let input_has_many_days = checked.date.is_some() && !checked.is_dated;
    if input_has_many_days && !is_dated && date.is_none() {
        return Err(keys.node().key_error(
            "the input holds many days, and its control must give each day's totals",
            "put {date} in its path, or name its day's column in `date`",
        ));
    }
    input.supply = Supply::Files(files);
    Ok(Source { inputs: vec![input], is_dated, fields, date, ..Source::default() })
}

//! Reads `[dimension.TABLE]`.

use super::fields::{DeclaredColumn, Fields};
use super::names::{Names, positions_of};
use super::source::{Role, Sources};
use super::{Shared, calendar, retention, surrogate_key, table_wide, versions};
use crate::error::Result;
use crate::model::document::{OrTable, Table};
use crate::model::keys::column::ColumnScd;
use crate::model::keys::table::{CalendarKeys, DimensionKeys, DimensionScd};
use crate::model::{
    Column, ColumnType, Dimension, History, Input, Mode, Source, Supply, Treatment, Versions,
};

/// A column that the dimension's table has.
struct StoredColumn<'a> {
    declared: DeclaredColumn<'a>,
    /// This is `None` where the column follows the dimension's `scd`.
    scd: Option<ColumnScd>,
}

/// The name of the dimension's `current_view` is added to `tables`.
pub fn read(keys: &DimensionKeys, shared: &Shared, tables: &mut Names) -> Result<Dimension> {
    if keys.calendar.is_given() {
        read_complete(&calendar::with_defaults(keys)?, shared, tables)
    } else {
        read_complete(keys, shared, tables)
    }
}

fn read_complete(keys: &DimensionKeys, shared: &Shared, tables: &mut Names) -> Result<Dimension> {
    let table = keys.node();
    let scd = keys.scd.need(table, "2 to keep history, or 1 to overwrite")?.value;
    let (stored, unstored) = split_columns(keys)?;
    let has_type_2_column = stored.iter().any(|column| column.scd == Some(ColumnScd::Type2));
    let history = history(keys, scd == DimensionScd::Type2 || has_type_2_column)?;

    let mut names = Names::new("column");
    let versions = match history {
        History::Overwrite => Versions::default(),
        History::Versions(_) => versions::read(&keys.versions, &mut names)?,
    };
    let surrogate = keys.surrogate_key.need(table, "\"customer_sk\"")?;
    names.add(surrogate_key::name(surrogate), |problem, help| surrogate.error(problem, help))?;
    // The stored columns come first, so that each has the position of its field.
    let mut fields = Fields::default();
    for column in stored.iter().map(|column| column.declared).chain(unstored) {
        names.add_key(column.node)?;
        fields.declare(column)?;
    }
    // The unknown member is NULL throughout, so the loader enforces `required` and the table does not.
    let columns: Vec<_> =
        stored.iter().map(|column| Column::nullable(column.declared.name(), column.declared.kind)).collect();

    let key = natural_key(keys, &stored, &columns)?;
    let mut treatments: Vec<_> = stored.iter().map(|column| treatment(column.scd, scd)).collect();
    for &position in &key {
        fields.list[position].required = true;
        treatments[position] = Treatment::Key;
    }
    let key_columns: Vec<_> = key.iter().map(|&position| &columns[position]).collect();
    let key_formula = surrogate_key::formula(surrogate, &key_columns, history, keys.calendar.is_given())?;

    let source = match keys.calendar.get() {
        Some(calendar) => Source { key, ..generated_source(keys, calendar, fields, shared)? },
        None => input_source(keys, fields, key, history, shared)?,
    };
    if let Some(view) = keys.current_view.get() {
        tables.add(view, |problem, help| view.error(problem, help))?;
    }
    let max_deleted = keys.source.get().and_then(|sources| sources.first().max_deleted.value());
    let mut dimension = Dimension {
        name: table.key().to_owned(),
        mode: if source.holds_changes { Mode::Changes } else { Mode::Snapshot },
        source,
        max_deleted: max_deleted.map(|limit| limit.0),
        history,
        versions,
        sequence: surrogate_key::sequence(surrogate),
        surrogate_key: surrogate_key::name(surrogate).to_owned(),
        key_formula,
        columns,
        treatments,
        needs_unknown: false,
        current_view: keys.current_view.value(),
        retention: retention::read(&keys.retention, table.key())?,
    };
    add_loader_columns(&mut dimension, &stored, &mut names)?;
    Ok(dimension)
}

/// Returns the columns that are stored, and those with `store = false`.
fn split_columns(keys: &DimensionKeys) -> Result<(Vec<StoredColumn<'_>>, Vec<DeclaredColumn<'_>>)> {
    let mut stored = Vec::new();
    let mut unstored = Vec::new();
    for column in keys.columns.need(keys.node(), "{ customer_id = \"bigint\" }")?.iter() {
        match &column.value {
            OrTable::Short(kind) => {
                stored.push(StoredColumn { declared: DeclaredColumn::of_type(kind), scd: None })
            }
            OrTable::Table(keys) => {
                let declared = DeclaredColumn::of_keys(&keys.column);
                if declared.is_stored() {
                    stored.push(StoredColumn { declared, scd: keys.scd.value() });
                } else {
                    keys.scd.forbid("is of no use to a column that is not stored", "remove the key")?;
                    unstored.push(declared);
                }
            }
        }
    }
    Ok((stored, unstored))
}

fn history(keys: &DimensionKeys, is_versioned: bool) -> Result<History> {
    if is_versioned {
        return Ok(History::Versions(keys.partition.value()));
    }
    let help = "remove the key, or set scd = 2";
    keys.versions.forbid("is of no use to a type 1 dimension", help)?;
    if let Some(key) = keys.partition.node().or(keys.retention.node()) {
        return Err(
            key.key_error("a type 1 dimension has no closed versions to partition or to expire", help)
        );
    }
    Ok(History::Overwrite)
}

fn treatment(column: Option<ColumnScd>, dimension: DimensionScd) -> Treatment {
    match (column, dimension) {
        (Some(ColumnScd::Type2), _) | (None, DimensionScd::Type2) => Treatment::Versioned,
        (Some(ColumnScd::Type1 | ColumnScd::Type3), _) | (None, DimensionScd::Type1) => {
            Treatment::Overwritten
        }
    }
}

/// Returns the positions of the key's columns.
fn natural_key(keys: &DimensionKeys, stored: &[StoredColumn], columns: &[Column]) -> Result<Vec<usize>> {
    let listed = keys.key.need(keys.node(), "[\"customer_id\"]")?;
    let key = positions_of(listed, columns)?;
    if key.is_empty() {
        return Err(listed.error("the key is empty", "list the columns that identify a member"));
    }
    for &position in &key {
        let StoredColumn { declared, scd } = &stored[position];
        if scd.is_some() {
            return Err(declared.node.error("a column of the key never changes", "remove its `scd`"));
        }
        if matches!(declared.kind, ColumnType::DayNumber | ColumnType::LongText) {
            let problem = format!("a {} cannot be part of a dimension's key", declared.kind);
            return Err(declared.node.error(problem, "declare it as an int, or as a varchar"));
        }
    }
    Ok(key)
}

fn generated_source(
    keys: &DimensionKeys,
    calendar: &CalendarKeys,
    mut fields: Fields,
    shared: &Shared,
) -> Result<Source> {
    if let Some(other) = keys.source.node().or(keys.order.order_by.node()) {
        return Err(other.misplaced("does not go with `calendar`", "remove one of them"));
    }
    Ok(Source {
        inputs: vec![Input::new(Supply::Calendar(calendar::read(calendar)?))],
        derived: fields.derive(&shared.maps)?,
        checks: fields.checks(keys.checks.list())?,
        fields: fields.list,
        ..Source::default()
    })
}

fn input_source(
    keys: &DimensionKeys,
    fields: Fields,
    key: Vec<usize>,
    history: History,
    shared: &Shared,
) -> Result<Source> {
    let listed = keys.source.need(keys.node(), "{ path = \"folder/{date}.csv\" }")?;
    let first = listed.first();
    let per_source: Vec<_> = listed.0.iter().map(|source| &source.per_source).collect();
    let sources = Sources::of_table(Role::Dimension, keys.node(), &per_source)?;
    let plain_columns = fields.plain_columns();
    let holds_changes = first.mode.value() == Some(Mode::Changes);
    let mut source = Source { key, holds_changes, ..sources.read(fields, keys.checks.list(), shared)? };
    table_wide::read(&first.table_wide, &keys.order, &mut source, &plain_columns, shared)?;
    sources.check_columns(&source)?;

    let closes_absent_members = !holds_changes && history != History::Overwrite;
    if closes_absent_members
        && per_source.len() > 1
        && let Some(optional) = per_source.iter().map(|keys| &keys.input.optional).find(|key| key.is_true())
    {
        optional.forbid("would close this source's members whenever it is missing", "remove the key")?;
    }
    if !closes_absent_members && source.operation.is_none() {
        let why = "is of no use: only a snapshot of a type 2 dimension, or a delete mark, takes members away";
        first.max_deleted.forbid(why, "remove the key")?;
    }
    Ok(source)
}

/// Adds the columns that the loader fills by itself.
fn add_loader_columns(dimension: &mut Dimension, stored: &[StoredColumn], names: &mut Names) -> Result<()> {
    for (position, StoredColumn { declared, scd }) in stored.iter().enumerate() {
        if *scd == Some(ColumnScd::Type3) {
            let name = format!("previous_{}", declared.name());
            names.add(&name, |problem, help| declared.node.key_error(problem, help))?;
            dimension.add_column(&name, declared.kind, Treatment::Previous(position));
        }
    }
    if dimension.source.operation.is_some() && !dimension.is_versioned() {
        dimension.add_column("flatload_deleted", ColumnType::Bool, Treatment::Deleted);
    }
    if dimension.key_formula.is_some() {
        dimension.record_arrivals();
    }
    Ok(())
}

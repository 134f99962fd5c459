//! Reads `[fact.TABLE]`.

use super::fields::{DeclaredColumn, Fields};
use super::names::{Names, position_of, positions_of};
use super::source::{Role, Sources};
use super::{Shared, indexes, retention, table_wide};
use crate::error::Result;
use crate::model::document::{Table, advice};
use crate::model::keys::column::{FactColumn, LookupKeys};
use crate::model::keys::source::{FactMode, FactSourceKeys};
use crate::model::keys::table::FactKeys;
use crate::model::{
    Column, ColumnType, Dimension, Fact, Field, Lookup, Missing, Origin, Period, Source, Supply,
};

const DEFAULT_LATE_DAYS: u32 = 31;

/// A lookup may change its dimension, which then needs an unknown member or the columns for placeholders.
pub fn read(keys: &FactKeys, shared: &Shared, dimensions: &mut [Dimension]) -> Result<Fact> {
    let mut fields = Fields::default();
    let (mut columns, origins) = columns(keys, &mut fields, dimensions)?;

    let date = position_of(&keys.date, &columns)?;
    let date_field = match origins[date] {
        Origin::Field(field) if columns[date].kind.is_temporal() => field,
        _ => {
            let problem = format!("`{}` is a {}", columns[date].name, columns[date].kind);
            return Err(keys.date.error(problem, "`date` names a date or timestamp column"));
        }
    };
    let key = positions_of(keys.key.list(), &columns)?;
    if let Some(at) = key.iter().position(|&position| columns[position].kind == ColumnType::LongText) {
        return Err(keys.key.list()[at].error("a text cannot be part of a key", "declare it as a varchar"));
    }
    for &position in key.iter().chain([&date]) {
        columns[position].nullable = false;
        if let Origin::Field(field) = origins[position] {
            fields.list[field].required = true;
        }
    }
    let key_fields = key.iter().flat_map(|&position| match &origins[position] {
        Origin::Field(field) => std::slice::from_ref(field),
        Origin::Lookup(lookup) => &lookup.fields,
    });

    let first = keys.source.first();
    let per_source: Vec<_> = keys.source.0.iter().map(|source| &source.per_source).collect();
    let sources = Sources::of_table(Role::Fact, keys.node(), &per_source)?;
    let plain_columns = fields.plain_columns();
    let mut source = Source {
        key: key_fields.copied().collect(),
        date: Some(date_field),
        ..sources.read(fields, keys.checks.list(), shared)?
    };
    let late_days = late_days(first, &source)?;
    source.holds_changes = late_days.is_some();
    if source.holds_changes {
        refuse_unknown_members_in_key(keys, &key, &origins)?;
    }
    table_wide::read(&first.table_wide, &keys.order, &mut source, &plain_columns, shared)?;
    sources.check_columns(&source)?;

    let name = keys.node().key();
    Ok(Fact {
        name: name.to_owned(),
        source,
        partition: keys.partition.value().unwrap_or(Period::Day),
        indexes: indexes::read(&keys.indexes, &columns)?,
        columns,
        origins,
        date,
        key,
        aggregates: Vec::new(),
        rollups: Vec::new(),
        late_days,
        retention: retention::read(&keys.retention, name)?,
    })
}

/// Declares the fields of all columns. It returns the stored columns, and where the value of each comes from.
fn columns<'a>(
    keys: &'a FactKeys,
    fields: &mut Fields<'a>,
    dimensions: &mut [Dimension],
) -> Result<(Vec<Column>, Vec<Origin>)> {
    let mut names = Names::new("column");
    let mut columns = Vec::new();
    let mut origins = Vec::new();
    let mut unstored = Vec::new();
    for column in keys.columns.iter() {
        names.add_key(&column.node)?;
        match &column.value {
            FactColumn::Lookup(keys) => {
                origins.push(Origin::Lookup(lookup(keys, dimensions, fields)?));
                columns.push(Column::new(column.name(), ColumnType::Bigint));
            }
            FactColumn::Plain(plain) => {
                let declared = DeclaredColumn::new(plain);
                if !declared.is_stored() {
                    unstored.push(declared);
                    continue;
                }
                let position = fields.declare(declared)?;
                let field = &fields.list[position];
                let nullable = !field.required || field.starts_as_null();
                origins.push(Origin::Field(position));
                columns.push(Column { nullable, ..Column::new(column.name(), field.kind) });
            }
        }
    }
    for declared in unstored {
        fields.declare(declared)?;
    }
    Ok((columns, origins))
}

/// Adds the input columns of the lookup to `fields`, with the types of the dimension's key.
fn lookup<'a>(keys: &'a LookupKeys, dimensions: &mut [Dimension], fields: &mut Fields<'a>) -> Result<Lookup> {
    let name = &keys.lookup.value;
    let Some(position) = dimensions.iter().position(|dimension| dimension.name == *name) else {
        let names = dimensions.iter().map(|dimension| dimension.name.as_str());
        return Err(keys.lookup.error(format!("there is no dimension `{name}`"), advice(name, names)));
    };
    let dimension = &mut dimensions[position];
    let missing = keys.missing.value().unwrap_or(Missing::Reject);
    match missing {
        Missing::Reject => {}
        Missing::Unknown => dimension.needs_unknown = true,
        Missing::Infer => dimension.allow_placeholders(),
    }

    let key: Vec<_> = dimension.key_columns().collect();
    let key_names = format!("{:?}", key.iter().map(|column| &column.name).collect::<Vec<_>>());
    let on = keys.on.need(keys.node(), &key_names)?;
    if on.len() != key.len() {
        let help = format!("name one input column for each of {key_names}, in that order");
        return Err(on.error(format!("`on` does not match the key of `{name}`"), help));
    }
    let required = missing != Missing::Unknown;
    let key_fields =
        on.iter().zip(key).map(|(input, column)| Field { required, ..Field::new(&input.0, column.kind) });
    let fields = fields.declare_lookup(keys.node().key(), key_fields.collect());
    Ok(Lookup { dimension: position, fields, missing })
}

/// Returns `None` unless the source holds changes.
fn late_days(keys: &FactSourceKeys, source: &Source) -> Result<Option<u32>> {
    let Some(mode) = keys.mode.get().filter(|mode| mode.value == FactMode::Changes) else {
        if let Some(late_days) = keys.late_days.get() {
            return Err(late_days.key_error("only changes can be late", "add mode = \"changes\""));
        }
        return Ok(None);
    };
    if source.key.is_empty() {
        return Err(mode.error("changes are applied by key", "give the fact a `key`"));
    }
    // Each file is applied once, and is known by its name.
    let path = match &source.inputs[0].supply {
        Supply::Files(files) if source.inputs.len() == 1 && !files.path.has_wildcard_folder() => &files.path,
        _ => {
            let help = "give it one source with a `path`, and wildcards only in the file's name";
            return Err(mode.error("a fact's changes come as files in one folder", help));
        }
    };
    if path.has_wildcard()
        && let Some(control) = keys.table_wide.control.get()
    {
        return Err(control.key_error("one control cannot speak for each of a day's files", "remove the key"));
    }
    Ok(Some(keys.late_days.value().map_or(DEFAULT_LATE_DAYS, |days| days.0)))
}

fn refuse_unknown_members_in_key(keys: &FactKeys, key: &[usize], origins: &[Origin]) -> Result<()> {
    for (listed, &position) in keys.key.list().iter().zip(key) {
        if matches!(&origins[position], Origin::Lookup(lookup) if lookup.missing == Missing::Unknown) {
            return Err(listed.error(
                "rows of different unknown members would share a key, and one's changes would replace the other",
                "give the lookup missing = \"infer\", or take it out of the key",
            ));
        }
    }
    Ok(())
}

//! `[fact.TABLE]`.

use super::fields::{self, Fields};
use super::names::{Names, position_of, positions_of};
use super::source::{Role, Sources};
use super::{Shared, control, marking, retention};
use crate::error::Result;
use crate::model::document::{Node, Section, advice};
use crate::model::keys::column::{INDEX, LOOKUP, MISSING, PLAIN};
use crate::model::keys::settings::DAY_COUNT;
use crate::model::keys::source::FACT_MODES;
use crate::model::keys::table::FACT;
use crate::model::{
    Column, ColumnType, DeclaredIndex, Dimension, Fact, Field, Lookup, Missing, Origin, Period, Source,
    Supply,
};

const LATE_DAYS: u32 = 31;

pub fn read(node: &Node, shared: &Shared, dimensions: &mut [Dimension]) -> Result<Fact> {
    let section = node.table(&FACT)?;
    let mut names = Names::new("column");
    let (mut fields, mut columns, mut origins) = (Fields::default(), Vec::new(), Vec::new());
    let [stored, others] = fields::split(section.need("columns", "{ sale_date = \"date\" }")?)?;
    for column in &stored {
        names.add_key(column)?;
        if is_lookup(column) {
            origins.push(Origin::Lookup(lookup(column, dimensions, &mut fields)?));
            columns.push(Column::new(column.key, ColumnType::Bigint));
        } else {
            let field = fields.declare(column, &PLAIN)?;
            let own = &fields.list[field];
            let (nullable, kind) = (!own.required || own.starts_as_null(), own.kind);
            origins.push(Origin::Field(field));
            columns.push(Column { nullable, ..Column::new(column.key, kind) });
        }
    }
    for column in &others {
        names.add_key(column)?;
        fields.declare(column, &PLAIN)?;
    }

    let date_node = section.need("date", "\"sale_date\"")?;
    let date = position_of(date_node, &columns)?;
    let (&Origin::Field(date_field), true) = (&origins[date], columns[date].kind.is_temporal()) else {
        let problem = format!("`{}` is a {}", columns[date].name, columns[date].kind);
        return Err(date_node.error(problem, "`date` names a date or timestamp column"));
    };
    let key = positions_of(&section.items("key"), &columns)?;
    if let Some(at) = key.iter().position(|&position| columns[position].kind == ColumnType::LongText) {
        return Err(
            section.items("key")[at].error("a text cannot be part of a key", "declare it as a varchar")
        );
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
    let (sources, plain) = (Sources::of(&section, Role::Fact)?, fields.plain());
    let mut source = Source {
        key: key_fields.copied().collect(),
        date: Some(date_field),
        ..sources.read(fields, shared)?
    };
    let (source_section, late_days) = (sources.first(), late_days(sources.first(), &source)?);
    let falls_back =
        |at: &usize| matches!(&origins[*at], Origin::Lookup(lookup) if lookup.missing == Missing::Unknown);
    if let Some(position) = key.iter().position(falls_back).filter(|_| late_days.is_some()) {
        return Err(section.items("key")[position].error(
            "rows of different unknown members would share a key, and one's changes would replace the other",
            "give the lookup missing = \"infer\", or take it out of the key",
        ));
    }
    source.control = control::read(source_section, shared, &source, &plain)?;
    marking::order_by([&section, source_section], &mut source, &plain)?;
    marking::operation(source_section, &mut source, late_days.is_some())?;
    sources.check_names(&source)?;
    Ok(Fact {
        name: node.key.to_owned(),
        source,
        partition: section.read("partition", |node| node.choice(&Period::NAMES))?.unwrap_or(Period::Day),
        indexes: indexes(&section, &columns)?,
        columns,
        origins,
        date,
        key,
        aggregates: Vec::new(),
        rollups: Vec::new(),
        late_days,
        retention: retention::read(&section)?,
    })
}

/// None unless the source holds changes.
fn late_days(section: &Section, source: &Source) -> Result<Option<u32>> {
    let takes_changes = section.read("mode", |node| node.choice(&FACT_MODES))?;
    let Some(mode) = section.get("mode").filter(|_| takes_changes == Some(true)) else {
        let unfit = |node: &Node| node.key_error("only changes can be late", "add mode = \"changes\"");
        return section.get("late_days").map_or(Ok(None), |node| Err(unfit(node)));
    };
    if source.key.is_empty() {
        return Err(mode.error("changes are applied by key", "give the fact a `key`"));
    }
    // Each file is applied once, and is known by its name.
    let path = match (&source.inputs[0].supply, source.inputs.len()) {
        (Supply::Files(files), 1) if !files.path.has_wildcard_folder() => &files.path,
        _ => {
            let help = "give it one source with a `path`, and wildcards only in the file's name";
            return Err(mode.error("a fact's changes come as files in one folder", help));
        }
    };
    if let Some(control) = section.get("control").filter(|_| path.has_wildcard()) {
        return Err(control.key_error("one control cannot speak for each of a day's files", "remove the key"));
    }
    Ok(section.read("late_days", |node| node.number(DAY_COUNT))?.or(Some(LATE_DAYS)))
}

fn is_lookup(column: &Node) -> bool {
    let marks =
        |entries: Vec<Node>| entries.iter().any(|entry| LOOKUP.iter().any(|key| key.name == entry.key));
    column.is_table() && column.entries().is_ok_and(marks)
}

/// Adds the input columns of the lookup to `fields`, typed as the dimension's key.
fn lookup<'a>(node: &Node<'a>, dimensions: &mut [Dimension], fields: &mut Fields<'a>) -> Result<Lookup> {
    let section = node.table(&LOOKUP)?;
    let target = section.need("lookup", "\"dim_customer\"")?;
    let name = target.text()?;
    let position = dimensions.iter().position(|dimension| dimension.name == name).ok_or_else(|| {
        let names = dimensions.iter().map(|dimension| dimension.name.as_str());
        target.error(format!("there is no dimension `{name}`"), advice(&name, names))
    })?;
    let missing = section.read("missing", |node| node.choice(&MISSING))?.unwrap_or(Missing::Reject);
    let dimension = &mut dimensions[position];
    dimension.needs_unknown |= missing == Missing::Unknown;
    if missing == Missing::Infer {
        dimension.allow_placeholders();
    }

    let key: Vec<_> = dimension.key_columns().collect();
    let key_names = format!("{:?}", key.iter().map(|column| &column.name).collect::<Vec<_>>());
    let on = section.need("on", &key_names)?;
    if on.items().len() != key.len() {
        let help = format!("name one input column for each of {key_names}, in that order");
        return Err(on.error(format!("`on` does not match the key of `{name}`"), help));
    }
    let required = missing != Missing::Unknown;
    let field = |(item, column): (&Node, &Column)| {
        Ok(Field { required, ..Field::new(&fields::header(item)?, column.kind) })
    };
    let own = on.items().iter().zip(key).map(field).collect::<Result<_>>()?;
    Ok(Lookup { dimension: position, fields: fields.declare_lookup(node.key, own), missing })
}

pub fn indexes(section: &Section, columns: &[Column]) -> Result<Vec<DeclaredIndex>> {
    let mut indexes: Vec<DeclaredIndex> = Vec::new();
    for node in section.items("indexes") {
        let (list, bitmap) = if node.is_table() {
            let index = node.table(&INDEX)?;
            (
                index.need("columns", "[\"customer_sk\"]")?.items(),
                index.read("bitmap", Node::flag)?.unwrap_or(false),
            )
        } else if node.is_list() {
            (node.items(), false)
        } else {
            // ["a", "b"] could mean one index or two.
            return Err(
                node.error("each index is a list of columns", "write indexes = [[\"a\"], [\"b\", \"c\"]]")
            );
        };
        let names: Vec<_> =
            positions_of(&list, columns)?.iter().map(|&at| columns[at].name.clone()).collect();
        if names.is_empty() || indexes.iter().any(|index| index.columns == names) {
            return Err(node.error("this index is empty or listed twice", "remove it"));
        }
        indexes.push(DeclaredIndex { columns: names, bitmap });
    }
    Ok(indexes)
}

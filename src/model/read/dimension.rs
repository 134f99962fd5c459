//! `[dimension.TABLE]`.

use super::fields::{self, Fields};
use super::names::{Names, positions_of};
use super::source::{self, Role, Sources};
use super::{Shared, calendar, control, marking, retention, versions};
use crate::error::Result;
use crate::model::document::{Document, Node, Section, advice};
use crate::model::keys::source::DIMENSION_MODES;
use crate::model::keys::{column, table};
use crate::model::{
    Column, ColumnType, Dimension, Formula, History, Kind, Limit, Mode, Period, Source, Treatment, Variables,
    Versions, folded,
};

/// `tables` takes the name of its view.
pub fn read(node: &Node, shared: &Shared, tables: &mut Names) -> Result<Dimension> {
    let section = node.table(&table::DIMENSION)?;
    if section.get("calendar").is_none() {
        return read_section(&section, shared, tables);
    }
    let defaults =
        Document { name: "a calendar's defaults", text: calendar::DEFAULTS, variables: &Variables::new() };
    read_section(&section.or(defaults.root(&defaults.parse()?).table(&table::DIMENSION)?), shared, tables)
}

fn read_section(section: &Section, shared: &Shared, tables: &mut Names) -> Result<Dimension> {
    let usual = section.need("scd", "2 to keep history, or 1 to overwrite")?.choice(&table::SCD_TYPES)?;
    let [nodes, others] = fields::split(section.need("columns", "{ customer_id = \"bigint\" }")?)?;
    let own_types = nodes.iter().map(own_type).collect::<Result<Vec<_>>>()?;
    let history = history(section, usual == 2 || own_types.contains(&Some(2)))?;
    let mut names = Names::new("column");
    let versions = match history {
        History::Overwrite => Versions::default(),
        History::Versions(_) => versions::read(section, &mut names)?,
    };
    let surrogate = section.need("surrogate_key", "\"customer_sk\"")?;
    let described = surrogate.is_table().then(|| surrogate.table(&table::SURROGATE_KEY)).transpose()?;
    let surrogate_key =
        described.as_ref().map_or(Ok(surrogate), |own| own.need("name", "\"store_sk\""))?.text()?;
    let sequence = described.as_ref().map_or(Ok(None), |own| own.read("sequence", Node::text))?;
    names.add(&surrogate_key, |problem, help| surrogate.error(problem, help))?;

    let (mut fields, mut columns) = (Fields::default(), Vec::new());
    for column in &nodes {
        names.add_key(column)?;
        let field = fields.declare(column, &column::OF_DIMENSION)?;
        // The unknown member is NULL throughout, so the loader enforces `required` and the table does not.
        columns.push(Column::nullable(column.key, fields.list[field].kind));
    }
    for column in &others {
        names.add_key(column)?;
        fields.declare(column, &column::PLAIN)?;
    }
    let key_node = section.need("key", "[\"customer_id\"]")?;
    let key = positions_of(&key_node.items(), &columns)?;
    if key.is_empty() {
        return Err(key_node.error("the key is empty", "list the columns that identify a member"));
    }
    let treatment = |own: &Option<u8>| match own.unwrap_or(usual) {
        2 => Treatment::Versioned,
        _ => Treatment::Overwritten,
    };
    let mut treatments: Vec<_> = own_types.iter().map(treatment).collect();
    for &position in &key {
        if own_types[position].is_some() {
            return Err(nodes[position].error("a column of the key never changes", "remove its `scd`"));
        }
        if matches!(columns[position].kind, ColumnType::DayNumber | ColumnType::LongText) {
            let problem = format!("a {} cannot be part of a dimension's key", columns[position].kind);
            return Err(nodes[position].error(problem, "declare it as an int, or as a varchar"));
        }
        (fields.list[position].required, treatments[position]) = (true, Treatment::Key);
    }

    let key_columns: Vec<_> = key.iter().map(|&position| &columns[position]).collect();
    let formula = match (&described, key_columns.as_slice()) {
        (Some(own), _) if sequence.is_some() => own
            .forbid(&["value"], "computes the key, and `sequence` draws it", "remove one of them")
            .map(|()| None)?,
        (Some(own), _) => Some(own.need("value", "\"branch_id * 1000 + store_id\"")?.text()?),
        (None, [day]) if section.get("calendar").is_some() && day.kind == ColumnType::Date => {
            (history == History::Overwrite).then(|| calendar::key_formula(&day.name))
        }
        _ => None,
    };
    let key_formula = formula.map(|text| key_formula(surrogate, &text, &key_columns, history)).transpose()?;
    let (source, mode, max_deleted) = match section.get("calendar") {
        Some(calendar) => {
            (Source { key, ..source::generated(section, calendar, fields, shared)? }, Mode::Snapshot, None)
        }
        None => input(section, shared, fields, key, history)?,
    };
    let current_view = section.read("current_view", |view| {
        let name = view.text()?;
        tables.add(&name, |problem, help| view.error(problem, help)).map(|()| name)
    })?;
    let mut dimension = Dimension {
        name: section.node.key.to_owned(),
        source,
        mode,
        max_deleted,
        history,
        versions,
        sequence,
        surrogate_key,
        key_formula,
        columns,
        treatments,
        needs_unknown: false,
        current_view,
        retention: retention::read(section)?,
    };
    for (position, column) in nodes.iter().enumerate().filter(|(position, _)| own_types[*position] == Some(3))
    {
        let name = format!("previous_{}", column.key);
        names.add(&name, |problem, help| column.key_error(problem, help))?;
        dimension.add_column(&name, dimension.columns[position].kind, Treatment::Previous(position));
    }
    if dimension.source.operation.is_some() && !dimension.is_versioned() {
        dimension.add_column("flatload_deleted", ColumnType::Bool, Treatment::Deleted);
    }
    if dimension.key_formula.is_some() {
        dimension.record_arrivals();
    }
    Ok(dimension)
}

/// The source, its mode and its `max_deleted`.
fn input(
    table: &Section,
    shared: &Shared,
    fields: Fields,
    key: Vec<usize>,
    history: History,
) -> Result<(Source, Mode, Option<Limit>)> {
    let (sources, plain) = (Sources::of(table, Role::Dimension)?, fields.plain());
    let section = sources.first();
    let mode = section.read("mode", |node| node.choice(&DIMENSION_MODES))?.unwrap_or(Mode::Snapshot);
    let mut source = Source { key, ..sources.read(fields, shared)? };
    source.control = control::read(section, shared, &source, &plain)?;
    marking::order_by([table, section], &mut source, &plain)?;
    marking::operation(section, &mut source, mode == Mode::Changes)?;
    sources.check_names(&source)?;
    let closes_absent = mode == Mode::Snapshot && history != History::Overwrite;
    for (own, _) in sources.all().iter().zip(&source.inputs).filter(|(_, input)| input.optional) {
        if closes_absent && source.inputs.len() > 1 {
            own.forbid(
                &["optional"],
                "would close this source's members whenever it is missing",
                "remove the key",
            )?;
        }
    }
    if !closes_absent && source.operation.is_none() {
        let why = "is of no use: only a snapshot of a type 2 dimension, or a delete mark, takes members away";
        section.forbid(&["max_deleted"], why, "remove the key")?;
    }
    Ok((source, mode, section.read("max_deleted", source::part)?))
}

fn key_formula(node: &Node, text: &str, key: &[&Column], history: History) -> Result<Formula> {
    if history != History::Overwrite {
        return Err(
            node.error("each version of a type 2 member needs a key of its own", "give only the key's name")
        );
    }
    let formula = Formula::parse(text, &mut |name| {
        let position = key.iter().position(|column| folded(&column.name) == folded(name));
        position.map(|position| (position, key[position].kind)).ok_or_else(|| {
            format!(
                "`{name}` is no column of the `key`; {}",
                advice(name, key.iter().map(|column| column.name.as_str()))
            )
        })
    });
    let help = "write arithmetic on the natural key, such as \"branch_id * 1000 + store_id\"";
    match formula.map_err(|problem| node.error(problem, help))? {
        formula if formula.kind == Kind::Number => Ok(formula),
        formula => Err(node.error(format!("this gives {}, and a key is a number", formula.kind), help)),
    }
}

fn own_type(column: &Node) -> Result<Option<u8>> {
    let entries = if column.is_table() { column.entries()? } else { Vec::new() };
    let scd = entries.iter().find(|entry| entry.key == "scd");
    scd.map(|scd| scd.choice(&column::SCD_TYPES)).transpose()
}

fn history(section: &Section, is_versioned: bool) -> Result<History> {
    if !is_versioned {
        section.forbid(
            &["versions"],
            "is of no use to a type 1 dimension",
            "remove the key, or set scd = 2",
        )?;
    }
    match section.get("partition").or(section.get("retention")) {
        Some(node) if !is_versioned => Err(node.key_error(
            "a type 1 dimension has no closed versions to partition or to expire",
            "remove the key, or set scd = 2",
        )),
        None if !is_versioned => Ok(History::Overwrite),
        _ => {
            let period = section.read("partition", |node| node.choice(&Period::NAMES))?;
            Ok(History::Versions(period.unwrap_or(Period::Day)))
        }
    }
}

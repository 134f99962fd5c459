//! The tables that a warehouse file describes.

use super::{Index, Layout, Reference, Role, Table};
use crate::model::{
    Aggregate, Column, ColumnType, Dimension, Fact, History, Origin, Period, StagingInput, Warehouse,
};

/// MySQL's limits on an index.
const MAX_KEY_BYTES: u32 = 3072;
const MAX_KEY_PARTS: usize = 16;

/// All declared tables, in the order of `Warehouse::table_names`.
pub fn all(warehouse: &Warehouse) -> Vec<Table> {
    let mut tables: Vec<_> = warehouse.dimensions.iter().map(dimension).collect();
    for declared in &warehouse.facts {
        tables.push(fact(warehouse, declared));
        tables.extend(declared.summaries().map(|summary| aggregate(declared, summary)));
    }
    tables
}

/// The tables of the staging inputs, which `all` leaves out.
pub fn inputs(warehouse: &Warehouse) -> Vec<Table> {
    warehouse.staging.iter().map(|staged| input(staged)).collect()
}

/// No index of it is unique, or else a run and a `run --check` beside it would wait for each other.
pub fn input(input: &StagingInput) -> Table {
    let indexes =
        (1..).zip(&input.indexes).map(|(number, columns)| Index::on(&format!("ix{number}"), columns));
    Table { indexes: indexes.collect(), ..Table::new(&input.name, Role::Input, input.columns.clone()) }
}

/// The table with its layout, or without it if `is_partitioned` is false.
pub fn partitioned_if(is_partitioned: bool, table: &Table) -> Table {
    if is_partitioned { table.clone() } else { Table { layout: None, ..table.clone() } }
}

/// A unique key must hold the partition column, so both keys of a type 2 dimension end in `valid_to`. An end that may be
/// NULL can be in neither.
pub fn dimension(dimension: &Dimension) -> Table {
    let surrogate_key = Column::new(&dimension.surrogate_key, ColumnType::Bigint);
    let mut table = Table::new(
        &dimension.name,
        Role::Dimension,
        [vec![surrogate_key], dimension.columns.clone()].concat(),
    );
    let mut natural_key: Vec<_> = dimension.key_columns().map(|column| column.name.as_str()).collect();
    table.primary_key.push(dimension.surrogate_key.clone());
    if let History::Versions(period) = dimension.history {
        let versions = &dimension.versions;
        let end = &versions.to;
        table.columns.extend(versions.columns().cloned());
        table.versions = Some(versions.clone());
        table.is_adopted = !versions.holds_days_as_they_are();
        if versions.open.is_some() {
            // Without a period, months are only for a table that someone else has laid out.
            table.layout = Some(Layout { column: end.clone(), period: period.unwrap_or(Period::Month) });
            table.has_wide_partitions = period.is_none();
            table.primary_key.push(end.name.clone());
        }
        natural_key.push(&end.name);
    }
    table.indexes.push(Index { unique: true, ..Index::on("natural_key", natural_key) });
    table
}

pub fn fact(warehouse: &Warehouse, fact: &Fact) -> Table {
    let mut table = Table::new(&fact.name, Role::Fact, fact.columns.clone());
    let date = fact.date_column();
    if !fact.key.is_empty() {
        let mut key: Vec<_> = fact.key.iter().copied().filter(|&position| position != fact.date).collect();
        // Rows arrive by day and then by key, and go in fastest in the order of the primary key.
        let by_key_first = date.kind == ColumnType::Timestamp && fact.key[0] != fact.date;
        key.insert(if by_key_first { key.len() } else { 0 }, fact.date);
        table.primary_key = key.iter().map(|&position| fact.columns[position].name.clone()).collect();
    }
    for (number, index) in (1..).zip(&fact.indexes) {
        table
            .indexes
            .push(Index { bitmap: index.bitmap, ..Index::on(&format!("ix{number}"), &index.columns) });
    }
    for (column, origin) in fact.columns.iter().zip(&fact.origins) {
        if let Origin::Lookup(lookup) = origin {
            let Dimension { name, surrogate_key, .. } = &warehouse.dimensions[lookup.dimension];
            table.references.push(Reference {
                column: column.name.clone(),
                dimension: name.clone(),
                key: surrogate_key.clone(),
            });
        }
    }
    table.layout = Some(Layout { column: date.clone(), period: fact.partition });
    table
}

pub fn aggregate(fact: &Fact, aggregate: &Aggregate) -> Table {
    let date = Column::new(&fact.date_column().name, fact.date_column().kind.of_day());
    let groups = [vec![date.clone()], aggregate.group_by.clone()].concat();
    let measures = aggregate.measures.iter().map(|measure| measure.column.clone());
    let role = if aggregate.is_staged() { Role::Aggregate } else { Role::Rollup };
    let mut table = Table::new(&aggregate.name, role, groups.iter().cloned().chain(measures).collect());
    if fit_in_key(&groups) && !groups.iter().any(|column| column.nullable) {
        table.primary_key = groups.into_iter().map(|column| column.name).collect();
    }
    table.layout = Some(Layout { column: date, period: aggregate.partition });
    table
}

pub fn fit_in_key(columns: &[Column]) -> bool {
    let widest = |column: &Column| match column.kind {
        ColumnType::Varchar(length) => length * 4,
        ColumnType::LongText => MAX_KEY_BYTES + 1,
        _ => 18,
    };
    columns.len() <= MAX_KEY_PARTS && columns.iter().map(widest).sum::<u32>() <= MAX_KEY_BYTES
}

//! Chooses, for each table that a query in the warehouse feeds, whether its rows stay in the server or go through the loader.

use std::collections::BTreeMap;

use super::choices::Choice;
use super::landing;
use super::placement::{Placement, Placements};
use super::planner::Planner;
use super::schedule::{Schedule, SourceSchedule};
use crate::db::{ResultColumn, tables};
use crate::error::Result;
use crate::model::{Column, ColumnType, Fact, Place, Source, Supply};
use crate::source::Obstacle;

/// The columns of a query, or why the server could not tell them.
pub type Described = Result<Vec<ResultColumn>, Obstacle>;

impl Placements {
    /// `describe` is called only for the queries that the server is to take if it can.
    pub fn choose(
        planner: Planner,
        schedule: &Schedule,
        mut describe: impl FnMut(&Source) -> Result<Described>,
    ) -> Result<Self> {
        let mut placements = BTreeMap::new();
        for own in schedule
            .sources()
            .filter(|own| own.has_input_within(schedule.days) && is_in_warehouse(own.source))
        {
            let (place, why) = preferred(planner);
            let columns = match obstacle(planner, own.table, own.source) {
                _ if place == Place::Loader => Err(why.to_owned()),
                Some(obstacle) => Err(obstacle),
                None => describe(own.source)?.and_then(|columns| typed(planner, own, schedule, columns)),
            };
            let placement = match columns {
                Ok(columns) => Placement { columns: Some(columns), why: why.to_owned() },
                Err(why) => Placement { columns: None, why },
            };
            placements.insert(own.table.to_owned(), placement);
        }
        Ok(Self(placements))
    }

    pub(super) fn choices(&self) -> impl Iterator<Item = Choice> {
        self.0.iter().map(|(table, Placement { columns, why })| {
            Choice::new(table, "rows", if columns.is_some() { "in the server" } else { "in the loader" }, why)
        })
    }
}

fn is_in_warehouse(source: &Source) -> bool {
    source.inputs.iter().any(|input| matches!(&input.supply, Supply::Query(query) if query.url.is_none()))
}

/// docs/performance.md has the measurements behind this rule.
fn preferred(planner: Planner) -> (Place, &'static str) {
    let strategy = planner.strategy;
    match strategy.rows {
        Some(place) => (place, "the strategy says so"),
        None if !strategy.ddl => {
            (Place::Loader, "the strategy sends no DDL, and the server would need a table to land them in")
        }
        None if strategy.lookup == Some(Place::Loader) => {
            (Place::Loader, "the strategy has keys looked up there")
        }
        None if planner.dialect.capabilities().prefers_rows_in_server => {
            (Place::Server, "they are there already, and only bad ones have to leave it")
        }
        None => (
            Place::Loader,
            "on this server that is quicker, unless the network is as slow as 100 Mbit/s; `load.rows` overrides it",
        ),
    }
}

/// What rules the server out, whatever columns the query has.
fn obstacle(planner: Planner, table: &str, source: &Source) -> Option<Obstacle> {
    let Planner { warehouse, dialect, .. } = planner;
    let capabilities = dialect.capabilities();
    let has_staging = matches!(&source.inputs[0].supply, Supply::Query(query) if !query.staged.is_empty());
    let is_held = warehouse
        .dimensions
        .iter()
        .position(|dimension| dimension.name == table)
        .is_some_and(|at| warehouse.needs_keys_in_loader(at));
    let key = source.key.iter().map(|&field| Column::new("", source.fields[field].kind));
    let key: Vec<_> = key.chain([Column::new("", ColumnType::Date)]).collect();
    let of_dimension = warehouse.dimension_of(table).map(|dimension| &dimension.columns);
    let mut columns =
        of_dimension.or(warehouse.fact_of(table).map(|fact| &fact.columns)).into_iter().flatten();
    let mut lookups = warehouse.fact_of(table).into_iter().flat_map(Fact::lookups);
    let obstacles = [
        (
            source.inputs.len() > 1,
            "it has several sources; the server takes one query, which may be a UNION ALL",
        ),
        (
            has_staging && !capabilities.empties_input_tables,
            "the rows of its staging inputs must not be committed, and with them none that it lands",
        ),
        (is_held, "the loader holds its members, for inferred members, computed keys or a fact's changes"),
        (
            lookups.any(|(_, lookup)| warehouse.dimensions[lookup.dimension].infers()),
            "it looks up a dimension with inferred members, whose keys the loader has",
        ),
        (
            capabilities.ignores_last_spaces,
            "this server takes a text with spaces at its end for the same without them",
        ),
        (
            columns.any(|column| !dialect.can_compare(column.kind)),
            "it has a `text` column, which this server cannot compare",
        ),
        (!tables::fit_in_key(&key), "its key is too long for an index"),
    ];
    obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why.to_owned())
}

/// Gives the columns back if the server can type them on the first of the days and on the last.
fn typed(
    planner: Planner,
    own: &SourceSchedule,
    schedule: &Schedule,
    columns: Vec<ResultColumn>,
) -> Described {
    for day in [schedule.days.start, schedule.days.last()] {
        landing::typing(planner, own.table, &columns, own.coverage(day, 0))?;
    }
    Ok(columns)
}

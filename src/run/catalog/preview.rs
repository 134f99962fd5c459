//! What `plan` shows: a batch on the tables that there are, and on new ones in place of the others.

use super::{RecentDays, member_sizes, read_existing, require_fit};
use crate::db::{Dialect, Table, TableState};
use crate::error::Result;
use crate::model::{Size, Span, Strategy, Warehouse};
use crate::plan::{Batch, Catalog, Lookups, Namespace, Outline, Planner, outline, tables};
use crate::run::Site;
use crate::source::estimate;

/// Each table's state right after `init`.
pub fn of_new_tables(dialect: &dyn Dialect, warehouse: &Warehouse, strategy: &Strategy) -> Catalog {
    let state = |table: &Table| {
        let mut state = TableState::new(&tables::partitioned_if(strategy.partitioned, table));
        state
            .indexes
            .iter_mut()
            .for_each(|index| index.name = dialect.stored_index_name(&table.name, &index.name));
        state
    };
    tables::all(warehouse).iter().map(|table| (table.name.clone(), state(table))).collect()
}

/// The first batch of `days`, as it would run at `site`, or on new tables without one.
pub fn preview(
    dialect: &dyn Dialect,
    warehouse: &Warehouse,
    strategy: &Strategy,
    site: Option<Site>,
    days: Span,
) -> Result<Outline> {
    require_fit(dialect, warehouse, strategy)?;
    let (days, mut catalog) =
        (Batch::first(warehouse, days).unwrap_or(days), of_new_tables(dialect, warehouse, strategy));
    let (mut batch, mut sizes) = (Batch::ANY, vec![Size::default(); warehouse.dimensions.len()]);
    if let Some(site) = site {
        let mut session = site.database.session()?;
        let existing = read_existing(site, &mut session, Some(days))?;
        let has_journal = site.journal.exists(&mut session)?;
        sizes = member_sizes(site, &mut session, &existing, has_journal)?;
        catalog.extend(existing);
        if has_journal {
            batch.run += site.journal.last_run(&mut session)?.map_or(0, |last| last.run_id);
            batch.streak = RecentDays::read(site, &mut session)?.streak_before(days.start);
        }
    }
    let input = |position: usize, day| {
        let source = &warehouse.dimensions[position].source;
        if source.is_dated || day == days.start { estimate(source, day) } else { Size::default() }
    };
    let (lookups, namespace) =
        (Lookups::choose(strategy, warehouse, days, &sizes, input), &Namespace::default());
    batch.days = lookups.days;
    let mut planner = Planner {
        dialect,
        warehouse,
        strategy,
        namespace,
        catalog: &catalog,
        batch,
        joined: &lookups.joined,
    };
    planner.batch.days.end = planner.end_of_batch(days.start).unwrap_or(days.end).min(batch.days.end);
    Ok(outline(planner, &lookups))
}

//! What `plan` shows: a batch on the tables that there are, and on new ones in place of the others.

use crate::db::Dialect;
use crate::engine::inspect::catalog::{RecentDays, member_sizes, of_new_tables, read_existing, require_fit};
use crate::engine::plan::{Lookups, Outline, Planner, outline};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{Batch, Namespace};
use crate::model::{DateRange, Size, Strategy, Warehouse};
use crate::source::estimate;

/// The first batch of `days`, as it would run at `target`, or on new tables without one.
pub fn preview(
    dialect: &dyn Dialect,
    warehouse: &Warehouse,
    strategy: &Strategy,
    target: Option<Target>,
    days: DateRange,
) -> Result<Outline> {
    require_fit(dialect, warehouse, strategy)?;
    let (days, mut catalog) =
        (Batch::first(warehouse, days).unwrap_or(days), of_new_tables(dialect, warehouse, strategy));
    let (mut batch, mut sizes) = (Batch::ANY, vec![Size::default(); warehouse.dimensions.len()]);
    if let Some(target) = target {
        let mut session = target.database.session()?;
        let existing = read_existing(target, &mut session, Some(days))?;
        let has_journal = target.journal.exists(&mut session)?;
        sizes = member_sizes(target, &mut session, &existing, has_journal)?;
        catalog.extend(existing);
        if has_journal {
            batch.run += target.journal.last_run(&mut session)?.map_or(0, |last| last.run_id);
            batch.streak = RecentDays::read(target, &mut session)?.streak_before(days.start);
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

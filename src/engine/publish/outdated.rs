//! Aggregates whose rows no longer follow from their facts, or from the warehouse file. The journal marks those
//! periods, so that readers see them as incomplete until they are computed again.

use chrono::NaiveDate;

use super::prepare::PendingSwap;
use crate::db::{Filter, Session};
use crate::engine::inspect::undeclared::Undeclared;
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::journal::Registration;
use crate::model::{Aggregate, DateRange, Days, Fact, Period};

/// Marks the periods that a batch makes outdated. Call it in the transaction that commits the `pending` rows and the
/// `restated` dimensions, each of which comes with the first day whose attributes change.
pub fn mark(
    executor: &Executor,
    main: &mut Session,
    pending: &[PendingSwap],
    restated: &[(&str, NaiveDate)],
) -> Result<()> {
    let target = executor.target;
    let registry = target.journal.registry(main)?;
    for (table, registration) in &registry {
        if let Some(written) = pending.iter().find(|pending| pending.record.table == *table) {
            mark_redefined(executor, main, written, registration)?;
        }
    }
    let undeclared = Undeclared::among(target, main, registry)?;
    let mut changed = Vec::new();
    for swap in pending {
        changed.extend(swap.days.spans().iter().map(|days| (swap.record.table.as_str(), *days)));
    }
    changed.extend(restated.iter().map(|&(dimension, first)| (dimension, DateRange::since(first))));
    for (source, days) in changed {
        for (aggregate, period) in undeclared.aggregates_of(source) {
            if target.journal.mark_outdated(main, aggregate, periods_of(period, days), &[])? > 0 {
                executor.warn(format!(
                    "{aggregate} is not in the warehouse file, so it is incomplete where {source} has changed; to compute \
                     it again, declare it and run `flatload run --missing --only {aggregate}`"
                ));
            }
        }
    }
    Ok(())
}

/// Once an aggregate gets rows by a new definition, its other periods no longer agree with them.
fn mark_redefined(
    executor: &Executor,
    main: &mut Session,
    written: &PendingSwap,
    registration: &Registration,
) -> Result<()> {
    let Target { warehouse, journal, .. } = executor.target;
    let table = &written.record.table;
    let Some(before) = &registration.definition else { return Ok(()) };
    let Some(now) = warehouse.definition(table).map(|now| now.rows).filter(|now| now != before) else {
        return Ok(());
    };
    let marked = journal.mark_outdated(
        main,
        table,
        DateRange::ALL,
        &[Filter::IsNot("definition", now.as_str().into())],
    )?;
    journal.register(main, table, &Registration { definition: Some(now), ..registration.clone() })?;
    if marked > 0 {
        let name = warehouse.declared_name(table);
        executor.warn(format!(
            "{name}: its definition has changed, so its periods are incomplete until they are computed again; \
             `flatload run --missing --only {name}` does that for all of them"
        ));
    }
    Ok(())
}

/// Widens `days` back to the start of their first period, since the journal lists a period under its first day.
fn periods_of(period: Period, days: DateRange) -> DateRange {
    DateRange { start: period.around(days.start).start, ..days }
}

/// The days among `days` that lie in an outdated period of the aggregate which can still be computed.
pub fn days_to_compute(
    target: Target,
    main: &mut Session,
    (fact, aggregate): (&Fact, &Aggregate),
    days: DateRange,
) -> Result<Days> {
    let definition = target.warehouse.definition(&aggregate.name).expect("the aggregate is declared");
    let mut loads =
        target.journal.current_loads(main, &aggregate.name, periods_of(aggregate.period, days))?;
    loads.retain(|load| !load.follows(&definition));
    if loads.is_empty() {
        return Ok(Days::default());
    }
    let watermarks = target.journal.watermarks(main)?;
    let first =
        watermarks.first_writable(target.warehouse, fact).max(watermarks.first_whole(&aggregate.name));
    let periods = loads.iter().map(|load| aggregate.period.around(load.day));
    let open = periods.filter(|period| period.start >= first && watermarks.closed.within(*period).is_empty());
    Ok(Days::union(open).within(days))
}

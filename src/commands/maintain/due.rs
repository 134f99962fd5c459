//! Whether `maintain` has work to do, as far as the journal and the statistics can tell at a flat cost.

use std::fmt;

use chrono::{Days, NaiveDate};

use super::state::{has_daily_partitions, wide_partitions};
use super::widths::most_recent;
use crate::db::{Partition, Session, tables};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::{DateRange, Fact};

const DUE_AFTER: Days = Days::new(62);
/// The statistics are rough, and must not call for upkeep that then finds nothing to do.
const MARGIN: u64 = 2;

/// Why `maintain` is due.
#[derive(Clone, Debug)]
pub enum Due {
    LongSinceLast,
    SlowJoins { dimension: String, partitions: usize },
}

impl fmt::Display for Due {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`flatload maintain` is due: ")?;
        match self {
            Self::LongSinceLast => write!(f, "over two months have been loaded since the last"),
            Self::SlowJoins { dimension, partitions } => {
                write!(f, "{dimension} has {partitions} partitions, and a join on its key probes them all")
            }
        }
    }
}

/// Tells whether two months have been loaded since the last upkeep, and there is work for it. It suits a nightly run,
/// since it mostly asks the journal alone.
pub fn after_load(target: Target, session: &mut Session, latest: Option<NaiveDate>) -> Result<Option<Due>> {
    let widens = tables::all(target.warehouse).iter().any(|table| table.has_wide_partitions);
    let is_monthly = has_monthly_work(target);
    if !(widens || is_monthly) || !is_long_since_last(target, session, latest)? {
        Ok(None)
    } else if is_monthly {
        Ok(Some(Due::LongSinceLast))
    } else {
        of_dimensions(target, session, true)
    }
}

/// Like `after_load`, but a dimension with too many partitions is due even if the last upkeep was recent.
pub fn now(target: Target, session: &mut Session, latest: Option<NaiveDate>) -> Result<Option<Due>> {
    let is_long = is_long_since_last(target, session, latest)?;
    let monthly = (is_long && has_monthly_work(target)).then_some(Due::LongSinceLast);
    Ok(of_dimensions(target, session, is_long)?.or(monthly))
}

/// Whether there are days to merge or to expire, however few rows they have.
fn has_monthly_work(Target { database, warehouse, strategy, .. }: Target) -> bool {
    let merges = database.dialect().capabilities().merges_partitions
        && strategy.partitioned
        && tables::all(warehouse).iter().any(has_daily_partitions);
    merges || warehouse.table_names().any(|table| warehouse.retention_of(table).is_some())
}

fn is_long_since_last(target: Target, session: &mut Session, latest: Option<NaiveDate>) -> Result<bool> {
    let Target { warehouse, journal, .. } = target;
    let table = warehouse.facts.iter().flat_map(Fact::table_names).chain(warehouse.table_names()).next();
    let (Some(latest), Some(table)) = (latest, table) else { return Ok(false) };
    let unmaintained =
        DateRange { start: journal.watermarks(session)?.maintained_until, end: latest - DUE_AFTER };
    Ok(unmaintained.start < unmaintained.end
        && !journal.published(session, table, unmaintained, Some(1))?.is_empty())
}

fn of_dimensions(target: Target, session: &mut Session, is_long_since_last: bool) -> Result<Option<Due>> {
    let Ok(health) = target.database.health() else { return Ok(None) };
    let dimensions = target.warehouse.dimensions.iter().map(tables::dimension);
    for table in dimensions.filter(|table| table.has_wide_partitions) {
        let partitions = health.storage(session, &table.name)?.partitions;
        let due = match &partitions[..] {
            all if all.len() > Partition::MOST_WIDE => {
                Due::SlowJoins { dimension: table.name.clone(), partitions: all.len() }
            }
            [.., recent, current]
                if is_long_since_last && recent.size.rows > most_recent(current.size.rows) * MARGIN =>
            {
                Due::LongSinceLast
            }
            _ => continue,
        };
        // `maintain` leaves the partitions that someone else has laid out.
        let state = session.describe_declared(&table, None)?;
        if state.is_some_and(|state| wide_partitions(&table, &state).is_some()) {
            return Ok(Some(due));
        }
    }
    Ok(None)
}

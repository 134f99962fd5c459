//! Journal entries for days whose rows a benchmark has put in the tables directly.

use std::time::Duration;

use chrono::NaiveDate;

use crate::db::Session;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{Batch, Command, Counts, Load, LoadState, StepTime, SwapKind, SwapRecord};
use crate::model::{DateRange, Size};
use crate::source::{Delivery, Part};
use crate::step::StepName;

/// These are about as many steps as a run records for one table.
const STEPS: [StepName; 6] = [
    StepName::ReadInput,
    StepName::CreateStage,
    StepName::Load,
    StepName::CheckTotals,
    StepName::Index,
    StepName::Exchange,
];

/// Records a run that can no longer be undone, which left the dimensions without current members.
pub fn record_past_day(target: Target, session: &mut Session, day: NaiveDate, rows: u64) -> Result<()> {
    let Target { warehouse, journal, .. } = target;
    let days = DateRange::day(day);
    let batch = Batch {
        run: journal.start_run(session, (target.warehouse, target.strategy), Command::Run, days, None)?,
        number: 1,
        days,
    };
    let mut loads = Vec::new();
    let mut swaps = Vec::new();
    let mut steps = Vec::new();
    for table in warehouse.table_names() {
        let part = Part { name: format!("{day}.csv"), fingerprint: Some("0".repeat(64)), ..Part::default() };
        let input = Delivery { parts: vec![part], maps: None };
        let mut load =
            Load::new(table, day, Some(input), Counts { read: rows, loaded: rows, ..Counts::default() });
        let mut kind = SwapKind::Exchange;
        if warehouse.dimensions.iter().any(|dimension| dimension.name == table) {
            load.keys = Some(1..1);
            kind = SwapKind::Dimension;
            load.set_members(Size::default());
        }
        loads.push(load);
        swaps.push(SwapRecord::new(batch, table, kind, &journal.namespace.batch_stages(batch.run, 1)).done());
        steps.extend(STEPS.map(|name| StepTime::new(table, name)));
    }
    journal.record_loads(session, warehouse, batch, &loads, |_| LoadState::Published)?;
    journal.record_swaps(session, &mut swaps)?;
    journal.record_steps(session, batch, &steps)?;
    journal.record_batch(session, batch, 0)?;
    journal.finish_run(session, batch.run, Duration::ZERO, None)
}

//! The `run` command's course: find the days that are left, and load them batch after batch.

use chrono::NaiveDate;

use super::backfill::load_batches;
use super::batch::Feeds;
use super::catalog::RecentDays;
use super::context::Context;
use super::feed::Feed;
use super::journal::{Command, Load, LoadState};
use super::writer::{self, Access, Writer};
use super::{Counts, Observer, Report, Site, missing, resume};
use crate::db::Session;
use crate::error::Result;
use crate::model::{Days, Span};

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub days: Span,
    /// Only those of the days that come after the latest loaded one, and have input.
    pub only_missing: bool,
    pub allow_empty: bool,
    pub ignore_bounds: bool,
}

impl Request {
    pub fn of(days: Span) -> Self {
        Self { days, only_missing: false, allow_empty: false, ignore_bounds: false }
    }
}

/// The report is of use after a failure too.
pub fn load(site: Site, request: Request, observer: Observer) -> (Report, Result<()>) {
    writer::command(site, observer, Access::Write, |writer| {
        let context = writer.context;
        let mut recent = RecentDays::read(site, &mut writer.main)?;
        let days = match request.only_missing {
            true => missing::days_to_load(context, &mut writer.main, request.days, recent.latest())?,
            false => Days::from(request.days),
        };
        context.report.lock().days = days.clone();
        let Some(extent) = days.extent() else { return Ok(()) };
        let run = writer.start_run(Command::Run, extent, None)?;
        days.spans().iter().try_for_each(|&days| {
            load_span(writer, run, Request { days, ..request }, extent.last(), &mut recent)
        })
    })
}

fn load_span(
    writer: &mut Writer,
    run: i64,
    request: Request,
    last_asked: NaiveDate,
    recent: &mut RecentDays,
) -> Result<()> {
    let (context, warehouse, latest) = (writer.context, writer.context.site.warehouse, recent.latest());
    let left = latest.map_or(Ok(Some(request.days)), |latest| {
        resume::days_left(context, &mut writer.main, request.days, last_asked, latest)
    })?;
    let Some(days) = left else { return Ok(()) };
    let (is_resumed, request) = (days != request.days, Request { days, ..request });
    let mut feeds = Feeds {
        dimensions: warehouse
            .dimensions
            .iter()
            .map(|dimension| Feed::of_dimension(dimension, request, latest))
            .collect(),
        facts: warehouse.facts.iter().map(|fact| Feed::of_fact(fact, request, is_resumed)).collect(),
    };
    let result = load_batches(writer, &mut feeds, days, recent)
        .and_then(|()| record_standing(context, &mut writer.main, run, &feeds, recent, days.last()));
    for feed in feeds.all() {
        let when = match feed.skipped.as_slice() {
            [] => continue,
            [day] => day.to_string(),
            days => format!("{} days", days.len()),
        };
        context.note(format!("{}: left alone on {when}, as its optional file is missing", feed.table));
    }
    result
}

/// An undated dimension is applied on one day, and stands through the command's last. Where no other
/// table says that this day is loaded, the dimension does, so that the days before it count as older.
fn record_standing(
    context: &Context,
    main: &mut Session,
    run: i64,
    feeds: &Feeds,
    recent: &RecentDays,
    last: NaiveDate,
) -> Result<()> {
    let Site { journal, warehouse, .. } = context.site;
    let undated =
        feeds.dimensions.iter().filter(|feed| !feed.source.path.is_dated() && feed.skipped.is_empty());
    for feed in undated.filter(|_| recent.latest() < Some(last)) {
        let keys = journal.newest(main, feed.table)?.and_then(|newest| newest.keys);
        let mut load = Load {
            keys: keys.map(|keys| keys.end..keys.end),
            ..Load::new(feed.table, last, None, Counts::default())
        };
        journal.members(main, feed.table)?.into_iter().for_each(|size| load.set_members(size));
        journal.record_loads(main, warehouse, run, &[load], |_| LoadState::Published)?;
    }
    Ok(())
}

//! The rows of a generated calendar.

use chrono::{Datelike, NaiveDate, Weekday};

use super::header::Header;
use super::sink::{Ask, Joined, Sink, Stamp};
use crate::error::Result;
use crate::model::Calendar;

pub fn read(calendar: &Calendar, ask: Ask, sink: &mut dyn Sink) -> Result<Stamp> {
    let names = columns(calendar, calendar.days.start).map(|(name, _)| name.to_owned());
    let all = Header::of_names(names.into(), ask.wanted).map_err(|problem| ask.refuse(problem))?;
    // A calendar's columns are there to choose from, so none counts as ignored.
    let mut chosen: Vec<_> = all.positions.iter().flatten().copied().collect();
    chosen.sort_unstable();
    chosen.dedup();
    let names = chosen.iter().map(|&at| all.names[at].clone()).collect();
    sink.start(Header::of_names(names, ask.wanted).map_err(|problem| ask.refuse(problem))?)?;
    let mut record = Joined::default();
    for (line, day) in (1..).zip(calendar.days.days()) {
        let cells = columns(calendar, day);
        record.clear();
        chosen.iter().for_each(|&at| record.push(&cells[at].1));
        sink.add(line, record.as_str())?;
    }
    Ok(Stamp::new(0, fingerprint(calendar)))
}

pub fn fingerprint(Calendar { days, first_month, is_named_by_start }: &Calendar) -> String {
    blake3::hash(format!("{} {} {first_month} {is_named_by_start}", days.start, days.end).as_bytes())
        .to_string()
}

fn columns(calendar: &Calendar, day: NaiveDate) -> [(&'static str, String); 16] {
    let fiscal_month = (day.month() + 12 - calendar.first_month) % 12 + 1;
    let started = day.year() - i32::from(day.month() < calendar.first_month);
    let fiscal_year = started + i32::from(!calendar.is_named_by_start && calendar.first_month > 1);
    [
        ("calendar_date", day.to_string()),
        ("calendar_year", day.year().to_string()),
        ("calendar_quarter", day.month().div_ceil(3).to_string()),
        ("calendar_month", day.month().to_string()),
        ("month_name", day.format("%B").to_string()),
        ("day_of_month", day.day().to_string()),
        ("day_of_year", day.ordinal().to_string()),
        ("day_of_week", day.weekday().number_from_monday().to_string()),
        ("day_name", day.format("%A").to_string()),
        ("is_weekend", matches!(day.weekday(), Weekday::Sat | Weekday::Sun).to_string()),
        ("week_start", day.week(Weekday::Mon).first_day().to_string()),
        ("iso_year", day.iso_week().year().to_string()),
        ("iso_week", day.iso_week().week().to_string()),
        ("fiscal_year", fiscal_year.to_string()),
        ("fiscal_quarter", fiscal_month.div_ceil(3).to_string()),
        ("fiscal_month", fiscal_month.to_string()),
    ]
}

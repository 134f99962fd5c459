//! Rows, bytes and partitions by table, the room that a night needs besides, and when each runs out.

use chrono::NaiveDate;
use indexmap::IndexMap;
use serde::Serialize;

use super::Scenario;
use super::history::{History, Written};
use super::supply::Supply;
use crate::model::{Age, DateRange, Period};

/// How far the dates for the disk and the partitions are looked for.
pub const YEARS: usize = 50;
const DAYS: usize = YEARS * 1461 / 4;
/// The nights whose largest stage and transaction are planned with.
const RECENT_NIGHTS: usize = 35;
/// With a monthly `maintain`, partitions outlast their age by a month, and a month's are made ahead.
const SPARE_DAYS: chrono::Days = chrono::Days::new(62);
/// The number of points in the chart.
const POINTS: usize = 100;

/// What the server says of the tables.
#[derive(Default)]
pub struct Catalogue {
    pub tables: IndexMap<String, Stored>,
    pub partition_limit: usize,
    pub journal_bytes: u64,
    /// The bytes of the stages that stay, most of them for `rollback`.
    pub kept_bytes: u64,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Stored {
    pub bytes: u64,
    pub bytes_a_row: f64,
    /// The number of partitions, with their subpartitions.
    pub partitions: usize,
    /// How often the table gains partitions, and how many.
    pub gains: Option<(Period, usize)>,
}

#[derive(Debug, Serialize)]
pub struct TableSpace {
    pub table: String,
    pub rows: u64,
    pub bytes: Option<u64>,
    pub partitions: Option<usize>,
    pub rows_at_horizon: u64,
    pub bytes_at_horizon: Option<u64>,
    pub partitions_at_horizon: Option<usize>,
    pub partition_limit_on: Option<NaiveDate>,
}

/// The room that is needed, in bytes.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Needs {
    pub tables: u64,
    pub journal: u64,
    pub stages: u64,
    pub undo: u64,
    pub rollback: u64,
    pub total: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Space {
    pub tables: Vec<TableSpace>,
    pub partition_limit: Option<usize>,
    pub bytes: Option<Needs>,
    pub bytes_at_horizon: Option<Needs>,
    pub disk_full_on: Option<NaiveDate>,
    /// The chart's points up to the horizon. They show all bytes, or without a catalogue all rows.
    #[serde(skip)]
    pub chart: Vec<(NaiveDate, f64)>,
}

pub struct Planner<'a> {
    pub history: &'a History,
    pub supply: &'a Supply<'a>,
    pub catalogue: Option<&'a Catalogue>,
    pub scenario: Scenario,
}

impl Planner<'_> {
    /// `horizon` counts days.
    pub fn space(&self, horizon: usize, disk: Option<u64>) -> Space {
        let mut rows = IndexMap::<_, Vec<f64>>::new();
        for (stock, of_stock) in self.supply.stocks_ahead(self.scenario, DAYS) {
            let all = rows.entry(stock.table.as_str()).or_insert_with(|| vec![0.0; DAYS + 1]);
            all.iter_mut().zip(of_stock).for_each(|(all, rows)| *all += rows);
        }
        let needs = |ahead: usize| self.catalogue.map(|catalogue| self.needs(catalogue, &rows, ahead));
        let is_full = |ahead: &usize| needs(*ahead).zip(disk).is_some_and(|(needs, disk)| needs.total > disk);
        let chart = (0..=POINTS).map(|point| horizon * point / POINTS).map(|ahead| {
            let all_rows = || rows.values().map(|rows| rows[ahead]).sum();
            (self.day(ahead), needs(ahead).map_or_else(all_rows, |needs| needs.total as f64))
        });
        Space {
            tables: rows.iter().map(|(table, rows)| self.table(table, rows, horizon)).collect(),
            partition_limit: self.catalogue.map(|catalogue| catalogue.partition_limit),
            bytes: needs(0),
            bytes_at_horizon: needs(horizon),
            disk_full_on: disk.and_then(|_| (0..=DAYS).find(is_full)).map(|ahead| self.day(ahead)),
            chart: chart.collect(),
        }
    }

    fn day(&self, ahead: usize) -> NaiveDate {
        self.supply.latest + chrono::Days::new(ahead as u64)
    }

    fn table(&self, table: &str, rows: &[f64], horizon: usize) -> TableSpace {
        let stored = self.catalogue.and_then(|catalogue| catalogue.tables.get(table));
        let dated = self.history.stocks.iter().find(|stock| stock.table == table && stock.can_expire);
        let retention = dated.and_then(|stock| self.scenario.retention_of(stock));
        let partitions = stored.map(|stored| self.partitions(stored, retention));
        let limit = self.catalogue.map_or(usize::MAX, |catalogue| catalogue.partition_limit);
        let reached = partitions.iter().flatten().position(|count| *count >= limit);
        TableSpace {
            table: table.to_owned(),
            rows: rows[0] as u64,
            bytes: stored.map(|stored| stored.bytes),
            partitions: stored.map(|stored| stored.partitions),
            rows_at_horizon: rows[horizon].round() as u64,
            bytes_at_horizon: stored.map(|stored| bytes(stored, rows, horizon)),
            partitions_at_horizon: partitions.map(|counts| counts[horizon]),
            partition_limit_on: reached.map(|ahead| self.day(ahead)),
        }
    }

    /// The table's number of partitions now, and after each day to come.
    fn partitions(&self, stored: &Stored, retention: Option<Age>) -> Vec<usize> {
        let Some((period, each)) = stored.gains else { return vec![stored.partitions; DAYS + 1] };
        let most = retention.map_or(usize::MAX, |age| {
            let kept =
                DateRange::inclusive(age.first_kept(self.supply.latest) - SPARE_DAYS, self.supply.latest);
            kept.cut(&[period]).count() * each
        });
        let later = self.supply.days(DAYS).scan(stored.partitions, |count, day| {
            *count = most.min(*count + if period.around(day).start == day { each } else { 0 });
            Some(*count)
        });
        std::iter::once(stored.partitions).chain(later).collect()
    }

    fn needs(&self, catalogue: &Catalogue, rows: &IndexMap<&str, Vec<f64>>, ahead: usize) -> Needs {
        let stored = |table: &str| catalogue.tables.get(table).copied().unwrap_or_default();
        let times =
            if ahead == 0 { 1.0 } else { self.supply.times_the_input(self.day(ahead), self.scenario) };
        let largest = |count: fn(&Written) -> u64| {
            let nights = self.history.nights.iter().rev().take(RECENT_NIGHTS).map(|night| {
                night
                    .written
                    .iter()
                    .map(|(table, written)| count(written) as f64 * stored(table).bytes_a_row)
                    .sum()
            });
            (nights.fold(0.0, f64::max) * times) as u64
        };
        let journal_days = self.history.nights.len() + self.history.left_out.len();
        let mut needs = Needs {
            tables: rows
                .iter()
                .fold(0, |all, (table, rows)| bytes(&stored(table), rows, ahead).saturating_add(all)),
            journal: catalogue.journal_bytes
                + catalogue.journal_bytes * ahead as u64 / journal_days.max(365) as u64,
            stages: largest(|written| written.staged),
            undo: largest(|written| written.in_transaction),
            rollback: (catalogue.kept_bytes as f64 * times) as u64,
            total: 0,
        };
        let parts = [needs.tables, needs.journal, needs.stages, needs.undo, needs.rollback];
        needs.total = parts.into_iter().fold(0, u64::saturating_add);
        needs
    }
}

fn bytes(stored: &Stored, rows: &[f64], ahead: usize) -> u64 {
    (stored.bytes as f64 + (rows[ahead] - rows[0]) * stored.bytes_a_row).max(rows[ahead].min(1.0)) as u64
}

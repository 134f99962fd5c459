//! The reference workload, as CSV files for `schemas/sales.toml`.
//!
//! At scale 1 it starts with 1,000,000 customers and 10,000 products. Every day has 1,000,000 sales. Every
//! later day changes 100,000 customers and 10 products, and adds 1,000 customers and 10 products.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use chrono::{Days, NaiveDate};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::{Selection, Warehouse};

const SALES: &str = include_str!("../../../schemas/sales.toml");

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub scale: f64,
    pub seed: u64,
    /// The share of the first day's customers that change on each later one, in percent.
    pub change_rate: f64,
    /// Further factors on the sales alone, and on the customers alone.
    pub sales_times: u32,
    pub customers_times: u32,
}

/// What a table with input gets: a dimension's members on the first day, and the rest on each later one.
pub struct Volume {
    pub table: &'static str,
    pub first_members: u64,
    pub input: u64,
    pub new_members: u64,
    /// The new facts of each day, or a dimension's new versions.
    pub dated: u64,
}

impl Workload {
    pub const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2010, 1, 1).unwrap();
    pub const FULL: Self =
        Self { scale: 1.0, seed: 1, change_rate: 10.0, sales_times: 1, customers_times: 1 };

    /// The warehouse that loads the files in `folder`.
    pub fn warehouse(folder: &Path) -> Result<Warehouse> {
        Warehouse::parse(&folder.join("sales.toml"), SALES, &Selection::default())
    }

    /// Day 0 is `FIRST_DAY`.
    pub fn date(day_number: u32) -> NaiveDate {
        Self::FIRST_DAY + Days::new(day_number.into())
    }

    /// Writes `customers/DATE.csv`, `products/DATE.csv` and `sales/DATE.csv`. A day's files do not depend on which
    /// other days were written.
    pub fn write_day(&self, folder: &Path, day_number: u32) -> Result<()> {
        let day = u64::from(day_number);
        let date = Self::date(day_number).to_string();
        let mut rng = self.rng(day_number);
        let customers = self.customers();
        let products = self.products();

        write_csv(&folder.join("customers"), &date, "customer_id,name,city,category", |out| {
            customers.touched_on(day, rng.fork()).try_for_each(|id| {
                let city = rng.u32(..2000);
                let category = rng.char('A'..='E');
                writeln!(out, "{id},Customer {id:07},City {day}-{city},{category}")
            })
        })?;
        write_csv(&folder.join("products"), &date, "product_id,name,product_group", |out| {
            products
                .touched_on(day, rng.fork())
                .try_for_each(|id| writeln!(out, "{id},Product {id} v{day},Group {}", rng.u32(..50)))
        })?;
        let header = "sale_date,sale_id,customer_id,product_id,quantity,amount";
        write_csv(&folder.join("sales"), &date, header, |out| {
            let sales = self.sales();
            (day * sales + 1..=(day + 1) * sales).try_for_each(|id| {
                let customer = rng.u64(1..=customers.size_on(day));
                let product = rng.u64(1..=products.size_on(day));
                let quantity = rng.u32(1..=9);
                let units = rng.u32(1..=999);
                let cents = rng.u32(..100);
                writeln!(out, "{date},{id},{customer},{product},{quantity},{units}.{cents:02}")
            })
        })
    }

    /// The seed is hashed, so that neighbouring seeds and days share no run of numbers.
    fn rng(&self, day_number: u32) -> Rng {
        let mut seed = [0; 8];
        let mut hasher = blake3::Hasher::new();
        hasher
            .update(&self.seed.to_le_bytes())
            .update(&day_number.to_le_bytes())
            .finalize_xof()
            .fill(&mut seed);
        Rng::with_seed(u64::from_le_bytes(seed))
    }

    pub fn volumes(&self) -> [Volume; 3] {
        let dimension = |table, Population { initial, changed, added }, is_versioned| Volume {
            table,
            first_members: initial,
            input: changed + added,
            new_members: added,
            dated: if is_versioned { changed } else { 0 },
        };
        let input = self.sales();
        let dated = self.sales();
        [
            dimension("dim_customer", self.customers(), true),
            dimension("dim_product", self.products(), false),
            Volume { table: "fact_sales", first_members: 0, input, new_members: 0, dated },
        ]
    }

    pub fn sales(&self) -> u64 {
        self.scaled(1_000_000) * u64::from(self.sales_times)
    }

    fn customers(&self) -> Population {
        let [initial, added] =
            [1_000_000, 1_000].map(|count| self.scaled(count) * u64::from(self.customers_times));
        Population { initial, changed: (initial as f64 * self.change_rate / 100.0).round() as u64, added }
    }

    fn products(&self) -> Population {
        Population { initial: self.scaled(10_000).max(20), changed: self.scaled(10), added: self.scaled(10) }
    }

    fn scaled(&self, full_size: u32) -> u64 {
        ((f64::from(full_size) * self.scale).round_ties_even() as u64).max(1)
    }
}

/// A dimension's members, numbered from 1, and how many change or are added on each day after the first.
#[derive(Clone, Copy)]
struct Population {
    initial: u64,
    changed: u64,
    added: u64,
}

impl Population {
    fn size_on(self, day: u64) -> u64 {
        self.initial + day * self.added
    }

    /// The ids in that day's file, ascending: an exact-size sample of the old members, then the new ones.
    fn touched_on(self, day: u64, mut rng: Rng) -> impl Iterator<Item = u64> {
        let old = day.checked_sub(1).map_or(0, |yesterday| self.size_on(yesterday));
        let mut wanted = self.changed;
        let changed = (1..=old).filter(move |id| {
            let chosen = rng.u64(..=old - id) < wanted;
            wanted -= u64::from(chosen);
            chosen
        });
        changed.chain(old + 1..=self.size_on(day))
    }
}

fn write_csv(
    folder: &Path,
    date: &str,
    header: &str,
    write_rows: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let path = folder.join(format!("{date}.csv"));
    let write = || {
        fs::create_dir_all(folder)?;
        let mut out = BufWriter::new(File::create(&path)?);
        writeln!(out, "{header}")?;
        write_rows(&mut out)?;
        out.flush()
    };
    write().map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKLOAD: Workload = Workload { scale: 0.002, ..Workload::FULL };

    /// The customers, products and sales files of the last of `days`.
    fn files(workload: Workload, days: &[u32]) -> [String; 3] {
        let folder = tempfile::tempdir().unwrap();
        days.iter().for_each(|&day| workload.write_day(folder.path(), day).unwrap());
        let date = Workload::date(days[days.len() - 1]);
        ["customers", "products", "sales"]
            .map(|name| fs::read_to_string(folder.path().join(format!("{name}/{date}.csv"))).unwrap())
    }

    #[test]
    fn the_first_day_has_every_member_and_later_days_only_changes() {
        let rows = |day| files(WORKLOAD, &[day]).map(|file| file.lines().count() - 1);
        assert_eq!(rows(0), [2000, 20, 2000]);
        assert_eq!(rows(3), [200 + 2, 1 + 1, 2000]);
    }

    #[test]
    fn each_factor_changes_only_its_own_file() {
        let rows = |workload| files(workload, &[3]).map(|file| file.lines().count() - 1);
        assert_eq!(rows(Workload { change_rate: 0.0, ..WORKLOAD }), [2, 2, 2000]);
        assert_eq!(rows(Workload { change_rate: 90.0, ..WORKLOAD }), [1800 + 2, 2, 2000]);
        assert_eq!(rows(Workload { sales_times: 3, ..WORKLOAD }), [202, 2, 6000]);
        assert_eq!(rows(Workload { customers_times: 3, ..WORKLOAD }), [606, 2, 2000]);
    }

    #[test]
    fn a_day_depends_only_on_the_seed_and_its_number() {
        assert_eq!(files(WORKLOAD, &[2]), files(WORKLOAD, &[0, 1, 2]));
        assert_ne!(files(WORKLOAD, &[2]), files(Workload { seed: 2, ..WORKLOAD }, &[2]));
    }
}

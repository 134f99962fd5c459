//! A year without mistakes meets no refusal, and warnings only of its holidays, or operators would switch those off.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, Days, NaiveDate, Weekday};
use fastrand::Rng;

use crate::harness::*;

const DIMENSION: &str = "
    [dimension.dim_tree]
    source = { path = 'trees/{date}.csv' }
    key = ['id']
    surrogate_key = 'tree_sk'
    scd = 2
    partition = 'month'
    columns = { id = 'int', name = 'varchar(5)' }";

/// Three tills without a key, and a count whose file always holds the last two weeks.
const SALES: &str = "
    [fact.sale]
    source = { path = 'sales/{date}_*.csv' }
    date = 'on_day'
    partition = 'month'
    columns = { on_day = 'date', tree_sk = { lookup = 'dim_tree', on = ['tree'] }, amount = 'int' }
    [fact.stock]
    source = { path = 'stock.csv' }
    date = 'on_day'
    partition = 'year'
    columns = { on_day = 'date', amount = 'int' }";

/// Of another warehouse file, which catches up once a week.
const PAYMENTS: &str = "
    [fact.pay]
    source = { path = 'pay/{date}.csv', mode = 'changes' }
    date = 'on_day'
    key = ['id']
    partition = 'year'
    columns = { on_day = 'date', id = 'int', tree_sk = { lookup = 'dim_tree', on = ['tree'] }, amount = 'int' }";

const HOLIDAYS: [(u32, u32); 8] = [(1, 1), (3, 29), (4, 1), (5, 1), (10, 3), (12, 24), (12, 25), (12, 26)];

struct Business {
    rng: Rng,
    /// By number, each member's name.
    trees: BTreeMap<u32, u8>,
    next_tree: u32,
    stock: BTreeMap<NaiveDate, u32>,
    sold: u64,
    days: BTreeSet<NaiveDate>,
}

impl Business {
    fn plant(&mut self, count: u32) {
        self.trees.extend((self.next_tree..self.next_tree + count).map(|id| (id, 0)));
        self.next_tree += count;
    }

    fn work(&mut self, w: &Warehouse, day: NaiveDate) {
        let is_month_end = (day + Days::new(3)).month() != day.month();
        self.plant(if is_month_end { 40 } else { 6 });
        // The first ten members are the best sellers, and stay. Each quarter, a tenth of the others is purged.
        let leaving = if day.day() == 15 && day.month().is_multiple_of(3) { 100 } else { 2 };
        self.trees.retain(|id, name| {
            *name += u8::from(self.rng.u8(..100) == 0);
            *id < 10 || self.rng.u32(..1000) >= leaving
        });
        let trees: String = self.trees.iter().map(|(id, name)| format!("{id},{name}\n")).collect();
        w.write(&format!("trees/{day}.csv"), &format!("id,name\n{trees}"));

        let is_quiet = self.rng.u8(..20) == 0;
        for till in 1..=if is_quiet { 1 } else { 3 } {
            let rows = if is_quiet { 1 } else { self.rng.usize(20..60) * if is_month_end { 8 } else { 1 } };
            let mut file = "on_day,tree,amount".to_owned();
            for _ in 0..rows {
                let (tree, amount) = (self.rng.u8(..10), self.rng.u64(1..=3));
                file += &format!("\n{day},{tree},{amount}");
                self.sold += amount;
            }
            w.write(&format!("sales/{day}_{till}.csv"), &(file + "\n"));
        }

        self.stock.insert(day, self.rng.u32(..100));
        let recent = self.stock.range(day - Days::new(14)..).map(|(day, amount)| format!("\n{day},{amount}"));
        // This sender never ends its last line.
        w.write("stock.csv", &format!("on_day,amount{}", recent.collect::<String>()));

        let correction = self.days.last().map_or(String::new(), |before| format!("{before},1,1,2\n"));
        w.write(&format!("pay/{day}.csv"), &format!("on_day,id,tree,amount\n{day},1,1,1\n{correction}"));
        self.days.insert(day);
    }
}

#[test]
fn a_healthy_year_meets_no_refusal() {
    let settings = "[warehouse]\nstrategy = 'unguarded.toml'";
    on_each(in_turn(&servers(), 0), |server| {
        let w = &Warehouse::new(server, &format!("{settings}{DIMENSION}{SALES}"));
        // The guard would pause before each of some 800 exchanges, until the server lists its transactions anew.
        w.write("unguarded.toml", "[readers]\nsnapshot_guard = 'off'");
        w.write("pay.toml", &format!("{settings}{DIMENSION}{PAYMENTS}"));
        w.init().does("init --config pay.toml");
        let mut warnings = BTreeSet::new();
        let mut calmly = |command: String| {
            warnings.extend(w.does(&format!("{command} --quiet")).stderr.lines().map(str::to_owned));
        };
        let (trees, stock, days) = Default::default();
        let mut business = Business { rng: Rng::with_seed(2024), trees, next_tree: 0, stock, sold: 0, days };
        business.plant(600);
        let first = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();
        for day in first.iter_days().take(366) {
            let is_weekend = matches!(day.weekday(), Weekday::Sat | Weekday::Sun);
            if !is_weekend && !HOLIDAYS.contains(&(day.month(), day.day())) {
                business.work(w, day);
            }
            // To keep the test short, the sales are loaded nightly in the first quarter, and weekly after that.
            let ends_week = day.weekday() == Weekday::Sun || day.ordinal() == 366;
            if day.month() <= 3 || ends_week {
                calmly(format!("run --missing --from {first} --to {day}"));
            }
            if ends_week {
                calmly(format!("run --missing --from {first} --to {day} --config pay.toml"));
                // What is loaded goes to the archive, but for the last file of each day.
                for loaded in business.days.range(day - Days::new(6)..) {
                    if [1, 2].iter().all(|till| w.path(&format!("sales/{loaded}_{till}.csv")).exists()) {
                        w.remove(&format!("sales/{loaded}_1.csv"));
                    }
                }
            }
            if day.day() == 10 {
                calmly("maintain".into());
            }
        }
        // A holiday looks like a file that was lost.
        assert!(warnings.iter().all(|line| line.ends_with("skipped, as there are no files")), "{warnings:?}");
        assert!((1..=HOLIDAYS.len()).contains(&warnings.len()), "{warnings:?}");
        let days = business.days.len();
        w.has(
            "select count(distinct on_day), sum(amount) from sale",
            &[&format!("{days}|{}", business.sold)],
        );
        w.has("select sum(amount) from stock", &[&business.stock.values().sum::<u32>().to_string()]);
        w.has("select sum(amount) from pay", &[&(2 * days - 1).to_string()]);
        let members = w.value("select count(*) from dim_tree where valid_to = date '9999-12-31'");
        assert!(members == business.trees.len().to_string() && business.trees.len() > 1200, "{members}");
    });
}

//! Seeded sequences of loads, reloads, corrections, replays, rollbacks and upkeep. Afterwards every table must equal a
//! load from scratch of the final input, and every aggregate its query over the facts.
//!
//! `FLATLOAD_TEST_SEEDS=N` tries N seeds for each design.

mod derived;
mod inputs;

use std::collections::{BTreeMap, HashMap};

use chrono::{Datelike, NaiveDate, Weekday};
use fastrand::Rng;

use self::inputs::{Design, Inputs, date};
use crate::common::Outcome;
use crate::harness::*;

const COMMANDS: usize = 14;
const BY_KEY: &str = "by-key.toml";
/// Beside a fact of changes, this budget leaves nothing for members.
const TIGHT: &str = "tight.toml";
const ALL: Design = Design {
    strategy: "exchange",
    partition: "day",
    missing: "reject",
    marks: true,
    mixes: true,
    corrects: true,
};

#[test]
fn mixed_types_with_delete_marks_and_corrections_end_as_a_load_from_scratch() {
    ends_as_from_scratch(1, ALL);
}

#[test]
fn inferred_members_do() {
    ends_as_from_scratch(2, Design { missing: "infer", marks: false, ..ALL });
}

#[test]
fn plain_dimensions_in_batches_of_several_days_do() {
    ends_as_from_scratch(3, Design { partition: "week", marks: false, mixes: false, corrects: false, ..ALL });
}

#[test]
fn marks_and_mixed_types_in_batches_of_several_days_do_while_corrections_follow_day_by_day() {
    ends_as_from_scratch(6, Design { partition: "week", ..ALL });
}

#[test]
fn inferred_members_in_batches_of_several_days_do() {
    ends_as_from_scratch(
        7,
        Design { partition: "week", missing: "infer", marks: false, corrects: false, ..ALL },
    );
}

#[test]
fn joins_in_the_server_do() {
    ends_as_from_scratch(4, Design { strategy: "textbook", missing: "unknown", corrects: false, ..ALL });
}

#[test]
fn loads_without_ddl_do() {
    ends_as_from_scratch(5, Design { strategy: "in-place", partition: "month", missing: "unknown", ..ALL });
}

#[test]
fn members_that_are_read_by_name_and_changes_by_key_do() {
    ends_as_from_scratch(8, Design { strategy: BY_KEY, ..ALL });
    ends_as_from_scratch(9, Design { strategy: BY_KEY, partition: "week", missing: "infer", ..ALL });
    ends_as_from_scratch(10, Design { strategy: BY_KEY, partition: "month", mixes: false, ..ALL });
}

#[test]
fn members_past_the_budget_do() {
    ends_as_from_scratch(11, Design { strategy: TIGHT, missing: "infer", marks: false, ..ALL });
    ends_as_from_scratch(12, Design { strategy: TIGHT, partition: "week", ..ALL });
}

fn ends_as_from_scratch(first_seed: u64, design: Design) {
    let seeds = std::env::var("FLATLOAD_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    for seed in (first_seed..).step_by(100).take(seeds) {
        on_each(in_turn(&servers(), seed as usize), |server| {
            let (inputs, found) = {
                let w = &new_warehouse(server, design);
                let mut course = Course {
                    w,
                    rng: Rng::with_seed(seed),
                    inputs: Inputs::new(design),
                    before: HashMap::new(),
                };
                course.load_new_days(6);
                (0..COMMANDS).for_each(|_| course.act(design));
                check_aggregates(w, design);
                w.verifies();
                (course.inputs, tables(w, design))
            };
            // With daily partitions no two days share a batch, so this also holds longer batches to what single days give.
            let strategy = if design.strategy.ends_with(".toml") { ALL.strategy } else { design.strategy };
            let scratch = &new_warehouse(server, Design { partition: "day", strategy, ..design });
            inputs.write(scratch);
            scratch.range(&date(0), &date(inputs.len() - 1)).ends("ok");
            for (found, expected) in found.iter().zip(tables(scratch, design)) {
                assert_eq!(*found, expected, "seed {seed}");
            }
        });
    }
}

fn new_warehouse(server: &Server, design: Design) -> Warehouse {
    let w = Warehouse::new(server, &design.file());
    w.write(BY_KEY, "load.members = 'named'\npublish.changes = 'by-key'");
    w.write(TIGHT, "load.memory = '64 MiB'\npublish.changes = 'by-key'");
    w.init();
    w
}

struct Course<'a> {
    w: &'a Warehouse,
    rng: Rng,
    inputs: Inputs,
    /// The input before each run, which is the final one again once that run is undone.
    before: HashMap<String, Inputs>,
}

impl Course<'_> {
    /// Changes the input, and runs a command.
    fn after(&mut self, change: impl FnOnce(&mut Inputs, &mut Rng), command: &str) -> Outcome {
        let before = self.inputs.clone();
        change(&mut self.inputs, &mut self.rng);
        self.inputs.write(self.w);
        // Shown with a failure.
        println!("{command}");
        let outcome = self.w.flatload(&command.split(' ').collect::<Vec<_>>());
        self.before.insert(outcome.json()["run_id"].to_string(), before);
        outcome
    }

    fn load_new_days(&mut self, count: usize) {
        let command =
            format!("run --from {} --to {}", date(self.inputs.len()), date(self.inputs.len() + count - 1));
        self.after(|inputs, rng| (0..count).for_each(|_| inputs.add_day(rng)), &command).ends("ok");
    }

    fn act(&mut self, design: Design) {
        let last = self.inputs.len() - 1;
        let (day, other) = (self.rng.usize(..=last), self.rng.usize(..=last));
        let (run, only) =
            (format!("run --date {}", date(day)), if self.rng.bool() { " --only sale" } else { "" });
        match self.rng.u8(..12) {
            0 | 1 => self.load_new_days(1 + day % 3),
            2 | 3 => drop(self.after(|inputs, rng| inputs.change_sales(rng, day), &(run + only)).ends("ok")),
            4 | 5 if design.corrects => {
                let day = if only.is_empty() { last } else { day };
                let command = format!("run --date {} --only pay", date(day));
                self.after(|inputs, rng| inputs.add_changes(rng, day), &command).ends("ok");
            }
            4..=6 => {
                let change = |inputs: &mut Inputs, rng: &mut Rng| {
                    [day, other].map(|day| inputs.change_stock(rng, day))
                };
                let command = format!("run --from {} --to {} --only stock", date(day.min(other)), date(last));
                self.after(|inputs, rng| _ = change(inputs, rng), &command).ends("ok");
            }
            7 | 8 => {
                let day = if only.is_empty() { last } else { day.max(other) };
                let outcome = self.after(
                    |inputs, rng| inputs.change_members(rng, day),
                    &format!("run --date {}", date(day)),
                );
                if day < last || outcome.code != Some(0) {
                    outcome.ends("refused").says(&[&format!("flatload replay --from {}", date(day))]);
                    self.after(|_, _| {}, &format!("replay --from {}", date(day))).ends("ok");
                }
            }
            9 => drop(self.after(|_, _| {}, "maintain").ends("ok")),
            _ => {
                let run = self.w.flatload(&["status"]).json()["undoable_runs"][0].to_string();
                if let Some(before) =
                    self.before.remove(&run).filter(|before| run != "null" && before.len() > 0)
                {
                    self.after(|inputs, _| *inputs = before, "rollback").ends("ok");
                }
            }
        }
    }
}

/// The rows of dimensions and facts, with what a surrogate key stands for in its place.
fn tables(w: &Warehouse, design: Design) -> Vec<Vec<String>> {
    let dimension = |table: &str, key: &str| {
        let mut columns = w.columns(table);
        columns.retain(|column| column != key);
        columns.extend((design.missing == "infer").then(|| "flatload_inferred, flatload_arrived".into()));
        columns.extend((design.marks && table == "dim_shop").then(|| "flatload_deleted".into()));
        w.rows(&format!("select '{table}', {} from {table}", columns.join(", ")))
    };
    let facts = design.facts().iter().map(|fact| {
        w.rows(&format!(
            "select '{fact}', on_day, f.id, amount, t.id, t.valid_from, s.id, sign(t.tree_sk), sign(s.shop_sk) from {fact} f
             left join dim_tree t on t.tree_sk = f.tree_sk left join dim_shop s on s.shop_sk = f.shop_sk"
        ))
    });
    [dimension("dim_tree", "tree_sk"), dimension("dim_shop", "shop_sk")].into_iter().chain(facts).collect()
}

/// Groups the facts here, and not by any SQL of flatload's.
fn check_aggregates(w: &Warehouse, design: Design) {
    let check = |table: &str, fact: &str, groups: &str, start: fn(NaiveDate) -> NaiveDate| {
        let mut amounts = BTreeMap::<String, Vec<i64>>::new();
        let facts = format!("{fact} join dim_tree using (tree_sk) join dim_shop using (shop_sk)");
        for row in w.rows(&format!("select amount, on_day{groups} from {facts}")) {
            let (amount, rest) = row.split_once('|').unwrap();
            let group = format!("{}{}", start(rest[..10].parse().unwrap()), &rest[10..]);
            amounts.entry(group).or_default().extend(amount.parse::<i64>());
        }
        let line = |(group, amounts): (&String, &Vec<i64>)| {
            let (total, known) = (amounts.iter().sum::<i64>(), amounts.len() as i64);
            match amounts.iter().min().zip(amounts.iter().max()) {
                Some((low, high)) => {
                    let millionths = total.signum() * ((total.abs() * 2_000_000 + known) / (2 * known));
                    format!("{group}|{total}|{known}|{low}|{high}|{millionths}")
                }
                None => format!("{group}|NULL|0|NULL|NULL|NULL"),
            }
        };
        let expected: Vec<_> = amounts.iter().map(line).collect();
        w.has(
            &format!("select on_day{groups}, total, known, low, high, mean * 1000000 from {table}"),
            &borrowed(&expected),
        );
    };
    for fact in design.facts() {
        check(&format!("{fact}_day"), fact, ", tree_sk, shop_sk", |day| day);
        check(&format!("{fact}_month"), fact, ", name", |day| day.with_day(1).unwrap());
    }
    if design.corrects {
        w.has(
            "select on_day, shop_sk, total, payments, low from pay_shop",
            &borrowed(&w.rows("select on_day, shop_sk, sum(amount), count(*), min(amount) from pay group by on_day, shop_sk")),
        );
    }
    check("sale_year", "sale", "", |day| day.with_ordinal(1).unwrap());
    check("sale_region", "sale", ", region, owner", |day| day.week(Weekday::Mon).first_day());
    w.has("select trees from sale_trees", &[&w.value("select count(distinct tree_sk) from sale")]);
}

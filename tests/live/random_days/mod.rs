//! Random days through a real server, with every table compared to a model after each run.

mod model;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};
use fastrand::Rng;

use crate::harness::*;
use model::{Day, MAX_REJECTS, Model, SaleRow, Tables, TreeRow, Version, VersionId};

const RUNS: usize = 12;
const NAMED: &str = "named.toml";

#[test]
fn type_2_snapshots_follow_the_model() {
    follows_the_model(9, 2, "snapshot", "day", "reject");
    follows_the_model(2, 2, "snapshot", "month", "unknown");
}

#[test]
fn type_2_changes_follow_the_model() {
    follows_the_model(3, 2, "changes", "week", "reject");
    follows_the_model(4, 2, "changes", "day", "unknown");
}

#[test]
fn type_1_snapshots_follow_the_model() {
    follows_the_model(5, 1, "snapshot", "month", "reject");
    follows_the_model(6, 1, "snapshot", "week", "unknown");
}

#[test]
fn type_1_changes_follow_the_model() {
    follows_the_model(7, 1, "changes", "day", "reject");
    follows_the_model(8, 1, "changes", "month", "unknown");
}

#[test]
fn joins_in_the_server_follow_the_model() {
    follows_the_model_by("textbook", 9, 2, "snapshot", "month", "reject");
    follows_the_model_by("textbook", 6, 1, "changes", "day", "unknown");
}

#[test]
fn members_that_are_read_by_name_follow_the_model() {
    follows_the_model_by(NAMED, 3, 2, "changes", "week", "reject");
    follows_the_model_by(NAMED, 4, 2, "changes", "day", "unknown");
    follows_the_model_by(NAMED, 5, 1, "snapshot", "month", "reject");
    follows_the_model_by(NAMED, 7, 1, "changes", "day", "unknown");
}

#[test]
fn loads_without_ddl_follow_the_model() {
    follows_the_model_by("in-place", 3, 2, "snapshot", "day", "unknown");
    follows_the_model_by("in-place", 5, 1, "changes", "week", "reject");
}

#[test]
fn the_naive_load_follows_the_model() {
    follows_the_model_by("naive", 4, 2, "changes", "day", "reject");
}

fn follows_the_model(seed: u64, scd: u8, mode: &str, partition: &str, missing: &str) {
    follows_the_model_by("exchange", seed, scd, mode, partition, missing);
}

fn follows_the_model_by(strategy: &str, seed: u64, scd: u8, mode: &str, partition: &str, missing: &str) {
    let sales = &format!("max_rejects = {MAX_REJECTS}");
    let trees = &format!("{sales}, mode = '{mode}'");
    let star = Star { scd, trees, sales, partition, missing, ..STAR };
    // Where the server joins, a batch is one day.
    let batches = Star { partition: if strategy == "textbook" { "day" } else { partition }, ..star };
    on_each(in_turn(&servers(), seed as usize), |server| {
        let w = &Warehouse::new(server, &with_strategy(&star.whole(), strategy));
        w.write(NAMED, "load.members = 'named'");
        w.init();
        let (mut rng, mut model, mut keys) = (Rng::with_seed(seed), Model::new(batches), Keys::new());
        for run in 1..=RUNS {
            let days = random_days(&mut rng, model.latest);
            // Shown with a failure, whose last lines then give the input that caused it.
            println!("seed {seed}, run {run}: {days:?}");
            let context = format!("seed {seed}, run {run}");
            days.iter().for_each(|day| write(w, day));
            if run % 3 == 0 {
                w.unchanged_by(|| load_and_undo(w, &days));
            }
            let outcome = w.range(&days[0].date.to_string(), &days[days.len() - 1].date.to_string());
            let code = if model.run(&days).is_ok() { 0 } else { 3 };
            assert_eq!(outcome.code, Some(code), "{context}\n{outcome}");
            keys = compare_dimension(w, &star, &model.tables, &keys, &context);
            compare_facts(w, &model.tables, &keys, &context);
        }
        w.verifies();
    });
}

/// A run that was refused on its first day leaves nothing to undo.
fn load_and_undo(w: &Warehouse, days: &[Day]) {
    let run =
        w.range(&days[0].date.to_string(), &days[days.len() - 1].date.to_string()).json()["run_id"].clone();
    if w.flatload(&["status"]).json()["undoable_runs"][0] == run {
        w.rollback();
    }
}

/// The days of one command. It may start on the latest day, on the next, or after a gap.
fn random_days(rng: &mut Rng, latest: Option<NaiveDate>) -> Vec<Day> {
    let step = Days::new(rng.choice([0, 0, 0, 1, 1, 1, 4]).unwrap());
    // Close to the end of a week and of a month.
    let first = latest.map_or(NaiveDate::from_ymd_opt(2024, 2, 24).unwrap(), |latest| latest + step);
    let count = rng.choice([1, 1, 1, 2, 4]).unwrap();
    first.iter_days().take(count).map(|date| random_day(rng, date)).collect()
}

/// Few members and few names, so that changes, returns and repeats all happen often.
fn random_day(rng: &mut Rng, date: NaiveDate) -> Day {
    let mut day = Day { date, trees: Vec::new(), sales: Vec::new() };
    for id in 1..=6 {
        for _ in 0..copies(rng) {
            let name = rng.choice([Some("oak"), Some("oak"), Some("Oak"), None]).unwrap();
            let name = if rng.u8(..12) == 0 { Some("sequoia") } else { name };
            day.trees.push(TreeRow { id: (rng.u8(..20) > 0).then_some(id), name });
        }
        for _ in 0..copies(rng) {
            let tree = (rng.u8(..10) > 0).then(|| rng.u8(1..=6));
            day.sales.push(SaleRow { id, tree, amount: (rng.u8(..5) > 0).then(|| rng.i64(-99..=99)) });
        }
    }
    rng.shuffle(&mut day.trees);
    rng.shuffle(&mut day.sales);
    match rng.u8(..25) {
        0 => day.trees.clear(),
        1 => day.sales.clear(),
        _ => {}
    }
    day
}

/// How many rows a key gets in a file.
fn copies(rng: &mut Rng) -> usize {
    match rng.u8(..24) {
        0 => 2,
        1..=6 => 0,
        _ => 1,
    }
}

fn or(value: Option<impl ToString>, otherwise: &str) -> String {
    value.map_or(otherwise.into(), |value| value.to_string())
}

fn write(w: &Warehouse, day: &Day) {
    let trees: Vec<_> =
        day.trees.iter().map(|row| format!("{},{}", or(row.id, "x"), or(row.name, ""))).collect();
    let sales: Vec<_> = day
        .sales
        .iter()
        .map(|row| format!("{},{},{}", row.id, or(row.tree, ""), or(row.amount, "")))
        .collect();
    let date = day.date.to_string();
    w.trees(&date, &borrowed(&trees)).sales(&date, &borrowed(&sales));
}

/// The surrogate key of each version, and its name at the time.
type Keys = BTreeMap<VersionId, (String, Option<&'static str>)>;

/// The model leaves surrogate keys open, so they are read here: unique, and the same as before.
fn compare_dimension(w: &Warehouse, star: &Star, tables: &Tables, before: &Keys, context: &str) -> Keys {
    let validity = if star.scd == 2 { ", valid_from, valid_to" } else { "" };
    let text = |Version { id: (id, from), name, closed }: &Version| match star.scd {
        2 => format!("{id}|{}|{from}|{}", or(*name, "NULL"), or(*closed, "9999-12-31")),
        _ => format!("{id}|{}", or(*name, "NULL")),
    };
    let rows = w.rows(&format!("select tree_sk, id, name{validity} from dim_tree where tree_sk <> -1"));
    let rows: Vec<_> = rows.iter().map(|row| row.split_once('|').unwrap()).collect();
    let found = sorted(rows.iter().map(|(_, row)| row.to_string()));
    assert_eq!(found, sorted(tables.versions.iter().map(text)), "dim_tree, {context}");
    let distinct: BTreeSet<_> = rows.iter().map(|(key, _)| key).collect();
    assert_eq!(distinct.len(), rows.len(), "a surrogate key repeats, {context}");
    let unknown = w.rows("select id from dim_tree where tree_sk = -1").len();
    assert_eq!(unknown, usize::from(star.missing == "unknown"), "unknown members, {context}");

    let mut keys = Keys::new();
    for version in &tables.versions {
        let (key, _) = rows.iter().find(|(_, row)| *row == text(version)).unwrap();
        if let Some((old_key, old_name)) = before.get(&version.id)
            && (star.scd == 1 || *old_name == version.name)
        {
            assert_eq!(key, old_key, "the key of {}, {context}", text(version));
        }
        keys.insert(version.id, (key.to_string(), version.name));
    }
    keys
}

fn compare_facts(w: &Warehouse, tables: &Tables, keys: &Keys, context: &str) {
    let mut facts = Vec::new();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for sale in &tables.sales {
        let group = format!("{}|{}", sale.date, sale.version.map_or("-1", |version| &keys[&version].0));
        facts.push(format!("{group}|{}|{}", sale.id, or(sale.amount, "NULL")));
        groups.entry(group).or_default().push(sale.amount);
    }
    let totals = groups.iter().map(|(group, amounts)| {
        let revenue = amounts.iter().flatten().copied().reduce(|a, b| a + b);
        format!("{group}|{}|{}", or(revenue, "NULL"), amounts.len())
    });
    let found = w.rows("select sold_on, tree_sk, sale_id, amount from fact_sale");
    assert_eq!(found, sorted(facts), "fact_sale, {context}");
    let found = w.rows("select sold_on, tree_sk, revenue, sales from agg_sale");
    assert_eq!(found, sorted(totals), "agg_sale, {context}");
}

fn sorted(rows: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort();
    rows
}

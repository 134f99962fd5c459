//! Slowly changing dimensions without a server: examples here, and what must hold of any input in `properties`.

mod model;
mod properties;
mod store;
mod table;

use chrono::NaiveDate;

use self::store::Store;
use crate::db::Change;
use crate::model::{Selection, Warehouse};

/// The day with this number, counted from 1 on the first of March.
fn day(number: usize) -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 2, 29).unwrap() + chrono::Days::new(number as u64)
}

/// A dimension with the key `id` and the attributes `city` and `agent`.
#[derive(Clone, Copy, Debug)]
struct Design {
    /// The `scd` type of the dimension, and so of `city`.
    scd: u8,
    agent_scd: u8,
    /// Whether the input holds changes with delete marks, rather than snapshots.
    takes_changes: bool,
    infers: bool,
    computes_keys: bool,
    /// Whether the table was there before flatload.
    is_adopted: bool,
}

const TYPE_1: Design = Design {
    scd: 1,
    agent_scd: 1,
    takes_changes: false,
    infers: false,
    computes_keys: false,
    is_adopted: false,
};
const TYPE_2: Design = Design { scd: 2, agent_scd: 2, ..TYPE_1 };

impl Design {
    fn warehouse(self) -> Warehouse {
        let scd = self.scd;
        let mode = if self.takes_changes { ", mode = 'changes', operation = 'op'" } else { "" };
        let key = if self.computes_keys { "{ name = 'sk', value = 'id * 10' }" } else { "'sk'" };
        let agent = if self.agent_scd == scd {
            "'int'".into()
        } else {
            format!("{{ type = 'int', scd = {} }}", self.agent_scd)
        };
        let missing = if self.infers { "infer" } else { "reject" };
        let file = format!(
            "[dimension.customer]
             source = {{ path = 'customer/{{date}}.csv'{mode} }}
             key = ['id']
             surrogate_key = {key}
             scd = {scd}
             columns = {{ id = 'int', city = 'int', agent = {agent} }}
             [fact.sale]
             source = {{ path = 'sale/{{date}}.csv' }}
             date = 'on_day'
             columns = {{ on_day = 'date', sk = {{ lookup = 'customer', on = ['member'], missing = '{missing}' }} }}\n"
        );
        Warehouse::parse("flatload.toml".as_ref(), &file, &Selection::default()).unwrap()
    }
}

/// What a day's input says about one member.
#[derive(Clone, Copy, Debug)]
enum Line {
    Values {
        city: Option<i64>,
        agent: Option<i64>,
    },
    DeleteMark,
    /// A row that is rejected, and only keeps a snapshot from closing its member.
    Rejected,
}

#[derive(Clone, Debug, Default)]
struct Input {
    /// Each line comes after its member's `id`, and no `id` comes twice.
    lines: Vec<(i64, Line)>,
    /// The members that the day's facts name.
    facts: Vec<i64>,
}

/// Makes an input from rows of `id`, `city` and `agent`.
fn rows(rows: &[[i64; 3]]) -> Input {
    let lines =
        rows.iter().map(|&[id, city, agent]| (id, Line::Values { city: Some(city), agent: Some(agent) }));
    Input { lines: lines.collect(), facts: Vec::new() }
}

fn delete_mark(id: i64) -> Input {
    Input { lines: vec![(id, Line::DeleteMark)], facts: Vec::new() }
}

impl Input {
    fn with_facts(self, ids: &[i64]) -> Self {
        Self { facts: ids.to_vec(), ..self }
    }
}

#[test]
fn a_type_2_change_closes_a_version_and_gives_the_facts_a_new_key() {
    let mut store = Store::new(TYPE_2);
    store.load(1, &[rows(&[[7, 10, 1]]).with_facts(&[7]), rows(&[[7, 20, 1]]).with_facts(&[7])]);
    assert_eq!(store.table.show(), ["1: 7 10 1 from 03-01 to 03-02", "2: 7 20 1 from 03-02"]);
    assert_eq!(store.fact_keys, [[Some(1)], [Some(2)]]);
}

#[test]
fn a_snapshot_closes_the_members_that_it_lacks_but_not_a_rejected_one() {
    let mut store = Store::new(TYPE_2);
    let rejected = Input { lines: vec![(8, Line::Rejected)], facts: vec![7, 8] };
    store.load(1, &[rows(&[[7, 10, 1], [8, 10, 1]]), rejected]);
    assert_eq!(store.table.show(), ["1: 7 10 1 from 03-01 to 03-02", "2: 8 10 1 from 03-01"]);
    assert_eq!(store.fact_keys[1], [None, Some(2)]);
}

#[test]
fn a_delete_mark_takes_effect_after_the_facts_of_its_day() {
    let mut store = Store::new(Design { takes_changes: true, ..TYPE_2 });
    store.load(1, &[rows(&[[7, 10, 1]]), delete_mark(7).with_facts(&[7]), rows(&[]).with_facts(&[7])]);
    assert_eq!(store.table.show(), ["1: 7 10 1 from 03-01 to 03-02"]);
    assert_eq!(store.fact_keys[1..], [[Some(1)], [None]]);
}

#[test]
fn a_type_3_change_reaches_closed_versions_with_its_previous_value() {
    let mut store = Store::new(Design { agent_scd: 3, ..TYPE_2 });
    store.load(1, &[rows(&[[7, 10, 1]]), rows(&[[7, 20, 1]])]);
    store.load(3, &[rows(&[[7, 20, 2]])]);
    assert_eq!(store.table.show(), ["1: 7 10 2 1 from 03-01 to 03-02", "2: 7 20 2 1 from 03-02"]);
}

#[test]
fn a_member_that_arrives_fills_its_placeholder() {
    let mut store = Store::new(Design { infers: true, ..TYPE_2 });
    store.load(1, &[rows(&[]).with_facts(&[7])]);
    assert_eq!(store.table.show(), ["1: 7 - - 1 - from 03-01"]);
    store.load(2, &[rows(&[[7, 10, 5]])]);
    assert_eq!(store.table.show(), ["1: 7 10 5 0 2024-03-02 from 03-01"]);
}

#[test]
fn a_rerun_with_the_same_input_writes_nothing() {
    let mut store = Store::new(TYPE_2);
    store.load(1, &[rows(&[[7, 10, 1]]), rows(&[[7, 20, 1]])]);
    store.load(2, &[rows(&[[7, 20, 1]])]);
    assert_eq!(store.last_changes(), []);
}

#[test]
fn a_rerun_parks_the_version_that_it_takes_back() {
    let mut store = Store::new(TYPE_2);
    store.load(1, &[rows(&[[7, 10, 1]]), rows(&[[7, 20, 1]])]);
    store.load(2, &[rows(&[[7, 10, 1]])]);
    assert_eq!(store.table.show(), ["1: 7 10 1 from 03-01"]);
    assert_eq!(store.last_changes().last(), Some(&Change::Retract));
}

#[test]
fn undoing_an_arrival_keeps_the_delete_mark_that_its_placeholder_had() {
    let mut store = Store::new(Design { takes_changes: true, infers: true, ..TYPE_1 });
    store.load(1, &[rows(&[]).with_facts(&[7]), delete_mark(7)]);
    let before = store.table.show();
    store.load(3, &[rows(&[[7, 10, 1]])]);
    store.undo_since(3, true);
    assert_eq!(store.table.show(), before);
}

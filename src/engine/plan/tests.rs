//! The planner's rules, without a server.

use std::path::PathBuf;

use chrono::NaiveDate;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{DateRange, Days, Selection, Size, Strategy, Warehouse};

/// The day with this number, counted from 1 on the first of March.
fn day(number: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 2, 29).unwrap() + chrono::Days::new(number.into())
}

fn days(first: u32, last: u32) -> DateRange {
    DateRange::inclusive(day(first), day(last))
}

/// `sale` and `pay` look up `tree`, and `stock` looks up `shop`. Only `pay` takes changes.
#[derive(Clone, Copy, Debug)]
struct Design {
    partition: &'static str,
    sale_misses: &'static str,
    /// None leaves `pay` out.
    pay_misses: Option<&'static str>,
    has_delete_marks: bool,
}

const MONTHLY: Design =
    Design { partition: "month", sale_misses: "reject", pay_misses: None, has_delete_marks: false };

impl Design {
    fn warehouse(self) -> Warehouse {
        let changes = ", mode = 'changes', operation = 'op'";
        let dimension = |name: &str, mode: &str| {
            format!(
                "[dimension.{name}]
                 source = {{ path = '{name}/{{date}}.csv'{mode} }}
                 key = ['id']
                 surrogate_key = 'sk'
                 scd = 2
                 columns = {{ id = 'int', name = 'varchar(5)' }}\n"
            )
        };
        let fact = |name: &str, mode: &str, dimension: &str, missing: &str| {
            format!(
                "[fact.{name}]
                 source = {{ path = '{name}/{{date}}.csv'{mode} }}
                 date = 'on_day'
                 key = ['id']
                 partition = '{}'
                 columns = {{ on_day = 'date', id = 'int', sk = {{ lookup = '{dimension}', on = ['member'], missing = '{missing}' }} }}\n",
                self.partition
            )
        };
        let mut file =
            dimension("tree", if self.has_delete_marks { changes } else { "" }) + &dimension("shop", "");
        file += &fact("sale", "", "tree", self.sale_misses);
        file += &fact("stock", "", "shop", "reject");
        if let Some(missing) = self.pay_misses {
            file += &fact("pay", changes, "tree", missing);
        }
        file += "[aggregate.sale_day]\nfrom = 'sale'\nmeasures = { sales = 'count(*)' }\n";
        Warehouse::parse("flatload.toml".as_ref(), &file, &Selection::default()).unwrap()
    }
}

/// Every table has input on every day. `pay` has `files` of changes a day.
fn schedule(
    warehouse: &Warehouse,
    range: DateRange,
    horizon: Option<NaiveDate>,
    files: usize,
) -> Schedule<'_> {
    let request = Request::of(range);
    let dimensions = warehouse.dimensions.iter().map(|dimension| {
        let idle =
            SourceSchedule { horizon, ..SourceSchedule::idle(&dimension.name, &dimension.source, request) };
        match days_to_apply(range, true, DimensionHistory { horizon, ..DimensionHistory::default() }) {
            Some(days) => idle.daily(days, |_| true),
            None => idle,
        }
    });
    let facts = warehouse.facts.iter().map(|fact| {
        if !fact.takes_changes() {
            return SourceSchedule::of_fact(warehouse, fact, request, |_| true);
        }
        let of_day = |day| (0..files).map(move |number| (day, PathBuf::from(format!("{day}_{number}"))));
        SourceSchedule::of_changes(fact, request, range.days().flat_map(of_day).collect())
    });
    Schedule {
        days: range,
        dimensions: dimensions.collect(),
        facts: facts.collect(),
        recent: RecentDays::default(),
        left_out: Vec::new(),
    }
}

fn batches(warehouse: &Warehouse, schedule: &Schedule) -> Vec<BatchPlan> {
    let strategy = Strategy { memory: 1 << 30, ..Strategy::default() };
    let mut batches = Batches::new(warehouse, &strategy, schedule);
    let sizes = vec![Size::default(); warehouse.dimensions.len()];
    let mut plans = Vec::new();
    while let Some(turn) = batches.next_turn(&Catalog::new(), &sizes, |_, _| Some(Size::default())) {
        plans.extend(batches.plan(turn));
    }
    plans
}

/// Each batch as its first and last day and the tables that it loads, but for the aggregate.
fn cut(design: Design, range: DateRange, horizon: Option<u32>) -> Vec<String> {
    let warehouse = design.warehouse();
    let show = |batch: BatchPlan| {
        let mut tables = batch.input_days(&warehouse);
        tables.retain(|(table, days)| !days.is_empty() && *table != "sale_day");
        let tables: Vec<_> = tables.into_iter().map(|(table, _)| table).collect();
        let [first, last] = [batch.days.start, batch.days.last()].map(|end| (end - day(0)).num_days());
        format!("{first}-{last} {}", tables.join(" "))
    };
    batches(&warehouse, &schedule(&warehouse, range, horizon.map(day), 1)).into_iter().map(show).collect()
}

#[test]
fn a_range_is_cut_where_a_partition_ends() {
    assert_eq!(
        cut(MONTHLY, days(30, 33), None),
        ["30-31 tree shop sale stock", "32-33 tree shop sale stock"]
    );
}

#[test]
fn inferred_members_and_delete_marks_do_not_cut_new_days() {
    let design = Design { sale_misses: "infer", has_delete_marks: true, ..MONTHLY };
    assert_eq!(cut(design, days(1, 3), None), ["1-3 tree shop sale stock"]);
}

#[test]
fn only_a_fact_of_changes_goes_day_by_day() {
    let design = Design { pay_misses: Some("reject"), ..MONTHLY };
    assert_eq!(cut(design, days(1, 2), None), ["1-2 tree shop sale stock", "1-1 pay", "2-2 pay"]);
}

#[test]
fn one_that_infers_members_takes_their_dimension_and_its_facts_with_it() {
    let design = Design { pay_misses: Some("infer"), ..MONTHLY };
    assert_eq!(cut(design, days(1, 2), None), ["1-2 shop stock", "1-1 tree sale pay", "2-2 tree sale pay"]);
}

#[test]
fn a_single_day_commits_as_a_whole() {
    let design = Design { pay_misses: Some("reject"), ..MONTHLY };
    assert_eq!(cut(design, days(1, 1), None), ["1-1 tree shop sale stock pay"]);
}

#[test]
fn past_days_do_not_share_a_batch_with_those_that_change_a_dimension() {
    assert_eq!(cut(MONTHLY, days(1, 5), Some(3)), ["1-2 sale stock", "3-5 tree shop sale stock"]);
}

#[test]
fn a_fact_that_infers_members_takes_past_days_and_a_rerun_one_at_a_time() {
    assert_eq!(
        cut(Design { sale_misses: "infer", ..MONTHLY }, days(1, 5), Some(3)),
        ["1-2 stock", "1-1 sale", "2-2 sale", "3-3 tree shop sale stock", "4-5 tree shop sale stock"]
    );
}

#[test]
fn only_brings_a_facts_dimensions_and_aggregates_and_nothing_else() {
    let warehouse = Design { pay_misses: Some("infer"), ..MONTHLY }.warehouse();
    let taken = |only: &str| {
        let only = &[only.to_owned()];
        let request =
            Request { tables: TableChoice { only, ..TableChoice::default() }, ..Request::of(days(1, 1)) };
        Vec::from_iter(warehouse.table_names().filter(|table| request.takes(&warehouse, table)))
    };
    assert_eq!(taken("sale"), ["tree", "sale", "sale_day"]);
    assert_eq!(taken("pay"), ["tree", "pay"]);
    assert_eq!(taken("tree"), ["tree"]);
}

fn any_design() -> impl proptest::strategy::Strategy<Value = Design> {
    let missing = || prop::sample::select(vec!["reject", "unknown", "infer"]);
    let partition = prop::sample::select(vec!["day", "week", "month"]);
    (partition, missing(), prop::option::of(missing()), any::<bool>()).prop_map(
        |(partition, sale_misses, pay_misses, has_delete_marks)| Design {
            partition,
            sale_misses,
            pay_misses,
            has_delete_marks,
        },
    )
}

use proptest::strategy::Strategy as _;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_schedule_is_loaded_once_and_in_order_with_the_keys_of_each_day(
        design in any_design(),
        first in 20..40_u32,
        length in 0..16_u32,
        horizon in prop::option::of(15..50_u32),
        files in 0..3_usize,
    ) {
        let warehouse = design.warehouse();
        let range = days(first, first + length);
        let schedule = schedule(&warehouse, range, horizon.map(day), files);
        let batches = batches(&warehouse, &schedule);

        for source in schedule.sources() {
            let of_table = batches.iter().flat_map(|batch| batch.input_days(&warehouse)).filter(|(table, _)| *table == source.table);
            let loaded: Vec<_> = of_table.flat_map(|(_, days)| days.iter()).collect();
            let times = if source.table == "pay" { files } else { 1 };
            let scheduled: Vec<_> = source.days_within(range).iter().flat_map(|day| vec![day; times]).collect();
            prop_assert_eq!(loaded, scheduled, "{}", source.table);
        }

        // For each dimension, the last day whose input or inferred members it has.
        let mut reached = vec![horizon.map(day); warehouse.dimensions.len()];
        for batch in &batches {
            for slice in &batch.slices {
                let fact = &warehouse.facts[slice.fact];
                prop_assert!(fact.partition.around(batch.days.start).end >= batch.days.end);
                prop_assert!(!fact.takes_changes() || batch.days.days().count() == 1);
            }
            for DeltaPlan { dimension, source } in &batch.deltas {
                let DeltaSource::Input(input) = source else { unreachable!("a load applies only input") };
                prop_assert!(input.is_past || reached[*dimension] <= Some(batch.days.start), "later members would give keys");
                prop_assert!(!input.is_past || input.days.is_empty(), "input would be applied to the past");
                if input.may_change() {
                    reached[*dimension] = reached[*dimension].max(Some(batch.days.last()));
                }
                prop_assert!(reached[*dimension] >= Some(batch.days.last()), "a fact would come before its members");
            }
        }
    }
}

#[test]
fn a_dimension_is_applied_from_its_horizon_on() {
    let history =
        |horizon, stands| DimensionHistory { horizon: Some(day(horizon)), baseline_end: None, stands };
    for (is_dated, history, expected) in [
        (true, DimensionHistory::default(), Some(days(3, 5))),
        (true, history(4, false), Some(days(4, 5))),
        (true, history(4, true), Some(days(5, 5))),
        (true, history(6, false), None),
        (true, DimensionHistory { baseline_end: Some(day(4)), ..history(4, false) }, Some(days(5, 5))),
        (false, DimensionHistory::default(), Some(days(3, 3))),
        (false, history(3, false), Some(days(4, 4))),
        (false, history(5, false), Some(days(5, 5))),
        (false, history(5, true), None),
        (false, history(6, false), None),
    ] {
        assert_eq!(days_to_apply(days(3, 5), is_dated, history), expected, "{is_dated} {history:?}");
    }
}

/// The chosen days and the skipped ones, by number.
fn missing(latest: Option<u32>, unfinished: Option<u32>, come: &[u32], arriving: &[u32]) -> [Vec<i64>; 2] {
    let missing =
        MissingDays { window: days(1, 9), latest: latest.map(day), unfinished_from: unfinished.map(day) };
    let is_among = |numbers: &[u32], date| numbers.iter().any(|number| day(*number) == date);
    let chosen = missing.days(|date| is_among(come, date), |date| is_among(arriving, date));
    let numbers = |days: &Days| days.iter().map(|date| (date - day(0)).num_days()).collect();
    [numbers(&chosen), numbers(&missing.skipped(&chosen))]
}

#[test]
fn catching_up_takes_the_days_with_files_after_the_latest() {
    assert_eq!(missing(Some(2), None, &[1, 2, 4, 6, 10], &[]), [vec![4, 6], vec![3, 5]]);
    assert_eq!(missing(None, None, &[4, 6], &[]), [vec![4, 6], vec![5]]);
    assert_eq!(missing(Some(6), None, &[4, 6], &[]), <[Vec<i64>; 2]>::default());
}

#[test]
fn no_day_overtakes_one_that_waits_for_its_marker() {
    assert_eq!(missing(Some(2), None, &[4], &[3, 5]), [vec![3, 4], vec![]]);
}

#[test]
fn catching_up_goes_back_to_what_a_broken_run_has_left() {
    assert_eq!(missing(Some(5), Some(2), &[1, 2, 4, 5, 6], &[]), [vec![2, 4, 5, 6], vec![]]);
}

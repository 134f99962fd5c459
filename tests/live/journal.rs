//! What a run leaves for audit, recovery and rollback.

use crate::common::Outcome;
use crate::harness::*;

/// A condition that picks the journal's rows of one run.
fn of_run(outcome: &Outcome) -> String {
    format!("run_id = {}", outcome.json()["run_id"].to_string().replace('"', "'"))
}

#[test]
fn counts_and_exact_sums_are_recorded_by_table_and_day() {
    let star = Star { sale_path: "sales.csv", sales: "max_rejects = 1", partition: "month", ..STAR };
    on_each_back_end(&star.only_fact(), |w| {
        w.sales_file("sales.csv", &["D1,1,7,9999999999.99", "D1,2,7,0.02", "D1,3,7,x", "D2,1,7,-0.25"]);
        let run = of_run(&w.range(D1, D2).ends("ok"));
        let fact = format!("{run} and table_name = 'fact_sale'");
        w.has(
            &format!(
                "select business_day, state, rows_read, rows_loaded, rows_rejected, rows_filtered
                 from flatload_loads where {fact}"
            ),
            &["D1|published|3|2|1|0", "D2|published|1|1|0|0"],
        );
        w.has(
            &format!("select business_day, total from flatload_sums where {fact} and column_name = 'amount'"),
            &["D1|10000000000.01", "D2|-0.25"],
        );
    });
}

#[test]
fn every_run_is_recorded_with_its_outcome_steps_and_swaps() {
    on_each_back_end(&STAR.whole(), |w| {
        let run = of_run(&w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1));
        w.refuses(D2);
        w.has("select status from flatload_runs", &["ok", "refused"]);
        w.has(
            &format!("select table_name, method, state from flatload_swaps where {run}"),
            &["dim_tree|dimension|done", "fact_sale|exchange|done", "agg_sale|exchange|done"],
        );
        w.has("select count(*) from flatload_swaps where method = 'exchange' and witness is null", &["0"]);
        w.has(
            &format!(
                "select distinct table_name from flatload_steps where {run} and seconds >= 0
                 and lock_wait_seconds >= 0 and table_name in ('dim_tree', 'fact_sale', 'agg_sale')"
            ),
            &["dim_tree", "fact_sale", "agg_sale"],
        );
    });
}

#[test]
fn a_fingerprint_follows_the_contents_of_the_file() {
    on_each_back_end(&STAR.only_fact(), |w| {
        let [first, same, other] = ["1,7,10", "1,7,10", "1,7,11"].map(|row| {
            let run = of_run(&w.sales(D1, &[row]).load(D1));
            w.value(&format!(
                "select fingerprint from flatload_inputs where {run} and file_name like '%{D1}.csv'"
            ))
        });
        assert_eq!(first, same);
        assert_ne!(first, other);
    });
}

#[test]
fn overwritten_values_and_the_next_key_are_recorded() {
    on_each_back_end(&Star { scd: 1, ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["7,oak", "8,fir"]).load(D1);
        let run = of_run(&w.trees(D2, &["7,elm", "8,fir", "9,ash"]).load(D2));
        w.has(
            &format!(
                "select surrogate_key, former_value from flatload_former where {run} and column_name = 'name'"
            ),
            &[&format!("{}|oak", w.key_of("elm"))],
        );
        w.has(
            &format!("select name from dim_tree, flatload_loads where {run} and tree_sk >= first_key"),
            &["ash"],
        );
        w.has(&format!("select name from dim_tree, flatload_loads where {run} and tree_sk >= next_key"), &[]);
    });
}

#[test]
fn swapped_out_rows_are_kept_only_for_the_runs_that_can_be_undone() {
    on_each_server_before_init(
        &(STAR.only_fact() + "[warehouse]\nrollback_depth = 1\nstrategy = 'no_grace.toml'"),
        |w| {
            // Oracle would keep every stage for an hour.
            w.write("no_grace.toml", "[physical]\nstage_grace_minutes = 0");
            w.init();
            for row in ["1,7,10", "1,7,20", "1,7,30"] {
                w.sales(D1, &[row]).load(D1);
            }
            w.sales(D1, &["1,7,40", "2,7,x"]).refuses(D1);
            let mut stages = w.tables();
            stages.retain(|table| {
                table.starts_with("flatload_stage_") && w.columns(table).contains(&"amount".into())
            });
            let kept: Vec<_> =
                stages.iter().flat_map(|stage| w.rows(&format!("select amount from {stage}"))).collect();
            assert_eq!(kept, ["20"], "in {stages:?}");
        },
    );
}

#[test]
fn a_journal_of_a_newer_format_is_left_alone() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.execute("update flatload_format set format_version = 999");
        w.execute("commit");
        w.sales(D1, &["1,7,10"]).flatload(&["run", "--date", D1]).ends("invalid").says(&["999"]);
        w.has_sales(&[]);
        w.has("select count(*) from flatload_runs", &["0"]);
    });
}

//! The `bench` command. Its times are never judged here; the server's counters are.

use serde_json::Value;

use crate::common::Outcome;
use crate::harness::*;

fn bench(w: &Warehouse, args: &str) -> Outcome {
    w.flatload(&[&["bench", "--quiet"][..], &args.split(' ').collect::<Vec<_>>()].concat())
}

fn on_each_empty_server(test: impl Fn(&Warehouse) + Sync) {
    on_each(
        servers_but_the_emulator("`bench` reads Oracle's work counters, which the emulator lacks"),
        |server| {
            let w = &Warehouse::new(server, "");
            w.remove("flatload.toml");
            test(w);
            assert_eq!(w.tables(), [""; 0]);
        },
    );
}

/// Of the last day.
fn counter(run: &Value, table: &str, step: &str, counter: &str) -> u64 {
    let steps = run["days"].as_array().unwrap().last().unwrap()["steps"].as_array().unwrap();
    let own = steps.iter().filter(|own| own["table"] == table && own["step"] == step);
    own.map(|step| step[counter].as_u64().unwrap()).sum()
}

/// This is the project's own counter gate.
#[test]
fn the_default_strategy_passes_the_gate_and_the_naive_one_fails_it() {
    on_each_empty_server(|w| {
        let args = "--scale 0.003 --days 15 --max-growth 25 --no-floor --strategy exchange --strategy naive";
        let result = bench(w, args).ends("found").json();
        let findings: Vec<_> =
            result["findings"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        assert!(
            !findings.is_empty() && findings.iter().all(|finding| finding.starts_with("naive: the rows")),
            "{findings:?}"
        );
        assert_eq!(result["equal"], true);
        let growth = |run: usize, of: &str| {
            let trend =
                result["runs"][run]["growth"].as_array().unwrap().iter().find(|trend| trend["of"] == of);
            trend.unwrap()["rows_read"]["percent"].as_f64().unwrap()
        };
        assert!(growth(0, "rows") < 2.0 && growth(1, "aggregates") > 300.0);
        assert_eq!(counter(&result["runs"][0], "fact_sales", "load", "rows_written"), 3000);
    });
}

#[test]
fn history_changes_neither_the_measured_rows_nor_what_flatload_asks_the_server() {
    on_each_empty_server(|w| {
        let result = bench(w, "--scale 0.001 --days 3 --history 40,120 --no-floor").ends("ok").json();
        assert_eq!(result["equal"], true);
        for (table, step) in
            [("dim_customer", "read members"), ("dim_customer", "close versions"), ("", "commit")]
        {
            let [short, long] = [0, 1].map(|run| counter(&result["runs"][run], table, step, "rows_read"));
            assert_eq!(short, long, "{step}");
        }
        // The server's own cache of table definitions adds a little, now and then.
        for step in ["inspect", "between steps"] {
            let [short, long] = [0, 1].map(|run| counter(&result["runs"][run], "", step, "rows_read"));
            assert!(long < short + 80, "{step}: {short}, then {long}");
        }
    });
}

#[test]
fn a_saved_result_is_a_baseline_that_finds_the_step_which_does_more() {
    on_each_empty_server(|w| {
        let size = "--scale 0.002 --days 3";
        w.write("=own.toml", "");
        bench(w, &format!("{size} --strategy =own.toml --save base.json --csv days.csv --chart days.svg"))
            .ends("ok");
        assert!(w.read("days.csv").contains("\n'=own.toml,2010-01-03,fact_sales,load,rows,"));
        assert!(w.read("days.csv").contains("\nfloor,2010-01-03,,whole day,,"));
        assert!(w.read("days.svg").contains("=own.toml"));
        bench(w, &format!("{size} --baseline base.json --strategy textbook"))
            .ends("found")
            .says(&["textbook: fact_sales join keys"]);
        bench(w, "--scale 0.001 --days 3 --baseline base.json").ends("invalid").says(&["--scale 0.002"]);
    });
}

#[test]
fn a_sweep_of_the_change_rate_closes_that_share_of_the_customers() {
    on_each_empty_server(|w| {
        let result = bench(w, "--scale 0.0002 --days 2 --no-floor --change-rate 0,90%").ends("ok").json();
        assert_eq!(result["runs"][1]["name"], "exchange, 90% changed");
        let [one_new, with_successors] =
            [0, 1].map(|run| counter(&result["runs"][run], "dim_customer", "insert", "rows_written"));
        // MariaDB counts each write to a partition twice.
        let for_a_row = if w.server == "mariadb" { 2 } else { 1 };
        assert_eq!([one_new, with_successors], [for_a_row, 181 * for_a_row]);
    });
}

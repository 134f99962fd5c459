//! What a scheduler sees of real loads: metrics, hooks, tagged logs and statements, and staleness.

use std::fs;

use serde_json::Value;

use crate::harness::*;
use crate::scheduler::{log_lines, metric};

const LAST_SUCCESS: &str = "flatload_last_success_timestamp_seconds";

fn with_days(w: &Warehouse, days: &[&str]) {
    for day in days {
        w.trees(day, &["1,oak"]).sales(day, &["1,1,5", "2,1,7"]);
    }
}

#[test]
fn metrics_and_hooks_tell_of_a_load_and_of_a_refusal() {
    let checks = r#"checks = [{ name = 'is "big"', rule = 'amount > 6', severity = 'warn' }]"#;
    let file = Star { sales: "max_rejects = 1", ..STAR }
        .whole()
        .replace("indexes =", &format!("{checks}\nindexes ="));
    on_each_back_end(&file, |w| {
        let flags = ["--metrics-file", "m.prom", "--on-success", "cat >glad", "--on-failure", "cat >sad"];
        let run = |args: &[&str]| w.flatload(&[args, &flags].concat());
        let value = |name, labels: &[&str]| metric(&w.read("m.prom"), name, labels);
        w.trees(D1, &["1,oak"]).sales(D1, &["1,1,5", "2,1,7", "3,9,8"]);
        let result = run(&["run", "--date", D1]).ends("ok").json();
        let rows = ["read", "loaded", "rejected"]
            .map(|state| metric(&w.read("m.prom"), "flatload_rows", &["fact_sale", state]));
        assert_eq!(rows, [3.0, 2.0, 1.0]);
        assert_eq!(value("flatload_check_failed_rows", &[r#"check="is \"big\"""#]), 1.0);
        assert!(result["steps"].as_array().unwrap().len() > 5);
        for step in result["steps"].as_array().unwrap() {
            let labels = format!("step={},table={}", step["step"], step["table"]);
            assert_eq!(step["seconds"], value("flatload_step_seconds", &[&labels]), "{labels}");
        }
        assert_eq!(w.read("glad").parse::<Value>().unwrap()["tables"], result["tables"]);
        assert!(value(LAST_SUCCESS, &[]) > 0.0 && !w.path("sad").exists());

        fs::write(w.path("m.prom"), format!("{LAST_SUCCESS}{{command=\"run\",task=\"m\"}} 5\n")).unwrap();
        run(&["run", "--date", D1, "--check"]).ends("ok");
        run(&["status"]).ends("ok");
        assert_eq!(value("flatload_dates", &["fact_sale", "incomplete"]), 1.0);
        assert_eq!(value("flatload_latest_date_end_timestamp_seconds", &[]), 1_709_596_800.0);
        w.trees(D2, &["1,oak"]).sales(D2, &["1,1,$(touch ran)", "2,1,';touch ran;'"]);
        run(&["run", "--date", D2]).ends("refused");
        assert_eq!([value(LAST_SUCCESS, &["\"run\""]), value("flatload_exit_code", &[])], [5.0, 3.0]);
        assert_eq!(
            [value("flatload_rows", &["fact_sale", "rejected"]), value("flatload_run_id", &[])],
            [2.0, 2.0]
        );
        assert!(w.read("sad").contains("$(touch ran)") && !w.path("ran").exists());
    });
}

#[test]
fn the_log_leads_to_the_journal() {
    on_each_back_end(&STAR.whole(), |w| {
        with_days(w, &[D1, D2]);
        let first = w.load(D1).json();
        let outcome = w.does("run --date D2 --log-format json");
        let (log, result) = (log_lines(&outcome.stderr), outcome.json());
        assert!(
            log.iter().all(|line| line["run_tag"] == result["run_tag"])
                && first["run_tag"] != result["run_tag"]
        );
        let start = log.iter().position(|line| line["event"] == "batch_started").unwrap();
        assert!(
            log[0]["run_id"].is_null() && log[start..].iter().all(|line| line["run_id"] == 2),
            "{outcome}"
        );
        assert!(log.iter().any(|line| line["event"] == "step_finished"
            && line["table"] == "fact_sale"
            && line["rows"] == 2));
        w.has("select first_day, status from flatload_runs where run_id = 2", &["D2|ok"]);
    });
}

#[test]
fn every_statement_carries_the_tag_on_mysql() {
    on_mysql_and_mariadb(&STAR.whole(), |w| {
        with_days(w, &[D1]);
        let statements = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
        let seen = statements.clone();
        let proxy = Proxy::before(&w.url, move |request, answer| {
            // 3 is the protocol's command for a statement. MySQL puts two bytes of attributes before the text.
            if let ([3, 0, 1, text @ ..] | [3, text @ ..], 1) = (request, answer.number) {
                // A proxy knows this statement by its first words, so the tag follows them.
                let text = text.strip_prefix(b"LOAD DATA LOCAL INFILE ").unwrap_or(text);
                seen.lock().push(String::from_utf8_lossy(text).into_owned());
            }
            false
        });
        let result = w.flatload(&["run", "--date", D1, "--url", proxy.url.as_str()]).ends("ok").json();
        let tag = format!("/* flatload run_tag={}", result["run_tag"].as_str().unwrap());
        let mut statements = statements.lock();
        // The driver asks this by itself as it connects.
        statements.retain(|sql| !sql.starts_with("SELECT @@"));
        assert_eq!(statements.iter().find(|sql| !sql.starts_with(&tag)), None);
        let load = statements.iter().find(|sql| sql.contains("'flatload rows'"));
        assert!(load.unwrap().starts_with(&format!("{tag} run_id=1 */ ")));
    });
}

#[test]
fn the_server_shows_the_tag_of_a_running_statement() {
    let on_mysql = "select date '2024-03-04' as day, cast(left(info, 60) as char(60)) as sent \
                    from performance_schema.processlist where id = connection_id() -- the end";
    let on_oracle = "select date '2024-03-04' as day, client_identifier || ' ' || action as sent \
                     from v$session where sid = sys_context('USERENV', 'SID') -- the end";
    on_each(servers(), |server| {
        let view = if server.name == "mariadb" { "information_schema" } else { "performance_schema" };
        let query = server.either(on_mysql, on_oracle).replace("performance_schema", view);
        let file = format!(
            "[fact.f]\nsource = {{ query = \"{query}\" }}\ndate = 'day'\ncolumns = {{ day = 'date', sent = 'text' }}"
        );
        // The usual server may have `performance_schema` off.
        let own = (server.name == "mysql").then(|| Sandbox::like(server, &["--performance-schema=ON"]));
        let w = Warehouse::new(own.as_ref().map_or(server, |own| &own.server), &file);
        let result = w.init().load(D1).json();
        let (tag, sent) = (result["run_tag"].as_str().unwrap(), w.value("select sent from f"));
        let expected =
            w.either(format!("/* flatload run_tag={tag} run_id=1 */ select"), format!("{tag} run_id=1"));
        assert!(sent.starts_with(&expected), "{sent}");
    });
}

#[test]
fn only_a_new_latest_day_of_its_facts_makes_a_warehouse_fresh() {
    on_each_back_end(&STAR.whole(), |w| {
        let status = || w.tries("status --max-age 26h");
        with_days(w, &[D1, D2, D3]);
        status().ends("found").says(&["fact_sale has no loaded day"]);
        w.does("run --from D1 --to D2");
        status().ends("ok");
        w.tries("status --max-age 26h --max-lag 30d").ends("found").says(&[D2, "--max-lag is 30days"]);
        w.does("status --max-lag 500y");

        w.execute("update flatload_runs set started_at = started_at - interval '27' hour");
        w.does("status --max-age 28H");
        w.tries("status --max-age 90M").ends("found").says(&["--max-age is 1h 30m"]);
        w.sales(D1, &["1,1,6"]).sales(D2, &["1,1,6"]);
        for line in [
            "run --date D1",
            "run --date D2",
            "maintain",
            "replay --from D2",
            "run --date D3 --only dim_tree",
        ] {
            w.does(line);
            status().ends("found").says(&[D2, "1day 2h", "--max-age is 1day 2h"]).prints(&["fact_sale"]);
        }
        w.sales(D3, &["1,9,5"]).refuses(D3);
        status().ends("found");
        w.sales(D3, &["1,1,5"]).load(D3);
        assert_eq!(status().ends("ok").json()["freshness"]["fact_sale"]["latest_day"], D3);
        w.rollback();
        status().ends("found").says(&[D2]);
        w.does("status");
    });
}

#[test]
fn an_optional_fact_is_never_stale_and_a_baseline_is_no_load() {
    on_each_back_end(&Star { sales: "optional = true", ..STAR }.whole(), |w| {
        w.tries("status --max-age 1h").ends("found");
        w.trees(D1, &["1,oak"]).load(D1);
        w.does("status --max-age 1h");
    });
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,1,5"]).load(D1);
        w.drop_journal();
        w.init().tries("status --max-age 1h").ends("found").says(&[D1, "baseline"]);
    });
}

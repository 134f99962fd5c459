//! What the binary does without a server: flags, warehouse files and offline plans.

mod browser;
#[path = "../common/mod.rs"]
mod common;
mod generated;
mod manual;
#[path = "../common/markdown.rs"]
mod markdown;
mod report;
#[path = "../common/scheduler.rs"]
mod scheduler;
mod scheduling;

use std::fs;

use common::{Outcome, damage, flatload, with_file};
use tempfile::TempDir;

const SALES: &str = include_str!("../../schemas/sales.toml");
const DAY: &str = "2024-03-04";
const DDL: &[&str] = &["init", "--dry-run", "--dialect", "mysql"];

/// A loopback port that refuses connections. It stays bound, so that no server can take it.
fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

/// Each case replaces the first occurrence of some text in the example. The error must point at the
/// line where the replacement ends, and hold the given word.
#[track_caller]
fn each_points_at_its_line(cases: &[(&str, &str, &str)]) {
    let mut wrong = Vec::new();
    for (old, new, word) in cases {
        let (before, after) = SALES.split_once(old).unwrap_or_else(|| panic!("the example lacks {old}"));
        let line = format!("{before}{new}").lines().count();
        let outcome = with_file(format!("{before}{new}{after}"), DDL);
        let said = |phrase: &str| outcome.stderr.contains(phrase);
        if outcome.code != Some(2) || !said(&format!("flatload.toml:{line}:")) || !said(word) {
            wrong.push(format!("{new}\nshould point at line {line} and say {word:?}: {outcome}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn help_lists_the_commands_and_version_is_the_crates() {
    with_file("", &["--help"]).exits(0).prints(&["init", "plan", "run", "status", "demo", "sandbox"]);
    with_file("", &["--version"]).exits(0).prints(&[env!("CARGO_PKG_VERSION")]);
}

#[test]
fn wrong_flags_exit_2_before_any_connection_with_one_line_of_json() {
    let (_socket, address) = closed_port();
    let url = format!("mysql://loader@{address}/dw");
    let cases: [(&[&str], &str); 14] = [
        (&["lod"], "lod"),
        (&["run"], "--date"),
        (&["run", "--date", "2024-02-30"], "2024-02-30"),
        (&["run", "--from", DAY], "--to"),
        (&["run", "--from", "2024-03-05", "--to", DAY], "--from"),
        (&["run", "--date", DAY, "--from", DAY, "--to", DAY], "--date"),
        (&["run", "--date", DAY, "--var", "NO_VALUE"], "NO_VALUE"),
        (&["run", "--date", DAY, "--profile", "nightly"], "nightly"),
        (&["run", "--date", DAY, "--strategy", "magic"], "exchange"),
        (&["run", "--date", DAY, "--strategy", "naive", "--strategy", "textbook"], "only `bench`"),
        (&["run", "--date", DAY, "--memory", "512"], "512MiB"),
        (&["bench", "--change-rate", "95"], "0 to 90"),
        (&["bench", "--days", "2", "--max-growth", "25"], "--days 3"),
        (&["bench", "--baseline", "flatload.toml"], "no saved benchmark"),
    ];
    for (args, word) in cases {
        with_file(SALES, &[&["--json", "--url", &url], args].concat()).ends("invalid").says(&[word]);
    }
}

#[test]
fn a_missing_warehouse_file_or_url_is_named() {
    with_file(SALES, &["status", "--config", "absent.toml"]).exits(2).says(&["absent.toml"]);
    with_file(SALES, &["status"]).exits(2).says(&["--url", "FLATLOAD_URL"]);
}

#[test]
fn a_misspelt_name_points_at_its_line_and_suggests_the_right_one() {
    each_points_at_its_line(&[
        ("surrogate_key", "surogate_key", "surrogate_key"),
        ("mode =", "mdoe =", "mode"),
        ("\"changes\"", "\"chnages\"", "changes"),
        ("\"varchar(60)\"", "\"varhcar(60)\"", "varchar"),
        ("lookup = \"dim_product\"", "lookup = \"dim_prodcut\"", "dim_product"),
        ("from = \"fact_sales\"", "from = \"fact_slaes\"", "fact_sales"),
        ("key = [\"customer_id\"]", "key = [\"custmer_id\"]", "customer_id"),
        ("date = \"sale_date\"", "date = \"sale_dtae\"", "sale_date"),
        ("[\"product_sk\"]]", "[\"prodcut_sk\"]]", "product_sk"),
        ("sum(amount)", "sum(amuont)", "amount"),
        ("key = [\"sale_id\"]", "partition = \"mnoth\"", "month"),
    ]);
}

#[test]
fn an_impossible_design_points_at_its_line() {
    each_points_at_its_line(&[
        ("scd = 2", "scd = = 2", "scd"),
        ("scd = 2", "scd = 4", "scd"),
        ("key = [\"customer_id\"]", "key = []", "key"),
        ("decimal(12,2)", "decimal(2,12)", "decimal"),
        ("varchar(60)", "varchar(0)", "varchar"),
        ("city =", "valid_to =", "valid_to"),
        ("city =", "flatload_city =", "flatload_"),
        ("date = \"sale_date\"", "date = \"quantity\"", "timestamp"),
        ("on = [\"customer_id\"]", "on = [\"customer_id\", \"city\"]", "dim_customer"),
        ("from = \"fact_sales\"", "from = \"agg_sales_product\"", "agg_sales_product"),
        ("sum(amount)", "median(amount)", "avg"),
        ("sum(amount)", "sum(amount); drop table t", "revenue"),
        ("sales/{date}.csv", "sales/{date:%Q}.csv", "%Q"),
        ("sales/{date}.csv\"", "sales/{date}.csv\", max_rejects = \"many\"", "max_rejects"),
        ("sales/{date}.csv", "${FLATLOAD_UNSET}/{date}.csv", "--var"),
    ]);
}

#[test]
fn an_unknown_time_zone_points_at_its_line() {
    with_file(format!("[warehouse]\ntimezone = 'Europe/Atlantis'\n{SALES}"), DDL)
        .exits(2)
        .says(&["flatload.toml:2:"]);
}

#[test]
fn a_wrong_warehouse_file_is_one_line_of_json_too() {
    let outcome =
        with_file(SALES.replace("indexes", "indices"), &[DDL, &["--json"]].concat()).ends("invalid");
    assert!(outcome.json()["error"].as_str().unwrap().contains("indices"), "{outcome}");
}

#[test]
fn a_damaged_warehouse_file_is_accepted_or_exits_2() {
    for seed in 0..200 {
        let file = damage(SALES, &mut fastrand::Rng::with_seed(seed));
        let outcome = with_file(file, &["plan", "--date", DAY, "--dialect", "mysql"]);
        assert!(matches!(outcome.code, Some(0 | 2)), "seed {seed}: {outcome}");
    }
}

#[test]
fn a_dialect_needs_no_server_and_no_input_and_ignores_the_url() {
    let (_socket, address) = closed_port();
    let url = format!("mysql://loader@{address}/dw");
    let tables = ["dim_customer", "dim_product", "fact_sales", "agg_sales_product"];
    with_file(SALES, &[DDL, &["--url", &url]].concat()).exits(0).prints(&tables);

    let args = ["plan", "--date", DAY, "--dialect", "mysql", "--url", &url];
    with_file(SALES, &args).exits(0).prints(&tables);
    let plan = with_file(SALES, &[&args[..], &["--json"]].concat()).ends("ok").json();
    let steps = plan["steps"].as_array().unwrap();
    for step in steps {
        let explained =
            ["step", "why"].iter().all(|key| step[key].as_str().is_some_and(|text| !text.is_empty()));
        assert!(explained && step["sql"].is_array(), "{step}");
    }
    let exchanges =
        steps.iter().filter(|step| step["sql"].to_string().to_lowercase().contains("exchange partition"));
    assert_eq!(exchanges.map(|step| &step["table"]).collect::<Vec<_>>(), ["fact_sales", "agg_sales_product"]);
}

#[test]
fn global_flags_work_before_and_after_the_command() {
    let flags = &["--json", "--var", "WIDTH=77", "--strategy", "exchange", "--config", "flatload.toml"][..];
    let file = SALES.replace("varchar(60)", "varchar(${WIDTH})");
    let [before, after] =
        [[flags, DDL], [DDL, flags]].map(|args| with_file(&file, &args.concat()).ends("ok"));
    assert_eq!(before.stdout, after.stdout);
    after.prints(&["(77)"]);
}

#[test]
fn an_unreachable_server_is_named_without_the_password() {
    let (_socket, address) = closed_port();
    let url = format!("mysql://loader:Secret9@{address}/dw");
    for command in [&["init"][..], &["status"], &["run", "--date", DAY]] {
        let outcome = with_file(SALES, &[command, &["--json", "--url", &url]].concat());
        outcome.ends("failed").says(&[&address]).never_shows("Secret9");
    }
}

#[test]
fn the_url_flag_beats_the_environment_which_beats_the_file() {
    let [(_a, in_file), (_b, in_environment), (_c, in_flag)] = [(); 3].map(|()| closed_port());
    let url = |address: &str| format!("mysql://loader@{address}/dw");
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("flatload.toml"), format!("{SALES}[warehouse]\nurl = '{}'", url(&in_file)))
        .unwrap();
    let mut status = flatload(folder.path());
    Outcome::of(status.arg("status")).exits(1).says(&[&in_file]);
    Outcome::of(status.env("FLATLOAD_URL", url(&in_environment))).exits(1).says(&[&in_environment]);
    Outcome::of(status.args(["--url", &url(&in_flag)])).exits(1).says(&[&in_flag]);
}

#[test]
fn a_password_stays_out_of_help_and_of_errors_about_its_url() {
    let (_socket, address) = closed_port();
    for url in
        [format!("postgres://loader:Secret9@{address}/dw"), format!("mysql://loader:Secret9@{address}x/dw")]
    {
        with_file(SALES, &["status", "--url", &url]).exits(2).never_shows("Secret9");
        with_file(format!("[warehouse]\nurl = '{url}'\n{SALES}"), &["status"])
            .exits(2)
            .never_shows("Secret9");
        let folder = TempDir::new().unwrap();
        Outcome::of(flatload(folder.path()).env("FLATLOAD_URL", &url).arg("--help"))
            .exits(0)
            .never_shows("Secret9");
    }
}

#[test]
fn the_plan_says_what_each_setting_of_the_snapshot_guard_does() {
    let folder = TempDir::new().unwrap();
    let plan = |setting: &str| {
        let strategy = folder.path().join("guard.toml");
        fs::write(&strategy, format!("[readers]\nsnapshot_guard = '{setting}'\n")).unwrap();
        let args = ["plan", "--date", DAY, "--dialect", "mysql", "--strategy", strategy.to_str().unwrap()];
        with_file(SALES, &args).exits(0)
    };
    plan("auto").prints(&["Only if a REPEATABLE READ snapshot may be open", "EXCHANGE PARTITION"]);
    plan("always").prints(&["the rows are copied in"]).never_shows("EXCHANGE PARTITION");
    plan("off").prints(&["may see the day empty", "EXCHANGE PARTITION"]).never_shows("snapshot may be open");
}

#[test]
fn a_file_from_a_windows_editor_loads_or_is_told_the_cause() {
    let file = |path: &str| {
        format!(
            "\u{feff}[fact.f]\r\nsource = {{ path = {path} }}\r\ndate = 'd'\r\ncolumns = {{ d = 'date' }}\r\n"
        )
    };
    let args = ["init", "--dry-run", "--dialect", "mysql"];
    with_file(Vec::from_iter(file("'a.csv'").encode_utf16().flat_map(u16::to_le_bytes)), &args).exits(0);
    for (path, cause) in [
        ("“a.csv”", "straight quotes"),
        ("\u{a0}'a.csv'", "plain space"),
        (r#""C:\Users\a.csv""#, "single quotes"),
        (r#""new\table.csv""#, "single quotes"),
        (r"'C:\in\a.csv'", "Windows path"),
    ] {
        with_file(file(path), &args).exits(2).says(&["line 2", cause]);
    }
}

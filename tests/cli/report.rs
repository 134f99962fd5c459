//! `report` on another loader's figures and on saved benchmarks, and its page in a browser.

use std::fs;

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::browser::Browser;
use crate::common::{Outcome, damage, flatload};

/// A month of `naive`, `textbook` and `exchange`, as measured for docs/performance.md.
const STRATEGIES: &str = include_str!("../../bench/results/strategies-mariadb.json");
/// Of `runs`: 3,000.5 s on the first day, and 20 s more on each after it, pass an hour on the 31st.
const BREAKS_ON: &str = "2024-01-31";

fn runs(count: u64, line: impl Fn(NaiveDate, f64) -> String) -> String {
    let first = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();
    (0..count).map(|number| line(first + Days::new(number), 3000.5 + 20.0 * number as f64) + "\n").collect()
}

fn plain(count: u64) -> String {
    "date,seconds,rows\n".to_owned() + &runs(count, |day, seconds| format!("{day},{seconds},1000000"))
}

struct Folder(TempDir);

impl Folder {
    fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(name), bytes).unwrap();
        Self(folder)
    }

    #[track_caller]
    fn report(&self, flags: &str) -> Outcome {
        Outcome::of(flatload(self.0.path()).arg("report").args(shlex::split(flags).unwrap()))
    }

    fn page(&self) -> String {
        fs::read_to_string(self.0.path().join("page.html")).unwrap()
    }
}

#[track_caller]
fn of_csv(text: impl AsRef<[u8]>, flags: &str) -> Outcome {
    Folder::with("runs.csv", text).report(&format!("--csv runs.csv {flags}"))
}

#[track_caller]
fn load_of(text: &str, flags: &str) -> Value {
    of_csv(text, &format!("--json {flags}")).ends("ok").json()["loads"][0].take()
}

#[test]
fn another_loaders_runs_give_the_date_the_cause_and_a_backtest() {
    let load = load_of(&plain(20), "--window 1h");
    assert_eq!([&load["verdict"], &load["date"]], ["will_exceed", BREAKS_ON]);
    assert!(load["earliest"].as_str() <= Some(BREAKS_ON) && Some(BREAKS_ON) <= load["latest"].as_str());
    assert_eq!([&load["growth"]["grows_with_history"], &load["growth"]["grows_with_input"]], [true, false]);
    assert_eq!(load["tables"][0]["rows"], 20_000_000);
    assert!(load["backtest"][0]["error_percent"].as_f64().unwrap() < 0.1);
    let text = of_csv(plain(20), "--window 60m").exits(0).prints(&["flatload doctor", "Backtest"]).stdout;
    assert!(text.starts_with(&format!("The load breaks its window of 1 h on {BREAKS_ON}.\n")), "{text}");
}

#[test]
fn reruns_stalls_and_the_order_of_lines_do_not_move_the_date() {
    let stalled = plain(20).replace("2024-01-18,3340.5", "2024-01-18,14000");
    let mut lines: Vec<_> = stalled.lines().chain(["2024-01-20,9,12", "2024-01-19,9000,0"]).collect();
    lines[1..].reverse();
    let load = load_of(&lines.join("\n"), "--window 1h");
    assert_eq!((&load["date"], &load["unusual"]), (&json!(BREAKS_ON), &json!(["2024-01-18"])));
    assert_eq!(load["left_out"].as_array().unwrap().len(), 2);
}

#[test]
fn a_backfill_or_a_first_load_on_one_line_is_no_pace_and_lines_of_zeros_are_no_runs() {
    for (day, seconds) in [("2024-01-01", 3000.5), ("2024-01-20", 3380.5)] {
        let text = plain(20).replace(&format!("{day},{seconds},1000000"), &format!("{day},90000,30000000"));
        let load = load_of(&(text + "2024-01-21,0,0\n"), "--window 1h --horizon '30 days'");
        assert_eq!(
            (&load["unusual"], &load["tables"][0]["rows_at_horizon"]),
            (&json!([day]), &json!(79_000_000))
        );
        assert!(
            load["verdict"] != "not_within_horizon" && load["seconds_now"].as_f64().unwrap() < 4100.0,
            "{day}"
        );
    }
}

#[test]
fn the_headline_does_not_hide_nights_that_overran() {
    let text = plain(20).replace("2024-01-10,3180.5", "2024-01-10,90000");
    of_csv(text, "--window 20h --horizon '2 weeks'")
        .exits(0)
        .prints(&["but some do not", "1 night took longer"]);
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_gives_the_same_report() {
    let expected = load_of(&plain(20), "--window 1h");
    let german = runs(20, |day, seconds| {
        format!("1.000.000;{};x;{}\r", day.format("%d.%m.%Y"), seconds.to_string().replace('.', ","))
    });
    let american = runs(20, |day, seconds| format!("{},{seconds},\"1,000,000\"", day.format("%-m/%-d/%Y")));
    for text in [
        format!("\u{feff}Rows;Date;Job;Seconds\r\n{german};;;\r\n"),
        format!("Nightly load\n\n DATE , Seconds , Rows \n{american}"),
    ] {
        assert_eq!(load_of(&text, "--window 1h"), expected, "{text}");
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_its_cause() {
    for (text, phrases) in [
        ("", ["is empty", "`date`"]),
        ("date,minutes,rows\n2024-01-01,5,5", ["seconds", "header"]),
        ("date,seconds,rows\n2024-01-01,5,5\n2024-01-02,-5,5", ["line 3", "`seconds`"]),
        ("date,seconds,rows\n2024-01-01,1:30:00,5", ["line 2", "1:30:00"]),
        ("date,seconds,rows\n2024-01-01,5,", ["line 2", "`rows` is empty"]),
        ("date,seconds,rows\n01/02/2024,5,5", ["line 2", "two ways"]),
        ("date;seconds;rows\n2024-01-01;1.234;5", ["line 2", "two ways"]),
        ("date,seconds,rows\n2024-01-01,5,5,5", ["line 2", "columns"]),
    ] {
        of_csv(text, "--window 1h --json").ends("invalid").says(&phrases);
    }
}

#[test]
fn no_damage_to_a_file_makes_the_report_panic() {
    let random = &mut fastrand::Rng::with_seed(9);
    for _ in 0..25 {
        let outcome = of_csv(damage(&plain(12), random), "--window 1h --horizon '2 weeks' --html page.html");
        assert!(matches!(outcome.code, Some(0 | 2)), "{outcome}");
    }
}

#[test]
fn wrong_flags_are_refused_and_the_input_is_never_overwritten() {
    for (flags, phrase) in [
        ("", "--window"),
        ("--window 2", "with its unit"),
        ("--window 1h --growth 0.3", "30%"),
        ("--window 1h --horizon '3 days'", "2 weeks"),
        ("--window 1h --retention soon", "13 months"),
        ("--window 1h --disk 1TB", "--disk"),
        ("--window 1h --from 2024-02-01 --to 2024-01-01", "--from"),
        ("--window 1h --html ./runs.csv", "another name"),
    ] {
        of_csv(plain(12), &format!("--json {flags}")).ends("invalid").says(&[phrase]);
    }
}

#[test]
fn too_few_runs_are_said_to_be_and_still_drawn() {
    for count in [0, 1, 9] {
        let folder = Folder::with("runs.csv", plain(count));
        folder.report("--csv runs.csv --window 1h --html page.html").exits(0).prints(&["too few runs"]);
        assert!(folder.page().matches("<svg").count() >= 3);
        assert_eq!(folder.page().contains("<circle"), count > 0);
    }
}

#[test]
fn a_supposition_stands_beside_the_forecast() {
    let load = load_of(&plain(20), "--window 1h --retention '25 days'");
    assert_eq!([&load["date"], &load["what_if"]["verdict"]], [BREAKS_ON, "not_within_horizon"]);
    let flat = "date,seconds,rows\n".to_owned() + &runs(20, |day, _| format!("{day},3000,1000"));
    let load = load_of(&flat, "--window 65m --growth 30%");
    assert_eq!([&load["verdict"], &load["what_if"]["date"]], ["not_within_horizon", "2025-01-20"]);
}

#[test]
fn of_real_benchmarks_naive_breaks_its_window_and_exchange_does_not() {
    let folder = Folder::with("saved.json", STRATEGIES);
    let loads = |flags: &str| {
        folder.report(&format!("--bench saved.json --window 20s --json {flags}")).ends("ok").json()["loads"]
            .take()
    };
    let all = loads("");
    let [naive, exchange] = [&all[0], &all[2]];
    assert_eq!([&naive["name"], &naive["verdict"]], ["naive", "will_exceed"]);
    assert_eq!([&exchange["name"], &exchange["verdict"]], ["exchange", "not_within_horizon"]);
    assert_eq!(naive["steps"][0]["step"], "rebuild indexes");
    assert_eq!(naive["steps"][0]["advice"][0]["kind"], "index_rebuild");

    let (early, last) = (loads("--to 2010-01-15"), naive["nights"].as_array().unwrap().last().unwrap());
    let forecast = &early[0]["forecast"][15];
    assert_eq!([&forecast["day"], &last["day"]], ["2010-01-31"; 2]);
    let ratio = forecast["seconds"].as_f64().unwrap() / last["seconds"].as_f64().unwrap();
    assert!((0.8..=1.2).contains(&ratio), "{forecast} against {last}");
}

#[test]
fn a_file_that_bench_did_not_save_is_refused() {
    for text in ["", "{}", &STRATEGIES[..2000]] {
        Folder::with("saved.json", text)
            .report("--bench saved.json --window 1h --json")
            .ends("invalid")
            .says(&["saved.json"]);
    }
}

#[test]
fn the_page_shows_the_verdict_and_the_charts_and_asks_for_nothing() {
    const NAME: &str = "<img src=x onerror=console.error(1)> & \"'";
    let Some(mut browser) = Browser::start() else {
        return eprintln!("skipped: FLATLOAD_TEST_CHROMIUM is not set, as scripts/test would do");
    };
    let mut saved: Value = STRATEGIES.replace("\"fact_sales\"", &json!(NAME).to_string()).parse().unwrap();
    saved["runs"].as_array_mut().unwrap().truncate(1);
    saved["runs"][0]["name"] = json!(NAME);
    let folder = Folder::with("saved.json", saved.to_string());
    folder.report("--bench saved.json --window 20s --growth 30% --html page.html").exits(0);
    let page = folder.0.path().join("page.html");

    for (width, media) in [(1200, "screen"), (360, "screen"), (700, "print")] {
        browser.call("Emulation.setEmulatedMedia", json!({ "media": media }));
        browser.open(&page, width);
        assert_eq!((browser.console(), browser.requests()), (vec![], vec!["page.html"]));
        let seen = browser.evaluate(
            "({ verdict: document.querySelector('h2').innerText,
                verdictEnds: document.querySelector('h2').getBoundingClientRect().bottom,
                name: document.querySelector('.name').innerText,
                legends: [...document.querySelectorAll('.legend')].map(own => own.innerText).join(),
                foreign: document.querySelectorAll('img, script').length,
                overflows: document.documentElement.scrollWidth > innerWidth,
                charts: [...document.querySelectorAll('svg')].filter(own =>
                    own.getBoundingClientRect().width > 280 && own.querySelector('circle, polyline')).length,
                windows: [...document.querySelectorAll('svg text')]
                    .filter(own => own.textContent.includes('window: 20 s')).length })",
        );
        assert!(
            seen["verdict"].as_str().unwrap().starts_with("The load breaks its window of 20 s on"),
            "{seen}"
        );
        assert!(
            seen["verdictEnds"].as_f64().unwrap() < 300.0 && seen["overflows"] == false,
            "{width}: {seen}"
        );
        assert!(seen["name"] == NAME && seen["legends"].as_str().unwrap().contains(NAME), "{seen}");
        assert_eq!([&seen["foreign"], &seen["charts"], &seen["windows"]], [0, 5, 4], "{seen}");
    }

    // The browser does tell of both.
    fs::write(&page, "<img src='absent.png'><script>console.error('own')</script>").unwrap();
    browser.open(&page, 1200);
    assert!(browser.console().concat().contains("own") && browser.requests().contains(&"absent.png"));
}

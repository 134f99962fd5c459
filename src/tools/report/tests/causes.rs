//! Input and history are told apart, and a supposition moves the date as arithmetic says.

use super::*;
use crate::tools::report::Answer;

const EXACT: Noise = Noise { of_rows: 0.0, of_seconds: 0.0, lasting: 0.0, stalls: 0.0 };
const VARIED: Noise = Noise { of_rows: 0.1, of_seconds: 0.01, ..EXACT };

/// 1,000 s for the day's rows, and 10 s more for each day before it.
const STEADY: World =
    World { rows: &|_| 1000.0, seconds: &|_, rows, history| rows + history / 100.0, noise: EXACT };
const FLAT: World = World { seconds: &|_, rows, _| rows, ..STEADY };

#[track_caller]
fn is_near(found: f64, real: f64, share: f64) {
    assert!((found - real).abs() <= real.abs() * share, "{found} is not near {real}");
}

#[track_caller]
fn is_about(found: Option<NaiveDate>, number: usize, slack: i64) {
    assert!(
        found.is_some_and(|found| (found - day(number)).num_days().abs() <= slack),
        "{found:?}, not {}",
        day(number)
    );
}

#[test]
fn an_exact_line_gives_its_day_before_or_after_the_last_night() {
    let ahead = report(&STEADY, 30, question(2005.0, None)).outlook.verdict;
    assert_eq!((ahead.answer, ahead.date), (Answer::WillExceed, Some(day(101))));
    let past = report(&STEADY, 30, question(1205.0, None)).outlook.verdict;
    assert_eq!((past.answer, past.date), (Answer::Exceeded, Some(day(21))));
    assert_eq!(report(&STEADY, 30, question(9000.0, None)).outlook.verdict.answer, Answer::NotWithinHorizon);
    assert_eq!(report(&FLAT, 30, question(900.0, None)).outlook.verdict.date, Some(day(0)));
}

#[test]
fn a_forecast_takes_ten_nights_and_the_tables_take_one() {
    let answers =
        [0, 1, 9, 10].map(|days| report(&STEADY, days, question(2005.0, None)).outlook.verdict.answer);
    assert_eq!(answers, [Answer::TooFewRuns, Answer::TooFewRuns, Answer::TooFewRuns, Answer::WillExceed]);
    let table = &report(&STEADY, 1, question(2005.0, None)).outlook.space.tables[0];
    assert_eq!((table.rows, table.rows_at_horizon), (1000, 732_000));
}

#[test]
fn growth_is_split_between_input_and_history() {
    let rows = &|number| 1000.0 + 5.0 * number as f64;
    let both = report(&World { rows, noise: VARIED, ..STEADY }, 101, question(9000.0, None)).growth.unwrap();
    is_near(both.from_input, 500.0, 0.2);
    is_near(both.from_history, 1247.5, 0.05);
    assert!(both.grows_with_input && both.grows_with_history && both.is_separable);

    let input = report(&World { rows, noise: VARIED, ..FLAT }, 101, question(9000.0, None)).growth.unwrap();
    assert_eq!((input.grows_with_input, input.grows_with_history), (true, false));
    let history = report(&World { noise: VARIED, ..STEADY }, 101, question(9000.0, None)).growth.unwrap();
    assert_eq!((history.grows_with_input, history.grows_with_history), (false, true));
    let together = World { rows, noise: Noise { of_seconds: 0.02, ..EXACT }, ..FLAT };
    assert!(!report(&together, 101, question(9000.0, None)).growth.unwrap().is_separable);
}

#[test]
fn more_input_counts_whether_or_not_the_past_shows_what_it_does() {
    let doubling = Some(Scenario { growth: Some(100.0), retention: None });
    for noise in [EXACT, VARIED] {
        let load = report(&World { noise, ..FLAT }, 60, question(2000.0, doubling));
        assert_eq!(load.outlook.verdict.answer, Answer::NotWithinHorizon);
        is_about(load.what_if.unwrap().verdict.date, 59 + 366, 15);
    }
    // Only a half follows the input here, so that must triple.
    let half = World { seconds: &|_, rows, _| 500.0 + rows / 2.0, noise: VARIED, ..FLAT };
    is_about(report(&half, 60, question(2000.0, doubling)).what_if.unwrap().verdict.date, 59 + 579, 30);
}

#[test]
fn a_retention_stops_the_growth_that_history_causes() {
    let keeping = |age| Some(Scenario { growth: None, retention: Some(Age::parse(age)) });
    let short = report(&STEADY, 30, question(2005.0, keeping("90 days"))).what_if.unwrap();
    assert_eq!(
        (short.verdict.answer, short.space.tables[0].rows_at_horizon),
        (Answer::NotWithinHorizon, 90_000)
    );
    is_near(short.seconds_at_horizon.unwrap(), 1900.0, 0.01);
    is_about(
        report(&STEADY, 30, question(2005.0, keeping("120 days"))).what_if.unwrap().verdict.date,
        101,
        0,
    );
}

#[test]
fn two_changes_and_a_bend_are_not_carried_into_the_future() {
    let noise = Noise { of_seconds: 0.02, ..EXACT };
    let stairs = World { seconds: &|number, rows, _| rows * (1 + number / 30) as f64, noise, ..FLAT };
    let load = report(&stairs, 90, question(4000.0, None));
    assert_eq!(
        (load.outlook.verdict.answer, load.growth.unwrap().changed_on),
        (Answer::NotWithinHorizon, Some(day(60)))
    );

    let bend =
        World { seconds: &|number, rows, _| rows + 20.0 * number.saturating_sub(60) as f64, noise, ..FLAT };
    is_about(report(&bend, 100, question(3000.0, None)).outlook.verdict.date, 161, 8);
}

#[test]
fn the_backtest_sees_nothing_of_the_nights_that_it_is_judged_on() {
    let surprise = World { seconds: &|number, rows, _| if number < 35 { rows } else { 2.0 * rows }, ..FLAT };
    let trials = report(&surprise, 40, question(9000.0, None)).backtest;
    assert_eq!(trials.iter().map(|trial| trial.until).collect::<Vec<_>>(), [day(19), day(27), day(33)]);
    trials.iter().for_each(|trial| is_near(trial.forecast_seconds, 1000.0, 0.01));
    is_near(trials[2].bias_percent, -50.0, 0.01);
    assert!(
        report(&STEADY, 40, question(9000.0, None)).backtest.iter().all(|trial| trial.error_percent < 0.1)
    );
}

#[test]
fn a_pause_is_no_pace_and_a_load_each_month_is_one() {
    let rows_ahead = |rows: &dyn Fn(usize) -> f64, days| {
        let load = report(&World { rows, ..STEADY }, days, question(3005.0, None));
        let table = &load.outlook.space.tables[0];
        ((table.rows_at_horizon - table.rows) as f64, load.outlook.verdict.date)
    };
    let (rows, date) = rows_ahead(&|number| if (60..120).contains(&number) { 0.0 } else { 1000.0 }, 150);
    is_near(rows, 730_000.0, 0.01);
    is_about(date, 261, 0);
    is_near(rows_ahead(&|number| if number % 30 == 0 { 1000.0 } else { 0.0 }, 400).0, 24_300.0, 0.02);
}

#[test]
fn each_table_grows_at_its_own_pace() {
    let mut history =
        World { rows: &|number| 1000.0 + 10.0 * number as f64, ..FLAT }.history(30, &mut Rng::with_seed(1));
    let stock = |table: &str, rows: fn(usize) -> u64| Stock {
        table: table.into(),
        added: (0..30).map(|number| (day(number), rows(number))).collect(),
        ..Stock::default()
    };
    history.stocks.extend([stock("daily", |_| 1), stock("seldom", |number| 50 * u64::from(number % 5 == 0))]);
    let tables = Load::of(&history, None, question(9000.0, None)).outlook.space.tables;
    is_near(tables[0].rows_at_horizon as f64, 761.0 * (1000.0 + 8600.0) / 2.0, 0.01);
    assert_eq!([tables[1].rows_at_horizon, tables[2].rows_at_horizon], [761, 7610]);
}

#[test]
fn an_input_that_stops_growing_leaves_time_and_memory_as_they_are() {
    let rising = World { rows: &|number| 100.0 + number as f64, seconds: &|_, _, _| 1000.0, noise: EXACT };
    let mut history = rising.history(30, &mut Rng::with_seed(1));
    history.nights.iter_mut().for_each(|night| night.peak_memory_bytes = Some(40 << 20));
    let what_if = |growth| {
        let scenario = Scenario { growth: Some(growth), retention: None };
        Load::of(&history, None, question(9000.0, Some(scenario))).what_if.unwrap()
    };
    is_near(what_if(0.0).seconds_at_horizon.unwrap(), 1000.0, 0.01);
    is_near(what_if(100.0).memory_bytes_at_horizon.unwrap() as f64, f64::from(40 << 20), 0.01);
}

#[test]
fn a_window_that_broke_before_the_last_year_has_its_own_date() {
    assert_eq!(report(&STEADY, 420, question(1205.0, None)).outlook.verdict.date, Some(day(21)));
}

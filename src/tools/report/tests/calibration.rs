//! The 90% range holds the true date about as often as it says, and a flat history raises no alarm.

use super::*;
use crate::tools::report::projection::Future;
use crate::tools::report::supply::Supply;
use crate::tools::report::verdict::Judge;
use crate::tools::report::{Answer, Verdict, run_time};

const TRIALS: usize = 100;
const HORIZON: usize = 730;
const MILLION: f64 = 1e6;
const QUIET: Noise = Noise { of_rows: 0.05, of_seconds: 0.05, lasting: 0.0, stalls: 0.0 };
const NOISY: Noise = Noise { of_rows: 0.15, of_seconds: 0.2, lasting: 0.0, stalls: 0.05 };
const MOODY: Noise = Noise { of_seconds: 0.08, lasting: 0.6, ..QUIET };

/// What differs from trial to trial.
#[derive(Clone, Copy)]
struct Draw {
    days: usize,
    /// The day of a sudden change, and its factor.
    change: (usize, f64),
    /// The seconds that a million rows of history add.
    slope: f64,
}

impl Draw {
    fn changed(self, number: usize) -> f64 {
        if number >= self.change.0 { self.change.1 } else { 1.0 }
    }

    fn linear(self, rows: f64, history: f64) -> f64 {
        600.0 + 2400.0 * rows / MILLION + self.slope * history / MILLION
    }
}

struct Kind {
    rows: fn(usize) -> f64,
    seconds: fn(Draw, usize, f64, f64) -> f64,
    noise: Noise,
}

const LINEAR: Kind =
    Kind { rows: |_| MILLION, seconds: |draw, _, rows, history| draw.linear(rows, history), noise: QUIET };
const FLAT: Kind = Kind { seconds: |draw, _, rows, _| draw.linear(rows, 0.0), ..LINEAR };

fn slow_weekends(number: usize) -> f64 {
    if is_weekend(number) { 0.4 * MILLION } else { MILLION }
}

fn busy_monday(number: usize) -> f64 {
    [1.4, 1.0, 1.0, 1.0, 1.1, 0.6, 0.5][number % 7]
}

fn verdict(history: &History, window: f64) -> Verdict {
    let supply = Supply::of(history).unwrap();
    let trend = run_time(&history.nights).unwrap();
    let future = Future::new(&supply, Scenario::default(), HORIZON);
    Judge { nights: &history.nights, supply: &supply, future: &future, trend: &trend }.verdict(window)
}

/// Gives `judge` each trial's world, history and random numbers.
fn trials<T>(kind: &Kind, judge: impl Fn(&World, &History, usize, &mut Rng) -> T) -> Vec<T> {
    let trial = |seed: usize| {
        let random = &mut Rng::with_seed(seed as u64);
        let days = random.usize(30..=120);
        let factor =
            if random.u8(..4) == 0 { random.f64_range(0.5..0.75) } else { random.f64_range(1.3..1.8) };
        let change = (random.usize(days / 4..days * 3 / 4), factor);
        let draw = Draw { days, change, slope: random.f64_range(8.0..40.0) };
        let seconds = |number, rows, history| (kind.seconds)(draw, number, rows, history);
        let world = World { rows: &kind.rows, seconds: &seconds, noise: kind.noise };
        judge(&world, &world.history(draw.days, random), days, random)
    };
    (0..TRIALS).map(trial).collect()
}

#[track_caller]
fn covers(name: &str, kind: Kind) {
    let outcomes = trials(&kind, |world, history, days, random| {
        // The window is what the busiest night takes some one to ten months on.
        let window = world.truth().skip(days + random.usize(30..300)).take(7).fold(0.0, f64::max) - 0.01;
        let truth = day(days + world.truth().skip(days).position(|seconds| seconds > window).unwrap());
        let Verdict { earliest, latest, date, .. } = verdict(history, window);
        let is_covered = earliest.is_some_and(|day| day <= truth) && latest.is_none_or(|day| truth <= day);
        let ahead = (truth - day(days)).num_days().max(1) as f64;
        (is_covered, date.map_or(f64::INFINITY, |date| (date - truth).num_days().abs() as f64 / ahead))
    });
    let covered = outcomes.iter().filter(|(is_covered, _)| *is_covered).count();
    let error = crate::tools::bench::median(outcomes.iter().map(|(_, error)| *error)).unwrap();
    println!(
        "{name}: {covered} of {TRIALS} ranges hold the date; the median date is off by {:.0}%",
        error * 100.0
    );
    assert!(covered * 100 >= 85 * TRIALS, "{name}: {covered} of {TRIALS}");
    // A range of all time would cover everything.
    assert!(error < 0.5, "{name}: off by {error}");
}

#[track_caller]
fn stays_calm(name: &str, kind: Kind) {
    let alarms = trials(&kind, |world, history, days, random| {
        let window = world.truth().skip(days).take(7).fold(0.0, f64::max) * random.f64_range(1.25..2.5);
        verdict(history, window).answer != Answer::NotWithinHorizon
    });
    let alarms = alarms.into_iter().filter(|is_alarm| *is_alarm).count();
    println!("{name}: {alarms} false alarms in {TRIALS}");
    assert!(alarms * 100 < 5 * TRIALS, "{name}: {alarms} of {TRIALS}");
}

#[test]
fn steady_growth_is_covered() {
    covers("linear", LINEAR);
    covers("growing input", Kind { rows: |number| MILLION * (1.0 + number as f64 / 200.0), ..FLAT });
    covers(
        "growing input and history",
        Kind { rows: |number| MILLION * (1.0 + number as f64 / 200.0), ..LINEAR },
    );
}

#[test]
fn growth_with_a_step_change_is_covered() {
    let added = |draw: Draw, number, rows, history| {
        draw.linear(rows, history) + 3000.0 * (draw.changed(number) - 1.0)
    };
    covers("step, added", Kind { seconds: added, ..LINEAR });
    covers(
        "step, scaled",
        Kind {
            seconds: |draw, number, rows, history| draw.linear(rows, history) * draw.changed(number),
            ..LINEAR
        },
    );
}

#[test]
fn weekly_growth_is_covered() {
    covers("weekly input", Kind { rows: slow_weekends, ..LINEAR });
    covers(
        "weekly time",
        Kind {
            seconds: |draw, number, rows, history| draw.linear(rows, history) * busy_monday(number),
            ..LINEAR
        },
    );
    covers("no weekends", Kind { rows: |number| if is_weekend(number) { 0.0 } else { MILLION }, ..LINEAR });
}

#[test]
fn noisy_growth_is_covered() {
    covers("noisy", Kind { noise: NOISY, ..LINEAR });
    covers("lasting noise", Kind { noise: MOODY, ..LINEAR });
}

#[test]
fn flat_histories_raise_few_alarms() {
    stays_calm("flat", FLAT);
    stays_calm("flat and noisy", Kind { noise: NOISY, ..FLAT });
    stays_calm("flat with lasting noise", Kind { noise: MOODY, ..FLAT });
}

#[test]
fn neither_a_step_nor_a_week_is_growth() {
    stays_calm(
        "flat with a step",
        Kind { seconds: |draw, number, rows, _| draw.linear(rows, 0.0) * draw.changed(number), ..FLAT },
    );
    stays_calm("flat with weekly input", Kind { rows: slow_weekends, ..FLAT });
    stays_calm(
        "flat with weekly time",
        Kind { seconds: |draw, number, rows, _| draw.linear(rows, 0.0) * busy_monday(number), ..FLAT },
    );
}

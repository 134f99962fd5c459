//! The curves that could lie behind a series of nights, each with how well it accounts for them.

use super::curve::{Curve, Line, Point};
use super::regression::{CrossProducts, Fit, Term};
use crate::tools::bench::median;

const LEVEL: usize = 0;
const INPUT: usize = 1;
const HISTORY: usize = 2;
const AGE: usize = 3;
const WEEKDAYS: usize = 4;
const WIDTH: usize = WEEKDAYS + 7 + 1;

/// What a figure may follow, with the odds of each before any night is seen.
const CAUSES: [(&[usize], f64); 6] = [
    (&[INPUT, HISTORY], 1.0),
    (&[INPUT, AGE], 0.3),
    (&[INPUT], 0.7),
    (&[HISTORY], 0.5),
    (&[AGE], 0.25),
    (&[], 0.25),
];
/// The odds that there is a change of each kind at all.
const ODDS_OF_JUMP: f64 = 0.3;
const ODDS_OF_NEW_LINE: f64 = 0.3;
/// The nights that each side of such a change needs. Fewer are taken for unusual ones.
const NIGHTS_FOR_JUMP: usize = 4;
const NIGHTS_FOR_NEW_LINE: usize = 8;
/// The nights that a curve must have beyond one for each of its numbers.
const SPARE_NIGHTS: usize = 5;
/// A score this far below the best is a chance of one in twenty thousand.
const HOPELESS: f64 = 10.0;
/// No figure is taken to be more exact than this share of itself.
const LEAST_NOISE: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Observation {
    pub point: Point,
    pub value: f64,
    /// About what the value should be, weekday aside.
    pub level: f64,
    /// What its noise is in proportion to.
    pub scale: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Week {
    Even,
    /// Some weekdays take a fixed time more.
    Added,
    /// Some weekdays take a share more.
    Scaled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    None,
    /// From this observation on, the figure follows the same line at another height.
    Jump(usize),
    NewLine(usize),
}

impl Change {
    pub fn position(self) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Jump(at) | Self::NewLine(at) => Some(at),
        }
    }
}

pub struct Candidate {
    week: Week,
    pub change: Change,
    terms: Vec<Term>,
    pub fit: Fit,
    /// The logarithm of its odds.
    pub score: f64,
    /// The noise of one observation, as a share of its scale.
    pub noise: f64,
    pub spare_nights: usize,
}

pub struct Candidates<'a> {
    observations: &'a [Observation],
    origin: Point,
    /// For `Week::Scaled`, a first guess at each weekday's factor, which the fit corrects.
    factors: [f64; 7],
    /// The weekdays that occur, except for the busiest, which the others are measured against.
    weekdays: Vec<usize>,
    plain: CrossProducts<WIDTH>,
    scaled: CrossProducts<WIDTH>,
    /// How many nights in a row tell no more than one, because a slow night tends to follow another.
    persistence: f64,
}

impl<'a> Candidates<'a> {
    /// There must be an observation.
    pub fn new(observations: &'a [Observation], persistence: f64) -> Self {
        let input = median(observations.iter().map(|night| night.point.input)).unwrap_or(0.0);
        let origin = Point { input, ..observations[observations.len() - 1].point };
        let ratios: [_; 7] = std::array::from_fn(|weekday| {
            let night = observations.iter().filter(|night| night.point.weekday == weekday);
            median(night.map(|night| night.value / night.level))
        });
        let factors = ratios.map(|ratio| ratio.unwrap_or(1.0));
        let mut weekdays: Vec<_> = (0..7).filter(|weekday| ratios[*weekday].is_some()).collect();
        weekdays.sort_by(|a, b| factors[*a].total_cmp(&factors[*b]));
        weekdays.pop();
        let [plain, scaled] = [false, true].map(|is_scaled| {
            let rows = observations.iter().map(|&Observation { point, value, level, scale }| {
                let (factor, unit) = if is_scaled { (factors[point.weekday], level) } else { (1.0, 1.0) };
                let causes =
                    [1.0, point.input - origin.input, point.history - origin.history, point.age - origin.age];
                let mut row = [0.0; WIDTH];
                row[..WEEKDAYS].copy_from_slice(&causes.map(|cause| cause * factor));
                row[WEEKDAYS + point.weekday] = unit;
                row[WIDTH - 1] = value;
                row.map(|cell| cell / scale)
            });
            CrossProducts::new(&rows.collect::<Vec<_>>())
        });
        Self { observations, origin, factors, weekdays, plain, scaled, persistence }
    }

    /// The candidates that have a chance, the best first. There is always one.
    pub fn ranked(&self) -> Vec<Candidate> {
        let count = self.observations.len();
        let mut found = Vec::new();
        let mut best = f64::NEG_INFINITY;
        let places = |least: usize| least..(count + 1).saturating_sub(least);
        let changes = std::iter::once(Change::None)
            .chain(places(NIGHTS_FOR_JUMP).map(Change::Jump))
            .chain(places(NIGHTS_FOR_NEW_LINE).map(Change::NewLine));
        for change in changes {
            for (causes, odds) in CAUSES {
                for week in [Week::Even, Week::Added, Week::Scaled] {
                    let candidate = self.candidate(causes, odds, week, change);
                    if let Some(candidate) = candidate.filter(|candidate| candidate.score > best - HOPELESS) {
                        best = best.max(candidate.score);
                        found.push(candidate);
                    }
                }
            }
        }
        found.retain(|candidate| candidate.score > best - HOPELESS);
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        found
    }

    fn candidate(&self, causes: &[usize], odds: f64, week: Week, change: Change) -> Option<Candidate> {
        let terms = self.terms(causes, week, change);
        let count = self.observations.len();
        let is_mean = terms.len() == 1;
        let spare_nights =
            count.checked_sub(terms.len()).filter(|spare| is_mean || *spare >= SPARE_NIGHTS)?;
        let is_idle = causes.is_empty() && matches!(change, Change::NewLine(_));
        if is_idle {
            return None;
        }
        let fit = self.products(week).fit(&terms)?;
        let noise = (fit.unexplained / spare_nights.max(1) as f64).sqrt().max(LEAST_NOISE);
        let odds = odds
            * match change {
                Change::None => 1.0,
                Change::Jump(_) => ODDS_OF_JUMP / count as f64,
                // A new line's slopes are near the old ones, so they cost less than the first did.
                Change::NewLine(_) => ODDS_OF_NEW_LINE * (count as f64).powf(causes.len() as f64 / 2.0 - 1.0),
            };
        // This is Schwarz's criterion, with a variance that stays honest when there are few nights.
        let nights = count as f64 / self.persistence;
        let price = ((count as f64).ln() - 1.0).max(1.0) / 2.0;
        let score = odds.ln() - nights * noise.ln() - price * terms.len() as f64;
        let candidate = Candidate { week, change, terms, fit, score, noise, spare_nights };
        // More input never makes a load faster.
        let is_sound = !causes.contains(&INPUT) || self.curve(&candidate, || 0.0).line.per_input >= 0.0;
        is_sound.then_some(candidate)
    }

    fn terms(&self, causes: &[usize], week: Week, change: Change) -> Vec<Term> {
        let line = |from: usize| [LEVEL].iter().chain(causes).map(move |&column| Term { column, from });
        let mut terms: Vec<_> = line(0).collect();
        match change {
            Change::None => {}
            Change::Jump(from) => terms.push(Term { column: LEVEL, from }),
            Change::NewLine(from) => terms.extend(line(from)),
        }
        let weekdays = if week == Week::Even { &[] } else { self.weekdays.as_slice() };
        terms.extend(weekdays.iter().map(|weekday| Term { column: WEEKDAYS + weekday, from: 0 }));
        terms
    }

    fn products(&self, week: Week) -> &CrossProducts<WIDTH> {
        if week == Week::Scaled { &self.scaled } else { &self.plain }
    }

    pub fn curve(&self, candidate: &Candidate, jitter: impl FnMut() -> f64) -> Curve {
        let mut before = [0.0; WIDTH];
        let mut after = [0.0; WIDTH];
        for (term, value) in candidate.terms.iter().zip(candidate.fit.coefficients(jitter)) {
            before[term.column] += if term.from == 0 { value } else { 0.0 };
            after[term.column] += value;
        }
        let line = |values: [f64; WIDTH]| Line {
            base: values[LEVEL],
            per_input: values[INPUT],
            per_history: values[HISTORY],
            per_day: values[AGE],
        };
        let weekly: [_; 7] = std::array::from_fn(|weekday| after[WEEKDAYS + weekday]);
        let (factors, offsets) = match candidate.week {
            Week::Scaled => (std::array::from_fn(|at| self.factors[at] + weekly[at]), [0.0; 7]),
            _ => ([1.0; 7], weekly),
        };
        let change = candidate.change.position().map(|at| (self.observations[at].point, line(before)));
        Curve { origin: self.origin, line: line(after), change, factors, offsets }
    }

    /// How far off the power of the input in the value could be, beside history and the `best` curve's other terms.
    /// Returns `None` where the input only follows those.
    pub fn doubt_about_input(&self, best: &Candidate) -> Option<f64> {
        let mut terms =
            self.terms(&[AGE], best.week, best.change.position().map_or(Change::None, Change::Jump));
        terms.push(Term { column: INPUT, from: 0 });
        let fit = self.products(best.week).fit(&terms)?;
        let [plain, moved] = [0.0, best.noise].map(|by| fit.coefficients(|| by)[terms.len() - 1]);
        let level = median(self.observations.iter().map(|night| night.level))?;
        Some((moved - plain).abs() * self.persistence.sqrt() * self.origin.input / level)
    }
}

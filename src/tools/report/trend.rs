//! What a series of nights says of the next ones: a likeliest curve, and many draws from those that fit as well.

use fastrand::Rng;
use fastrand_contrib::RngExt;

use super::candidates::{Candidate, Candidates, Observation};
use super::curve::{Curve, Point};
use crate::tools::bench::median;

pub const DRAWS: usize = 400;
/// Older nights say little of today's machine and data.
const MOST_NIGHTS: usize = 366;
/// The nights that set the level around one.
const NEIGHBOURS: usize = 7;
/// A night is unusual if it is off by this many times the noise, and by this share.
const UNUSUAL_NOISES: f64 = 3.5;
const UNUSUAL_SHARE: f64 = 0.1;
/// Turns the median size of normal noise into its standard deviation.
const MEDIAN_TO_DEVIATION: f64 = 1.4826;
/// A load is a bulk with this many times the rows of the others, among so many.
const BULK: f64 = 4.0;
const BULK_NEIGHBOURS: usize = 35;
const PASSES: usize = 3;
/// The highest correlation of one night's noise with the next one's that is reckoned with.
const MOST_CORRELATION: f64 = 0.85;
/// Where the power of the input is less certain than this, input and history cannot be told apart.
const MOST_DOUBT: f64 = 0.25;
/// A change counts as found at this chance.
const SURE: f64 = 0.99;
/// The nights that it takes to look for a change in the later half alone.
const NIGHTS_FOR_STAIRS: usize = 20;

pub struct Trend {
    pub likeliest: Curve,
    /// There are `DRAWS` of these curves, in no order.
    pub draws: Vec<Curve>,
    /// The position of the first night that the trend rests on.
    pub first: usize,
    /// The positions of later nights that the trend does not rest on.
    pub unusual: Vec<usize>,
    pub has_changed: bool,
    /// Whether the input has varied enough by itself to show what it does.
    pub is_separable: bool,
}

impl Trend {
    /// There must be a night. Values under `least` count as that large in judging their noise.
    pub fn of(nights: &[(Point, f64)], least: f64, seed: u64) -> Self {
        let mut first = nights.len().saturating_sub(MOST_NIGHTS);
        loop {
            let trend = Self::since(nights, first, least, seed);
            // A curve has one change. Where either side has another, the nights before the earlier one go.
            let change_in = |start: usize, end: usize| {
                Self::since(&nights[..end], start, least, seed).change_position(nights)
            };
            let cut = match trend.change_position(nights) {
                Some(at) => change_in(at, nights.len()).map(|_| at).or_else(|| change_in(first, at)),
                // Stairs pass for a slope until they are seen from close by.
                None => Some(first.midpoint(nights.len()))
                    .filter(|half| nights.len() - half >= NIGHTS_FOR_STAIRS)
                    .filter(|half| change_in(*half, nights.len()).is_some()),
            };
            match cut {
                Some(cut) => first = cut,
                None => return trend,
            }
        }
    }

    fn change_position(&self, nights: &[(Point, f64)]) -> Option<usize> {
        if !self.has_changed {
            return None;
        }
        let (change, _) = self.likeliest.change?;
        Some(nights.partition_point(|(point, _)| point.age < change.age))
    }

    fn since(nights: &[(Point, f64)], first: usize, least: f64, seed: u64) -> Self {
        let mut all = observed(&nights[first..], least);
        // A line through a backfill fits it however long it took, so its error cannot give it away.
        let bulks = bulks(&Vec::from_iter(all.iter().map(|night| night.point.input)));
        let mut is_usual = Vec::from_iter(bulks.iter().map(|is_bulk| !is_bulk));
        let mut persistence = 1.0;
        let usual = |all: &[Observation], is_usual: &[bool]| -> Vec<_> {
            all.iter().zip(is_usual).filter(|(_, is_usual)| **is_usual).map(|(night, _)| *night).collect()
        };
        for _ in 1..PASSES {
            let kept = usual(&all, &is_usual);
            let candidates = Candidates::new(&kept, persistence);
            let curve = candidates.curve(&candidates.ranked()[0], || 0.0);
            let errors = rescale(&mut all, &curve, least);
            let noise = MEDIAN_TO_DEVIATION * median(errors.iter().map(|error| error.abs())).unwrap_or(0.0);
            let limit = (UNUSUAL_NOISES * noise).max(UNUSUAL_SHARE);
            is_usual =
                errors.iter().zip(&bulks).map(|(error, is_bulk)| error.abs() <= limit && !is_bulk).collect();
            persistence =
                persistence_of(&Vec::from_iter(errors.into_iter().filter(|error| error.abs() <= limit)));
        }
        let kept = usual(&all, &is_usual);
        let candidates = Candidates::new(&kept, persistence);
        let ranked = candidates.ranked();
        let chances = chances(&ranked);
        let unchanged =
            ranked.iter().zip(&chances).filter(|(candidate, _)| candidate.change.position().is_none());
        Self {
            likeliest: candidates.curve(&ranked[0], || 0.0),
            draws: draws(&candidates, &ranked, &chances, persistence, seed),
            first,
            unusual: (first..nights.len()).filter(|at| !is_usual[at - first]).collect(),
            has_changed: unchanged.map(|(_, chance)| chance).sum::<f64>() < 1.0 - SURE,
            is_separable: candidates.doubt_about_input(&ranked[0]).is_some_and(|doubt| doubt < MOST_DOUBT),
        }
    }
}

/// Which loads had far more rows than all but two of those around them. A busy weekday is not among them.
pub fn bulks(rows: &[f64]) -> Vec<bool> {
    let is_bulk = |(at, count): (usize, &f64)| {
        let start = at.saturating_sub(BULK_NEIGHBOURS / 2).min(rows.len().saturating_sub(BULK_NEIGHBOURS));
        let peers = rows[start..].iter().take(BULK_NEIGHBOURS).filter(|other| **other > 0.0);
        let (near, far): (Vec<f64>, Vec<_>) = peers.partition(|other| **other * BULK >= *count);
        near.len() <= 2 && far.len() > near.len()
    };
    rows.iter().enumerate().map(is_bulk).collect()
}

/// Before there is a curve, each night is measured against itself if it is above its neighbours. So however long it
/// took, it pulls no harder than a night that took no time.
fn observed(nights: &[(Point, f64)], least: f64) -> Vec<Observation> {
    let observe = |(at, &(point, value)): (usize, &(Point, f64))| {
        let start = at.saturating_sub(NEIGHBOURS / 2).min(nights.len().saturating_sub(NEIGHBOURS));
        let around = nights[start..].iter().take(NEIGHBOURS).map(|(_, value)| *value);
        let level = median(around).unwrap_or(value).max(least);
        Observation { point, value, level, scale: level.max(value) }
    };
    nights.iter().enumerate().map(observe).collect()
}

/// Takes the levels and scales from the curve. Returns each night's error, as a share of its scale.
fn rescale(all: &mut [Observation], curve: &Curve, least: f64) -> Vec<f64> {
    let even = Curve { factors: [1.0; 7], offsets: [0.0; 7], ..*curve };
    let rescale = |night: &mut Observation| {
        let expected = curve.at(night.point);
        night.level = even.at(night.point).max(least);
        night.scale = expected.max(least);
        (night.value - expected) / night.scale
    };
    all.iter_mut().map(rescale).collect()
}

fn persistence_of(errors: &[f64]) -> f64 {
    let together: f64 = errors.windows(2).map(|pair| pair[0] * pair[1]).sum();
    let measured = together / errors.iter().map(|error| error * error).sum::<f64>().max(f64::MIN_POSITIVE);
    // The errors around a fitted line show less correlation than there is.
    let correlation = (measured + (2.0 + 4.0 * measured) / errors.len() as f64).clamp(0.0, MOST_CORRELATION);
    (1.0 + correlation) / (1.0 - correlation)
}

fn chances(ranked: &[Candidate]) -> Vec<f64> {
    let odds: Vec<_> = ranked.iter().map(|candidate| (candidate.score - ranked[0].score).exp()).collect();
    let all: f64 = odds.iter().sum();
    odds.into_iter().map(|odds| odds / all).collect()
}

/// Each candidate gets its share of the draws, and each draw its own guess at the noise: Student's t.
fn draws(
    candidates: &Candidates,
    ranked: &[Candidate],
    chances: &[f64],
    persistence: f64,
    seed: u64,
) -> Vec<Curve> {
    let mut random = Rng::with_seed(seed);
    let mut draws = Vec::new();
    let mut reached = 0.0;
    for (candidate, chance) in ranked.iter().zip(chances) {
        reached += chance * DRAWS as f64;
        let freedom = ((candidate.spare_nights as f64 / persistence) as usize).clamp(2, 30);
        while draws.len() < reached.round() as usize {
            let squares: f64 = (0..freedom).map(|_| random.f64_normal(0.0, 1.0).powi(2)).sum();
            let noise = candidate.noise * (persistence * freedom as f64 / squares).sqrt();
            draws.push(candidates.curve(candidate, || random.f64_normal(0.0, noise)));
        }
    }
    random.shuffle(&mut draws);
    draws
}

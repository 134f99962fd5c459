//! How much a series grows, judged by medians, so that one slow day neither makes a trend nor hides one.

use serde::Serialize;

/// The normal quantile for an interval of 95%.
const Z: f64 = 1.96;

/// The growth from the first value of the fitted line to its last, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Growth {
    pub percent: f64,
    /// The ends of the interval, which needs five values.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len().checked_sub(1)? / 2)? + values[values.len() / 2]) / 2.0)
}

/// The median distance from the median.
pub fn spread(values: &[f64]) -> Option<f64> {
    let middle = median(values.iter().copied())?;
    median(values.iter().map(|value| (value - middle).abs()))
}

impl Growth {
    /// Fits the Theil-Sen line, with Sen's interval for its slope. Returns `None` without two values, or if they start
    /// from nothing.
    pub fn of(values: &[f64]) -> Option<Self> {
        let pairs = (0..values.len()).flat_map(|late| (0..late).map(move |early| (early, late)));
        let mut slopes: Vec<_> =
            pairs.map(|(early, late)| (values[late] - values[early]) / (late - early) as f64).collect();
        slopes.sort_by(f64::total_cmp);
        let slope = median(slopes.iter().copied())?;
        let count = values.len() as f64;
        let fitted = median(values.iter().enumerate().map(|(at, value)| value - slope * at as f64))?;
        // Under a curve that bends upwards, the line starts too low, even below zero.
        let start = fitted.max(values.iter().copied().fold(f64::INFINITY, f64::min));
        let percent = |slope: f64| (1000.0 * slope * (count - 1.0) / start).round() / 10.0 + 0.0;
        let width = Z * (count * (count - 1.0) * (2.0 * count + 5.0) / 18.0).sqrt();
        let outside = (((slopes.len() as f64 - width) / 2.0).round() as usize).checked_sub(1);
        let [low, high] =
            [outside, outside.map(|rank| slopes.len() - 1 - rank)].map(|rank| Some(percent(slopes[rank?])));
        (start > 0.0).then(|| Self { percent: percent(slope), low, high })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_grows_by_its_ends_whatever_one_day_does() {
        let mut values: Vec<_> = (0..11).map(|day| 100.0 + 5.0 * f64::from(day)).collect();
        values[9] = 900.0;
        assert_eq!(Growth::of(&values), Some(Growth { percent: 50.0, low: Some(50.0), high: Some(50.0) }));
    }

    #[test]
    fn short_and_empty_series_claim_no_more_than_they_show() {
        assert_eq!(Growth::of(&[2.0, 3.0, 4.0, 5.0]), Some(Growth { percent: 150.0, low: None, high: None }));
        assert_eq!([&[][..], &[1.0], &[0.0, 0.0]].map(Growth::of), [None; 3]);
    }

    #[test]
    fn a_curve_that_bends_upwards_grows() {
        let squares: Vec<_> = (1..20).map(|day| f64::from(day * day)).collect();
        assert!(Growth::of(&squares).unwrap().percent > 10_000.0);
    }

    #[test]
    fn the_interval_covers_the_truth_about_nineteen_times_in_twenty() {
        let mut random = fastrand::Rng::with_seed(5);
        let covered = (0..1000).filter(|_| {
            let values: Vec<_> = (0..20).map(|_| 100.0 + 30.0 * random.f64().powi(3)).collect();
            Growth::of(&values).is_some_and(|growth| growth.low <= Some(0.0) && growth.high >= Some(0.0))
        });
        assert!((930..=985).contains(&covered.count()));
    }
}

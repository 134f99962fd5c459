//! Finds the files of a wildcard that largely repeat each other, as a delivery and its corrected resend do.
//!
//! Each file is known by a sample: the rows with the lowest hashes. A row that two files share has the same hash in
//! both, so the samples overlap as the files do, and memory does not grow with their rows.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

/// With this many rows, a share of one half is known to within a few percent.
const SAMPLED_ROWS: usize = 512;
/// No count of a row that is drawn at random is likelier than this, which is 1/e.
const MOST_CHANCE_OF_EACH: f64 = 0.37;
const NEGLIGIBLE_CHANCE: f64 = 0.001;

#[derive(Default)]
pub struct Sample {
    /// How often the file has each row, by the row's hash.
    counts: BTreeMap<u64, u64>,
    /// Every row whose hash is below this is in the sample. There is no limit while all rows are in it.
    limit: Option<u64>,
}

impl Sample {
    pub fn add<'c>(&mut self, cells: impl Iterator<Item = &'c str>) {
        let mut hasher = DefaultHasher::new();
        cells.for_each(|cell| cell.hash(&mut hasher));
        let hash = hasher.finish();
        if self.limit.is_some_and(|limit| hash >= limit) {
            return;
        }
        *self.counts.entry(hash).or_default() += 1;
        if self.counts.len() > SAMPLED_ROWS {
            self.limit = self.counts.pop_last().map(|(highest, _)| highest);
        }
    }

    fn counts_below(&self, limit: u64) -> Vec<u64> {
        self.counts.range(..limit).map(|(_, count)| *count).collect()
    }
}

/// The rows that two samples have equally often. Tills that sell the same few things have the same rows, but hardly the
/// same number of each.
#[derive(Clone, Copy, Default)]
struct Shared {
    rows: u64,
    distinct: u64,
}

/// The positions of two files that share most of the rows of the smaller one.
pub fn find_repeat(samples: &[Sample]) -> Option<[usize; 2]> {
    let mut last_holders = HashMap::new();
    for (later, sample) in samples.iter().enumerate() {
        let mut shared_with = BTreeMap::<usize, Shared>::new();
        for (&hash, &count) in &sample.counts {
            if let Some(earlier) = last_holders.insert((hash, count), later) {
                let shared = shared_with.entry(earlier).or_default();
                shared.rows += count;
                shared.distinct += 1;
            }
        }
        for (earlier, shared) in shared_with {
            if is_repeat([&samples[earlier], sample], shared) {
                return Some([earlier, later]);
            }
        }
    }
    None
}

fn is_repeat(samples: [&Sample; 2], shared: Shared) -> bool {
    if samples[0].counts == samples[1].counts {
        return true;
    }
    let limit = samples.iter().filter_map(|sample| sample.limit).min().unwrap_or(u64::MAX);
    let mut counts = samples.map(|sample| sample.counts_below(limit));
    counts.sort_by_key(|counts| counts.iter().sum::<u64>());
    let [smaller, larger] = counts;
    if shared.rows == 1 || 2 * shared.rows <= smaller.iter().sum() {
        return false;
    }
    // A file that repeats its own rows has few to choose from, and so has another file's by chance too.
    let own_repeats: u64 = larger.iter().map(|count| count * (count - 1)).sum();
    let chance_of_each = (own_repeats as f64 / larger.iter().sum::<u64>() as f64).min(MOST_CHANCE_OF_EACH);
    chance_of_at_least(shared.distinct as f64, smaller.len() as f64, chance_of_each) < NEGLIGIBLE_CHANCE
}

/// Chernoff's upper bound for the chance of at least so many hits.
fn chance_of_at_least(hits: f64, tries: f64, chance_of_each: f64) -> f64 {
    let share = hits / tries;
    if share <= chance_of_each {
        return 1.0;
    }
    (chance_of_each / share).powf(hits) * ((1.0 - chance_of_each) / (1.0 - share)).powf(tries - hits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(rows: impl IntoIterator<Item = u32>) -> Sample {
        let mut sample = Sample::default();
        rows.into_iter().for_each(|row| sample.add([row.to_string().as_str()].into_iter()));
        sample
    }

    #[test]
    fn a_resend_is_found_at_any_size_and_among_other_files() {
        for rows in [3, 100, 100_000] {
            let corrected = (0..rows).map(|row| if row % 5 == 0 { row + 1_000_000 } else { row });
            let files = [sample(0..rows), sample(rows..2 * rows), sample(corrected)];
            assert_eq!(find_repeat(&files), Some([0, 2]), "{rows} rows");
        }
    }

    #[test]
    fn a_delivery_that_broke_off_is_repeated_by_the_whole_one() {
        assert_eq!(find_repeat(&[sample(0..5_000), sample(0..100_000)]), Some([0, 1]));
    }

    #[test]
    fn files_that_share_a_few_rows_are_no_repeat() {
        assert_eq!(find_repeat(&[sample(0..100_000), sample(70_000..170_000)]), None);
        assert_eq!(find_repeat(&[sample([1]), sample([1, 2, 3]), sample([])]), None);
    }

    #[test]
    fn tills_that_sell_the_same_things_are_no_repeat() {
        let mut rng = fastrand::Rng::with_seed(1);
        let tills: Vec<_> = (0..50).map(|_| sample((0..2_000).map(|_| rng.u32(..40)))).collect();
        assert_eq!(find_repeat(&tills), None);
        for _ in 0..2_000 {
            let tills =
                [rng.u32(20..60), rng.u32(2..60)].map(|rows| sample((0..rows).map(|_| rng.u32(..30))));
            assert_eq!(find_repeat(&tills), None);
        }
    }

    #[test]
    fn the_resend_of_such_a_till_is_found() {
        let mut rng = fastrand::Rng::with_seed(1);
        for rows in [15, 50, 2_000] {
            let sold: Vec<_> = (0..rows).map(|_| rng.u32(..30)).collect();
            let corrected = sold[1..].iter().copied().chain([99]);
            assert_eq!(find_repeat(&[sample(sold.clone()), sample(corrected)]), Some([0, 1]), "{rows} rows");
        }
    }
}

//! What must hold for the project's own parsers, whatever the input.
//!
//! Each function makes one case from the bytes that it is given, and panics if the property fails. The tests get their
//! bytes from `proptest`, and the targets in `fuzz/` from a fuzzer.

mod places;
mod text;
mod values;

use chrono::{Days, NaiveDate};
pub use places::{partition_bounds, path_templates};
pub use text::{fixed_width, records};
pub use values::{dates, numbers};

/// Makes choices from bytes. A lower byte gives an earlier choice or a shorter text, so shrinking the bytes simplifies
/// the case. Once the bytes run out, it takes the first choice.
struct Draw<'a>(&'a [u8]);

impl Draw<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    fn below(&mut self, limit: usize) -> usize {
        let byte_count = (limit.max(2) - 1).ilog(256) + 1;
        let drawn = (0..byte_count).fold(0_u128, |number, _| number << 8 | u128::from(self.byte()));
        // Scaling keeps the order of the bytes, where a remainder would not.
        ((drawn * limit as u128) >> (8 * byte_count)) as usize
    }

    fn flag(&mut self) -> bool {
        self.below(2) == 1
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Joins up to `most` of the pieces.
    fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1)).map(|_| self.pick(pieces)).collect()
    }

    /// Joins up to `most` of the pieces, with any ASCII character among them now and then.
    fn noise(&mut self, pieces: &[&str], most: usize) -> String {
        let count = self.below(most + 1);
        let piece = |_| match self.byte() {
            byte @ ..224 => pieces[usize::from(byte) * pieces.len() / 224].to_owned(),
            _ => char::from(self.byte() / 2).to_string(),
        };
        (0..count).map(piece).collect()
    }

    /// Picks a day in the years 1 to 9999.
    fn day(&mut self) -> NaiveDate {
        NaiveDate::from_ymd_opt(1, 1, 1).unwrap() + Days::new(self.below(3_652_059) as u64)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestError, TestRunner};

    use super::Draw;

    /// Tries the property on seeded cases of `length` bytes, which should be enough for its largest case. If one fails,
    /// its bytes are shrunk, and the error has the property's message for the simplest case that still fails.
    fn check(property: fn(&[u8]), length: usize, cases: u32) -> Result<(), TestError<Vec<u8>>> {
        let config = ProptestConfig {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            max_shrink_iters: 20_000,
            ..ProptestConfig::default()
        };
        TestRunner::new(config).run(&vec(any::<u8>(), length), |bytes| {
            property(&bytes);
            Ok(())
        })
    }

    fn holds(property: fn(&[u8]), length: usize, cases: u32) {
        if let Err(failure) = check(property, length, cases) {
            panic!("{failure}");
        }
    }

    #[test]
    fn a_failing_case_is_shrunk_to_a_simple_one() {
        let has_no_c = |bytes: &[u8]| {
            let text = Draw(bytes).text(&["a", "b", "c"], 255);
            assert!(!text.contains('c'), "<{text}>");
        };
        let failure = check(has_no_c, 256, 10).unwrap_err().to_string();
        let (_, text) = failure.split_once('<').unwrap();
        let (text, _) = text.split_once('>').unwrap();
        assert_eq!(text.trim_start_matches('a'), "c", "{failure}");
        assert!(text.len() < 10, "{failure}");
    }

    #[test]
    fn numbers() {
        holds(super::numbers, 80, 10_000);
    }

    #[test]
    fn dates() {
        holds(super::dates, 48, 5000);
    }

    #[test]
    fn fixed_width() {
        holds(super::fixed_width, 400, 2000);
    }

    #[test]
    fn records() {
        holds(super::records, 240, 1000);
    }

    #[test]
    fn path_templates() {
        holds(super::path_templates, 48, 3000);
    }

    #[test]
    fn partition_bounds() {
        holds(super::partition_bounds, 32, 5000);
    }
}

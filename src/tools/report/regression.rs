//! Least squares for thousands of small models over the same rows.
//!
//! The models differ in their columns and in the row from which a column counts. One table of cross products serves
//! them all, so that a model costs nothing per row.

/// Below this share of its own size, a column only repeats the others.
const REPEATS: f64 = 1e-10;

/// A column, taken as zero before the row `from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub column: usize,
    pub from: usize,
}

/// For each row, the cross products of the columns from there on. The last column is the one to explain.
pub struct CrossProducts<const WIDTH: usize>(Vec<[[f64; WIDTH]; WIDTH]>);

pub struct Fit {
    /// The rows of the Cholesky factor, each up to its diagonal. The last is that of the explained column.
    factor: Vec<f64>,
    terms: usize,
    /// The sum of the squared residuals.
    pub unexplained: f64,
}

fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl<const WIDTH: usize> CrossProducts<WIDTH> {
    pub fn new(rows: &[[f64; WIDTH]]) -> Self {
        let mut tails = vec![[[0.0; WIDTH]; WIDTH]; rows.len() + 1];
        for (at, row) in rows.iter().enumerate().rev() {
            tails[at] = tails[at + 1];
            for (sums, value) in tails[at].iter_mut().zip(row) {
                sums.iter_mut().zip(row).for_each(|(sum, other)| *sum += value * other);
            }
        }
        Self(tails)
    }

    /// Returns `None` if the terms cannot be told apart.
    pub fn fit(&self, terms: &[Term]) -> Option<Fit> {
        let count = terms.len();
        let term = |at: usize| if at < count { terms[at] } else { Term { column: WIDTH - 1, from: 0 } };
        let mut factor = vec![0.0; row_start(count + 1)];
        for row in 0..=count {
            let this = term(row);
            let start = row_start(row);
            for column in 0..=row {
                let other = term(column);
                let other_start = row_start(column);
                let whole = self.0[this.from.max(other.from)][this.column][other.column];
                let mut left = whole;
                for at in 0..column {
                    left -= factor[start + at] * factor[other_start + at];
                }
                factor[start + column] = if column < row {
                    left / factor[other_start + column]
                } else if row == count {
                    left.max(0.0)
                } else if left <= whole * REPEATS {
                    return None;
                } else {
                    left.sqrt()
                };
            }
        }
        Some(Fit { unexplained: factor.pop()?, factor, terms: count })
    }
}

impl Fit {
    /// The best coefficients if `jitter` gives zeros. If it gives the errors' noise, a draw from those that fit.
    pub fn coefficients(&self, mut jitter: impl FnMut() -> f64) -> Vec<f64> {
        let mut values: Vec<_> =
            self.factor[row_start(self.terms)..].iter().map(|value| value + jitter()).collect();
        for row in (0..self.terms).rev() {
            let earlier = &mut values[..=row];
            let start = row_start(row);
            earlier[row] /= self.factor[start + row];
            for at in 0..row {
                earlier[at] -= self.factor[start + at] * earlier[row];
            }
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn term(column: usize, from: usize) -> Term {
        Term { column, from }
    }

    #[test]
    fn a_line_with_a_jump_is_found_exactly() {
        let row =
            |at: i32| [1.0, f64::from(at), f64::from(2 * at), f64::from(3 + 2 * at + 7 * i32::from(at >= 4))];
        let products = CrossProducts::new(&(0..9).map(row).collect::<Vec<_>>());
        let fit = products.fit(&[term(0, 0), term(1, 0), term(0, 4)]).unwrap();
        let found = fit.coefficients(|| 0.0);
        assert!(
            found.iter().zip([3.0, 2.0, 7.0]).all(|(found, real)| (found - real).abs() < 1e-9),
            "{found:?}"
        );
        assert!(fit.unexplained < 1e-9);
        assert!(products.fit(&[term(0, 0), term(1, 0), term(2, 0)]).is_none());
    }

    #[test]
    fn what_a_mean_leaves_unexplained_is_the_squared_distances() {
        let fit = CrossProducts::new(&[[1.0, 1.0], [1.0, 2.0], [1.0, 6.0]]).fit(&[term(0, 0)]).unwrap();
        assert!((fit.unexplained - 14.0).abs() < 1e-9 && (fit.coefficients(|| 0.0)[0] - 3.0).abs() < 1e-9);
    }
}

//! Weights of rows, which are absent if all are 1.

/// Reads weights that may be absent.
///
/// ```
/// use woodhen_kernels::weights::RowWeights;
///
/// let (given, absent) = (Some(&[0.5, 2.0][..]), None::<&[f64]>);
/// assert_eq!((given.of_row(1), given.total(2)), (2.0, 2.5));
/// assert_eq!((absent.of_row(1), absent.total(2)), (1.0, 2.0));
/// ```
pub trait RowWeights: Copy {
    /// One row's weight.
    fn of_row(self, row: usize) -> f64;

    /// The sum over all `n_rows` rows.
    fn total(self, n_rows: usize) -> f64;

    /// A copy that has a weight for each of `n_rows` rows.
    fn written_out(self, n_rows: usize) -> Vec<f64>;
}

impl RowWeights for Option<&[f64]> {
    #[inline(always)]
    fn of_row(self, row: usize) -> f64 {
        self.map_or(1.0, |weights| weights[row])
    }

    #[inline]
    fn total(self, n_rows: usize) -> f64 {
        self.map_or(n_rows as f64, |weights| weights.iter().sum())
    }

    fn written_out(self, n_rows: usize) -> Vec<f64> {
        self.map_or_else(|| vec![1.0; n_rows], <[f64]>::to_vec)
    }
}

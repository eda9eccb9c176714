//! Keys from sparse rows to dense centres, by products.

use std::borrow::Cow;

use fearless_simd::{f64x2, f64x8, prelude::*};
use rayon::prelude::*;

use super::widened;
use crate::{
    distance::{Metric, SparseRow},
    linalg::dot,
    matrix::{Dense, Floats},
    memory::Aligned,
    watch::{Cancelled, Watch},
};

/// A Euclidean key from products that is below this share of the two norms has lost too many digits.
const CANCELLED: f64 = 1e-4;

/// Gives the key to one centre at a time.
pub(super) struct Products<'a> {
    is_cosine: bool,
    centres: Cow<'a, [f64]>,
    width: usize,
    /// Each centre's squared length.
    norms: Vec<f64>,
}

impl<'a> Products<'a> {
    pub fn new(centres: &'a Dense, metric: &Metric) -> Self {
        let (count, width, centres) = (centres.n_rows(), centres.n_columns(), widened(centres));
        let norms = (0..count).map(|at| &centres[at * width..][..width]).map(|centre| dot(centre, centre));
        Self { is_cosine: matches!(metric, Metric::Cosine), norms: norms.collect(), centres, width }
    }

    fn centre(&self, centre: usize) -> &[f64] {
        &self.centres[centre * self.width..][..self.width]
    }

    #[inline]
    pub fn key(&self, row @ (columns, values): SparseRow<'_>, centre: usize) -> f64 {
        let cells = self.centre(centre);
        let product = columns.iter().zip(values).map(|(&column, value)| value * cells[column as usize]).sum();
        self.finish(row, centre, dot(values, values), product)
    }

    /// The key of a row, from its squared length and its product with the centre.
    #[inline(always)]
    fn finish(&self, row: SparseRow<'_>, centre: usize, norm: f64, product: f64) -> f64 {
        if self.is_cosine {
            let lengths = (norm * self.norms[centre]).sqrt();
            let has_angle = lengths > 0.0 && lengths.is_finite();
            return if has_angle { (1.0 - product / lengths).clamp(0.0, 2.0) } else { 1.0 };
        }
        let norms = norm + self.norms[centre];
        let key = norms - 2.0 * product;
        if key >= CANCELLED * norms { key } else { self.squared_differences(row, centre) }
    }

    /// It spreads the row out a piece at a time, so as not to allocate.
    #[cold]
    fn squared_differences(&self, (columns, values): SparseRow<'_>, centre: usize) -> f64 {
        const PIECE: usize = 512;
        let mut cells = columns.iter().zip(values).peekable();
        let of_piece = |(piece, centre): (usize, &[f64])| {
            let mut spread = [0.0; PIECE];
            while let Some((&column, &value)) = cells.next_if(|cell| *cell.0 as usize / PIECE == piece) {
                spread[column as usize % PIECE] = value;
            }
            Metric::Euclidean.key(Floats::F64(&spread[..centre.len()]), Floats::F64(centre))
        };
        self.centre(centre).chunks(PIECE).enumerate().map(of_piece).sum()
    }
}

/// Gives the keys to all the centres at once.
pub(super) struct AllProducts<'a> {
    products: Products<'a>,
    /// The centres, column by column, each padded to `stride`.
    across: Aligned<f64>,
    stride: usize,
}

impl<'a> AllProducts<'a> {
    pub fn new(centres: &'a Dense, metric: &Metric, watch: &dyn Watch) -> Result<Self, Cancelled> {
        let (products, count, width) =
            (Products::new(centres, metric), centres.n_rows(), centres.n_columns());
        let stride = if count <= 2 { 2 } else { count.next_multiple_of(8) };
        let (mut across, piece) = (Aligned::zeroed(stride * width), ((1 << 16) / stride).max(8));
        across.par_chunks_mut(piece * stride).enumerate().try_for_each(|(nth, out)| {
            for centre in 0..count {
                let values = &products.centre(centre)[nth * piece..];
                out.chunks_exact_mut(stride).zip(values).for_each(|(cells, &value)| cells[centre] = value);
            }
            watch.advance(0)
        })?;
        Ok(Self { products, across, stride })
    }

    #[inline(always)]
    pub fn keys<S: Simd>(&self, simd: S, row: SparseRow<'_>, keys: &mut [f64]) {
        if self.stride == 2 {
            self.keys_by::<S, f64x2<S>, 2>(simd, row, keys);
        } else {
            self.keys_by::<S, f64x8<S>, 8>(simd, row, keys);
        }
    }

    #[inline(always)]
    fn keys_by<S: Simd, V, const N: usize>(
        &self,
        simd: S,
        row @ (columns, values): SparseRow<'_>,
        keys: &mut [f64],
    ) where
        V: SimdFloat<S, Element = f64>,
    {
        /// Running sums, so that no cell waits for the one before.
        const SUMS: usize = 4;
        let ((columns, last_columns), (values, last_values)) =
            (columns.as_chunks::<SUMS>(), values.as_chunks::<SUMS>());
        let n_groups = if N == 2 { 1 } else { self.stride / N };
        for (group, keys) in keys.chunks_mut(N).enumerate() {
            let (first, mut sums, mut norms) = (group * N, [V::splat(simd, 0.0); SUMS], [0.0; SUMS]);
            let across = self.across[first..].as_chunks::<N>().0;
            for (columns, values) in columns.iter().zip(values) {
                for at in 0..SUMS {
                    let cells = V::from_slice(simd, &across[columns[at] as usize * n_groups]);
                    sums[at] = cells.mul_add(V::splat(simd, values[at]), sums[at]);
                    norms[at] += values[at] * values[at];
                }
            }
            let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
            let mut norm = (norms[0] + norms[1]) + (norms[2] + norms[3]);
            for (&column, &value) in last_columns.iter().zip(last_values) {
                let cells = V::from_slice(simd, &across[column as usize * n_groups]);
                (sum, norm) = (cells.mul_add(V::splat(simd, value), sum), norm + value * value);
            }
            for (at, (key, &product)) in keys.iter_mut().zip(sum.as_slice()).enumerate() {
                *key = self.products.finish(row, first + at, norm, product);
            }
        }
    }
}

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Moment, Moments, Rows};
use crate::{
    linalg::{self, Real, View},
    matrix::{Float, Matrix},
    memory::{self, Aligned},
    packed, reduce, simd,
    watch::{Cancelled, Watch, pace},
    with_floats,
};

/// Rows with no more columns than this would leave vectors part empty, so they are read a column at a time.
const NARROW: usize = 8;

/// The precision in which [`CoMoments`] multiplies deviations. Sums are always kept in `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    /// In `f64`. Choose this if the matrix will be inverted.
    Double,
    /// In `f32` if every cell is stored so: twice as fast, with errors near 1e-7 of the diagonal.
    AsStored,
}

/// The [`Moments`] of some columns, and the weighted sums of products of their deviations.
///
/// A missing cell makes its column's row and column of the scatter matrix NaN.
///
/// ```
/// use woodhen_kernels::{matrix::Dense, moments::{CoMoments, Products, Rows}, watch::Unwatched};
///
/// let x = Dense::new(vec![1.0, 2.0, 3.0], 3, 1).into();
/// let y = Dense::new(vec![2.0, 4.0, 6.0], 3, 1).into();
/// let both = CoMoments::of(&[x, y], Rows::all(), Products::Double, &Unwatched).unwrap();
/// assert_eq!(both.scatter(), [2.0, 4.0, 4.0, 8.0]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct CoMoments {
    columns: Moments,
    #[serde(with = "packed")]
    scatter: Vec<f64>,
}

#[derive(Deserialize)]
struct Unchecked {
    columns: Moments,
    #[serde(with = "packed")]
    scatter: Vec<f64>,
}

impl TryFrom<Unchecked> for CoMoments {
    type Error = &'static str;

    fn try_from(Unchecked { columns, scatter }: Unchecked) -> Result<Self, Self::Error> {
        let is_square = columns.len().checked_pow(2) == Some(scatter.len());
        is_square.then_some(Self { columns, scatter }).ok_or("a scatter matrix does not fit its columns")
    }
}

impl CoMoments {
    /// No rows of `n_columns` columns.
    pub fn empty(n_columns: usize) -> Self {
        Self { columns: Moments::empty(n_columns), scatter: memory::zeroed(n_columns * n_columns) }
    }

    /// The co-moments of the chosen rows of matrices laid side by side, such as features and a target.
    /// `watch` hears of each row once. For one result per class, see [`Rows::map_classes`].
    ///
    /// Each thread holds a few matrices of the result's size. Sparse rows cost as much as dense ones.
    pub fn of(
        parts: &[Matrix],
        rows: Rows<'_>,
        products: Products,
        watch: &dyn Watch,
    ) -> Result<Self, Cancelled> {
        let n_rows = parts.first().map_or(0, Matrix::n_rows);
        assert!(parts.iter().all(|part| part.n_rows() == n_rows), "parts of equal height");
        let width: usize = parts.iter().map(Matrix::n_columns).sum();
        if width == 0 {
            return Ok(Self::empty(0));
        }
        let single = products == Products::AsStored
            && parts.iter().all(|part| matches!(part, Matrix::Dense(part) if part.is_f32()));
        let task = |span: Range<usize>| {
            watch.advance(0)?;
            match single {
                true => of_task::<f32>(parts, rows, span, watch),
                false => of_task::<f64>(parts, rows, span, watch),
            }
        };
        let merge = |left: Result<Self, _>, right: Result<Self, _>| {
            let mut left = left?;
            let right = right?;
            watch.advance(0)?;
            left.merge(&right);
            Ok(left)
        };
        // A task's rows stay in cache between its two passes, and outweigh the cost of a merge.
        let (n_chosen, mut task_rows) = (rows.len(n_rows), ((1 << 17) / width).max(5 * width).min(1 << 14));
        // Rows that would make one long task are worth a merge sooner.
        if n_chosen >= 2 * width && n_chosen * width * width >= 1 << 24 {
            task_rows = task_rows.min(n_chosen.div_ceil(2));
        }
        let mut all = reduce::in_order(n_chosen, task_rows, task, merge)?;
        watch.advance(0)?;
        linalg::mirror_lower(&mut all.scatter, width);
        Ok(all)
    }

    /// Adds the rows that `other` describes.
    pub fn merge(&mut self, other: &Self) {
        assert_eq!(self.columns.len(), other.columns.len());
        if other.weight() == 0.0 {
            return;
        }
        linalg::axpy(&mut self.scatter, 1.0, &other.scatter);
        self.columns.add_gap_scatter(&other.columns, &mut self.scatter);
        self.columns.merge(&other.columns);
    }

    /// The mean, variance and range of each column.
    pub fn columns(&self) -> &Moments {
        &self.columns
    }

    /// The sum of the rows' weights.
    pub fn weight(&self) -> f64 {
        self.columns.iter().map(Moment::weight).fold(0.0, f64::max)
    }

    /// The symmetric scatter matrix. Dividing it by the weight gives the covariance.
    pub fn scatter(&self) -> &[f64] {
        &self.scatter
    }

    /// The scatter matrix, without a copy.
    pub fn into_scatter(self) -> Vec<f64> {
        self.scatter
    }
}

impl Moments {
    /// Adds to a scatter matrix what the gap between these means and the other's brings when the two
    /// sets of rows are merged.
    pub fn add_gap_scatter(&self, other: &Self, scatter: &mut [f64]) {
        let [ours, theirs] =
            [self, other].map(|columns| columns.iter().map(Moment::weight).fold(0.0, f64::max));
        if ours == 0.0 || theirs == 0.0 {
            return;
        }
        // The root goes on both factors, so that the matrix stays exactly symmetric.
        let root = (ours * (theirs / (ours + theirs))).sqrt();
        let gaps: Vec<_> = self.iter().zip(&**other).map(|(a, b)| a.mean_minus(b) * root).collect();
        scatter.chunks_exact_mut(gaps.len()).zip(&gaps).for_each(|(row, &gap)| linalg::axpy(row, gap, &gaps));
    }
}

/// How to turn each column's cells into deviations of about unit size.
struct Centring {
    means: Vec<f64>,
    remainders: Vec<f64>,
    /// Powers of two, which keep `f32` products from overflowing and change no digit.
    scales: Vec<f64>,
}

impl Centring {
    fn new(columns: &Moments) -> Self {
        Self {
            means: columns.means(),
            remainders: columns.iter().map(Moment::mean_remainder).collect(),
            scales: columns.iter().map(|column| linalg::unit_scale(column.scatter().sqrt())).collect(),
        }
    }

    /// Writes the deviations of `cells`, which start at column `first`, times `root`.
    #[inline(always)]
    fn write<T: Float, P: Float>(&self, cells: &[T], first: usize, root: f64, out: &mut [P]) {
        let span = first..first + cells.len();
        let (means, remainders) = (&self.means[span.clone()], &self.remainders[span.clone()]);
        let (scales, out) = (&self.scales[span.clone()], &mut out[span]);
        for at in 0..cells.len() {
            out[at] = P::from_f64(((cells[at].to_f64() - means[at]) - remainders[at]) * (scales[at] * root));
        }
    }

    /// What gives the deviation of one column's cell, times a root.
    #[inline(always)]
    fn of_column(&self, column: usize) -> impl Fn(f64, f64) -> f64 {
        let (mean, remainder, scale) = (self.means[column], self.remainders[column], self.scales[column]);
        move |cell, root| if root == 0.0 { 0.0 } else { ((cell - mean) - remainder) * (scale * root) }
    }
}

/// Fills only the lower triangle of the scatter matrix.
fn of_task<P: Real>(
    parts: &[Matrix],
    rows: Rows<'_>,
    span: Range<usize>,
    watch: &dyn Watch,
) -> Result<CoMoments, Cancelled> {
    let mut columns = Moments::empty(0);
    for part in parts {
        columns.0.extend(Moments::of_span(part, rows, span.clone(), watch)?.0);
    }
    let (width, centring) = (columns.len(), Centring::new(&columns));
    let by_columns = width <= NARROW && parts.iter().all(|part| matches!(part, Matrix::Dense(_)));
    // Each block's products are added to the sums, which on a wide table is slow enough to do less often.
    let block_rows = if width > 512 { 1024 } else { 512 };
    let mut scatter = memory::zeroed::<f64>(width * width);
    let products = &mut *Aligned::<P>::zeroed(width * width);
    let mut deviations = Aligned::<P>::zeroed(block_rows.min(span.len()) * width);
    let mut unpacked = vec![0.0; width];
    for start in span.clone().step_by(block_rows) {
        let block = start..span.end.min(start + block_rows);
        let steps = if by_columns { [1, block.len()] } else { [width, 1] };
        let deviations = &mut deviations[..block.len() * width];
        simd::vectorize(
            #[inline(always)]
            |_| centre_block(parts, rows, block.clone(), &centring, &mut unpacked, steps, deviations),
        );
        if by_columns {
            let column = |at: usize| &deviations[at * block.len()..][..block.len()];
            for (a, b) in (0..width).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                products[a * width + b] = linalg::dot(column(a), column(b));
            }
        } else {
            P::lower_gram(View::new(deviations, block.len(), width), products, watch)?;
        }
        simd::vectorize(
            #[inline(always)]
            |_| add_lower(&mut scatter, products, width, watch),
        )?;
        watch.advance(block.len())?;
    }
    let units: Vec<f64> = centring.scales.iter().map(|scale| scale.recip()).collect();
    for (row, (sums, unit)) in scatter.chunks_exact_mut(width).zip(&units).enumerate() {
        pace(watch, row)?;
        sums[..=row].iter_mut().zip(&units).for_each(|(sum, other_unit)| *sum *= unit * other_unit);
    }
    Ok(CoMoments { columns, scatter })
}

#[inline(always)]
fn add_lower<P: Float>(
    sums: &mut [f64],
    terms: &[P],
    width: usize,
    watch: &dyn Watch,
) -> Result<(), Cancelled> {
    for (row, (sums, terms)) in sums.chunks_exact_mut(width).zip(terms.chunks_exact(width)).enumerate() {
        pace(watch, row)?;
        for (sum, term) in sums[..=row].iter_mut().zip(terms) {
            *sum += term.to_f64();
        }
    }
    Ok(())
}

/// `steps` part the deviations of neighbouring rows and columns. Only narrow dense parts heed them.
#[inline(always)]
fn centre_block<P: Float>(
    parts: &[Matrix],
    rows: Rows<'_>,
    block: Range<usize>,
    centring: &Centring,
    unpacked: &mut [f64],
    [row_step, column_step]: [usize; 2],
    deviations: &mut [P],
) {
    let root = |row: usize| rows.weights.map_or(1.0, |weights| weights[row].sqrt());
    let mut next = 0;
    for part in parts {
        let (first, width) = (next, part.n_columns());
        next += width;
        if let (Matrix::Dense(part), ..=NARROW) = (part, width) {
            for column in 0..width {
                let deviation = centring.of_column(first + column);
                let out = &mut deviations[(first + column) * column_step..];
                with_floats!(part.values(), values => for at in 0..block.len() {
                    let row = rows.row(block.start + at);
                    out[at * row_step] = P::from_f64(deviation(values[row * width + column].to_f64(), root(row)));
                });
            }
            continue;
        }
        for (at, out) in block.clone().zip(deviations.chunks_exact_mut(unpacked.len())) {
            let (row, root) = (rows.row(at), root(rows.row(at)));
            match part {
                _ if root == 0.0 => out.fill(P::zeroed()),
                Matrix::Dense(part) => with_floats!(part.values(), values => {
                    centring.write(&values[row * width..][..width], first, root, out)
                }),
                Matrix::Sparse(part) => {
                    part.read_row(row, &mut unpacked[..width]);
                    centring.write(&unpacked[..width], first, root, out);
                }
            }
        }
    }
}

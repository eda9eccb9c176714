//! Each row's nearest centre, found once, with nothing kept about the rows.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{
    screen::{self, Screen},
    sparse::AllProducts,
};
use crate::{
    dispatch,
    distance::{Block, Metric, SparseRow},
    matrix::{Dense, Floats, Matrix, Sparse},
    memory,
    tasks::for_chunks,
    watch::{Cancelled, Unwatched, Watch},
    with_floats,
};

/// Each row's centre of least key, and of several the first. None if some row has no finite key, as by
/// Euclidean distance one with a missing or infinite cell has not.
///
/// ```
/// use woodhen_kernels::{distance::Metric, matrix::Dense, neighbors::nearest_centres, watch::Unwatched};
///
/// let (rows, centres) = (Dense::new(vec![9.0, 5.0, 1.0], 3, 1), Dense::new(vec![0.0, 10.0], 2, 1));
/// let labels = nearest_centres(&rows.into(), &centres, &Metric::Euclidean, &Unwatched);
/// assert_eq!(labels, Ok(Some(vec![1, 0, 0])));
/// ```
///
/// # Panics
/// If the widths differ, or the rows are sparse and the metric is neither Euclidean nor cosine.
pub fn nearest_centres(
    rows: &Matrix,
    centres: &Dense,
    metric: &Metric,
    watch: &dyn Watch,
) -> Result<Option<Vec<u32>>, Cancelled> {
    let (labeller, mut labels) =
        (Labeller::new(rows, centres, metric, watch)?, memory::zeroed(rows.n_rows()));
    let task_rows = labeller.task_rows();
    let all_placed = AtomicBool::new(true);
    for_chunks(&mut labels, task_rows, |task, labels| {
        watch.advance(0).map(|()| _ = all_placed.fetch_and(labeller.label(task * task_rows, labels), Relaxed))
    })?;
    Ok(all_placed.into_inner().then_some(labels))
}

/// Does what [`nearest_centres`] does for one row at a time, on the caller's thread and without allocating.
pub struct CentreFinder<'a> {
    metric: Metric,
    exact: Exact<'a>,
    products: Option<AllProducts<'a>>,
    keys: Vec<f64>,
}

impl<'a> CentreFinder<'a> {
    /// Lays the centres out.
    pub fn new(centres: &'a Dense, metric: Metric) -> Self {
        let products = takes_sparse(&metric)
            .then(|| AllProducts::new(centres, &metric, &Unwatched).expect("nobody can cancel"));
        Self { metric, exact: Exact::new(centres), products, keys: vec![0.0; centres.n_rows()] }
    }

    /// The centre of a dense row, unless no key is finite.
    pub fn of_dense(&mut self, row: &[f64]) -> Option<u32> {
        self.exact.keys(&self.metric, row, &mut self.keys);
        least(&self.keys)
    }

    /// The centre of a sparse row, unless no key is finite.
    ///
    /// # Panics
    /// If the metric is neither Euclidean nor cosine.
    pub fn of_sparse(&mut self, row: SparseRow<'_>) -> Option<u32> {
        let products = self.products.as_ref().expect("a metric for sparse rows");
        dispatch!(simd => products.keys(simd, row, &mut self.keys));
        least(&self.keys)
    }
}

fn takes_sparse(metric: &Metric) -> bool {
    matches!(metric, Metric::Euclidean | Metric::Cosine)
}

/// Gives the exact keys from a dense row to all the centres.
enum Exact<'a> {
    Narrow(Block),
    /// One pair of rows fills the vectors, so laying the centres out would gain nothing.
    Wide(&'a Dense),
}

impl<'a> Exact<'a> {
    fn new(centres: &'a Dense) -> Self {
        let (mut block, width) = (Block::default(), centres.n_columns());
        if width >= 128 {
            return Self::Wide(centres);
        }
        with_floats!(centres.values(), values => block.load_values(values, width, 0..centres.n_rows()));
        Self::Narrow(block)
    }

    #[inline]
    fn keys(&self, metric: &Metric, row: &[f64], keys: &mut [f64]) {
        match self {
            Self::Narrow(block) => metric.keys_from(row, block, keys),
            Self::Wide(centres) => {
                for (centre, key) in keys.iter_mut().enumerate() {
                    *key = metric.key(Floats::F64(row), centres.row(centre));
                }
            }
        }
    }
}

/// The first place of the least key, if that is finite.
#[inline(always)]
fn least(keys: &[f64]) -> Option<u32> {
    let (mut place, mut least) = (0, f64::INFINITY);
    for (at, &key) in keys.iter().enumerate() {
        place = std::hint::select_unpredictable(key < least, at as u32, place);
        least = if key < least { key } else { least };
    }
    (least < f64::INFINITY).then_some(place)
}

enum Route<'a> {
    Dense(&'a Dense, Exact<'a>, Option<Screen>),
    Sparse(&'a Sparse, AllProducts<'a>),
}

/// Finds the nearest centres for runs of rows.
pub(super) struct Labeller<'a> {
    route: Route<'a>,
    metric: &'a Metric,
    count: usize,
}

impl<'a> Labeller<'a> {
    pub fn new(
        rows: &'a Matrix,
        centres: &'a Dense,
        metric: &'a Metric,
        watch: &dyn Watch,
    ) -> Result<Self, Cancelled> {
        assert_eq!(rows.n_columns(), centres.n_columns());
        let route = match rows {
            Matrix::Dense(rows) => {
                let screen = (rows.n_rows() >= screen::ROWS).then(|| Screen::new(centres, metric));
                Route::Dense(rows, Exact::new(centres), screen.flatten())
            }
            Matrix::Sparse(rows) => {
                assert!(takes_sparse(metric));
                Route::Sparse(rows, AllProducts::new(centres, metric, watch)?)
            }
        };
        Ok(Self { route, metric, count: centres.n_rows() })
    }

    /// Enough rows to be worth handing to another thread.
    pub fn task_rows(&self) -> usize {
        let cycles = match &self.route {
            Route::Dense(rows, _, Some(_)) => rows.n_columns() * (8 + self.count) / 24 + 8,
            Route::Dense(rows, _, None) => (rows.n_columns() + 8) * (8 + self.count) / 8 + 32,
            Route::Sparse(rows, _) => rows.values().len() / rows.n_rows().max(1) * (2 + self.count / 4) + 32,
        };
        ((1 << 17) / cycles).max(1).next_multiple_of(screen::ROWS)
    }

    /// Labels the rows from `first` on, and says whether each had a finite key. One that had none gets 0.
    pub fn label(&self, first: usize, labels: &mut [u32]) -> bool {
        let (mut keys, mut all_placed) = (vec![0.0; self.count], true);
        match &self.route {
            Route::Dense(rows, exact, screen) => {
                let unsure = match screen {
                    Some(screen) => screen.nearest(rows, first, labels),
                    None => Vec::from_iter(0..labels.len()),
                };
                let mut row = vec![0.0; rows.n_columns()];
                for at in unsure {
                    rows.read_row(first + at, &mut row);
                    exact.keys(self.metric, &row, &mut keys);
                    let found = least(&keys);
                    (labels[at], all_placed) = (found.unwrap_or(0), all_placed && found.is_some());
                }
            }
            Route::Sparse(rows, products) => {
                dispatch!(simd => for (at, label) in labels.iter_mut().enumerate() {
                    rows.prefetch_past(first + at);
                    products.keys(simd, rows.row(first + at), &mut keys);
                    let found = least(&keys);
                    (*label, all_placed) = (found.unwrap_or(0), all_placed && found.is_some());
                })
            }
        }
        all_placed
    }
}

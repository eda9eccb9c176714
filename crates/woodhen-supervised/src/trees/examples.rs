//! The training rows in the form that every tree learner takes.

use rayon::prelude::*;
use woodhen_core::{
    ClassWeights, Dataset, Error, ErrorKind, Kind, Levels, Matrix, Monitor, Result, Schema, Sparse, Training,
};
use woodhen_kernels::{
    memory,
    sort::{self, Pair},
    trees::{Packing, scale_to},
    watch::pace,
};

const MOST_CLASSES: usize = u16::MAX as usize;
const MOST_ROWS: usize = Packing::MOST_ROWS;

pub(super) enum Target {
    Classes(Levels, Vec<u32>),
    /// The values times `scale`, a power of two that takes them to at most 1, so no square overflows.
    Numbers {
        values: Vec<f64>,
        scale: f64,
    },
}

pub(super) struct Examples {
    pub data: Dataset,
    pub inputs: Schema,
    pub matrix: Matrix,
    pub target: Target,
    pub total_weight: f64,
}

impl Examples {
    pub fn labelled(data: &Dataset, class_weights: &ClassWeights) -> Result<Self> {
        let Training { data, inputs, target } =
            Training::labelled(data)?.with_class_weights(class_weights)?;
        Self::of_classes(data, inputs, target.levels().clone(), target.indices().to_vec())
    }

    pub fn of_classes(data: Dataset, inputs: Schema, classes: Levels, indices: Vec<u32>) -> Result<Self> {
        let n_classes = classes.len();
        if n_classes > MOST_CLASSES {
            let cure = "merge some, or use a regressor if the target is a quantity";
            let message =
                format!("{n_classes} classes are over the limit of {MOST_CLASSES} for trees; {cure}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Self::new(data, inputs, Target::Classes(classes, indices))
    }

    pub fn numeric(data: &Dataset) -> Result<Self> {
        let Training { data, inputs, target } = Training::numeric(data)?;
        Self::of_numbers(data, inputs, target)
    }

    pub fn of_numbers(data: Dataset, inputs: Schema, mut values: Vec<f64>) -> Result<Self> {
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let scale = if largest > 0.0 { scale_to(largest, 1.0) } else { 1.0 };
        values.iter_mut().for_each(|value| *value *= scale);
        Self::new(data, inputs, Target::Numbers { values, scale })
    }

    fn new(data: Dataset, inputs: Schema, target: Target) -> Result<Self> {
        let n_rows = data.n_rows();
        if n_rows > MOST_ROWS {
            let message =
                format!("{n_rows} rows are over the limit of {MOST_ROWS} for trees; fit on a sample");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let total_weight = data.total_weight();
        Ok(Self { matrix: data.coded_matrix()?, data, inputs, target, total_weight })
    }

    /// Refuses to grow `count` trees of so many bytes each past the memory limit.
    pub fn check_trees(&self, count: usize, bytes: f64) -> Result<()> {
        let cure = "grow fewer, or make them smaller with `min_leaf` or `max_depth`";
        self.data.monitor().check_memory(format_args!("{count} such trees"), count as f64 * bytes, cure)
    }

    pub fn n_rows(&self) -> usize {
        self.matrix.n_rows()
    }

    pub fn n_columns(&self) -> usize {
        self.matrix.n_columns()
    }

    /// The cells that a row stores, on average.
    pub fn row_cells(&self) -> usize {
        match &self.matrix {
            Matrix::Dense(matrix) => matrix.n_columns(),
            Matrix::Sparse(matrix) => matrix.values().len().div_ceil(matrix.n_rows()),
        }
    }

    pub fn classes(&self) -> Option<&Levels> {
        match &self.target {
            Target::Classes(classes, _) => Some(classes),
            Target::Numbers { .. } => None,
        }
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.data.weight(row)
    }

    /// The weight that counts as one observation where evidence is weighed. Weights that average less
    /// than 1, such as shares of a whole, would otherwise make a large table look like a few rows.
    pub fn observation(&self) -> f64 {
        (self.total_weight / self.n_rows() as f64).min(1.0)
    }

    /// How many categories a column has, if it is categorical.
    #[inline]
    pub fn categories(&self, column: usize) -> Option<usize> {
        if let Kind::Categorical(levels) = self.inputs.kind(column) { Some(levels.len()) } else { None }
    }

    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> f64 {
        match &self.matrix {
            Matrix::Dense(matrix) => matrix.get(row, column),
            Matrix::Sparse(matrix) => matrix.get(row, column),
        }
    }
}

/// The cells of a sparse matrix that are not zero, column by column, each as its value and row in
/// ascending order.
pub(super) struct SortedColumns {
    starts: Vec<usize>,
    cells: Vec<Pair>,
}

impl SortedColumns {
    pub fn new(matrix: &Sparse, monitor: &Monitor) -> Result<Self> {
        let stored = |row: usize| matrix.cells(row).filter(|cell| cell.1 != 0.0);
        let mut starts = vec![0; matrix.n_columns() + 2];
        for row in 0..matrix.n_rows() {
            pace(monitor, row)?;
            stored(row).for_each(|(column, _)| starts[column + 2] += 1);
        }
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut cells = memory::zeroed(starts.pop().unwrap_or(0));
        for row in 0..matrix.n_rows() {
            monitor.check()?;
            for (column, value) in stored(row) {
                cells[starts[column + 1]] = Pair::new(sort::key(value), row as u32);
                starts[column + 1] += 1;
            }
        }
        let mut rest = &mut cells[..];
        let columns = starts.windows(2).filter_map(|span| rest.split_off_mut(..span[1] - span[0]));
        columns
            .filter(|cells| cells.len() > 1)
            .collect::<Vec<_>>()
            .into_par_iter()
            .try_for_each(|cells| monitor.check().and_then(|()| Ok(sort::watched(cells, monitor)?)))?;
        Ok(Self { starts, cells })
    }

    #[inline]
    pub fn column(&self, column: usize) -> &[Pair] {
        self.span(column..column + 1)
    }

    #[inline]
    pub fn span(&self, columns: std::ops::Range<usize>) -> &[Pair] {
        &self.cells[self.starts[columns.start]..self.starts[columns.end]]
    }
}

//! A job's inputs as plain arrays, and the timing of calls that start from them.

use std::{fs, sync::Mutex};

use woodhen::{
    Matrix, Result,
    ndarray::{Array2, Axis, s},
    prelude::*,
};

use crate::job::{self, Job, Outcome};

/// Keeps inputs alive until the timer stops, so that freeing them is not timed.
static INPUTS: Mutex<Vec<Dataset>> = Mutex::new(Vec::new());

#[derive(Clone)]
enum Cells {
    F32(Array2<f32>),
    F64(Array2<f64>),
    Sparse { width: usize, starts: Vec<usize>, columns: Vec<u32>, values: Vec<f64> },
    Mixed { categories: Vec<Vec<u32>>, numbers: Vec<Vec<f64>> },
    Texts(&'static [&'static str]),
}

#[derive(Clone)]
enum Target {
    None,
    Labels(Vec<u32>),
    Values(Vec<f64>),
}

#[derive(Clone)]
pub struct Table(Cells, Target);

impl Table {
    /// The named array, with no target.
    pub fn read(job: &Job, name: &str) -> Self {
        let shape = job.shape(name);
        let cells = match job.dtype(name) {
            "float32" => {
                Cells::F32(Array2::from_shape_vec(shape, job.read(name, f32::from_le_bytes)).expect(name))
            }
            "text" => Cells::Texts(lines(job, name)),
            "csr" => Cells::Sparse {
                width: shape[1],
                starts: job.read(&format!("{name}.starts"), |bytes| u32::from_le_bytes(bytes) as usize),
                columns: job.codes(&format!("{name}.columns")),
                values: job.floats(name),
            },
            _ => Cells::of(
                Array2::from_shape_vec(shape, job.floats(name)).expect(name),
                job.count("categorical"),
            ),
        };
        Self(cells, Target::None)
    }

    /// The training rows with their target.
    pub fn training(job: &Job) -> Self {
        let target = match job.dtype("y") {
            "uint32" => Target::Labels(job.codes("y")),
            _ => Target::Values(job.floats("y")),
        };
        Self(Self::read(job, "x").0, target)
    }

    /// A copy for one timed run.
    pub fn fresh(&self) -> Self {
        INPUTS.lock().expect("no panic").clear();
        self.clone()
    }

    /// A copy for one timed run, `size` rows at a time.
    pub fn fresh_batches(&self, size: usize) -> Vec<Self> {
        INPUTS.lock().expect("no panic").clear();
        let Cells::F64(x) = &self.0 else { panic!("only a matrix of f64 is cut into batches") };
        let batch = |first: usize| {
            let rows = first..x.nrows().min(first + size);
            let target = match &self.1 {
                Target::None => Target::None,
                Target::Labels(labels) => Target::Labels(labels[rows.clone()].to_vec()),
                Target::Values(values) => Target::Values(values[rows.clone()].to_vec()),
            };
            Self(Cells::F64(x.slice(s![rows, ..]).to_owned()), target)
        };
        (0..x.nrows()).step_by(size).map(batch).collect()
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.0, Cells::F32(_) | Cells::F64(_))
    }

    /// The rows of a dense table in another order, with no target.
    pub fn reordered(&self, order: &[usize]) -> Self {
        let cells = match &self.0 {
            Cells::F32(x) => Cells::F32(x.select(Axis(0), order)),
            Cells::F64(x) => Cells::F64(x.select(Axis(0), order)),
            _ => unreachable!("only dense tables are dealt"),
        };
        Self(cells, Target::None)
    }

    pub fn dataset(self) -> Result<Dataset> {
        let data = match self.0 {
            Cells::F32(x) => Dataset::from(x),
            Cells::F64(x) => Dataset::from(x),
            Cells::Sparse { width, starts, columns, values } => {
                Dataset::from_csr(width, starts, columns, values)?
            }
            Cells::Mixed { categories, numbers } => {
                let categories = categories.into_iter().map(Column::categorical);
                let columns = categories.chain(numbers.into_iter().map(Column::Numeric));
                Dataset::from_columns(columns.enumerate().map(|(at, column)| (format!("x{at}"), column)))?
            }
            Cells::Texts(texts) => Dataset::from_texts(texts),
        };
        INPUTS.lock().expect("no panic").push(data.clone());
        match self.1 {
            Target::None => Ok(data),
            Target::Labels(labels) => data.with_labels(labels),
            Target::Values(values) => data.with_target_values(values),
        }
    }

    /// Times making this table's `Dataset` and handing it to `call`.
    pub fn time<O>(&self, job: &Job, cell: &str, call: &dyn Fn(&Dataset) -> Result<O>) -> Outcome<O> {
        job.time(cell, || self.fresh(), |table| Ok(call(&table.dataset()?)?))
    }
}

impl Cells {
    /// The first `categorical` columns hold the codes of categories.
    fn of(x: Array2<f64>, categorical: usize) -> Self {
        if categorical == 0 {
            return Self::F64(x);
        }
        let codes = |at| x.column(at).iter().map(|&code| code as u32).collect();
        let numbers = (categorical..x.ncols()).map(|at| x.column(at).to_vec()).collect();
        Self::Mixed { categories: (0..categorical).map(codes).collect(), numbers }
    }
}

/// The lines of an input file, which live as long as the probe.
pub fn lines(job: &Job, name: &str) -> &'static [&'static str] {
    fs::read_to_string(job.input(name)).expect(name).leak().lines().collect::<Vec<_>>().leak()
}

/// The first queries, as a scorer takes them.
pub enum SingleRows {
    Dense(Vec<Vec<f64>>),
    Sparse(Vec<Vec<(usize, f64)>>),
    Texts(&'static [&'static str]),
}

impl SingleRows {
    pub fn read(job: &Job) -> Result<Self> {
        Ok(match job.dtype("q") {
            "text" => Self::Texts(&lines(job, "q")[..job::SINGLE_ROWS]),
            "csr" => {
                let matrix = Table::read(job, "q").dataset()?.matrix()?;
                Self::Sparse((0..job::SINGLE_ROWS).map(|row| cells(&matrix, row)).collect())
            }
            _ => {
                let values = job.floats("q");
                Self::Dense(values.chunks(job.shape("q")[1]).take(job::SINGLE_ROWS).map(Vec::from).collect())
            }
        })
    }
}

pub fn cells(matrix: &Matrix, row: usize) -> Vec<(usize, f64)> {
    match matrix {
        Matrix::Dense(dense) => (0..dense.n_columns()).map(|at| (at, dense.get(row, at))).collect(),
        Matrix::Sparse(sparse) => sparse.cells(row).collect(),
    }
}

pub fn fingerprint(matrix: &Matrix) -> Vec<f64> {
    job::fingerprint([matrix.n_rows(), matrix.n_columns()], |row| cells(matrix, row).into_iter())
}

pub fn class_number(name: &str) -> f64 {
    name.parse().expect("a numeric class name")
}

/// Each row's class, from its place among `classes`.
pub fn class_numbers(classes: &[String], places: &[u32]) -> Vec<f64> {
    let numbers: Vec<f64> = classes.iter().map(|name| class_number(name)).collect();
    places.iter().map(|&place| numbers[place as usize]).collect()
}

pub fn label_numbers(labels: Labels) -> Vec<f64> {
    class_numbers(labels.classes(), labels.indices())
}

/// Each row's cluster, with -1 for noise.
pub fn cluster_numbers(assignments: &Assignments) -> Vec<f64> {
    assignments.iter().map(|cluster| cluster.map_or(-1.0, |number| number as f64)).collect()
}

pub fn clusters(codes: &[u32]) -> Assignments {
    codes.iter().map(|&cluster| cluster as usize).collect()
}

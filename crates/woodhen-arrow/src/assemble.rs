//! Putting a table together from runs of rows, each of which one thread copies into its final place.

use arrow::array::ArrayRef;
use rayon::prelude::*;
use woodhen::{Column, Dataset, Dense, Features, Names, Notation, Result, Texts};
use woodhen_kernels::{matrix::Float, memory};

use crate::{
    field::{Reading, Role},
    grain,
    numbers::{Numbers, write_rows},
    plan::{Plan, Planned},
    store::Store,
};

/// Some rows of each planned column.
pub(crate) struct Piece {
    pub arrays: Vec<ArrayRef>,
    pub n_rows: usize,
}

/// Where a column's cells go.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Doubles(Notation),
    Singles,
    Apart,
}

impl Planned {
    fn place(&self) -> Place {
        match (self.role, &self.reading) {
            (Role::Feature, Reading::Numbers { notation, .. }) => Place::Doubles(*notation),
            (Role::Feature, Reading::Singles) => Place::Singles,
            _ => Place::Apart,
        }
    }
}

/// The planned columns, with their positions, that go to one place.
type Members<'a> = Vec<(usize, &'a Planned)>;

/// The rows of a matrix that are still to be written.
struct Unwritten<'a, T> {
    columns: &'a Members<'a>,
    cells: &'a mut [T],
}

impl<'a, T: Float> Unwritten<'a, T> {
    fn split_off(&mut self, n_rows: usize) -> Self {
        let cells = self.cells.split_off_mut(..n_rows * self.columns.len()).expect("the rows were counted");
        Self { columns: self.columns, cells }
    }

    fn push(&mut self, piece: &Piece) -> Result<()> {
        let columns = self.columns.iter();
        let columns =
            columns.map(|(at, column)| Numbers::new(&column.name, &piece.arrays[*at], &column.reading));
        write_rows(&columns.collect::<Result<Vec<_>>>()?, self.split_off(piece.n_rows).cells)
    }
}

/// Takes one run of rows, piece by piece.
pub(crate) struct Sink<'a> {
    doubles: Unwritten<'a, f64>,
    singles: Unwritten<'a, f32>,
    apart: &'a Members<'a>,
    stores: Vec<Store>,
}

impl Sink<'_> {
    pub fn push(&mut self, piece: &Piece) -> Result<()> {
        self.doubles.push(piece)?;
        self.singles.push(piece)?;
        let stores = self.stores.par_iter_mut().zip(self.apart).with_min_len(grain(piece.n_rows));
        let pushed =
            stores.map(|(store, (at, column))| store.push(&column.name, &piece.arrays[*at], &column.reading));
        pushed.find_first(Result::is_err).unwrap_or(Ok(()))
    }
}

impl Plan {
    /// One table of these pieces.
    pub fn join(&self, pieces: &[Piece]) -> Result<Dataset> {
        let sizes = Vec::from_iter(pieces.iter().map(|piece| piece.n_rows));
        self.assemble(&sizes, |run, sink| sink.push(&pieces[run]))
    }

    /// One table of runs of these numbers of rows. `fill` must give each sink exactly that many.
    pub fn assemble(
        &self,
        sizes: &[usize],
        fill: impl Fn(usize, &mut Sink<'_>) -> Result<()> + Sync,
    ) -> Result<Dataset> {
        let members = |test: fn(Place) -> bool| -> Members<'_> {
            self.columns.iter().enumerate().filter(|(_, column)| test(column.place())).collect()
        };
        let doubles = members(|place| matches!(place, Place::Doubles(_)));
        let (singles, apart) =
            (members(|place| place == Place::Singles), members(|place| place == Place::Apart));
        let n_rows: usize = sizes.iter().sum();
        let mut double_cells = memory::zeroed::<f64>(n_rows * doubles.len());
        let mut single_cells = memory::zeroed::<f32>(n_rows * singles.len());
        let mut double_rows = Unwritten { columns: &doubles, cells: &mut double_cells };
        let mut single_rows = Unwritten { columns: &singles, cells: &mut single_cells };
        let new_stores =
            |n_rows| Vec::from_iter(apart.iter().map(|(_, column)| Store::new(&column.reading, n_rows)));
        let sinks = Vec::from_iter(sizes.iter().enumerate().map(|(run, &size)| Sink {
            doubles: double_rows.split_off(size),
            singles: single_rows.split_off(size),
            apart: &apart,
            // The first run's stores take in the others.
            stores: new_stores(if run == 0 { n_rows } else { size }),
        }));
        let run_cells = n_rows / sizes.len().max(1) * self.columns.len();
        let runs = sinks.into_par_iter().enumerate().with_min_len(grain(run_cells));
        let runs: Vec<Result<Vec<Store>>> =
            runs.map(|(run, mut sink)| fill(run, &mut sink).map(|()| sink.stores)).collect();

        let mut by_column = Vec::from_iter(apart.iter().map(|_| Vec::with_capacity(runs.len())));
        for stores in runs {
            by_column.iter_mut().zip(stores?).for_each(|(column, store)| column.push(store));
        }
        let columns = by_column.into_par_iter().zip(&apart).with_min_len(grain(n_rows));
        let columns: Vec<Result<Column>> =
            columns.map(|(stores, (_, column))| column.united(stores)).collect();
        let (doubles, singles) =
            (matrix(&doubles, double_cells, n_rows)?, matrix(&singles, single_cells, n_rows)?);
        self.arrange(&doubles, &singles, columns.into_iter().collect::<Result<_>>()?)
    }

    /// Puts the columns of the two matrices and those that were kept apart in their order and their roles.
    fn arrange(&self, doubles: &Dataset, singles: &Dataset, apart: Vec<Column>) -> Result<Dataset> {
        let (mut features, mut roles, mut apart) = (Features::new(), Vec::new(), apart.into_iter());
        let (mut n_doubles, mut n_singles) = (0, 0);
        let next = |used: &mut usize, count: usize| std::mem::replace(used, *used + count)..*used;
        for run in self.columns.chunk_by(|a, b| a.place() == b.place()) {
            match run[0].place() {
                Place::Doubles(notation) => {
                    _ = features.keep(doubles, next(&mut n_doubles, run.len())).written(notation)
                }
                Place::Singles => _ = features.keep(singles, next(&mut n_singles, run.len())),
                Place::Apart => {
                    for (column, cells) in run.iter().zip(&mut apart) {
                        match column.role {
                            Role::Feature => _ = features.push(&column.name, cells),
                            _ => roles.push((column, cells)),
                        }
                    }
                }
            }
        }
        let mut data = Dataset::new(doubles.n_rows(), features)?;
        let mut name_parts = Vec::new();
        for (column, cells) in roles {
            data = match column.role {
                Role::Target => data.with_target_column(&column.name, cells),
                Role::Weights => cells.into_numbers().and_then(|weights| data.with_weights(weights)),
                Role::Groups => data.with_groups(cells.iter()),
                Role::RowNames | Role::Feature => {
                    name_parts.push(cells.into_texts());
                    Ok(data)
                }
            }
            .map_err(|error| error.in_column(&column.name))?;
        }
        Ok(named(data, &name_parts)?.with_matching(self.matching))
    }
}

impl Planned {
    fn united(&self, stores: Vec<Store>) -> Result<Column> {
        let mut stores = stores.into_iter();
        let mut all = stores.next().unwrap_or_else(|| Store::new(&self.reading, 0));
        stores.for_each(|store| all.append(store));
        all.finish(&self.reading).map_err(|error| error.in_column(&self.name))
    }
}

fn matrix<T: Float>(columns: &Members<'_>, cells: Vec<T>, n_rows: usize) -> Result<Dataset> {
    let mut features = Features::new();
    let names = Names::new(columns.iter().map(|(_, column)| &column.name));
    features.push_block(names, Dense::new(cells, n_rows, columns.len()));
    Dataset::new(n_rows, features)
}

/// Names the rows by one column, or by the levels of an index with commas between them.
fn named(data: Dataset, parts: &[Texts]) -> Result<Dataset> {
    let last = data.n_columns();
    let names = match parts {
        [] => return Ok(data),
        [only] => only.clone(),
        _ => {
            let name = |row| Vec::from_iter(parts.iter().map(|part| part.get(row).unwrap_or(""))).join(", ");
            (0..data.n_rows()).map(|row| Some(name(row))).collect()
        }
    };
    // Only a column can give some rows no name.
    let mut features = Features::new();
    features.keep(&data, 0..last).push("", names);
    data.with_features(features)?.with_row_name_column(last)
}

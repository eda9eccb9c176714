//! Searches for many queries in parallel, in bounded memory, and hands each result to a reducer.

use rayon::prelude::*;

use super::{
    Index, Method, Neighbor, Reach, Searcher, Sites,
    collector::{Collector, Goal},
    scan::Tiles,
    sketch::Probes,
    tree::KdTree,
};
use crate::{
    matrix::Matrix,
    simd,
    watch::{Cancelled, Watch},
    with_floats,
};

/// The rows to search for: a whole matrix, or some of its rows.
#[derive(Clone, Copy, Debug)]
pub struct Queries<'a> {
    matrix: &'a Matrix,
    rows: Option<&'a [u32]>,
}

impl<'a> From<&'a Matrix> for Queries<'a> {
    fn from(matrix: &'a Matrix) -> Self {
        Self { matrix, rows: None }
    }
}

impl<'a> Queries<'a> {
    /// Query `i` is row `rows[i]` of `matrix`.
    pub fn rows_of(matrix: &'a Matrix, rows: &'a [u32]) -> Self {
        Self { matrix, rows: Some(rows) }
    }

    /// How many there are.
    pub fn n_rows(self) -> usize {
        self.rows.map_or(self.matrix.n_rows(), <[u32]>::len)
    }

    fn row(self, query: usize) -> usize {
        self.rows.map_or(query, |rows| rows[query] as usize)
    }
}

/// How many neighbours the queries of one [`Round`] may hold between them.
const ROOM: usize = 1 << 19;

/// Dense queries that pass over the sites together.
pub(super) struct Round<'a> {
    pub sites: &'a Sites,
    /// Row-major.
    pub queries: &'a [f64],
    pub collectors: &'a mut [Collector],
    pub goal: Goal,
    pub watch: &'a dyn Watch,
    /// A query that holds more neighbours leaves the round, to be searched again in a smaller one.
    pub room: usize,
}

impl<'a> Round<'a> {
    pub fn new(
        sites: &'a Sites,
        queries: &'a [f64],
        collectors: &'a mut [Collector],
        goal: Goal,
        watch: &'a dyn Watch,
    ) -> Self {
        collectors.iter_mut().for_each(|collector| collector.reset(goal));
        let room = if collectors.len() > 1 { ROOM / collectors.len() } else { usize::MAX };
        Self { sites, queries, collectors, goal, watch, room }
    }

    pub fn query(&self, query: usize) -> &'a [f64] {
        let width = self.sites.matrix.n_columns();
        &self.queries[query * width..][..width]
    }
}

/// How a query came out of a [`Round`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Complete,
    /// It ran out of room.
    Crowded,
    /// The sketch ruled out too few sites for it.
    Loose,
}

type Reducer<'a> = Box<dyn FnMut(usize, &[Neighbor]) + 'a>;

/// An output buffer in which each query has its own part.
struct Parts<T>(*mut T);

// SAFETY: threads use it only to reach parts that no other thread does, which is to send them.
unsafe impl<T: Send> Sync for Parts<T> {}

impl Index {
    /// Calls `reduce` with each query's number and neighbours, and returns the results in order.
    /// `watch` hears of one unit for each query.
    ///
    /// # Panics
    /// If the queries have another width than the index, or number more than `u32::MAX`.
    pub fn map<'q, T: Default + Send>(
        &self,
        queries: impl Into<Queries<'q>>,
        reach: Reach,
        watch: &dyn Watch,
        reduce: impl Fn(usize, &[Neighbor]) -> T + Sync,
    ) -> Result<Vec<T>, Cancelled> {
        let queries = queries.into();
        let mut results: Vec<T> = std::iter::repeat_with(T::default).take(queries.n_rows()).collect();
        self.fill(queries, reach, watch, &mut results, || |query, found, out| out[0] = reduce(query, found))?;
        Ok(results)
    }

    /// Divides `out` equally among the queries, and has a reducer fill each one's part from its
    /// number and neighbours. Every task makes its own reducer, which can therefore own scratch
    /// space. Queries come in no particular order. Otherwise as [`map`](Self::map).
    pub fn fill<'q, T: Send, R: FnMut(usize, &[Neighbor], &mut [T])>(
        &self,
        queries: impl Into<Queries<'q>>,
        reach: Reach,
        watch: &dyn Watch,
        out: &mut [T],
        reducer: impl Fn() -> R + Sync,
    ) -> Result<(), Cancelled> {
        let queries = queries.into();
        let width = out.len() / queries.n_rows().max(1);
        assert_eq!(width * queries.n_rows(), out.len());
        let parts = &Parts(out.as_mut_ptr());
        self.run(queries, reach, watch, &|| {
            let mut reduce = reducer();
            Box::new(move |query, found| {
                // SAFETY: `run` passes each number below `queries.n_rows()` at most once, so the parts
                // are disjoint and inside `out`, which stays exclusively borrowed until it returns.
                let part = unsafe { std::slice::from_raw_parts_mut(parts.0.add(query * width), width) };
                reduce(query, found, part);
            })
        })
    }

    /// Passes each query to a reducer exactly once, unless cancelled.
    fn run<'r>(
        &self,
        queries: Queries<'_>,
        reach: Reach,
        watch: &dyn Watch,
        reducer: &(dyn Fn() -> Reducer<'r> + Sync),
    ) -> Result<(), Cancelled> {
        assert_eq!(queries.matrix.n_columns(), self.matrix().n_columns());
        let n_queries = u32::try_from(queries.n_rows()).expect("too many queries for one search");
        let order = match &self.method {
            Method::Tree(tree) if tree.rows().len() > 4096 => by_place_in(tree, queries, watch)?,
            _ => (0..n_queries).collect(),
        };
        let goal = self.goal(reach);
        let start = || Task {
            searcher: Searcher::new(self, goal, Collector::default()),
            queries,
            watch,
            reduce: reducer(),
            values: Vec::new(),
            collectors: Vec::new(),
            probes: Probes::default(),
            tiles: Tiles::default(),
        };
        order.par_chunks(self.batch_size(order.len(), goal)).try_for_each_init(start, |task, batch| {
            match &self.method {
                Method::Sketch(_) | Method::Grid(_) | Method::Scan => task.in_rounds(batch, &self.method)?,
                Method::Tree(_) | Method::Sparse(_) => task.one_by_one(batch)?,
            }
            watch.advance(batch.len())
        })
    }

    /// Large enough to share each pass over the sites, and even among the threads.
    fn batch_size(&self, n_queries: usize, goal: Goal) -> usize {
        let largest = match self.method {
            Method::Tree(_) => 512,
            Method::Sparse(_) => 16,
            Method::Sketch(_) | Method::Grid(_) | Method::Scan => {
                let by_width = ((1 << 18) / self.matrix().n_columns().max(1)).clamp(12, 240);
                by_width.min(ROOM / (4 * goal.k + 256)).max(1)
            }
        };
        let n_batches = n_queries.div_ceil(largest).max(1).next_multiple_of(rayon::current_num_threads());
        n_queries.div_ceil(n_batches).next_multiple_of(12).clamp(1, largest)
    }
}

/// The queries, ordered so that those that follow one another need the same part of the tree.
fn by_place_in(tree: &KdTree, queries: Queries<'_>, watch: &dyn Watch) -> Result<Vec<u32>, Cancelled> {
    let place = |query: usize| {
        let mut values = [0.0; KdTree::MAX_COLUMNS];
        queries.matrix.read_row(queries.row(query), &mut values[..queries.matrix.n_columns()]);
        (tree.place_of(&values) as u64) << 32 | query as u64
    };
    let mut placed = crate::memory::zeroed::<u64>(queries.n_rows());
    placed.par_chunks_mut(1024).enumerate().try_for_each(|(piece, out)| {
        out.iter_mut().zip(piece * 1024..).for_each(|(out, query)| *out = place(query));
        watch.advance(0)
    })?;
    crate::sort::watched(&mut placed, watch)?;
    Ok(placed.iter().map(|&entry| entry as u32).collect())
}

struct Task<'a, 'r> {
    searcher: Searcher<'a>,
    queries: Queries<'a>,
    watch: &'a dyn Watch,
    reduce: Reducer<'r>,
    values: Vec<f64>,
    collectors: Vec<Collector>,
    probes: Probes,
    tiles: Tiles,
}

impl Task<'_, '_> {
    fn one_by_one(&mut self, batch: &[u32]) -> Result<(), Cancelled> {
        let is_tree = matches!(self.searcher.index.method, Method::Tree(_));
        for (at, &query) in batch.iter().enumerate() {
            let row = self.queries.row(query as usize);
            let found = match self.queries.matrix {
                Matrix::Sparse(sparse) => self.searcher.search_cells(sparse.cells(row)),
                Matrix::Dense(dense) => {
                    if let Some(&later) = batch.get(at + 4) {
                        with_floats!(dense.row(self.queries.row(later as usize)), row => simd::prefetch(row, 0));
                    }
                    self.values.resize(dense.n_columns(), 0.0);
                    dense.read_row(row, &mut self.values);
                    self.searcher.search(&self.values)
                }
            };
            (self.reduce)(query as usize, found);
            if !is_tree || found.len() > 1024 || at % 64 == 63 {
                self.watch.advance(0)?;
            }
        }
        Ok(())
    }

    /// Recurses at most a few times: a loose query loses the sketch, and a crowded one its company.
    fn in_rounds(&mut self, batch: &[u32], method: &Method) -> Result<(), Cancelled> {
        let (sites, goal) = (&self.searcher.index.sites, self.searcher.goal);
        let width = sites.matrix.n_columns();
        self.values.resize(batch.len() * width, 0.0);
        for (at, &query) in batch.iter().enumerate() {
            let row = self.queries.row(query as usize);
            self.queries.matrix.read_row(row, &mut self.values[at * width..][..width]);
        }
        if self.collectors.len() < batch.len() {
            self.collectors.resize_with(batch.len(), Collector::default);
        }
        let mut round =
            Round::new(sites, &self.values, &mut self.collectors[..batch.len()], goal, self.watch);
        match method {
            Method::Sketch(sketch) => sketch.search(&mut round, &mut self.probes, sketch.patience(goal))?,
            Method::Grid(grid) => grid.search(&mut round, &mut self.searcher.stepped, true)?,
            _ => self.tiles.search(&mut round)?,
        }
        let (mut crowded, mut loose) = (Vec::new(), Vec::new());
        for (at, (&query, collector)) in batch.iter().zip(round.collectors).enumerate() {
            let outcome = match method {
                Method::Sketch(_) => self.probes.outcome(at),
                Method::Grid(_) => self.searcher.stepped.outcome(at),
                _ => self.tiles.outcome(at),
            };
            match outcome {
                Outcome::Complete => (self.reduce)(query as usize, collector.finish()),
                Outcome::Crowded => crowded.push(query),
                Outcome::Loose => loose.push(query),
            }
        }
        loose.chunks(batch.len()).try_for_each(|batch| self.in_rounds(batch, &Method::Scan))?;
        crowded.chunks(batch.len().div_ceil(10)).try_for_each(|batch| self.in_rounds(batch, method))
    }
}

//! Exact neighbour search: the nearest rows to a query, or all those within a radius.
//!
//! An [`Index`] chooses its method from the data. Each gives exactly the rows that comparing every
//! [key](crate::distance) would, so the choice changes only the time taken.
//!
//! | Rows | Method |
//! |---|---|
//! | Dense, few columns; Euclidean, Manhattan, Chebyshev or Minkowski | A [`KdTree`] |
//! | Dense; Euclidean or cosine | A low-precision sketch rules rows out under a proven bound |
//! | Dense; Manhattan | A byte for each cell rules rows out under a proven bound |
//! | Other dense rows, or a sketch that rules out too few | Tiles of exact keys |
//! | Sparse; Euclidean, Manhattan, cosine or Hamming | Lists of each column's rows rule rows out |
//! | Other sparse rows | Every pair |

mod batch;
mod centres;
mod collector;
mod copies;
mod grid;
mod pick;
mod postings;
mod scan;
mod sketch;
mod spanning;
mod tree;

use std::fmt;

pub use batch::Queries;
pub use centres::{CentreFinder, CentreSearch, CentreTracker, nearest_centres};
pub use spanning::Edge;
pub use tree::{KdTree, Node, Visitor};

use self::{
    collector::{Collector, Goal, Smallest},
    copies::Copies,
    grid::Grid,
    postings::Postings,
    sketch::Sketch,
};
use crate::{
    distance::Metric,
    matrix::{Floats, Matrix},
    watch::{Cancelled, Unwatched, Watch},
};

/// Which rows a search reports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// The `k` nearest and all that tie with the last of them, ordered by key and then by row.
    Nearest(usize),
    /// All at this distance or less, in no particular order.
    Within(f64),
}

/// A row that a search found, with its exact copies if it has many.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbor {
    /// Its key from the query; see [`Metric::distance`].
    pub key: f64,
    /// Its place in the indexed matrix.
    pub row: u32,
    /// How many identical rows it stands for, itself included; see [`Index::rows_of`].
    pub copies: u32,
}

/// The indexed rows. A *site* is a row that is searched: any but the later copies in a group.
struct Sites {
    matrix: Matrix,
    metric: Metric,
    copies: Copies,
    /// The row of each site, unless every row is one.
    rows: Option<Vec<u32>>,
}

impl Sites {
    fn len(&self) -> usize {
        self.rows.as_ref().map_or(self.matrix.n_rows(), Vec::len)
    }

    #[inline(always)]
    fn row(&self, site: usize) -> usize {
        self.rows.as_ref().map_or(site, |rows| rows[site] as usize)
    }

    #[inline(always)]
    fn dense_row(&self, site: usize) -> Floats<'_> {
        let Matrix::Dense(dense) = &self.matrix else { unreachable!("only dense methods ask") };
        dense.row(self.row(site))
    }

    #[inline(always)]
    fn neighbor(&self, row: u32, key: f64) -> Neighbor {
        Neighbor { key, row, copies: self.copies.count(row) }
    }

    /// Offers a site if its key is within the bound.
    #[inline(always)]
    fn offer(&self, site: usize, key: f64, collector: &mut Collector) {
        if key <= collector.bound() {
            collector.offer(self.neighbor(self.row(site) as u32, key));
        }
    }

    /// Offers a dense site at its exact key.
    #[inline]
    fn settle(&self, site: usize, query: &[f64], collector: &mut Collector) {
        self.offer(site, self.metric.key(Floats::F64(query), self.dense_row(site)), collector);
    }
}

enum Method {
    Tree(KdTree),
    Sketch(Sketch),
    Grid(Grid),
    Scan,
    Sparse(Postings),
}

/// Rows made ready for searching. It shares the matrix, and adds at most its size and some 10 bytes a row.
///
/// ```
/// use woodhen_kernels::{distance::Metric, matrix::{Dense, Matrix}, watch::Unwatched};
/// use woodhen_kernels::neighbors::{Index, Reach};
///
/// let index = Index::new(Dense::new(vec![0.0, 2.0, 10.0], 3, 1).into(), Metric::Euclidean);
/// let queries = Matrix::from(Dense::new(vec![1.0, 9.0], 2, 1));
/// let rows = index.map(&queries, Reach::Nearest(1), &Unwatched, |_, found| {
///     found.iter().map(|neighbor| neighbor.row).collect::<Vec<_>>()
/// });
/// assert_eq!(rows, Ok(vec![vec![0, 1], vec![2]]));
/// ```
pub struct Index {
    sites: Sites,
    method: Method,
}

impl Index {
    /// Indexes the rows of `matrix`, in parallel.
    ///
    /// # Panics
    /// If there are more than `u32::MAX` of them.
    pub fn new(matrix: Matrix, metric: Metric) -> Self {
        Self::watched(matrix, metric, &Unwatched).expect("nobody can cancel")
    }

    /// As [`new`](Self::new), asking `watch` whether to go on.
    pub fn watched(matrix: Matrix, metric: Metric, watch: &dyn Watch) -> Result<Self, Cancelled> {
        assert!(u32::try_from(matrix.n_rows()).is_ok(), "too many rows to index");
        let (copies, rows) = Copies::find(&matrix, watch)?;
        let mut sites = Sites { matrix, metric, copies, rows };
        watch.advance(0)?;
        let method = match &sites.matrix {
            Matrix::Sparse(sparse) => Method::Sparse(Postings::new(&sites, sparse, watch)?),
            Matrix::Dense(dense) if KdTree::pays(&sites.metric, sites.len(), dense.n_columns()) => {
                Method::Tree(KdTree::new(dense, sites.rows.take(), watch)?)
            }
            Matrix::Dense(_) => match Sketch::if_it_pays(&sites, watch)? {
                Some(sketch) => Method::Sketch(sketch),
                None => Grid::if_it_pays(&sites, watch)?.map_or(Method::Scan, Method::Grid),
            },
        };
        Ok(Self { sites, method })
    }

    /// The indexed rows.
    pub fn matrix(&self) -> &Matrix {
        &self.sites.matrix
    }

    /// The metric.
    pub fn metric(&self) -> &Metric {
        &self.sites.metric
    }

    /// A few words on the method chosen, for people.
    pub fn method(&self) -> &'static str {
        match &self.method {
            Method::Tree(_) => "kd-tree",
            Method::Sketch(sketch) => sketch.name(),
            Method::Grid(_) => "8-bit grid",
            Method::Scan => "exact scan",
            Method::Sparse(_) => "sparse scan",
        }
    }

    /// The rows that a neighbour stands for, ascending.
    #[inline]
    pub fn rows_of<'a>(&'a self, neighbor: &'a Neighbor) -> &'a [u32] {
        let group = if neighbor.copies > 1 { self.sites.copies.group(neighbor.row) } else { None };
        group.unwrap_or(std::slice::from_ref(&neighbor.row))
    }

    /// Each set of identical rows that searches report as one [`Neighbor`], under its first row.
    /// Summarise them beforehand, and a query's time does not grow with the number of copies.
    pub fn groups(&self) -> impl Iterator<Item = &[u32]> {
        self.sites.copies.groups()
    }

    /// Buffers for searching one row at a time.
    pub fn searcher(&self, reach: Reach) -> Searcher<'_> {
        let goal = self.goal(reach);
        let mut collector = Collector::with_capacity(self.sites.len());
        collector.reset(goal);
        let mut searcher = Searcher::new(self, goal, collector);
        match &self.method {
            Method::Sketch(sketch) => searcher.probes.reserve_one(sketch, goal),
            Method::Grid(grid) => searcher.stepped.reserve_one(grid),
            Method::Sparse(_) => searcher.likeliest.reset(goal.k),
            Method::Tree(_) | Method::Scan => {}
        }
        searcher
    }

    fn goal(&self, reach: Reach) -> Goal {
        Goal::new(reach, self.metric(), self.matrix().n_rows())
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Index({:?}, {})", self.matrix(), self.method())
    }
}

/// Searches an [`Index`] for one row at a time, on the caller's thread and without allocating.
pub struct Searcher<'a> {
    index: &'a Index,
    goal: Goal,
    collector: Collector,
    probes: sketch::Probes,
    stepped: grid::Stepped,
    /// A query that was given cell by cell.
    columns: Vec<u32>,
    values: Vec<f64>,
    /// What a sparse query has in common with each site.
    shared: Vec<f64>,
    likeliest: Smallest,
}

impl<'a> Searcher<'a> {
    fn new(index: &'a Index, goal: Goal, collector: Collector) -> Self {
        // A dense row that is wider still is too large to be worth sparing an allocation.
        let width = index.matrix().n_columns().min(1 << 24);
        let is_sparse = matches!(index.method, Method::Sparse(_));
        Self {
            index,
            goal,
            collector,
            probes: sketch::Probes::default(),
            stepped: grid::Stepped::default(),
            likeliest: Smallest::default(),
            columns: Vec::with_capacity(if is_sparse { width } else { 0 }),
            values: Vec::with_capacity(width),
            shared: vec![0.0; if is_sparse { index.sites.len() } else { 0 }],
        }
    }

    /// The neighbours of a dense row.
    pub fn search(&mut self, query: &[f64]) -> &[Neighbor] {
        let (sites, collector) = (&self.index.sites, &mut self.collector);
        assert_eq!(query.len(), sites.matrix.n_columns());
        collector.reset(self.goal);
        match &self.index.method {
            Method::Tree(tree) => {
                tree.walk(&sites.metric, query, &mut InTree { sites, tree, collector, k: self.goal.k });
            }
            Method::Sketch(sketch) => {
                let collectors = std::slice::from_mut(collector);
                let mut round = batch::Round::new(sites, query, collectors, self.goal, &Unwatched);
                sketch.search(&mut round, &mut self.probes, usize::MAX).expect("nobody can cancel");
            }
            Method::Grid(grid) => {
                let collectors = std::slice::from_mut(collector);
                let mut round = batch::Round::new(sites, query, collectors, self.goal, &Unwatched);
                grid.search(&mut round, &mut self.stepped, false).expect("nobody can cancel");
            }
            Method::Scan => scan::alone(sites, 0..sites.len(), query, self.goal.k, collector),
            Method::Sparse(_) => {
                return self.search_cells(query.iter().copied().enumerate().filter(|cell| cell.1 != 0.0));
            }
        }
        self.collector.finish()
    }

    /// The neighbours of a row that is zero but for these cells, whose columns ascend.
    pub fn search_cells(&mut self, cells: impl Iterator<Item = (usize, f64)>) -> &[Neighbor] {
        let mut values = std::mem::take(&mut self.values);
        values.clear();
        if let Method::Sparse(postings) = &self.index.method {
            self.columns.clear();
            for (column, value) in cells {
                self.columns.push(column as u32);
                values.push(value);
            }
            self.collector.reset(self.goal);
            self.likeliest.reset(self.goal.k);
            postings.search(
                &self.index.sites,
                (&self.columns, &values),
                &mut self.shared,
                &mut self.likeliest,
                &mut self.collector,
            );
        } else {
            values.resize(self.index.matrix().n_columns(), 0.0);
            cells.for_each(|(column, value)| values[column] = value);
            self.search(&values);
        }
        self.values = values;
        self.collector.finish()
    }
}

struct InTree<'a> {
    sites: &'a Sites,
    tree: &'a KdTree,
    collector: &'a mut Collector,
    k: usize,
}

impl Visitor for InTree<'_> {
    #[inline(always)]
    fn bound(&self) -> f64 {
        self.collector.bound()
    }

    #[inline(always)]
    fn visit(&mut self, position: usize, key: f64) {
        self.collector.offer(self.sites.neighbor(self.tree.rows()[position], key));
    }

    #[inline(always)]
    fn keeps_nearest(&self) -> Option<usize> {
        (self.k > 0).then_some(self.k)
    }
}

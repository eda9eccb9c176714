//! Reads a node's columns, however they are stored, and hands each to the search that suits it.

use std::ops::Range;

use woodhen_core::{Dense, Matrix, Sparse};
use woodhen_kernels::{
    matrix::Float,
    sort::{self, Pair},
    trees::{Item, LANES, Lane, RandomCut, RandomSearch, Ranks, Search, Split, Tally, partition},
    with_floats,
};

use super::{
    Ground, Index,
    categories::Subsets,
    contest::{Contest, Cut, Offer},
    medians::Medians,
    numbers,
};
use crate::trees::{examples::SortedColumns, splits::Parting};

/// The rows that make one quick pass worth a look at the monitor.
const MANY_ROWS: usize = 1024;

/// A node that is looking for a split.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub ground: &'a Ground<'a>,
    pub items: &'a [Item],
    pub tally: &'a Tally,
    /// Present if the absolute error decides.
    pub medians: Option<&'a Medians>,
}

impl Node<'_> {
    /// One large node can take long. Its search just stops, and the grower then reports the error.
    pub fn is_cancelled(self) -> bool {
        self.ground.examples.data.monitor().check().is_err()
    }
}

/// A column's best parting.
pub(super) struct Found {
    pub gain: f64,
    pub left_weight: f64,
    pub parting: Parting,
}

impl Found {
    /// A random cut with its gain and left weight, unless it leaves a side too small.
    pub fn at_random(
        RandomCut { threshold, missing_right }: RandomCut,
        (gain, left_weight): (f64, f64),
    ) -> Option<Self> {
        (gain >= 0.0).then_some(Self {
            gain,
            left_weight,
            parting: Parting::Numbers { threshold, missing_right },
        })
    }
}

/// The columns to search.
#[derive(Clone)]
pub(super) enum Columns<'a> {
    Span(Range<usize>),
    /// Each with the random bits for its cut.
    Drawn(&'a [(u32, u64)]),
}

#[derive(Clone, Copy)]
struct Entrant {
    column: usize,
    turn: usize,
    luck: u64,
}

impl Entrant {
    #[inline]
    fn offer(self, found: Option<Found>, contest: &mut Contest) {
        if let Some(Found { gain, left_weight, parting }) = found {
            let Self { column, turn, .. } = self;
            contest.enter(Offer { column, turn, gain, left_weight, cut: Cut::Known(parting) });
        }
    }
}

impl Columns<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Span(span) => span.len(),
            Self::Drawn(drawn) => drawn.len(),
        }
    }

    #[inline]
    fn get(&self, at: usize) -> Entrant {
        match self {
            Self::Span(span) => Entrant { column: span.start + at, turn: span.start + at, luck: 0 },
            Self::Drawn(drawn) => Entrant { column: drawn[at].0 as usize, turn: at, luck: drawn[at].1 },
        }
    }

    fn iter(&self) -> impl Iterator<Item = Entrant> {
        (0..self.len()).map(|at| self.get(at))
    }
}

/// The buffers of a search.
#[derive(Default)]
pub(super) struct Scanner {
    search: Search,
    random: RandomSearch,
    subsets: Subsets,
    sums: Vec<f64>,
    /// One column's values and their positions in the node. Rows that are left out hold zero.
    cells: Vec<Pair>,

    /// Cells of several columns of a sparse matrix, led by each column's place among them.
    mixed_cells: Vec<(u32, Pair)>,
    /// A mark for each row and each column of a sparse matrix, all zero between uses.
    row_marks: Vec<u32>,
    column_marks: Vec<u32>,
}

impl Scanner {
    pub fn scan(&mut self, node: Node<'_>, columns: &Columns<'_>, contest: &mut Contest) {
        match (&node.ground.index, &node.ground.examples.matrix) {
            (Index::Ranks(ranks), _) => self.scan_ranks(node, ranks, columns, contest),
            (Index::Columns(sorted), Matrix::Sparse(matrix)) => {
                self.scan_sparse(node, matrix, sorted, columns, contest)
            }
            (Index::None, Matrix::Dense(matrix)) => self.cut_at_random(node, matrix, columns, contest),
            _ => columns.iter().for_each(|entrant| self.scan_dense(node, entrant, contest)),
        }
    }

    fn cut_at_random(
        &mut self,
        node: Node<'_>,
        matrix: &Dense,
        columns: &Columns<'_>,
        contest: &mut Contest,
    ) {
        let (mut lanes, mut luck, mut places, mut count) =
            ([Lane::default(); LANES], [0; LANES], [0; LANES], 0);
        for (at, entrant) in columns.iter().enumerate() {
            if node.ground.examples.categories(entrant.column).is_some() {
                self.scan_dense(node, entrant, contest);
            } else {
                (lanes[count].column, luck[count], places[count]) = (entrant.column as u32, entrant.luck, at);
                count += 1;
            }
            if count == LANES || count > 0 && at + 1 == columns.len() {
                if node.items.len() > MANY_ROWS && node.is_cancelled() {
                    return;
                }
                let judged = self.random.judge(matrix, node.tally, node.items, &lanes[..count], &luck);
                let gains = judged.iter().flatten().map(|(_, (gain, _))| *gain);
                // Offers that cannot win are not made.
                let bar = contest.to_beat().map_or(0.0, |to_beat| gains.fold(to_beat, f64::max));
                for (&place, judged) in places.iter().zip(judged) {
                    let judged = judged.filter(|(_, (gain, _))| *gain >= bar);
                    columns
                        .get(place)
                        .offer(judged.and_then(|(cut, verdict)| Found::at_random(cut, verdict)), contest);
                }
                count = 0;
            }
        }
    }

    fn scan_ranks(&mut self, node: Node<'_>, ranks: &Ranks, columns: &Columns<'_>, contest: &mut Contest) {
        let (mut lanes, mut turns, mut count) = ([Lane::default(); LANES], [0; LANES], 0);
        for entrant @ Entrant { column, turn, .. } in columns.iter() {
            if node.ground.examples.categories(column).is_some() {
                self.scan_dense(node, entrant, contest);
                continue;
            }
            for &missing_left in &[false, true][..1 + usize::from(ranks.has_missing(column))] {
                (lanes[count], turns[count]) = (Lane { column: column as u32, missing_left }, turn);
                count += 1;
                if count == LANES {
                    self.search_lanes(node, ranks, &lanes, &turns, contest);
                    count = 0;
                }
            }
        }
        if count > 0 {
            self.search_lanes(node, ranks, &lanes[..count], &turns, contest);
        }
    }

    fn search_lanes(
        &mut self,
        node: Node<'_>,
        ranks: &Ranks,
        lanes: &[Lane],
        turns: &[usize],
        contest: &mut Contest,
    ) {
        if node.is_cancelled() {
            return;
        }
        let monitor = node.ground.examples.data.monitor();
        let Ok(cuts) =
            self.search.best_cuts(ranks, node.tally, node.items, lanes, contest.to_beat(), monitor)
        else {
            return;
        };
        for ((&lane, &turn), cut) in lanes.iter().zip(turns).zip(cuts) {
            if let Some(found) = cut {
                let (column, cut) = (lane.column as usize, Cut::Rank(lane, found.last_left));
                contest.enter(Offer { column, turn, gain: found.gain, left_weight: found.left_weight, cut });
            }
        }
    }

    fn scan_dense(&mut self, node: Node<'_>, entrant: Entrant, contest: &mut Contest) {
        let (matrix, start, step) = match (&node.ground.index, &node.ground.examples.matrix) {
            (Index::Transposed(matrix), _) => (matrix, entrant.column * matrix.n_columns(), 1),
            (_, Matrix::Dense(matrix)) => (matrix, entrant.column, matrix.n_columns()),
            (_, Matrix::Sparse(_)) => return,
        };
        self.cells.clear();
        with_floats!(matrix.values(), values => {
            let key = |item: &Item| sort::key(values[start + item.row as usize * step].to_f64());
            self.cells.extend(node.items.iter().enumerate().map(|(at, item)| Pair::new(key(item), at as u32)));
        });
        self.judge(node, entrant, contest);
    }

    /// Reads the columns whole if that costs less than collecting and sorting the node's own cells.
    fn scan_sparse(
        &mut self,
        node: Node<'_>,
        matrix: &Sparse,
        sorted: &SortedColumns,
        columns: &Columns<'_>,
        contest: &mut Contest,
    ) {
        const SORTING: usize = 24;
        let stored = match columns {
            Columns::Span(span) => sorted.span(span.clone()).len(),
            Columns::Drawn(_) => columns.iter().map(|entrant| sorted.column(entrant.column).len()).sum(),
        };
        let by_rows = node.ground.examples.row_cells() + (SORTING * stored).div_ceil(matrix.n_rows());
        if stored + columns.len() < node.items.len() * by_rows {
            self.row_marks.resize(matrix.n_rows(), 0);
            node.items.iter().zip(1..).for_each(|(item, mark)| self.row_marks[item.row as usize] = mark);
            for entrant in columns.iter() {
                let (cells, mut count) = (sorted.column(entrant.column), 0);
                self.cells.resize(cells.len().min(node.items.len()) + 1, Pair::new(0, 0));
                for cell in cells {
                    let mark = self.row_marks[cell.index as usize];
                    self.cells[count] = Pair::new(cell.key(), mark.wrapping_sub(1));
                    count += usize::from(mark > 0);
                }
                self.cells.truncate(count);
                self.judge(node, entrant, contest);
            }
            return node.items.iter().for_each(|item| self.row_marks[item.row as usize] = 0);
        }

        let drawn = if let Columns::Drawn(drawn) = columns { *drawn } else { &[] };
        self.column_marks.resize(matrix.n_columns(), 0);
        drawn.iter().zip(1..).for_each(|(drawn, mark)| self.column_marks[drawn.0 as usize] = mark);
        let mut mixed = std::mem::take(&mut self.mixed_cells);
        for (item, at) in node.items.iter().zip(0..) {
            for (column, value) in matrix.cells(item.row as usize) {
                let place = match columns {
                    Columns::Span(span) => column.wrapping_sub(span.start),
                    Columns::Drawn(_) => (self.column_marks[column] as usize).wrapping_sub(1),
                };
                if place < columns.len() && value != 0.0 {
                    mixed.push((place as u32, Pair::new(sort::key(value), at)));
                }
            }
        }
        drawn.iter().for_each(|drawn| self.column_marks[drawn.0 as usize] = 0);
        mixed.sort_unstable_by_key(|(place, cell)| (*place, cell.key()));
        for cells in mixed.chunk_by(|a, b| a.0 == b.0) {
            self.cells.clear();
            self.cells.extend(cells.iter().map(|cell| cell.1));
            self.judge(node, columns.get(cells[0].0 as usize), contest);
        }
        mixed.clear();
        self.mixed_cells = mixed;
    }

    /// Searches the column that is in `cells`.
    fn judge(
        &mut self,
        node: Node<'_>,
        entrant @ Entrant { column, luck, .. }: Entrant,
        contest: &mut Contest,
    ) {
        if self.cells.is_empty() || node.is_cancelled() {
            return;
        }
        let luck = node.ground.plan.random_cuts.then_some(luck);
        let found = match (node.ground.examples.categories(column), luck, node.medians) {
            (Some(count), ..) => self.subsets.best(node, &self.cells, count, luck, contest.to_beat()),
            (None, Some(luck), _) => numbers::random_cut(node, &self.cells, luck, &mut self.sums),
            (None, None, Some(medians)) => medians.best_cut(node, &self.cells, |value| value),
            (None, None, None) => numbers::best_cut(node, &self.cells, &mut self.sums),
        };
        entrant.offer(found, contest);
    }

    /// Moves the items that go left to the front, and counts them.
    pub fn divide(&mut self, ground: &Ground<'_>, items: &mut [Item], split: &Split) -> usize {
        const LOOKUP: usize = 16;
        if let Index::Columns(sorted) = &ground.index
            && let cells = sorted.column(split.column)
            && cells.len() < LOOKUP * items.len()
        {
            let (zero_right, marks) = (split.sends_right(0.0), &mut self.row_marks);
            marks.resize(ground.examples.n_rows(), 0);
            for cell in cells {
                marks[cell.index as usize] = u32::from(split.sends_right(cell.value()) != zero_right);
            }
            let n_left = partition(items, |row| (marks[row] == 1) == zero_right);
            cells.iter().for_each(|cell| marks[cell.index as usize] = 0);
            return n_left;
        }
        match &ground.examples.matrix {
            Matrix::Dense(matrix) => with_floats!(matrix.values(), cells => {
                let (cells, width) = (&cells[split.column..], matrix.n_columns());
                partition(items, |row| !split.sends_right(cells[row * width].to_f64()))
            }),
            Matrix::Sparse(matrix) => {
                partition(items, |row| !split.sends_right(matrix.get(row, split.column)))
            }
        }
    }
}

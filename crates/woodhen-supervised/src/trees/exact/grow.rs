//! Grows a tree from the root down.

use std::sync::Mutex;

use rand::Rng;
use rayon::prelude::*;
use woodhen_core::{Matrix, Result, random::Stream};
use woodhen_kernels::{
    simd::prefetch,
    trees::{Cover, Impurity, Item, LANES, Split, Tally, Tree},
    watch::Watch,
    with_floats,
};

use super::{
    Criterion, Ground, Index, Loss, Measure, Sample,
    contest::{Contest, Cut, Offer},
    medians::{Medians, median},
    scan::{Columns, Node, Scanner},
};
use crate::trees::{
    examples::Target,
    splits::{Parting, between},
};

/// The cells that make a search worth a task of its own, or a look at the monitor.
const MUCH_WORK: usize = 1 << 15;

/// A leaf that may yet be split.
struct Bud<'a> {
    node: usize,
    depth: usize,
    items: &'a mut [Item],
}

/// A split whose items have been divided.
struct Fork {
    split: Split,
    decrease: f64,
    n_left: usize,
    weights: [f64; 2],
    /// The two rows that the threshold lies between, if it has yet to be looked up.
    neighbours: Option<[usize; 2]>,
}

/// Turns items' weights into a tree's covers.
#[derive(Clone, Copy)]
struct Units {
    unit: f64,
    root_weight: f64,
}

impl Units {
    fn of(sample: &Sample) -> Self {
        Self { unit: sample.unit, root_weight: sample.weight }
    }

    fn cover(self, weight: f64, rows: usize) -> Cover {
        Cover::new((weight * self.unit).clamp(f64::MIN_POSITIVE, f64::MAX), rows)
    }

    fn branch<'a>(self, tree: &mut Tree, bud: Bud<'a>, fork: &Fork, unset: &mut Unset) -> [Bud<'a>; 2] {
        unset.0.extend(fork.neighbours.map(|rows| (bud.node, rows)));
        let (left, right) = bud.items.split_at_mut(fork.n_left);
        let covers = [self.cover(fork.weights[0], left.len()), self.cover(fork.weights[1], right.len())];
        let node = tree.branch(bud.node, &fork.split, (fork.decrease / self.root_weight) as f32, covers);
        let depth = bud.depth + 1;
        [Bud { node, depth, items: left }, Bud { node: node + 1, depth, items: right }]
    }
}

/// Splits whose thresholds are yet to be looked up, each with the rows on either side. The matrix is seldom
/// in cache, so many are read together.
#[derive(Default)]
struct Unset(Vec<(usize, [usize; 2])>);

impl Unset {
    fn settle(&mut self, tree: &mut Tree, ground: &Ground<'_>) {
        let Matrix::Dense(matrix) = &ground.examples.matrix else { return };
        for splits in self.0.chunks(32) {
            for &(node, rows) in splits {
                let places = rows.map(|row| row * matrix.n_columns() + tree.column(node));
                with_floats!(matrix.values(), values => places.into_iter().for_each(|at| prefetch(values, at)));
            }
            for &(node, [low, high]) in splits {
                let column = tree.column(node);
                tree.set_threshold(node, between(matrix.get(low, column), matrix.get(high, column)));
            }
        }
        self.0.clear();
    }
}

/// Draws the columns of each split of a forest's tree.
struct Lottery {
    stream: Stream,
    per_split: usize,
    /// Every column, with those drawn for the current split first.
    deck: Vec<u32>,
    drawn: Vec<(u32, u64)>,
}

impl Lottery {
    /// Draws a hand, after the `dealt` columns that the split has already tried.
    fn draw(&mut self, dealt: usize, with_luck: bool) -> &[(u32, u64)] {
        self.drawn.clear();
        for at in dealt..self.deck.len().min(dealt + self.per_split) {
            let other = self.stream.random_range(at as u32..self.deck.len() as u32);
            self.deck.swap(at, other as usize);
            self.drawn.push((self.deck[at], if with_luck { self.stream.random() } else { 0 }));
        }
        &self.drawn
    }
}

/// Which columns a node searches, and with whose help.
enum Choice<'a> {
    All,
    Drawn(&'a mut Lottery),
    /// All, in this many parts side by side.
    Shared(usize, &'a Spares),
}

/// Buffers that threads borrow.
#[derive(Default)]
struct Spares(Mutex<Vec<Scanner>>);

impl Spares {
    fn lend<R>(&self, work: impl FnOnce(&mut Scanner) -> R) -> R {
        let spares = || self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut scanner = spares().pop().unwrap_or_default();
        let result = work(&mut scanner);
        spares().push(scanner);
        result
    }
}

/// Grows trees on one thread.
pub(in crate::trees) struct Grower<'a> {
    ground: &'a Ground<'a>,
    pub(super) tally: Tally,
    scanner: Scanner,
    outputs: Vec<(u32, f64)>,
}

impl<'a> Grower<'a> {
    pub fn new(ground: &'a Ground<'a>) -> Self {
        let impurity = match ground.plan.measure {
            Measure::Classes(Criterion::Gini) => Impurity::Gini,
            Measure::Classes(_) => Impurity::Entropy,
            Measure::Numbers(_) => Impurity::Variance,
        };
        let n_classes = ground.examples.classes().map_or(0, |classes| classes.len());
        let tally = Tally::new(impurity, n_classes, ground.plan.limits.min_leaf);
        Self { ground, tally, scanner: Scanner::default(), outputs: vec![] }
    }

    /// A forest's tree, each of whose splits is the best among `per_split` random columns.
    pub fn grow_random(&mut self, mut sample: Sample, stream: Stream, per_split: usize) -> Result<Tree> {
        let deck = (0..self.ground.examples.n_columns() as u32).collect();
        let mut lottery = Lottery { stream, per_split, deck, drawn: vec![] };
        let (units, monitor) = (Units::of(&sample), self.ground.examples.data.monitor());
        let root = units.cover(sample.weight, sample.items.len());
        self.grow(
            root,
            Bud { node: 0, depth: 0, items: &mut sample.items },
            units,
            Some(&mut lottery),
            monitor,
        )
    }

    /// Grows a bud into a tree of its own, telling `watch` of the rows that have reached their leaves.
    fn grow(
        &mut self,
        root: Cover,
        bud: Bud<'_>,
        units: Units,
        mut lottery: Option<&mut Lottery>,
        watch: &dyn Watch,
    ) -> Result<Tree> {
        let (mut tree, mut buds) = (Tree::new(root), vec![Bud { node: 0, ..bud }]);
        let (row_cells, mut work, mut settled) = (self.ground.examples.row_cells().max(1), 0, 0);
        let mut unset = Unset::default();
        while let Some(bud) = buds.pop() {
            work += bud.items.len() * row_cells;
            match self.fork(bud.items, bud.depth, lottery.as_deref_mut().map_or(Choice::All, Choice::Drawn)) {
                Some(fork) => {
                    let [left, right] = units.branch(&mut tree, bud, &fork, &mut unset);
                    buds.extend([right, left]);
                }
                None => {
                    settled += bud.items.len();
                    tree.set_outputs(bud.node, self.outputs(bud.items).iter().copied());
                }
            }
            if work > MUCH_WORK || buds.is_empty() {
                unset.settle(&mut tree, self.ground);
                watch.advance(settled)?;
                (work, settled) = (0, 0);
            }
        }
        tree.shrink();
        Ok(tree)
    }

    /// Tallies a node, and says whether its targets differ.
    pub(super) fn tally(&mut self, items: &mut [Item]) -> bool {
        match &self.ground.examples.target {
            Target::Classes(..) => self.tally.of_classes(items),
            Target::Numbers { values, .. } => self.tally.of_numbers(items, values),
        }
    }

    /// What the node that was just tallied predicts.
    pub(super) fn outputs(&mut self, items: &[Item]) -> &[(u32, f64)] {
        let tally = &self.tally;
        self.outputs.clear();
        if let Target::Numbers { values, scale } = &self.ground.examples.target {
            let robust = self.ground.plan.measure == Measure::Numbers(Loss::Absolute);
            self.outputs.push((0, if robust { median(items, values) } else { tally.mean() } / scale));
        }
        let shares = tally.classes().iter().zip(tally.totals());
        self.outputs.extend(shares.map(|(&class, total)| (u32::from(class), total / tally.weight())));
        self.outputs.sort_unstable_by_key(|output| output.0);
        &self.outputs
    }

    /// Tallies a node and divides it by its best split. A split that gains nothing is still made, since
    /// the next may, as with exclusive or.
    fn fork(&mut self, items: &mut [Item], depth: usize, choice: Choice<'_>) -> Option<Fork> {
        let ground = self.ground;
        if !self.tally(items) || !ground.plan.limits.allow_split(depth, items.len()) {
            return None;
        }
        let Offer { column, gain, left_weight, cut, .. } = self.search(items, choice)?;
        let mut weights = [left_weight, self.tally.weight() - left_weight];
        let (parting, divided) = match (cut, &ground.index) {
            (Cut::Known(parting), _) => (parting, None),
            (Cut::Rank(lane, last_left), Index::Ranks(ranks)) => {
                let division = ranks.divide(items, lane, last_left);
                let missing_right = division.has_missing.then_some(!lane.missing_left);
                (Parting::Numbers { threshold: 0.0, missing_right }, Some(division))
            }
            (Cut::Rank(..), _) => unreachable!("only ranks offer a rank"),
        };
        let (split, swapped) = parting.into_split(column, weights[0], weights[1]);
        if swapped {
            weights.reverse();
        }
        let n_left =
            divided.map_or_else(|| self.scanner.divide(ground, items, &split), |division| division.n_left);
        let neighbours = divided.map(|division| division.neighbours);
        let robust = ground.plan.measure == Measure::Numbers(Loss::Absolute);
        Some(Fork {
            split,
            decrease: if robust { gain } else { self.tally.decrease(gain) },
            n_left,
            weights,
            neighbours,
        })
    }

    fn search(&mut self, items: &[Item], choice: Choice<'_>) -> Option<Offer> {
        let Ground { examples, plan, .. } = self.ground;
        let medians = match (&examples.target, plan.measure) {
            (Target::Numbers { values, .. }, Measure::Numbers(Loss::Absolute)) => {
                Some(Medians::new(items, values, examples.data.monitor())?)
            }
            _ => None,
        };
        let node = Node { ground: self.ground, items, tally: &self.tally, medians: medians.as_ref() };
        let scan = |scanner: &mut Scanner, columns: Columns<'_>| {
            let mut contest = Contest::new(plan.measure == Measure::Classes(Criterion::GainRatio));
            scanner.scan(node, &columns, &mut contest);
            contest
        };
        let (width, weight) = (examples.n_columns(), self.tally.weight());
        match choice {
            Choice::All => scan(&mut self.scanner, Columns::Span(0..width)).winner(weight),
            // If no column of a hand can split the node, another is drawn.
            Choice::Drawn(lottery) => (0..width).step_by(lottery.per_split).find_map(|dealt| {
                scan(&mut self.scanner, Columns::Drawn(lottery.draw(dealt, plan.random_cuts))).winner(weight)
            }),
            Choice::Shared(n_parts, spares) => {
                let step =
                    width.div_ceil(n_parts).next_multiple_of(if medians.is_some() { 1 } else { LANES });
                let part = |start: usize| {
                    spares.lend(|scanner| scan(scanner, Columns::Span(start..width.min(start + step))))
                };
                let contests: Vec<Contest> = (0..width).into_par_iter().step_by(step).map(part).collect();
                let mut contests = contests.into_iter();
                let mut first = contests.next()?;
                contests.for_each(|other| first.merge(other));
                first.winner(weight)
            }
        }
    }
}

/// One tree on all threads. They share the columns of the large nodes, and then take whole subtrees.
pub(in crate::trees) fn grow_in_parallel(ground: &Ground<'_>, sample: &mut Sample) -> Result<Tree> {
    let (units, n_rows) = (Units::of(sample), sample.items.len());
    let task = ground.examples.data.monitor().task("decision tree", n_rows);
    let (root, spares) = (units.cover(sample.weight, n_rows), Spares::default());
    let bud = Bud { node: 0, depth: 0, items: &mut sample.items };
    let few_rows = (n_rows / 16).max(MUCH_WORK / ground.examples.row_cells().max(1));
    if n_rows <= few_rows {
        return Grower::new(ground).grow(root, bud, units, None, &task);
    }
    let (mut tree, mut large, mut small) = (Tree::new(root), vec![bud], vec![]);
    let mut unset = Unset::default();
    while !large.is_empty() {
        let n_parts = (2 * rayon::current_num_threads()).div_ceil(large.len());
        let fork = |bud: &mut Bud<'_>| {
            Grower::new(ground).fork(bud.items, bud.depth, Choice::Shared(n_parts, &spares))
        };
        let forks: Vec<_> = large.par_iter_mut().map(fork).collect();
        task.advance(0)?;
        for (bud, fork) in std::mem::take(&mut large).into_iter().zip(forks) {
            match fork {
                None => small.push(bud),
                Some(fork) => {
                    for child in units.branch(&mut tree, bud, &fork, &mut unset) {
                        if child.items.len() > few_rows { large.push(child) } else { small.push(child) }
                    }
                }
            }
        }
    }
    drop(spares);
    unset.settle(&mut tree, ground);
    let grow = |grower: &mut Grower<'_>, bud: Bud<'_>| {
        Ok((bud.node, grower.grow(tree.cover(bud.node), bud, units, None, &task)?))
    };
    let subtrees: Vec<_> =
        small.into_par_iter().map_init(|| Grower::new(ground), grow).collect::<Result<_>>()?;
    tree.reserve(subtrees.iter().map(|(_, subtree)| subtree.n_nodes() / 2).sum());
    subtrees.into_iter().for_each(|(leaf, subtree)| tree.graft(leaf, &subtree, |_| None));
    tree.shrink();
    Ok(tree)
}

//! The minimum spanning tree of the indexed rows, by Borůvka's rounds.
//!
//! In each round every component takes its shortest edge to another. One pass finds each point's few
//! nearest, which supply most of those edges. A point searches again only once they have all joined its
//! component, and only while it could still beat that component's best.

use rayon::prelude::*;

use super::{
    Index, KdTree, Method, Queries, Reach, Visitor,
    tree::{KEPT, Near},
};
use crate::{
    cluster::DisjointSets,
    distance::Block,
    memory,
    simd::prefetch,
    sort,
    watch::{Cancelled, Watch},
};

/// Tasks have a fixed size, since which of two equal edges is taken depends on what a task has seen.
const TASK_POINTS: usize = 2048;
const NONE: u32 = u32::MAX;

/// Two rows and the key between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The rows.
    pub rows: [u32; 2],
    /// See [`Metric::distance`](crate::distance::Metric::distance). A key that overflowed is `f64::MAX`.
    pub key: f64,
}

/// The way out of a component from one point: the nearest outside, or a key that none there is below.
#[derive(Clone, Copy)]
struct Exit {
    key: f64,
    to: u32,
}

/// The components at the start of a round.
struct Forest {
    /// Each point's.
    components: Vec<u32>,
    /// Each component's least key out so far, and the point that it is from.
    best: Vec<(f64, u32)>,
    /// The component with most points. It need not search, as the others will reach it.
    largest: u32,
}

impl Forest {
    fn offer(&mut self, point: usize, exit: Exit) {
        let best = &mut self.best[self.components[point] as usize];
        let is_better = (exit.to != NONE) & (exit.key < best.0);
        *best = std::hint::select_unpredictable(is_better, (exit.key, point as u32), *best);
    }

    #[inline(always)]
    fn must_search(&self, point: usize, exit: Exit) -> bool {
        let component = self.components[point];
        (exit.to == NONE) & (component != self.largest) & (exit.key < self.best[component as usize].0)
    }

    /// Takes each component's best edge, and numbers the new components.
    fn grow(&mut self, exits: &[Exit], mut take: impl FnMut(u32, Exit)) {
        let sets = DisjointSets::new(self.best.len());
        for (component, &(_, point)) in
            (0..).zip(&self.best).filter(|(component, _)| *component != self.largest)
        {
            let exit = exits[point as usize];
            if sets.join(component, self.components[exit.to as usize]).is_some() {
                take(point, exit);
            }
        }
        let (mut numbers, mut count) = (Vec::with_capacity(self.best.len()), 0);
        for component in 0..self.best.len() as u32 {
            let root = sets.find(component);
            numbers.push(numbers.get(root as usize).copied().unwrap_or(count));
            count += u32::from(root == component);
        }
        let mut sizes = vec![0_u32; count as usize];
        self.components.par_iter_mut().with_min_len(1 << 14).for_each(|own| *own = numbers[*own as usize]);
        // A sample finds one that is large enough.
        self.components.iter().step_by(16).for_each(|&component| sizes[component as usize] += 1);
        self.largest = (0..count).max_by_key(|&component| sizes[component as usize]).unwrap_or(NONE);
        self.best.truncate(count as usize);
        self.best.fill((f64::INFINITY, NONE));
    }
}

impl Index {
    /// The edges of a minimum spanning tree, shortest first, in memory linear in the rows. It is the same
    /// on any number of threads. `watch` hears of at most two units for each row.
    pub fn spanning_tree(&self, watch: &dyn Watch) -> Result<Vec<Edge>, Cancelled> {
        let mut edges = memory::with_capacity(self.matrix().n_rows());
        for group in self.groups() {
            let key = self.metric().key_within(self.matrix(), group[0] as usize, group[1] as usize);
            edges.extend(group[1..].iter().map(|&copy| Edge { rows: [group[0], copy], key }));
        }
        let sites: Vec<u32>;
        let (rows, near) = if let Method::Tree(tree) = &self.method {
            (tree.rows(), tree.own_nearest(self.metric(), watch))
        } else {
            sites = (0..self.sites.len()).map(|site| self.sites.row(site) as u32).collect();
            (&sites[..], None)
        };
        let near = near.unwrap_or_else(|| self.near_by_search(rows, watch))?;
        let best = vec![(f64::INFINITY, NONE); rows.len()];
        let mut forest = Forest { components: (0..rows.len() as u32).collect(), best, largest: NONE };
        let mut exits: Vec<Exit> = (0..rows.len() as u32).map(|to| Exit { key: 0.0, to }).collect();
        while forest.best.len() > 1 {
            renew(&mut exits, &near, &forest.components);
            exits.iter().enumerate().for_each(|(point, &exit)| forest.offer(point, exit));
            watch.advance(0)?;
            let found = match &self.method {
                Method::Tree(tree) => self.search_tree(tree, &forest, &mut exits, watch)?,
                _ => self.search_tiles(rows, &forest, &mut exits, watch)?,
            };
            found.into_iter().for_each(|point| forest.offer(point as usize, exits[point as usize]));
            let before = edges.len();
            forest.grow(&exits, |point, Exit { key, to }| {
                edges.push(Edge { rows: [rows[point as usize], rows[to as usize]], key });
            });
            watch.advance(edges.len() - before)?;
        }
        let mut order: Vec<sort::Pair> =
            (0..).zip(&edges).map(|(at, edge)| sort::Pair::new(sort::key(edge.key), at)).collect();
        sort::watched(&mut order, watch)?;
        Ok(order.par_iter().with_min_len(1 << 14).map(|pair| edges[pair.index as usize]).collect())
    }

    fn near_by_search(&self, rows: &[u32], watch: &dyn Watch) -> Result<Vec<Near>, Cancelled> {
        let (mut near, mut points) = (memory::zeroed(rows.len()), vec![NONE; self.matrix().n_rows()]);
        (0..).zip(rows).for_each(|(point, &row)| points[row as usize] = point);
        // Copies count towards the nearest, so a list may stop short; its last then fills the rest.
        let keep = |_, found: &[super::Neighbor], out: &mut [Near]| {
            for place in 0..KEPT {
                let neighbor = found[place.min(found.len() - 1)];
                out[0].keys[place] = neighbor.key.min(f64::MAX);
                out[0].points[place] = points[neighbor.row as usize];
            }
        };
        self.fill(Queries::rows_of(self.matrix(), rows), Reach::Nearest(KEPT), watch, &mut near, || keep)?;
        Ok(near)
    }

    /// Finds the exits that could beat their component's best, and lists their points.
    fn search_tree(
        &self,
        tree: &KdTree,
        forest: &Forest,
        exits: &mut [Exit],
        watch: &dyn Watch,
    ) -> Result<Vec<u32>, Cancelled> {
        let owners = owners(tree, &forest.components);
        let task = |(task, exits): (usize, &mut [Exit])| {
            let (mut found, mut lately) = (Vec::new(), [(NONE, 0.0); 64]);
            let query = &mut [0.0; KdTree::MAX_COLUMNS][..self.matrix().n_columns()];
            for (point, exit) in (task * TASK_POINTS..).zip(exits) {
                if !forest.must_search(point, *exit) {
                    continue;
                }
                let component = forest.components[point];
                let known = &mut lately[component as usize % 64];
                let key = if known.0 == component { known.1 } else { forest.best[component as usize].0 };
                if exit.key < key {
                    watch.advance(0)?;
                    let components = &forest.components;
                    let mut outside =
                        Outside { owners: &owners, components, component, exit: Exit { key, to: NONE } };
                    tree.read_point(point, query);
                    tree.walk(self.metric(), query, &mut outside);
                    (*exit, *known) = (outside.exit, (component, outside.exit.key));
                    found.extend((exit.to != NONE).then_some(point as u32));
                }
            }
            Ok(found)
        };
        let found: Vec<Vec<u32>> =
            exits.par_chunks_mut(TASK_POINTS).enumerate().map(task).collect::<Result<_, _>>()?;
        Ok(found.concat())
    }

    /// As [`search_tree`](Self::search_tree), by comparing with every point of the other components.
    fn search_tiles(
        &self,
        rows: &[u32],
        forest: &Forest,
        exits: &mut [Exit],
        watch: &dyn Watch,
    ) -> Result<Vec<u32>, Cancelled> {
        const SIDE: usize = 64;
        let component = |point: u32| forest.components[point as usize];
        let mut points: Vec<u32> = (0..rows.len() as u32).collect();
        points.sort_by_key(|&point| component(point));
        watch.advance(0)?;
        let mut askers = points.clone();
        askers.retain(|&point| forest.must_search(point as usize, exits[point as usize]));
        if askers.is_empty() {
            return Ok(askers);
        }
        let block = |points: &[u32]| {
            Block::new(self.matrix(), points.iter().map(|&point| rows[point as usize] as usize))
        };
        let blocks: Vec<Block> = points
            .par_chunks(SIDE)
            .map(|points| watch.advance(0).map(|()| block(points)))
            .collect::<Result<_, _>>()?;
        let task = |askers: &[u32]| {
            let (ours, mut tile) = (block(askers), [0.0; SIDE * SIDE]);
            let mut found = vec![Exit { key: f64::INFINITY, to: NONE }; askers.len()];
            for (points, theirs) in points.chunks(SIDE).zip(&blocks) {
                let ends = [askers[0], askers[askers.len() - 1], points[0], points[points.len() - 1]];
                if ends.map(component) == [component(ends[0]); 4] {
                    continue;
                }
                watch.advance(0)?;
                let tile = &mut tile[..askers.len() * points.len()];
                self.metric().keys(&ours, theirs, tile);
                crate::dispatch!(_ => for ((&asker, exit), keys) in askers.iter().zip(&mut found).zip(tile.chunks(points.len())) {
                    let bound = exit.key;
                    if keys.iter().fold(false, |any, &key| any | (key <= bound)) {
                        for (&to, key) in points.iter().zip(keys) {
                            if key.min(f64::MAX) < exit.key && component(to) != component(asker) {
                                *exit = Exit { key: key.min(f64::MAX), to };
                            }
                        }
                    }
                });
            }
            Ok(found)
        };
        let found: Vec<Vec<Exit>> = askers.par_chunks(SIDE).map(task).collect::<Result<_, _>>()?;
        askers.iter().zip(found.concat()).for_each(|(&point, exit)| exits[point as usize] = exit);
        Ok(askers)
    }
}

/// Replaces each exit that now leads into its own component by the next of the point's nearest.
fn renew(exits: &mut [Exit], near: &[Near], components: &[u32]) {
    let tasks = exits
        .par_chunks_mut(TASK_POINTS)
        .zip(near.par_chunks(TASK_POINTS))
        .zip(components.par_chunks(TASK_POINTS));
    tasks.for_each(|((exits, near), owns)| {
        // Listing them first lets their neighbours be fetched ahead.
        let (mut stale, mut count) = ([0; TASK_POINTS + 1], 0);
        for (at, (exit, &own)) in (0_u16..).zip(exits.iter().zip(owns)) {
            stale[count] = at;
            let reached = components[(exit.to as usize).min(components.len() - 1)];
            count += usize::from((exit.to != NONE) & (reached == own));
        }
        for nth in 0..count {
            let later = usize::from(stale[(nth + 12).min(count)]);
            prefetch(&near[later].keys, 0);
            prefetch(&near[later].points, KEPT - 1);
            let at = usize::from(stale[nth]);
            let (exit, near) = (&mut exits[at], &near[at]);
            let is_outside = |&point: &u32| u32::from(components[point as usize] != owns[at]);
            let place = near
                .points
                .iter()
                .rev()
                .fold(0, |bits, point| bits << 1 | is_outside(point))
                .trailing_zeros() as usize;
            let to = std::hint::select_unpredictable(place < KEPT, near.points[place % KEPT], NONE);
            *exit = Exit { key: exit.key.max(near.keys[place.min(KEPT - 1)]), to };
        }
    });
}

/// For each node, the component that holds all its points, if one does.
fn owners(tree: &KdTree, components: &[u32]) -> Vec<u32> {
    let mut owners = vec![NONE; tree.nodes().len()];
    for (at, node) in tree.nodes().iter().enumerate().rev() {
        let children = tree.children(at).map(|children| children.map(|child| owners[child]));
        let parts = children.as_ref().map_or(&components[node.positions()], |children| &children[..]);
        owners[at] = if parts.iter().all(|&part| part == parts[0]) { parts[0] } else { NONE };
    }
    owners
}

/// Looks for the nearest point outside one component.
struct Outside<'a> {
    owners: &'a [u32],
    components: &'a [u32],
    component: u32,
    exit: Exit,
}

impl Visitor for Outside<'_> {
    #[inline(always)]
    fn bound(&self) -> f64 {
        self.exit.key
    }

    #[inline(always)]
    fn visit(&mut self, position: usize, key: f64) {
        let key = key.min(f64::MAX);
        if (self.components[position] != self.component) & (key < self.exit.key) {
            self.exit = Exit { key, to: position as u32 };
        }
    }

    #[inline(always)]
    fn enters(&self, node: usize) -> bool {
        self.owners[node] != self.component
    }
}

//! Follows each row's nearest centre as the centres move, by the bounds of Yinyang k-means (Ding and
//! others, 2015).
//!
//! Neighbouring centres form a *group*. A row keeps an upper bound on the distance to its own centre, and
//! for each group a lower bound on the distance to the others. It meets only the groups whose bounds
//! overlap, and meets them by their codes. What the codes leave in doubt, the exact formula settles.

use fearless_simd::{f32x16, prelude::*, u32x16};
use rayon::prelude::*;

use super::{
    Sites,
    coded::{BATCH, CodedRows, PANEL, Panel},
    probe::MARGIN,
};
use crate::{
    cluster::Move,
    dispatch,
    distance::Metric,
    matrix::Dense,
    memory,
    simd::set_bits,
    watch::{Cancelled, Watch},
};

/// The rows that go through the groups together, while their codes are in cache.
const PART_ROWS: usize = 512;

type PerRow<T> = [T; PART_ROWS];

/// The bounds of [`PART_ROWS`] rows.
struct Part<'a> {
    /// Where each row's centre is in the order.
    places: &'a mut PerRow<u32>,
    uppers: &'a mut PerRow<f32>,
    /// One array for each group.
    lowers: &'a mut [PerRow<f32>],
}

pub(in crate::neighbors) struct Bounds {
    /// The centre at each place. Each [`PANEL`] places make a panel.
    order: Vec<u32>,
    /// A place shifted right by this is its group.
    group_shift: u32,
    previous: Dense,
    /// What the parts borrow.
    places: Vec<PerRow<u32>>,
    uppers: Vec<PerRow<f32>>,
    lowers: Vec<PerRow<f32>>,
}

/// Sorts centres so that each panel's are close together, by halving along an axis between far ones.
fn arrange(metric: &Metric, centres: &Dense, order: &mut [u32]) {
    if order.len() <= PANEL {
        return;
    }
    let key = |a: u32, b: u32| metric.key(centres.row(a as usize), centres.row(b as usize));
    let farthest =
        |from: u32| order.iter().map(|&to| (key(from, to).to_bits(), to)).max().map_or(from, |far| far.1);
    let one_end = farthest(order[0]);
    let other_end = farthest(one_end);
    order.sort_by_cached_key(|&centre| crate::sort::key(key(centre, one_end) - key(centre, other_end)));
    let (first, second) = order.split_at_mut(order.len().div_ceil(PANEL).next_power_of_two() / 2 * PANEL);
    rayon::join(|| arrange(metric, centres, first), || arrange(metric, centres, second));
}

impl Bounds {
    pub fn new(sites: &Sites, coded: &CodedRows, centres: &Dense) -> Self {
        let mut order: Vec<u32> = (0..centres.n_rows() as u32).collect();
        arrange(&sites.metric, centres, &mut order);
        // However many centres there are, the bounds take little more memory than the codes.
        let group_len = order.len().div_ceil(coded.n_words().max(16)).next_power_of_two().max(PANEL);
        let n_parts = sites.len().div_ceil(PART_ROWS);
        let (places, mut uppers) = (memory::zeroed(n_parts), memory::zeroed::<PerRow<f32>>(n_parts));
        // Bounds of zero put every row in doubt. NaN keeps the places past the last row out of it.
        uppers.as_flattened_mut()[sites.len()..].fill(f32::NAN);
        let lowers = memory::zeroed(n_parts * order.len().div_ceil(group_len));
        Self { order, group_shift: group_len.ilog2(), previous: centres.clone(), places, uppers, lowers }
    }

    fn n_groups(&self) -> usize {
        self.lowers.len() / self.places.len()
    }

    /// Makes a row meet every group next time.
    pub fn forget(&mut self, row: usize) {
        let n_groups = self.n_groups();
        let own = &mut self.lowers[row / PART_ROWS * n_groups..][..n_groups];
        own.iter_mut().for_each(|lowers| lowers[row % PART_ROWS] = 0.0);
    }

    /// Sets `labels` to the nearest centres, and gives the changes, in parts, and how many times a row met
    /// a panel.
    pub fn update(
        &mut self,
        sites: &Sites,
        coded: &CodedRows,
        centres: &Dense,
        labels: &mut [u32],
        watch: &dyn Watch,
    ) -> Result<(Vec<Vec<Move>>, usize), Cancelled> {
        let drift = |&centre: &u32| {
            coded.reach_of(sites.metric.key(self.previous.row(centre as usize), centres.row(centre as usize)))
        };
        let drifts: Vec<f32> = self.order.iter().map(drift).collect();
        let group_drifts =
            drifts.chunks(1 << self.group_shift).map(|group| group.iter().copied().fold(0.0, f32::max));
        let round = Round {
            sites,
            coded,
            centres,
            order: &self.order,
            group_shift: self.group_shift,
            panels: self.order.par_chunks(PANEL).map(|chosen| coded.panel(centres, chosen)).collect(),
            group_drifts: group_drifts.collect(),
            drifts: &drifts,
        };
        let n_groups = self.n_groups();
        let parts =
            (&mut self.places, &mut self.uppers, self.lowers.par_chunks_mut(n_groups)).into_par_iter();
        let parts = parts.map(|(places, uppers, lowers)| Part { places, uppers, lowers });
        let parts = parts.zip(labels.par_chunks_mut(PART_ROWS)).enumerate();
        let changes = parts.try_fold(
            || (Vec::new(), 0),
            |(mut moves, meetings), (at, (part, labels))| {
                watch.advance(0)?;
                let more = dispatch!(simd => {
                    let mut pass = Pass::new(simd, &round, part, at * PART_ROWS);
                    pass.run(labels, &mut moves);
                    pass.meetings
                });
                Ok((moves, meetings + more))
            },
        );
        let (moves, meetings): (Vec<Vec<Move>>, Vec<usize>) = changes.collect::<Result<_, _>>()?;
        self.previous = centres.clone();
        Ok((moves, meetings.iter().sum()))
    }
}

/// One position of the centres.
struct Round<'a> {
    sites: &'a Sites,
    coded: &'a CodedRows,
    centres: &'a Dense,
    order: &'a [u32],
    group_shift: u32,
    panels: Vec<Panel>,
    /// How far the centre at each place has moved, at most.
    drifts: &'a [f32],
    group_drifts: Vec<f32>,
}

/// Some rows of one part.
struct List {
    rows: [u32; PART_ROWS + BATCH],
    len: usize,
}

impl List {
    fn rows(&self) -> &[u32] {
        &self.rows[..self.len]
    }
}

/// A bit for each row of a part.
type Chosen = [u16; PART_ROWS / BATCH];

/// One part's way through one round.
struct Pass<'a, S> {
    simd: S,
    round: &'a Round<'a>,
    part: Part<'a>,
    first_row: usize,
    /// A lower bound on the distance from each row that has met its group to its own centre.
    own_lowers: PerRow<f32>,
    meetings: usize,
}

impl<'a, S: Simd> Pass<'a, S> {
    #[inline(always)]
    fn new(simd: S, round: &'a Round<'a>, part: Part<'a>, first_row: usize) -> Self {
        Self { simd, round, part, first_row, own_lowers: [0.0; PART_ROWS], meetings: 0 }
    }

    #[inline(always)]
    fn run(&mut self, labels: &mut [u32], moves: &mut Vec<Move>) {
        self.loosen();
        let (active, homes) = (self.overlapping_any(), *self.part.places);
        let mut list = List { rows: [0; PART_ROWS + BATCH], len: 0 };
        // A row's own group comes first, as it tightens the upper bound most.
        for is_home in [true, false] {
            for group in 0..self.part.lowers.len() {
                let mut chosen = if is_home { active } else { self.overlapping(group) };
                for (bits, places) in chosen.iter_mut().zip(homes.as_chunks::<BATCH>().0) {
                    let groups = u32x16::load_array_ref(self.simd, places) >> self.round.group_shift;
                    let at_home = groups.simd_eq(group as u32).to_bitmask() as u16;
                    *bits &= if is_home { at_home } else { !at_home };
                }
                self.list(&chosen, &mut list);
                self.meet(group, list.rows(), is_home);
            }
        }
        self.settle(&mut list);
        // Which rows moved cannot be predicted, so they are found without a branch.
        self.list(&active, &mut list);
        let n_active = std::mem::take(&mut list.len);
        for nth in 0..n_active {
            let at = list.rows[nth] as usize % PART_ROWS;
            list.rows[list.len] = list.rows[nth];
            list.len += usize::from(self.round.order[self.part.places[at] as usize] != labels[at]);
        }
        moves.extend(list.rows().iter().map(|&row| {
            let at = row as usize % PART_ROWS;
            let to = self.round.order[self.part.places[at] as usize];
            Move { row, from: std::mem::replace(&mut labels[at], to), to }
        }));
    }

    #[inline(always)]
    fn loosen(&mut self) {
        for (upper, &place) in self.part.uppers.iter_mut().zip(self.part.places.iter()) {
            *upper = (*upper + self.round.drifts[place as usize]) * MARGIN;
        }
        for (lowers, &drift) in self.part.lowers.iter_mut().zip(&self.round.group_drifts) {
            lowers.iter_mut().for_each(|lower| *lower = (*lower - drift) * (2.0 - MARGIN));
        }
    }

    /// The rows for which a group may hold a centre as near as their own.
    #[inline(always)]
    fn overlapping(&self, group: usize) -> Chosen {
        let (mut chosen, lowers) = (Chosen::default(), self.part.lowers[group].as_chunks::<BATCH>().0);
        for ((bits, lowers), uppers) in
            chosen.iter_mut().zip(lowers).zip(self.part.uppers.as_chunks::<BATCH>().0)
        {
            let (lowers, uppers) =
                (f32x16::load_array_ref(self.simd, lowers), f32x16::load_array_ref(self.simd, uppers));
            *bits = lowers.simd_le(uppers).to_bitmask() as u16;
        }
        chosen
    }

    #[inline(always)]
    fn overlapping_any(&self) -> Chosen {
        let mut chosen = Chosen::default();
        for group in 0..self.part.lowers.len() {
            chosen.iter_mut().zip(self.overlapping(group)).for_each(|(bits, more)| *bits |= more);
        }
        chosen
    }

    #[inline(always)]
    fn list(&self, chosen: &Chosen, list: &mut List) {
        let (mut rows, mut len) = (u32x16::from_fn(self.simd, |lane| (self.first_row + lane) as u32), 0);
        for &bits in chosen {
            let mask = SimdMask::from_bitmask(self.simd, bits.into());
            rows.compress(mask).store_slice(&mut list.rows[len..len + BATCH]);
            len += bits.count_ones() as usize;
            rows += BATCH as u32;
        }
        list.len = len;
    }

    /// A group's panels, each with the place of its first centre.
    #[inline(always)]
    fn panels(&self, group: usize) -> impl Iterator<Item = (u32, &'a Panel)> + use<'a, S> {
        let first = group << self.round.group_shift;
        let panels = self.round.panels[first / PANEL..].iter().take((1 << self.round.group_shift) / PANEL);
        (first as u32..).step_by(PANEL).zip(panels)
    }

    /// Renews the rows' bounds for a group, and gives each the centre of least upper bound so far.
    #[inline(always)]
    fn meet(&mut self, group: usize, rows: &[u32], is_home: bool) {
        self.round.coded.fetch_first(rows);
        for (nth, (first_place, panel)) in self.panels(group).enumerate() {
            self.meetings += rows.len();
            for (done, batch) in (0..).step_by(BATCH).zip(rows.chunks(BATCH)) {
                let leaders = self.round.coded.leaders(self.simd, &rows[done..], panel);
                let Part { places, uppers, lowers } = &mut self.part;
                if is_home && nth == 0 {
                    let lowers = &mut lowers[group];
                    for (member, &row) in (0..BATCH).zip(batch) {
                        let at = row as usize % PART_ROWS;
                        places[at] = first_place + leaders.lanes[member] as u32;
                        (uppers[at], lowers[at]) = (leaders.uppers[member], leaders.others[member]);
                        self.own_lowers[at] = leaders.lowers[member];
                    }
                    continue;
                }
                for (member, &row) in (0..BATCH).zip(batch) {
                    let at = row as usize % PART_ROWS;
                    let known = if nth == 0 { f32::INFINITY } else { lowers[group][at] };
                    if leaders.uppers[member] < uppers[at] {
                        lowers[group][at] = lesser(known, leaders.others[member]);
                        let left = &mut lowers[(places[at] >> self.round.group_shift) as usize][at];
                        *left = lesser(*left, self.own_lowers[at]);
                        places[at] = first_place + leaders.lanes[member] as u32;
                        (uppers[at], self.own_lowers[at]) = (leaders.uppers[member], leaders.lowers[member]);
                    } else {
                        lowers[group][at] = lesser(known, leaders.lowers[member]);
                    }
                }
            }
        }
    }

    /// Decides exactly wherever the bounds still overlap. Of equally near centres the first wins.
    #[inline(always)]
    fn settle(&mut self, list: &mut List) {
        let Round { sites, coded, centres, order, group_shift, .. } = *self.round;
        let exact = |row: u32, place: u32| {
            let centre = order[place as usize];
            (sites.metric.key(sites.dense_row(row as usize), centres.row(centre as usize)), centre)
        };
        let mut keys = [f64::NAN; PART_ROWS];
        for group in 0..self.part.lowers.len() {
            self.list(&self.overlapping(group), list);
            for (first_place, panel) in self.panels(group) {
                for batch in list.rows().chunks(BATCH) {
                    let mut reaches = [0.0; BATCH];
                    reaches
                        .iter_mut()
                        .zip(batch)
                        .for_each(|(reach, &row)| *reach = self.part.uppers[row as usize % PART_ROWS]);
                    for (&row, bits) in
                        batch.iter().zip(coded.within::<S, 2>(self.simd, batch, panel, &reaches))
                    {
                        let at = row as usize % PART_ROWS;
                        for bit in set_bits(bits.into()) {
                            let (own, place) = (self.part.places[at], first_place + bit as u32);
                            if place == own {
                                continue;
                            }
                            if keys[at].is_nan() {
                                keys[at] = exact(row, own).0;
                            }
                            let rival = exact(row, place);
                            if rival < (keys[at], order[own as usize]) {
                                let left = &mut self.part.lowers[(own >> group_shift) as usize][at];
                                *left = lesser(*left, std::mem::take(&mut self.own_lowers[at]));
                                (keys[at], self.part.places[at]) = (rival.0, place);
                            }
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

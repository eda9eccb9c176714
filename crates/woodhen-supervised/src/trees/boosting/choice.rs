//! The best split of a leaf, from its histogram.

use rayon::prelude::*;
use woodhen_kernels::trees::{Binned, Coding, Demands, Sum};

use crate::trees::splits::{MISSING, MOST_UNDISCOUNTED, Parting, beyond_chance};

/// Columns are compared in groups of this size, so that ties fall alike on any number of threads.
const GROUP: usize = 128;

#[derive(Clone, Debug)]
pub(super) struct Choice {
    pub column: usize,
    /// [`Demands::score`] of both sides together.
    pub score: f64,
    pub left: Sum,
    sides: Sides,
}

#[derive(Clone, Debug)]
enum Sides {
    Numbers {
        last_left: usize,
        missing_right: Option<bool>,
    },
    /// The bins that hold rows, left ones first, and how many are left.
    Categories(Vec<u8>, usize),
}

impl Choice {
    /// The best split among `columns` of a leaf whose rows add up to `total`, if any gains. `noise` is the
    /// variance of a gradient for each unit of curvature.
    pub fn best(
        binned: &Binned,
        codings: &[Coding],
        columns: &[u32],
        histogram: &[Sum],
        total: Sum,
        demands: Demands,
        noise: f64,
    ) -> Option<Self> {
        let in_group = |columns: &[u32]| {
            let (mut best, mut completed) = (None::<Self>, vec![]);
            for column in columns.iter().map(|&column| column as usize) {
                let Some(bins) = binned.column(column, histogram, total, &mut completed) else { continue };
                let to_beat = best.as_ref().map_or(demands.score(total), |best| best.score);
                let found = match &codings[column] {
                    Coding::Cuts(_) => Self::of_numbers(column, bins, total, demands, to_beat),
                    Coding::Table(table) => {
                        let is_discounted = table.len() > MOST_UNDISCOUNTED;
                        let share = if is_discounted { real_share(bins, total, demands, noise) } else { 1.0 };
                        Self::of_categories(column, bins, total, demands, share, to_beat)
                    }
                };
                best = found.or(best);
            }
            best
        };
        if columns.len() <= GROUP {
            return in_group(columns);
        }
        let found: Vec<Self> = columns.par_chunks(GROUP).filter_map(in_group).collect();
        found
            .into_iter()
            .reduce(|best, next| if next.score > best.score * Demands::TIE { next } else { best })
    }

    fn of_numbers(column: usize, bins: &[Sum], total: Sum, demands: Demands, to_beat: f64) -> Option<Self> {
        let (&missing, bins) = bins.split_last()?;
        let cut = |start: Sum, to_beat: f64, missing_right: Option<bool>| {
            let (score, last_left, left) = demands.best_cut(bins, start, total, to_beat)?;
            Some(Self { column, score, left, sides: Sides::Numbers { last_left, missing_right } })
        };
        if missing == Sum::default() {
            return cut(missing, to_beat, None);
        }
        let right = cut(Sum::default(), to_beat, Some(true));
        cut(missing, right.as_ref().map_or(to_beat, |right| right.score), Some(false)).or(right)
    }

    /// Orders the categories by the step that each would take, shrunk so that rare ones are not extreme. Only
    /// the `real_share` of the gain counts.
    fn of_categories(
        column: usize,
        bins: &[Sum],
        total: Sum,
        demands: Demands,
        real_share: f64,
        to_beat: f64,
    ) -> Option<Self> {
        if real_share <= 0.0 {
            return None;
        }
        let Demands { packing, l2, min_curvature, .. } = demands;
        let mean = packing.gradient(total) / packing.curvature(total);
        let step = |bin: Sum| {
            let curvature = packing.curvature(bin);
            // Steps that differ only by rounding tie, and then stay in the order of their categories.
            ((packing.gradient(bin) - mean * curvature) / (curvature + l2 + min_curvature)) as f32
        };
        let held = bins.iter().zip(0..=u8::MAX).filter(|(bin, _)| **bin != Sum::default());
        let mut order: Vec<(f32, u8)> = held.map(|(&bin, at)| (step(bin), at)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ordered: Vec<Sum> = order.iter().map(|entry| bins[usize::from(entry.1)]).collect();
        let (score, last_left, left) = demands.best_cut(&ordered, Sum::default(), total, to_beat)?;
        let score = score - (1.0 - real_share) * (score - demands.score(total));
        if real_share < 1.0 && score <= to_beat * Demands::TIE {
            return None;
        }
        let sides = Sides::Categories(order.into_iter().map(|entry| entry.1).collect(), last_left + 1);
        Some(Self { column, score, left, sides })
    }

    /// Whether the leaf's rows in each of the column's `n_bins` go right.
    pub fn goes_right(&self, n_bins: usize) -> [bool; 256] {
        let mut right = [false; 256];
        match &self.sides {
            Sides::Numbers { last_left, missing_right } => {
                right[last_left + 1..].fill(true);
                right[n_bins - 1] = missing_right.unwrap_or(false);
            }
            Sides::Categories(bins, n_left) => {
                bins[*n_left..].iter().for_each(|&bin| right[usize::from(bin)] = true)
            }
        }
        right
    }

    /// The split in terms of values.
    pub fn parting(&self, coding: &Coding, n_bins: usize) -> Parting {
        match (&self.sides, coding) {
            (&Sides::Numbers { last_left, missing_right }, Coding::Cuts(cuts)) => Parting::Numbers {
                threshold: cuts.get(last_left).copied().unwrap_or(f64::INFINITY),
                missing_right,
            },
            (Sides::Categories(bins, n_left), Coding::Table(table)) => {
                let (mut side_of, mut sides) = ([None; 256], [vec![], vec![]]);
                bins.iter()
                    .enumerate()
                    .for_each(|(at, &bin)| side_of[usize::from(bin)] = Some(usize::from(at >= *n_left)));
                for (bin, code) in
                    table.iter().map(|&bin| usize::from(bin)).zip(0..).chain([(n_bins - 1, MISSING)])
                {
                    if let Some(side) = side_of[bin] {
                        sides[side].push(code);
                    }
                }
                Parting::Categories(sides)
            }
            _ => unreachable!("a choice follows its column's coding"),
        }
    }
}

/// How much of the differences between the gradients of some categories is beyond chance, from 0 to 1.
fn real_share(bins: &[Sum], total: Sum, Demands { packing, l2, .. }: Demands, noise: f64) -> f64 {
    let mean = packing.gradient(total) / packing.curvature(total);
    let (mut between, mut freedom, mut squares, mut count) = (0.0, 0.0, 0.0, 0.0_f64);
    for &bin in bins.iter().filter(|&&bin| packing.curvature(bin) > 0.0) {
        let curvature = packing.curvature(bin);
        let trust = curvature / (curvature + l2);
        between += (packing.gradient(bin) - mean * curvature).powi(2) / (curvature + l2);
        (freedom, squares, count) = (freedom + trust, squares + trust * trust, count + 1.0);
    }
    // The mean takes one degree of freedom, and any column may make one contrast.
    let charged = ((count - 2.0) / count).max(0.0);
    beyond_chance(between, noise * freedom * charged, noise * (2.0 * squares * charged).sqrt())
}

//! Bins of equal weight.

use woodhen_core::Result;
use woodhen_kernels::{memory, simd, sort};

use super::{between, tally::Tally};
use crate::{numeric::Cells, target::Groups};

const BUCKETS: usize = 4096;
/// Shorter columns are sorted faster than they are bucketed.
const FEWEST_BUCKETED: usize = 2 * BUCKETS;
const SAMPLE: usize = 512;

/// The cuts of one column of finite or missing cells. `rows` is one group.
pub(crate) fn cuts(cells: Cells<'_>, rows: &Groups<'_>, bins: usize) -> Result<Vec<f64>> {
    let plain = cells.rows.is_none() && rows.weights.is_none();
    if plain && let Some(cuts) = from_buckets(cells.values, bins) {
        return Ok(cuts);
    }
    let Tally { cuts, mut weights, .. } = Tally::of(cells, rows)?;
    if weights.len() <= bins {
        return Ok(cuts);
    }
    let (cap, mut total) = (cap(&weights, bins), 0.0);
    for weight in &mut weights {
        total += weight.min(cap);
        *weight = total;
    }
    Ok(nearest_cuts(&cuts, &weights[..cuts.len()], total, bins))
}

/// The weight of a full bin, if no value counts for more than that. There are more values than bins.
fn cap(weights: &[f64], bins: usize) -> f64 {
    let share = weights.iter().sum::<f64>() / bins as f64;
    if weights.iter().all(|&weight| weight <= share) {
        return share;
    }
    let mut weights = weights.to_vec();
    let (heaviest, _, _) = weights.select_nth_unstable_by(bins - 1, |a, b| b.total_cmp(a));
    sort::floats(heaviest);
    // Each of the heaviest values takes a bin for itself, unless it fits an equal share of the others.
    let (heaviest, rest) = weights.split_at(bins - 1);
    let (mut shared, mut sharing) = (rest.iter().sum::<f64>(), 1.0);
    for &weight in heaviest {
        if weight > shared / sharing {
            break;
        }
        (shared, sharing) = (shared + weight, sharing + 1.0);
    }
    shared / sharing
}

fn goals(total: f64, bins: usize) -> impl Iterator<Item = f64> {
    (1..bins).map(move |step| total * step as f64 / bins as f64)
}

/// Of `cuts`, which have the weights `below` them, those that come nearest to dividing `total` equally.
fn nearest_cuts(cuts: &[f64], below: &[f64], total: f64, bins: usize) -> Vec<f64> {
    let nearest = |goal: f64| {
        let after = below.partition_point(|&weight| weight < goal).min(cuts.len() - 1);
        let before = after.saturating_sub(1);
        cuts[if goal - below[before] <= below[after] - goal { before } else { after }]
    };
    let mut chosen: Vec<f64> = goals(total, bins).map(nearest).collect();
    chosen.dedup();
    chosen
}

/// The same cuts from sorting only the values near them, which a histogram finds. It gives up on a short
/// column, and on one in which a value overfills a bin.
fn from_buckets(values: &[f64], bins: usize) -> Option<Vec<f64>> {
    if values.len() < FEWEST_BUCKETED || bins > SAMPLE / 4 || u32::try_from(values.len()).is_err() {
        return None;
    }
    let buckets = buckets(values, bins)?;
    let mut counts = vec![0_u32; BUCKETS + 1];
    buckets.iter().for_each(|&bucket| counts[usize::from(bucket)] += 1);
    let (mut filled, mut total) = (Vec::new(), 0.0);
    for (bucket, &count) in counts[..BUCKETS].iter().enumerate().filter(|bucket| *bucket.1 > 0) {
        filled.push((bucket, total));
        total += f64::from(count);
    }
    // A cut lies beside the value at its goal, perhaps between it and the next bucket.
    let mut wanted = [false; BUCKETS + 1];
    for goal in goals(total, bins) {
        let at = filled.partition_point(|bucket| bucket.1 <= goal) - 1;
        filled[at.saturating_sub(1)..filled.len().min(at + 2)].iter().for_each(|near| wanted[near.0] = true);
    }
    let mut near = Vec::new();
    for (at, &bucket) in buckets.iter().enumerate() {
        if wanted[usize::from(bucket)] {
            near.push(values[at]);
        }
    }
    sort::floats(&mut near);
    let (mut cuts, mut below, mut rest, mut last) = (Vec::new(), Vec::new(), &near[..], None);
    for &(bucket, mut weight) in filled.iter().filter(|bucket| wanted[bucket.0]) {
        for run in rest.split_off(..counts[bucket] as usize)?.chunk_by(|a, b| a == b) {
            if run.len() as f64 > total / bins as f64 {
                return None;
            }
            // Values with a skipped bucket between them have no cut of their own.
            if let Some((value, _)) = last.filter(|&(_, end)| end == weight) {
                cuts.push(between(value, run[0]));
                below.push(weight);
            }
            weight += run.len() as f64;
            last = Some((run[0], weight));
        }
    }
    Some(nearest_cuts(&cuts, &below, total, bins))
}

/// Each value's bucket, in the order of the values, with missing cells in one more. The buckets divide
/// the stretch in which a sample says that the cuts lie.
fn buckets(values: &[f64], bins: usize) -> Option<Vec<u16>> {
    #[inline(always)]
    fn fill(buckets: &mut [u16], values: &[f64], low: f64, scale: f64) {
        // Adding 2^52 leaves the nearest whole number in the low bits, and unlike a cast it vectorises.
        const ROUND: f64 = (1_u64 << 52) as f64;
        for (bucket, value) in buckets.iter_mut().zip(values) {
            let place = ((value - low) * scale).clamp(0.0, (BUCKETS - 1) as f64);
            *bucket = (if value.is_nan() { BUCKETS as f64 } else { place } + ROUND).to_bits() as u16;
        }
    }
    let sample = values.iter().step_by(values.len() / SAMPLE).filter(|value| !value.is_nan());
    let mut sample: Vec<f64> = sample.copied().collect();
    sort::floats(&mut sample);
    let margin = sample.len() / (4 * bins);
    let low = *sample.get(margin)?;
    let scale = BUCKETS as f64 / (sample[sample.len() - 1 - margin] - low);
    let overfills = sample.chunk_by(|a, b| a == b).any(|run| run.len() > 8 + sample.len() / bins);
    (scale.is_normal() && !overfills).then(|| {
        let mut buckets = memory::zeroed(values.len());
        simd::vectorize(
            #[inline(always)]
            |_| fill(&mut buckets, values, low, scale),
        );
        buckets
    })
}

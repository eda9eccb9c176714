//! Dealing rows or whole groups into folds of given shares.

use rand::{Rng, seq::SliceRandom};

use crate::{Categorical, Column, Dataset, Error, Monitor, Result, display::counted, random::Stream};

/// A quantity is stratified by this many quantiles.
const QUANTILES: usize = 10;

/// Each row's stratum: its class, or the quantile of a target with too many values to be classes.
/// Rows with no target are one more stratum.
pub(super) fn strata(data: &Dataset) -> Result<Vec<u32>> {
    let (_, target) = data.required_target()?;
    let Column::Numeric(values) = target else {
        let classes = target.clone().into_categories();
        return Ok(classes.codes().iter().map(|&code| code.min(classes.levels().len() as u32)).collect());
    };
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    woodhen_kernels::sort::watched(&mut sorted, data.monitor())?;
    let mut cuts = sorted.clone();
    cuts.dedup();
    if cuts.len() > QUANTILES.max(sorted.len() / 2) || cuts.iter().any(|value| value.fract() != 0.0) {
        cuts = (1..QUANTILES).map(|step| sorted[step * sorted.len() / QUANTILES]).collect();
    }
    let stratum =
        |value: &f64| if value.is_nan() { cuts.len() + 1 } else { cuts.partition_point(|cut| cut <= value) };
    Ok(values.iter().map(|value| stratum(value) as u32).collect())
}

/// The rows, shuffled if there is a stream, with each stratum together.
pub(super) fn order(n_rows: usize, strata: Option<&[u32]>, stream: Option<&mut Stream>) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..n_rows).collect();
    if let Some(stream) = stream {
        rows.shuffle(stream);
    }
    if let Some(strata) = strata {
        rows.sort_by_key(|&row| strata[row]);
    }
    rows
}

/// Picks `count` of the ordered rows at even steps from a random start, so each stratum gives its share.
pub(super) fn evenly_spaced(order: &[usize], count: usize, stream: &mut Stream) -> Vec<usize> {
    let (total, start) = (order.len() as u128, stream.random_range(0..order.len() as u64) as u128);
    (0..count as u128).map(|step| order[((start + step * total) / count as u128) as usize]).collect()
}

/// Each row's fold, with every group in one fold and each fold near its share of every stratum.
pub(super) fn by_group(
    groups: &Categorical,
    strata: Option<&[u32]>,
    shares: &[f64],
    stream: Option<&mut Stream>,
    monitor: &Monitor,
) -> Result<Vec<usize>> {
    let groups = groups.clone().compacted();
    let (n_groups, n_folds) = (groups.levels().len(), shares.len());
    if n_groups < n_folds {
        let found = counted(n_groups, "group");
        return Err(Error::data(format!(
            "{found} cannot fill {n_folds} folds; use fewer folds or more groups"
        )));
    }
    let stratum = |row: usize| strata.map_or(0, |strata| strata[row] as usize);
    let mut totals = vec![0.0; (0..groups.len()).map(stratum).max().unwrap_or(0) + 1];
    let (what, bytes) = (
        format_args!("balancing the classes of {n_folds} folds"),
        8.0 * n_folds as f64 * totals.len() as f64,
    );
    monitor.check_memory(what, bytes, "use fewer folds, or do not stratify them")?;
    let mut members = vec![Vec::new(); n_groups];
    for (row, &group) in groups.codes().iter().enumerate() {
        totals[stratum(row)] += 1.0;
        members[group as usize].push(stratum(row));
    }
    // Groups large enough to upset the balance go first. The rest stay shuffled, so seeds differ.
    let large = groups.len() / (2 * n_folds);
    let mut queue = order(n_groups, None, stream);
    queue.sort_by_key(|&group| std::cmp::Reverse(members[group].len().max(large)));

    let (mut held, mut sizes) = (vec![vec![0.0; totals.len()]; n_folds], vec![0.0; n_folds]);
    let (mut fold_of_group, mut empty) = (vec![0; n_groups], n_folds);
    for (dealt, &group) in queue.iter().enumerate() {
        monitor.check()?;
        members[group].sort_unstable();
        let counts = || members[group].chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64));
        // The rise in the chi-squared distance of the folds from their shares, then the fold's fullness.
        let cost = |fold: usize| {
            let rise: f64 =
                counts().map(|(at, count)| count * (2.0 * held[fold][at] + count) / totals[at]).sum();
            (rise / shares[fold], sizes[fold] / shares[fold])
        };
        let open = (0..n_folds).filter(|&fold| n_groups - dealt > empty || sizes[fold] == 0.0);
        let costs = open.map(|fold| (cost(fold), fold));
        let fold = costs
            .min_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map_or(0, |best| best.1);
        counts().for_each(|(at, count)| held[fold][at] += count);
        empty -= usize::from(sizes[fold] == 0.0);
        sizes[fold] += members[group].len() as f64;
        fold_of_group[group] = fold;
    }
    Ok(groups.codes().iter().map(|&group| fold_of_group[group as usize]).collect())
}

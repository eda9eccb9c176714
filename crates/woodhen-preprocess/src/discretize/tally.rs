//! A column as its different values, ascending, with the weight of each group at each.

use woodhen_core::{Result, check_dense_budget};
use woodhen_kernels::{
    memory,
    sort::{self, NAN_KEY},
    watch::pace,
};

use super::between;
use crate::{numeric::Cells, target::Groups};

/// Runs of neighbouring values. Missing cells are left out.
pub(super) struct Tally {
    /// Each run's least value.
    pub lows: Vec<f64>,
    /// For each run after the first, a cut that parts it from the one before.
    pub cuts: Vec<f64>,
    /// For each run, the weight of each group.
    pub weights: Vec<f64>,
    pub n_groups: usize,
}

impl Tally {
    /// A run for each different value.
    pub fn of(cells: Cells<'_>, groups: &Groups<'_>) -> Result<Self> {
        let mut tally = Builder::new(groups.count(), cells.values.len(), false);
        if groups.count() == 1 && groups.weights.is_none() && cells.rows.is_none() {
            if let Some(counts) = few_values(cells.values) {
                for (key, count) in counts {
                    tally.push(sort::value(key), [(0, count as f64)].into_iter())?;
                }
                return Ok(tally.tally);
            }
            let mut sorted = memory::with_capacity(cells.values.len());
            sorted.extend(cells.values.iter().filter(|value| !value.is_nan()));
            sort::watched(&mut sorted, cells.monitor)?;
            for run in sorted.chunk_by(|a, b| a == b) {
                tally.push(run[0], [(0, run.len() as f64)].into_iter())?;
            }
            return Ok(tally.tally);
        }
        tally.fill(cells, groups)
    }

    /// Neighbouring values that all have one class make one run, since no good cut lies among them.
    pub fn by_class(cells: Cells<'_>, classes: &Groups<'_>) -> Result<Self> {
        Builder::new(classes.count(), cells.values.len(), true).fill(cells, classes)
    }

    pub fn len(&self) -> usize {
        self.lows.len()
    }
}

/// The key and count of each different value, ascending, if a long column has so few that counting them beats
/// sorting it. It gives up once it has met a few hundred.
fn few_values(values: &[f64]) -> Option<Vec<(u64, usize)>> {
    const SLOTS: usize = 1 << 10;
    if values.len() < 4 * SLOTS {
        return None;
    }
    let (mut slots, mut room) = (vec![(0, 0); SLOTS], SLOTS / 3);
    for key in values.iter().map(|&value| sort::key(value)) {
        let mut at = ((key ^ key >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize;
        while slots[at].0 != key {
            if slots[at].1 == 0 {
                (slots[at].0, room) = (key, room.checked_sub(1)?);
            } else {
                at = (at + 1) % SLOTS;
            }
        }
        slots[at].1 += 1;
    }
    slots.retain(|&(key, count)| count > 0 && key != NAN_KEY);
    slots.sort_unstable();
    Some(slots)
}

struct Builder {
    tally: Tally,
    joins_pure: bool,
    /// The last value, and its group if it had only one.
    last: (f64, Option<usize>),
}

impl Builder {
    fn new(n_groups: usize, capacity: usize, joins_pure: bool) -> Self {
        let room = || memory::with_capacity(capacity + 1);
        let tally = Tally { lows: room(), cuts: room(), weights: room(), n_groups };
        Self { tally, joins_pure, last: (f64::NAN, None) }
    }

    fn fill(mut self, cells: Cells<'_>, groups: &Groups<'_>) -> Result<Tally> {
        let sorted = sort::order_watched(cells.values, cells.monitor)?;
        let sorted = &sorted[..sorted.partition_point(|pair| pair.key() != NAN_KEY)];
        // Looking every row up first lets the cache misses overlap.
        let rows: Vec<_> = sorted.iter().map(|pair| groups.get(cells.row(pair.index as usize))).collect();
        let unstored = cells.rows.map_or_else(Vec::new, |rows| groups.outside(rows));
        let unstored = unstored.iter().copied().enumerate().filter(|group| group.1 > 0.0);
        let zeros = sorted.partition_point(|pair| pair.value() < 0.0)
            ..sorted.partition_point(|pair| pair.value() <= 0.0);
        let push_all = |tally: &mut Self, span: std::ops::Range<usize>| {
            let mut start = span.start;
            sorted[span].chunk_by(|a, b| a.key() == b.key()).try_for_each(|run| {
                pace(cells.monitor, tally.tally.len())?;
                start += run.len();
                tally.push(run[0].value(), rows[start - run.len()..start].iter().copied())
            })
        };
        push_all(&mut self, 0..zeros.start)?;
        self.push(0.0, rows[zeros.clone()].iter().copied().chain(unstored))?;
        push_all(&mut self, zeros.end..sorted.len())?;
        Ok(self.tally)
    }

    /// Adds the group and weight of each row, if there is any, that holds the next value.
    #[inline]
    fn push(&mut self, value: f64, rows: impl Iterator<Item = (usize, f64)> + Clone) -> Result<()> {
        let Tally { lows, cuts, weights, n_groups } = &mut self.tally;
        let Some((first, _)) = rows.clone().next() else { return Ok(()) };
        let pure = (self.joins_pure && rows.clone().all(|row| row.0 == first)).then_some(first);
        if pure.is_none() || pure != self.last.1 {
            if !lows.is_empty() {
                cuts.push(between(self.last.0, value));
            }
            lows.push(value);
            if weights.len() + *n_groups > weights.capacity() {
                check_dense_budget(2 * lows.len(), *n_groups, "use fewer classes, or bins that ignore them")?;
            }
            weights.resize(weights.len() + *n_groups, 0.0);
        }
        let start = weights.len() - *n_groups;
        rows.for_each(|(group, weight)| weights[start + group] += weight);
        self.last = (value, pure);
        Ok(())
    }
}

//! What colours the rows: their class, their cluster, or the quarter of a numeric target.

use std::cmp::Reverse;

use woodhen_core::{Assignments, Categorical, Column, Dataset};

use crate::draw::{
    axis::{Scale, is_drawable},
    palette::Look,
    scatter::Groups,
    text::amount,
};

/// A numeric target with more values than this is taken for a quantity.
const MOST_NUMBERED_CLASSES: usize = 28;

/// The groups that rows are in, each with the look of its position in `names`. Past the number of
/// distinct looks, the smallest are lumped together. Rows in no group are called `none`.
pub fn named(names: &[String], of_row: impl Iterator<Item = Option<usize>> + Clone, none: &str) -> Groups {
    let mut sizes = vec![0_usize; names.len()];
    of_row.clone().flatten().for_each(|group| sizes[group] += 1);
    let mut kept: Vec<usize> = (0..names.len()).collect();
    let mut lumped = 0;
    if names.len() > Look::DISTINCT {
        kept.retain(|&group| sizes[group] > 0);
        kept.sort_by_key(|&group| Reverse(sizes[group]));
        lumped = kept.split_off(kept.len().min(Look::DISTINCT)).len();
        kept.sort_unstable();
    }
    let mut places = vec![kept.len(); names.len()];
    kept.iter().enumerate().for_each(|(place, &group)| places[group] = place);
    let mut groups = Groups {
        names: kept.iter().map(|&group| shown_name(&names[group])).collect(),
        looks: (0..kept.len()).map(Look::nth).collect(),
        of_row: of_row.clone().map(|group| group.map_or(kept.len(), |group| places[group])).collect(),
    };
    let others = (lumped > 0).then(|| format!("{} more", amount(lumped as f64)));
    let rest = Vec::from_iter(
        others.into_iter().chain(of_row.into_iter().any(|group| group.is_none()).then(|| none.to_owned())),
    );
    if !rest.is_empty() {
        groups.names.push(rest.join(", and "));
        groups.looks.push(Look::REST);
    }
    groups
}

fn shown_name(name: &str) -> String {
    if name.trim().is_empty() { format!("{name:?}") } else { name.to_owned() }
}

pub fn of_categories(cells: &Categorical) -> Groups {
    let codes = cells.codes().iter().map(|&code| (code != Categorical::MISSING).then_some(code as usize));
    named(cells.levels(), codes, "unknown")
}

pub fn of_clusters(assignments: &Assignments, rows: &[usize]) -> Groups {
    let clusters = Categorical::from_labels(rows.iter().map(|&row| assignments.as_slice()[row]));
    let mut groups = of_categories(&clusters);
    for (name, look) in groups.names.iter_mut().zip(&groups.looks) {
        *name =
            if *look == Look::REST { name.replace("unknown", "noise") } else { format!("cluster {name}") };
    }
    groups
}

/// One group if there is no target.
pub fn of_target(data: &Dataset) -> Groups {
    match data.target() {
        None => Groups::single(data.n_rows()),
        Some(target) => {
            let quarters = if let Column::Numeric(cells) = target { quarters(cells) } else { None };
            quarters.unwrap_or_else(|| of_categories(&target.clone().into_categories().compacted()))
        }
    }
}

/// Whether there is a target that is not a quantity.
pub fn has_classes(data: &Dataset) -> bool {
    data.target().is_some_and(|target| !matches!(target, Column::Numeric(cells) if quarters(cells).is_some()))
}

/// Ranges with about a quarter of the rows each, unless the numbers look like classes.
fn quarters(cells: &[f64]) -> Option<Groups> {
    let mut sorted: Vec<f64> = cells.iter().copied().filter(|cell| is_drawable(*cell)).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let distinct = sorted.chunk_by(|a, b| a == b).count();
    if distinct <= 4 || (distinct <= MOST_NUMBERED_CLASSES && Scale::of(&sorted) == Scale::Whole) {
        return None;
    }
    let mut cuts = Vec::from_iter((1..4).map(|quarter| sorted[(sorted.len() - 1) * quarter / 4]));
    cuts.dedup();
    cuts.retain(|cut| *cut < sorted[sorted.len() - 1]);
    let members = sorted.chunk_by(|a, b| cuts.iter().all(|cut| (a <= cut) == (b <= cut)));
    let names = members.map(|members| match [members[0], members[members.len() - 1]].map(amount) {
        [low, high] if low == high => low,
        [low, high] => format!("{low} to {high}"),
    });
    let of_row = cells.iter().map(|cell| is_drawable(*cell).then(|| cuts.partition_point(|cut| cut < cell)));
    let mut groups = named(&Vec::from_iter(names), of_row, "unknown");
    (0..=cuts.len()).for_each(|range| groups.looks[range] = Look::ranked(range, cuts.len() + 1));
    Some(groups)
}

/// " by species", or nothing if there is no target.
pub fn by_target(data: &Dataset) -> String {
    data.target_name().map(|name| format!(" by {name}")).unwrap_or_default()
}

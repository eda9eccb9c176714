//! One neighbour search for many candidates, and for all of leave-one-out.

use rayon::prelude::*;
use woodhen_core::{
    Dataset, Distance, Folds, Kind, Model, Note, Result,
    role::{Learner, Role},
    trial::{self, Sink, Trial},
};
use woodhen_kernels::moments::{Moments, Rows};

use super::{NeighborWeights, Rule, memory::Memory, vote::Target};

/// The classifier's settings or the regressor's.
pub(super) trait Candidate: Sync {
    type Model: Model;
    type Prediction: Send;

    fn parts(&self) -> (Rule, Distance);
    fn remember(rule: Rule, distance: Distance, data: &Dataset) -> Result<Self::Model>;
    fn memory(model: &Self::Model) -> &Memory;
    fn prediction(model: &Self::Model, answers: Vec<f64>) -> Result<Self::Prediction>;
}

/// A rule that suits any training rows, for a model that answers under other rules.
const NEAREST: Rule = Rule { k: 1, weights: NeighborWeights::Uniform };

fn same_distance<C: Candidate>(a: &&C, b: &&C) -> bool {
    a.parts().1 == b.parts().1
}

/// The rules that suit so many training rows, and each candidate's place among those.
fn sound_rules<C: Candidate>(candidates: &[&C], n_rows: usize) -> (Vec<Rule>, Vec<Result<usize>>) {
    let mut rules = Vec::new();
    let place = |candidate: &&C| {
        let (rule, _) = candidate.parts();
        rule.check(n_rows)?;
        rules.push(rule);
        Ok(rules.len() - 1)
    };
    let places = candidates.iter().map(place).collect();
    (rules, places)
}

pub(super) fn try_each<C: Candidate>(
    candidates: &[&C],
    train: &Dataset,
    test: &Dataset,
) -> Vec<Result<Trial<C::Prediction>>> {
    let attempt = |group: &[&C]| -> Result<_> {
        let model = C::remember(NEAREST, group[0].parts().1, train)?;
        let memory = C::memory(&model);
        let (rules, places) = sound_rules(group, memory.n_rows());
        let (answers, notes) = (memory.answers(&rules, test)?, Trial::new(&model, test, ())?.notes);
        let answer_len = memory.voters.target.answer_len();
        let trial = |place: usize| {
            let own = answers
                .chunks_exact(rules.len() * answer_len)
                .map(|all| &all[place * answer_len..][..answer_len]);
            Ok(Trial {
                prediction: C::prediction(&model, own.flatten().copied().collect())?,
                notes: notes.clone(),
            })
        };
        Ok(places.into_iter().map(|place| place.and_then(trial)).collect())
    };
    trial::by_group(candidates, same_distance, |group| {
        attempt(group).unwrap_or_else(|error| trial::all_failed(&error, group.len()))
    })
}

pub(super) fn try_folds<R: Role, C: Learner<R> + Candidate<Prediction = R::Prediction>>(
    candidates: &[&C],
    folds: &Folds,
    sink: &Sink<'_, R::Prediction>,
) {
    if !folds.splits().iter().all(|split| split.test().len() == 1 && split.trains_on_the_rest()) {
        return trial::fold_by_fold(candidates, folds, sink);
    }
    for members in trial::groups(candidates, same_distance) {
        let group: Vec<&C> = members.iter().map(|&member| candidates[member]).collect();
        let sink = |split, member: usize, result| sink(split, members[member], result);
        // On any failure the plain loop runs, and finds which splits it belongs to.
        let rest = leave_one_out(&group, folds, &sink).unwrap_or_else(|| (0..folds.len()).collect());
        if let Ok(some) = Folds::new(folds.data(), rest.iter().map(|&split| folds.splits()[split].clone())) {
            trial::fold_by_fold(&group, &some, &|at, member, result| sink(rest[at], member, result));
        }
    }
}

/// Reports the splits whose model is that of all the rows less one vote, and returns the others.
fn leave_one_out<C: Candidate>(
    group: &[&C],
    folds: &Folds,
    sink: &Sink<'_, C::Prediction>,
) -> Option<Vec<usize>> {
    let data = folds.data();
    let model = C::remember(NEAREST, group[0].parts().1, data).ok()?;
    let memory = C::memory(&model);
    if memory.n_rows() < data.n_rows() {
        return None;
    }
    let (is_special, row_of) = (special_rows(memory), |split: usize| folds.splits()[split].test()[0]);
    let (rest, shared): (Vec<usize>, Vec<usize>) =
        (0..folds.len()).partition(|&split| is_special[row_of(split)]);
    let rows: Vec<u32> = shared.iter().map(|&split| row_of(split) as u32).collect();
    let (rules, places) = sound_rules(group, data.n_rows() - 1);
    let (answers, lone) =
        (memory.answers_leaving_out(&rules, &rows, data).ok()?, lone_categories(data).ok()?);
    let answer_len = memory.voters.target.answer_len();
    shared.par_iter().enumerate().with_min_len(256).for_each(|(query, &split)| {
        let row = row_of(split);
        let notes = lone[lone.partition_point(|lone| lone.0 < row)..].iter().take_while(|lone| lone.0 == row);
        let trial = |place: usize| {
            let answer = &answers[(query * rules.len() + place) * answer_len..][..answer_len];
            let notes = notes.clone().map(|lone| lone.1.clone()).collect();
            Ok(Trial { prediction: C::prediction(&model, answer.to_vec())?, notes })
        };
        places
            .iter()
            .enumerate()
            .for_each(|(member, place)| sink(split, member, place.clone().and_then(trial)));
    });
    Some(rest)
}

/// Marks the rows without which more would change than a vote: the only row of its class, or the only
/// one at an end of a range that Gower's distance divides by.
fn special_rows(memory: &Memory) -> Vec<bool> {
    let mut is_special = vec![false; memory.n_rows()];
    if let Target::Classes { classes, indices } = &memory.voters.target {
        let mut counts = vec![0_usize; classes.len()];
        indices.iter().for_each(|class| counts[class] += 1);
        is_special = indices.iter().map(|class| counts[class] == 1).collect();
    }
    if memory.space.distance() == Distance::Gower {
        let matrix = memory.index.matrix();
        let moments = Moments::of(matrix, Rows::all());
        // For each end of each column, how many rows are there, and the last of them.
        let mut holders = vec![[(0_usize, 0); 2]; moments.len()];
        let mut values = vec![0.0; moments.len()];
        for row in 0..memory.n_rows() {
            matrix.read_row(row, &mut values);
            for ((&value, moment), holders) in values.iter().zip(moments.iter()).zip(&mut holders) {
                let ends = holders.iter_mut().zip([moment.min(), moment.max()]);
                ends.filter(|(_, end)| *end == value).for_each(|(holder, _)| *holder = (holder.0 + 1, row));
            }
        }
        let has_range = |column: usize| !matches!(memory.inputs.kind(column), Kind::Categorical(_));
        let ends =
            holders.into_iter().enumerate().filter(|(column, _)| has_range(*column)).flat_map(|ends| ends.1);
        ends.filter(|holder| holder.0 == 1).for_each(|(_, row)| is_special[row] = true);
    }
    is_special
}

/// The rows, ascending, that alone hold some category, each with the note that leaving it out earns.
fn lone_categories(data: &Dataset) -> Result<Vec<(usize, Note)>> {
    let mut lone = Vec::new();
    for (column, _) in data.non_numeric().filter(|(_, kind)| matches!(kind, Kind::Categorical(_))) {
        let cells = data.column(column)?.into_categories();
        let counts = cells.counts();
        for (row, &code) in cells.codes().iter().enumerate() {
            if counts.get(code as usize) == Some(&1) {
                let (column, category) =
                    (data.names().get(column).into_owned(), cells.levels()[code as usize].clone());
                lone.push((row, Note::UnseenCategories { column, categories: vec![category] }));
            }
        }
    }
    lone.sort_by_key(|lone| lone.0);
    Ok(lone)
}

//! Fitted classifiers that decide together.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, BoxedClassifierModel, ClassScores, Classification, ClassifierModel, Dataset, Error, Labels,
    Levels, Loadable, Matching, Model, Registry, Result, RowAdapter, RowClassifier, Saved, Schema, Training,
    display::{Table, counted, number, quoted, write_notes},
};

/// What each member of an ensemble contributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ballot {
    /// Its probabilities, which are averaged.
    #[default]
    Probabilities,
    /// One vote for its predicted class. A class's probability is its share of the votes, and a tie goes
    /// to the class that the members find more probable.
    Labels,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    inputs: Schema,
    classes: Levels,
    weights: Vec<f64>,
    ballot: Ballot,
}

/// A fitted [`Voting`](super::Voting) or [`Bagging`](super::Bagging).
#[derive(Clone, Debug)]
pub struct EnsembleModel {
    state: State,
    members: Vec<BoxedClassifierModel>,
    /// For each member, where its classes stand among the ensemble's.
    places: Vec<Vec<usize>>,
}

impl EnsembleModel {
    pub(super) fn new(
        training: &Training<Labels>,
        members: Vec<BoxedClassifierModel>,
        weights: Vec<f64>,
        ballot: Ballot,
    ) -> Result<Self> {
        Self::assemble(
            State {
                inputs: training.inputs.clone(),
                classes: training.target.levels().clone(),
                weights,
                ballot,
            },
            members,
        )
    }

    fn assemble(state: State, members: Vec<BoxedClassifierModel>) -> Result<Self> {
        let place = |class: &String| {
            let stranger = || {
                Error::data(format!(
                    "a member of the ensemble has the class {}, which the target lacks",
                    quoted(class)
                ))
            };
            state.classes.find(class).ok_or_else(stranger)
        };
        let places = members
            .iter()
            .map(|member| member.classes().iter().map(place).collect())
            .collect::<Result<_>>()?;
        Ok(Self { state, members, places })
    }

    /// The fitted members. `downcast_ref` recovers a member's type.
    pub fn members(&self) -> &[BoxedClassifierModel] {
        &self.members
    }

    /// How much say each member has.
    pub fn weights(&self) -> &[f64] {
        &self.state.weights
    }

    /// Adds one member's answer for one row to that row's tallies.
    fn tally(&self, member: usize, class: usize, probabilities: &[f64], sums: &mut [f64], votes: &mut [f64]) {
        let (weight, places) = (self.state.weights[member], &self.places[member]);
        places
            .iter()
            .zip(probabilities)
            .for_each(|(&place, probability)| sums[place] += weight * probability);
        votes[places[class]] += weight;
    }

    /// Replaces one row's `sums` by its probabilities, and returns its class.
    fn conclude(&self, sums: &mut [f64], votes: &[f64]) -> usize {
        let (mut class, ballot) = (0, self.state.ballot);
        if ballot == Ballot::Labels {
            class = (1..votes.len()).fold(0, |best, other| {
                if (votes[other], sums[other]) > (votes[best], sums[best]) { other } else { best }
            });
            sums.copy_from_slice(votes);
        }
        let total: f64 = sums.iter().sum();
        sums.iter_mut().for_each(|sum| *sum /= total);
        if ballot == Ballot::Labels { class } else { ClassScores::top(sums) }
    }
}

impl ClassifierModel for EnsembleModel {
    fn classes(&self) -> &[String] {
        &self.state.classes
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        let (data, width) =
            (self.state.inputs.align(data)?.with_matching(Matching::ByName), self.state.classes.len());
        // A few members at a time bounds the memory, and adding them in order fixes the bits.
        let mut at_once = (2 * rayon::current_num_threads()).min(self.members.len()).max(1);
        while at_once > 1 && data.check_outputs(width * (1 + at_once)).is_err() {
            at_once /= 2;
        }
        data.check_outputs(width * (1 + at_once))?;
        let (mut sums, mut votes) = (vec![0.0; data.n_rows() * width], vec![0.0; data.n_rows() * width]);
        for (first, members) in (0..).step_by(at_once).zip(self.members.chunks(at_once)) {
            data.monitor().check()?;
            let answers: Vec<_> = members.par_iter().map(|member| member.classify(&data)).collect();
            for (member, answer) in (first..).zip(answers) {
                let answer = answer?;
                let rows = answer.labels().indices().iter().zip(answer.probabilities().iter_rows());
                for ((&class, probabilities), (sums, votes)) in
                    rows.zip(sums.chunks_mut(width).zip(votes.chunks_mut(width)))
                {
                    self.tally(member, class as usize, probabilities, sums, votes);
                }
            }
        }
        let labels = sums
            .chunks_mut(width)
            .zip(votes.chunks(width))
            .map(|(sums, votes)| self.conclude(sums, votes) as u32)
            .collect();
        Classification::with_labels(ClassScores::from_rows(self.state.classes.clone(), sums)?, labels)
    }

    fn row_classifier(&self) -> RowClassifier<'_> {
        let mut routines = Vec::new();
        for member in &self.members {
            let adapter = RowAdapter::new(&self.state.inputs, member.inputs());
            routines.push((adapter, member.row_classifier(), vec![0.0; member.classes().len()]));
        }
        let mut votes = vec![0.0; self.state.classes.len()];
        Box::new(move |row, sums| {
            sums.fill(0.0);
            votes.fill(0.0);
            for (member, (adapter, routine, probabilities)) in routines.iter_mut().enumerate() {
                let class = routine(adapter.adapt(row)?, probabilities)?;
                self.tally(member, class, probabilities, sums, &mut votes);
            }
            Ok(self.conclude(sums, &votes))
        })
    }
}

impl Model for EnsembleModel {
    fn inputs(&self) -> &Schema {
        &self.state.inputs
    }

    fn parts(&self) -> Vec<&dyn Model> {
        self.members.iter().map(|member| member as &dyn Model).collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, &self.state)?.with_parts(self.parts())
    }
}

impl Loadable for EnsembleModel {
    const TAG: &'static str = "woodhen.ensemble";

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        let members: Vec<_> = registry
            .restore_parts(saved)?
            .into_iter()
            .map(AnyModel::into_classifier)
            .collect::<Result<_>>()?;
        let weighs_each =
            state.weights.len() == members.len() && state.weights.iter().all(|&weight| weight > 0.0);
        saved.require(
            !members.is_empty() && !state.classes.is_empty() && weighs_each,
            "members, and a weight for each",
        )?;
        Self::assemble(state, members).map(AnyModel::classifier).map_err(Error::damaged)
    }
}

impl fmt::Display for EnsembleModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = match self.state.ballot {
            Ballot::Probabilities => "mean probability",
            Ballot::Labels => "majority vote",
        };
        let line = |(member, &weight): (&BoxedClassifierModel, &f64)| {
            [member.to_string().lines().next().unwrap_or_default().to_owned(), number(weight)]
        };
        let lines = self.members.iter().zip(&self.state.weights).map(line);
        write!(
            f,
            "Ensemble of {}, by {rule}\n{}",
            counted(self.members.len(), "classifier"),
            Table::new(["member", "weight"]).rows(lines)
        )?;
        write_notes(f, &self.notes())
    }
}

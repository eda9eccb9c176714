//! What the classifier and the regressor both keep and do.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Distance, Error, ErrorKind, Matrix, Monitor, Result, Row, Saved, Schema, Space,
    check_dense_budget, display::counted,
};
use woodhen_kernels::{
    memory,
    neighbors::{Index, Queries, Reach},
    packed,
};

use super::{
    NeighborWeights, Rule,
    vote::{Absent, Target, Teller, Voters},
};

#[derive(Debug)]
pub(super) struct Memory {
    pub inputs: Schema,
    pub rule: Rule,
    pub space: Space,
    pub index: Index,
    pub voters: Voters,
    /// Each remembered row's position in the table given to `fit`. Empty if none was left out.
    pub positions: Vec<u32>,
}

/// A model file's contents. The index is built again on loading, to suit that CPU.
#[derive(Serialize, Deserialize)]
struct State<T> {
    inputs: Schema,
    rule: Rule,
    space: Space,
    rows: Matrix,
    target: T,
    #[serde(with = "packed")]
    weights: Vec<f64>,
    #[serde(with = "packed")]
    positions: Vec<u32>,
}

/// Divides by a power of two, so that sums that were equal stay equal.
fn scaled_below_two(weights: &[f64]) -> Vec<f64> {
    let largest = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let power_of_two = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
    weights.iter().map(|weight| (weight / power_of_two).max(f64::MIN_POSITIVE)).collect()
}

impl Memory {
    /// `kept` holds the rows of `given` that have a target and a weight.
    pub fn fit(
        rule: Rule,
        distance: Distance,
        given: &Dataset,
        kept: &Dataset,
        inputs: Schema,
        target: Target,
    ) -> Result<Self> {
        rule.check(kept.n_rows())?;
        check_row_count(given)?;
        let (space, rows) = Space::fit(distance, kept)?;

        let weights = scaled_below_two(kept.weights().unwrap_or_default());
        let positions = if kept.n_rows() < given.n_rows() {
            given.labelled_positions().map(|row| row as u32).collect()
        } else {
            Vec::new()
        };
        Self::new(State { inputs, rule, space, rows, target, weights, positions }, kept.monitor())
    }

    fn new(
        State { inputs, rule, space, rows, target, weights, positions }: State<Target>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let index = Index::watched(rows, space.metric(&inputs), monitor)?;
        Ok(Self { voters: Voters::new(target, weights, &index), inputs, rule, space, index, positions })
    }

    pub fn saved(&self, tag: &str) -> Result<Saved> {
        let state = State {
            inputs: self.inputs.clone(),
            rule: self.rule,
            space: self.space.clone(),
            rows: self.index.matrix().clone(),
            target: &self.voters.target,
            weights: self.voters.weights.clone(),
            positions: self.positions.clone(),
        };
        Saved::new(tag, &state)
    }

    pub fn load(saved: &Saved, classifies: bool) -> Result<Self> {
        let state: State<Target> = saved.state()?;
        let n_rows = state.rows.n_rows();
        let is_classes = matches!(state.target, Target::Classes { .. });
        saved.require(is_classes == classifies && state.target.suits(n_rows), "a target for each row")?;
        saved.require(u32::try_from(n_rows).is_ok() && state.rule.check(n_rows).is_ok(), "k or more rows")?;
        saved.require(
            state.space.suits(&state.inputs, &state.rows),
            "rows that suit the columns and the distance",
        )?;
        let is_weight = |weight: &f64| (f64::MIN_POSITIVE..2.0).contains(weight);
        let has_weights = [0, n_rows].contains(&state.weights.len()) && state.weights.iter().all(is_weight);
        saved.require(has_weights, "a weight for each row")?;
        saved.require([0, n_rows].contains(&state.positions.len()), "a position for each row")?;
        Self::new(state, &Monitor::new())
    }

    pub fn n_rows(&self) -> usize {
        self.index.matrix().n_rows()
    }

    /// The rows of any table, as the index takes them.
    pub fn queries(&self, data: &Dataset) -> Result<Matrix> {
        check_row_count(data)?;
        self.space.matrix(&self.inputs.align(data)?)
    }

    /// For each row of `data`, its answer under each rule.
    pub fn answers(&self, rules: &[Rule], data: &Dataset) -> Result<Vec<f64>> {
        self.search(rules, (&self.queries(data)?).into(), data, None)
    }

    /// The same for some of the rows of `data`, which this was fitted on, each without its own vote.
    pub fn answers_leaving_out(&self, rules: &[Rule], rows: &[u32], data: &Dataset) -> Result<Vec<f64>> {
        let absences = self.voters.absences(&self.index);
        let absences: Vec<Absent> = rows.iter().map(|&row| absences[row as usize]).collect();
        self.search(rules, Queries::rows_of(self.index.matrix(), rows), data, Some(&absences))
    }

    fn search(
        &self,
        rules: &[Rule],
        queries: Queries<'_>,
        data: &Dataset,
        absences: Option<&[Absent]>,
    ) -> Result<Vec<f64>> {
        let k = rules.iter().map(|rule| rule.k).max().unwrap_or(0) + usize::from(absences.is_some());
        let answer_len = self.voters.target.answer_len();
        check_dense_budget(queries.n_rows(), rules.len() * answer_len, "predict fewer rows at a time")?;
        let mut answers = memory::zeroed(queries.n_rows() * rules.len() * answer_len);
        let task = data.monitor().task("finding neighbours", queries.n_rows());
        self.index.fill(queries, Reach::Nearest(k), &task, &mut answers, || {
            let mut teller = Teller::new(&self.voters, &self.index, k);
            move |query, found, answers: &mut [f64]| {
                teller.read(found, absences.map(|absences| absences[query]));
                rules
                    .iter()
                    .zip(answers.chunks_mut(answer_len))
                    .for_each(|(&rule, answer)| teller.answer(rule, answer));
            }
        })?;
        Ok(answers)
    }

    /// Writes one row's answer, in buffers that the routine owns.
    pub fn row_routine(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        let mut searcher = self.index.searcher(Reach::Nearest(self.rule.k));
        let mut teller = Teller::new(&self.voters, &self.index, self.n_rows());
        move |row, answer| {
            self.space.check_row(row)?;
            let found = match self.index.matrix() {
                Matrix::Dense(_) => searcher.search(row.numbers()),
                Matrix::Sparse(_) => searcher.search_cells(row.non_zero()),
            };
            teller.read(found, None);
            teller.answer(self.rule, answer);
            Ok(())
        }
    }
}

fn check_row_count(data: &Dataset) -> Result<()> {
    let refusal = || format!("nearest neighbours take at most {} rows at a time", u32::MAX);
    u32::try_from(data.n_rows()).map(drop).map_err(|_| Error::new(ErrorKind::Limit, refusal()))
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} by {}", counted(self.rule.k, "nearest neighbour"), self.space.distance())?;
        if self.rule.weights == NeighborWeights::InverseDistance {
            f.write_str(", weighted by nearness,")?;
        }
        write!(
            f,
            " among {} of {}",
            counted(self.n_rows(), "row"),
            counted(self.inputs.n_columns(), "column")
        )
    }
}

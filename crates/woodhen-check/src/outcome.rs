//! A model's answers in one form for every role.

use woodhen_core::{
    AnyModel, Assigner, Assignments, Classification, ClassifierModel, ClusterModel, Column, Dataset,
    ErrorKind, RegressorModel, Result, TransformerModel, Value,
};

use crate::{Verdict, ensure, subject::TRAINING_ROWS};

/// Named columns of answers, with a cell for each row.
#[derive(Clone)]
pub struct Outcome(pub Vec<(String, Column)>);

const PREDICTED: &str = "the predicted class";

impl Outcome {
    /// A clustering with no rule for new rows answers with its first training rows instead.
    pub fn of(model: &AnyModel, data: &Dataset) -> Result<Self> {
        Ok(match model {
            AnyModel::Classifier(model) => Self::from(&model.classify(data)?),
            AnyModel::Regressor(model) => Self::from(&model.predict(data)?),
            AnyModel::Clusterer(model) => match model.assign(data) {
                Err(error) if error.kind() == ErrorKind::Unsupported => Self::partition(model.assignments()),
                assigned => Self::partition(&assigned?),
            },
            AnyModel::Transformer(model) => Self::of_table(&model.transform(data)?)?,
        })
    }

    pub fn of_table(output: &Dataset) -> Result<Self> {
        let column = |column: usize| Ok((output.names().get(column).into_owned(), output.column(column)?));
        // A hashing step makes a million columns.
        (0..output.n_columns().min(2048)).map(column).collect::<Result<_>>().map(Self)
    }

    /// Clusters are renumbered in order of appearance, since their numbers mean nothing.
    pub fn partition(assignments: &Assignments) -> Self {
        let clusters = &assignments.as_slice()[..assignments.len().min(TRAINING_ROWS)];
        let first_row = |cluster: usize| clusters.iter().position(|other| *other == Some(cluster));
        Self(vec![(
            "the cluster".into(),
            Column::categorical(clusters.iter().map(|cluster| first_row((*cluster)?))),
        )])
    }

    pub fn n_rows(&self) -> Option<usize> {
        self.0.first().map(|(_, cells)| cells.len())
    }

    pub fn row(&self, row: usize) -> Self {
        let cell = |cells: &Column| match cells.get(row) {
            Value::Number(number) => Column::numeric([number]),
            other => Column::categorical([other]),
        };
        Self(self.0.iter().map(|(name, cells)| (name.clone(), cell(cells))).collect())
    }

    /// Gives a classifier's answers the classes' old names and order back.
    pub fn renamed(mut self, old_name: impl Fn(&str) -> &'static str) -> Self {
        let Some((_, predicted)) = self.0.pop_if(|(name, _)| name == PREDICTED) else { return self };
        self.0.iter_mut().for_each(|(name, _)| *name = old_name(name).to_owned());
        self.0.sort_by(|a, b| a.0.cmp(&b.0));
        let predicted = predicted.into_categories();
        self.0
            .push((PREDICTED.into(), Column::categorical(predicted.iter().map(|name| name.map(&old_name)))));
        self
    }

    pub fn is_finite(&self) -> bool {
        self.0.iter().all(|(_, cells)| !matches!(cells, Column::Numeric(cells) if cells.iter().any(|cell| !cell.is_finite())))
    }

    /// Requires the same answers. With a tolerance, a class may differ where two are about as probable.
    pub fn matches(&self, expected: &Self, tolerance: f64) -> Verdict {
        let names = |outcome: &Self| outcome.0.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
        let (got, wanted) = (names(self), names(expected));
        ensure(got == wanted, format_args!("it answered with the columns {got:?}, not {wanted:?}"))?;
        ensure(self.n_rows() == expected.n_rows(), "it answered for another number of rows")?;
        for ((name, got), (_, wanted)) in self.0.iter().zip(&expected.0) {
            for (row, pair) in got.iter().zip(wanted.iter()).enumerate() {
                let agree = match pair {
                    (a, b) if a == b => true,
                    (Value::Number(a), Value::Number(b)) => (a - b).abs() / b.abs().max(1.0) <= tolerance,
                    (Value::Text(a), Value::Text(b)) if name == PREDICTED && tolerance > 0.0 => {
                        (expected.probability(a, row) - expected.probability(b, row)).abs() <= 2.0 * tolerance
                    }
                    _ => false,
                };
                ensure(agree, format_args!("for {name:?} in row {row} it gave {}, not {}", pair.0, pair.1))?;
            }
        }
        Ok(())
    }

    fn probability(&self, class: &str, row: usize) -> f64 {
        match self.0.iter().find(|(name, _)| name == class) {
            Some((_, Column::Numeric(cells))) => cells[row],
            _ => f64::NAN,
        }
    }
}

impl From<&Classification> for Outcome {
    fn from(answer: &Classification) -> Self {
        let probabilities = answer.probabilities();
        let columns = probabilities.columns().into_iter().map(|cells| Column::Numeric(cells.to_vec()));
        let predicted = (PREDICTED.to_owned(), Column::categorical(answer.labels().iter()));
        Self(probabilities.classes().iter().cloned().zip(columns).chain([predicted]).collect())
    }
}

impl From<&Vec<f64>> for Outcome {
    fn from(predicted: &Vec<f64>) -> Self {
        Self(vec![("the prediction".into(), Column::Numeric(predicted.clone()))])
    }
}

/// Whether the model answers for the rows that it is given, as a dendrogram does not.
pub fn answers_new_rows(model: &AnyModel, data: &Dataset) -> bool {
    !matches!(model, AnyModel::Clusterer(model) if model.assign(data).is_err_and(|error| error.kind() == ErrorKind::Unsupported))
}

//! Predicting one row at a time, with buffers that are reused.

mod adapter;
mod clusters;
mod row;

pub use adapter::RowAdapter;
pub(crate) use clusters::assign_as_table;
pub use clusters::{ClusterScorer, RowAssigner};
pub use row::Row;

use crate::{ClassifierModel, Error, RegressorModel, Result, Schema, TransformerModel, Value};

/// Takes a [`Row`] of the model's inputs, writes a probability for each class, and returns the index of
/// the predicted class.
pub type RowClassifier<'a> = Box<dyn FnMut(&Row, &mut [f64]) -> Result<usize> + Send + 'a>;

/// Takes a [`Row`] of the model's inputs and returns the index of the class that its [`RowClassifier`] would.
pub type RowLabeller<'a> = Box<dyn FnMut(&Row) -> Result<usize> + Send + 'a>;

/// Takes a [`Row`] of the model's inputs and returns its prediction.
pub type RowRegressor<'a> = Box<dyn FnMut(&Row) -> Result<f64> + Send + 'a>;

/// Takes a [`Row`] of the model's inputs, and sets the cells of a cleared output row.
pub type RowTransformer<'a> = Box<dyn FnMut(&Row, &mut Row) -> Result<()> + Send + 'a>;

/// Classifies one row at a time, from [`ClassifierModel::scorer`]. Give each thread its own.
///
/// A row has a [`Value`] for each of the model's [`inputs`](crate::Model::inputs), in their order.
/// Plain numbers will do if all are numeric.
pub struct ClassScorer<'a> {
    row: Row,
    classes: &'a [String],
    probabilities: Vec<f64>,
    routine: RowClassifier<'a>,
    labeller: Option<RowLabeller<'a>>,
}

impl<'a> ClassScorer<'a> {
    pub(crate) fn new(
        inputs: &Schema,
        classes: &'a [String],
        routine: RowClassifier<'a>,
        labeller: Option<RowLabeller<'a>>,
    ) -> Self {
        Self { row: Row::new(inputs), classes, probabilities: vec![0.0; classes.len()], routine, labeller }
    }

    /// The row's class, and its probability of each of the model's classes.
    pub fn classify<'v, V: Into<Value<'v>> + Copy>(&mut self, row: &[V]) -> Result<(&'a str, &[f64])> {
        self.row.fill(row)?;
        self.run()
    }

    /// Like [`classify`](Self::classify), for a row given as column positions and numbers, all others
    /// being zero.
    pub fn classify_sparse(&mut self, cells: &[(usize, f64)]) -> Result<(&'a str, &[f64])> {
        self.row.fill_sparse(cells)?;
        self.run()
    }

    /// The row's class.
    pub fn predict<'v, V: Into<Value<'v>> + Copy>(&mut self, row: &[V]) -> Result<&'a str> {
        self.row.fill(row)?;
        let Some(labeller) = &mut self.labeller else { return Ok(self.run()?.0) };
        Ok(self.classes.get(labeller(&self.row)?).ok_or_else(no_answer)?)
    }

    /// The row's probability of each of the model's classes.
    pub fn predict_proba<'v, V: Into<Value<'v>> + Copy>(&mut self, row: &[V]) -> Result<&[f64]> {
        Ok(self.classify(row)?.1)
    }

    #[inline]
    fn run(&mut self) -> Result<(&'a str, &[f64])> {
        let class = (self.routine)(&self.row, &mut self.probabilities)?;
        Ok((self.classes.get(class).ok_or_else(no_answer)?, &self.probabilities))
    }
}

/// Predicts a number for one row at a time, from [`RegressorModel::scorer`]. It takes rows as
/// [`ClassScorer`] does.
pub struct ValueScorer<'a> {
    row: Row,
    routine: RowRegressor<'a>,
}

impl<'a> ValueScorer<'a> {
    pub(crate) fn new(inputs: &Schema, routine: RowRegressor<'a>) -> Self {
        Self { row: Row::new(inputs), routine }
    }

    /// The row's prediction.
    pub fn predict<'v, V: Into<Value<'v>> + Copy>(&mut self, row: &[V]) -> Result<f64> {
        self.row.fill(row)?;
        (self.routine)(&self.row)
    }

    /// The prediction for a row given as column positions and numbers, all others being zero.
    pub fn predict_sparse(&mut self, cells: &[(usize, f64)]) -> Result<f64> {
        self.row.fill_sparse(cells)?;
        (self.routine)(&self.row)
    }
}

#[cold]
fn no_answer() -> Error {
    Error::data("the model did not give one answer for the row")
}

pub(crate) fn classify_as_table<M: ClassifierModel + ?Sized>(model: &M) -> RowClassifier<'_> {
    Box::new(|row, probabilities| {
        let answer = model.classify(&row.to_dataset()?)?;
        let computed = answer.probabilities().iter_rows().next().ok_or_else(no_answer)?;
        probabilities.iter_mut().zip(computed).for_each(|(out, probability)| *out = *probability);
        Ok(answer.labels().indices()[0] as usize)
    })
}

pub(crate) fn regress_as_table<M: RegressorModel + ?Sized>(model: &M) -> RowRegressor<'_> {
    Box::new(|row| model.predict(&row.to_dataset()?)?.first().copied().ok_or_else(no_answer))
}

pub(crate) fn transform_as_table<M: TransformerModel + ?Sized>(model: &M) -> RowTransformer<'_> {
    Box::new(|row, output| output.read(&model.transform(&row.to_dataset()?)?, 0))
}

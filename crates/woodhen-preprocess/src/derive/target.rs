//! Categories as the mean target of their rows.

use std::{fmt, sync::Arc};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Categorical, ColumnRef, Dataset, Dense, Error, ErrorKind, Features, KFold, Levels, Loadable,
    Model, Names, Registry, Result, RowTransformer, Saved, Schema, Split, Splitter, Training, Transformer,
    TransformerModel, Value, check_dense_budget,
    display::{Table, counted, number, quoted, write_notes},
    settings,
};
use woodhen_kernels::{memory, packed, weights::RowWeights};

use crate::{
    columns::categorical_columns,
    target::{Target, TargetKind, counted_rows},
};

const FOLDS: usize = 5;
const CURE: &str = "use fewer classes, or `OneHot`";

/// Replaces each unordered categorical column by the mean target of each category, shrunk towards the mean
/// of all rows. It suits columns with too many categories for `OneHot`.
///
/// A numeric target gives one column under the old name, and so do two classes: the share of the second.
/// More classes give a column `NAME_CLASS` for each. Missing is one more category, and an unseen category
/// gets the mean of all rows. What matters most is [`smoothing`](Self::smoothing).
///
/// A row's own target must not reach its encoding, or the next step would learn to trust it too much. So
/// `fit_transform`, which pipelines call, encodes each training row from the other [`folds`](Self::folds).
/// It therefore differs from `fit` followed by `transform`, which is for new rows.
///
/// It takes one pass over the rows for each fold, and keeps a number for each category and output column.
/// Micci-Barreca, "A preprocessing scheme for high-cardinality categorical attributes" (2001).
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::TargetEncode;
///
/// let homes = Dataset::from_columns([("town", Column::categorical(["Ayr", "Ayr", "Ely", "Ely"]))])?
///     .with_target_values([1.5, 2.5, 5.5, 6.5])?;
/// let model = TargetEncode::new().smoothing(2.0).fit(&homes)?;
/// assert_eq!((model.encoding("town", "Ayr")?, model.encoding("town", "Rye")?), (&[3.0][..], &[4.0][..]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "TargetEncoder", alias = "mean_encoding")]
pub struct TargetEncode {
    smoothing: f64,
    folds: Option<Arc<dyn Splitter>>,
    target: Option<TargetKind>,
}

impl Default for TargetEncode {
    fn default() -> Self {
        Self::new()
    }
}

impl TargetEncode {
    /// A smoothing of 10, and five stratified folds.
    pub fn new() -> Self {
        Self { smoothing: 10.0, folds: None, target: None }
    }

    /// How many average rows are added to each category.
    pub fn smoothing(self, smoothing: f64) -> Self {
        Self { smoothing, ..self }
    }

    /// Sets the folds for encoding the training rows. A row that is tested by several splits gets its
    /// encoding from the last, and one that is tested by none gets the mean of all rows.
    pub fn folds(self, splitter: impl Splitter + 'static) -> Self {
        Self { folds: Some(Arc::new(splitter)), ..self }
    }

    /// Says how to read the target, in place of the rule of [`TargetKind`].
    pub fn target(self, kind: TargetKind) -> Self {
        Self { target: Some(kind), ..self }
    }

    fn learn(&self, data: &Dataset) -> Result<(TargetEncodeModel, Dataset, Target)> {
        settings::non_negative("TargetEncode::smoothing", self.smoothing)?;
        let Training { data, inputs, .. } = counted_rows(data)?;
        let target = Target::of(&data, self.target)?;
        let all = Sample::new(&data, &target, self.smoothing, Vec::from_iter(0..data.n_rows()));
        let columns: Vec<usize> = categorical_columns(&inputs).map(|(column, _)| column).collect();
        let table = |&column: &usize| all.table(&data.column(column)?.into_categories());
        let tables = columns.par_iter().map(table).collect::<Result<_>>()?;
        let classes =
            if let Target::Classes(labels) = &target { Some(labels.levels().clone()) } else { None };
        let model = TargetEncodeModel { inputs, classes, overall: all.overall, tables };
        Ok((model, data, target))
    }

    fn splits(&self, data: &Dataset) -> Result<Vec<Split>> {
        let units = data.groups().map_or(data.n_rows(), |groups| groups.clone().compacted().levels().len());
        Ok(match &self.folds {
            Some(splitter) => splitter.split(data)?.splits().to_vec(),
            None if units < 2 => Vec::new(),
            None => KFold::stratified(FOLDS.min(units)).split(data)?.splits().to_vec(),
        })
    }
}

impl Transformer for TargetEncode {
    type Model = TargetEncodeModel;

    fn fit(&self, data: &Dataset) -> Result<TargetEncodeModel> {
        Ok(self.learn(data)?.0)
    }

    fn fit_and_transform(&self, data: &Dataset) -> Result<(TargetEncodeModel, Dataset)> {
        let (model, training, target) = self.learn(data)?;
        let (data, width) = (model.inputs.align(data)?, model.overall.len());
        // The other rows taught the model nothing, so they are encoded as new ones are.
        let places: Vec<usize> = data.labelled_positions().collect();
        let mut encoded = model.encode(&data)?;
        let mut columns = Vec::new();
        for ((column, _), numbers) in categorical_columns(&model.inputs).zip(&mut encoded) {
            places.iter().for_each(|row| numbers[row * width..][..width].copy_from_slice(&model.overall));
            columns.push(training.column(column)?.into_categories());
        }
        let splits = if columns.is_empty() { Vec::new() } else { self.splits(&training)? };
        let task = data.monitor().task("target encoding", splits.len());
        for split in splits {
            let others = Sample::new(&training, &target, self.smoothing, split.train(training.n_rows()));
            encoded.par_iter_mut().zip(&columns).try_for_each(|(numbers, cells)| {
                let table = others.table(cells)?;
                for &row in split.test() {
                    let encoding = table.of(cells.codes()[row], &others.overall);
                    numbers[places[row] * width..][..width].copy_from_slice(encoding);
                }
                data.monitor().check()
            })?;
            task.advance(1)?;
        }
        let transformed = model.assemble(&data, encoded)?;
        Ok((model, transformed))
    }

    fn same_as(&self, other: &Self) -> bool {
        let folds = |step: &Self| step.folds.as_ref().map(|folds| Arc::as_ptr(folds).cast::<()>());
        (self.smoothing, self.target, folds(self)) == (other.smoothing, other.target, folds(other))
    }
}

/// Two classes need only the share of the second.
fn n_outputs(n_classes: usize) -> usize {
    if n_classes > 2 { n_classes } else { 1 }
}

/// The rows that encodings are learned from.
struct Sample<'a> {
    target: &'a Target,
    weights: Option<&'a [f64]>,
    smoothing: f64,
    rows: Vec<usize>,
    /// Their mean of each output.
    overall: Vec<f64>,
}

impl<'a> Sample<'a> {
    fn new(data: &'a Dataset, target: &'a Target, smoothing: f64, rows: Vec<usize>) -> Self {
        let width = if let Target::Classes(labels) = target { n_outputs(labels.classes().len()) } else { 1 };
        let mut sample = Self { target, weights: data.weights(), smoothing, rows, overall: vec![0.0; width] };
        let total: f64 = sample.rows.iter().map(|&row| sample.weight(row)).sum();
        let mut overall = vec![0.0; width];
        sample.rows.iter().for_each(|&row| sample.add(row, sample.weight(row) / total, &mut overall));
        sample.overall = overall;
        sample
    }

    #[inline]
    fn weight(&self, row: usize) -> f64 {
        self.weights.of_row(row)
    }

    #[inline]
    fn add(&self, row: usize, weight: f64, sums: &mut [f64]) {
        match (self.target, sums) {
            (Target::Numbers(values), sums) => sums[0] += weight * values[row],
            (Target::Classes(labels), [second]) => *second += weight * f64::from(labels.indices()[row]),
            (Target::Classes(labels), sums) => sums[labels.indices()[row] as usize] += weight,
        }
    }

    fn table(&self, cells: &Categorical) -> Result<Encodings> {
        let (missing, width) = (cells.levels().len(), self.overall.len());
        check_dense_budget(missing + 1, width, CURE)?;
        let (mut totals, mut means) = (vec![0.0; missing + 1], vec![0.0; (missing + 1) * width]);
        for &row in &self.rows {
            let level = missing.min(cells.codes()[row] as usize);
            totals[level] += self.weight(row);
            self.add(row, self.weight(row), &mut means[level * width..][..width]);
        }
        for (means, &total) in means.chunks_exact_mut(width).zip(&totals) {
            for (mean, &overall) in means.iter_mut().zip(&self.overall) {
                *mean = if total > 0.0 {
                    (*mean + self.smoothing * overall) / (total + self.smoothing)
                } else {
                    overall
                };
            }
        }
        if means.iter().all(|mean| mean.is_finite()) {
            return Ok(Encodings(means));
        }
        Err(Error::new(
            ErrorKind::Limit,
            "the targets overflow an f64 when they are added; use a larger unit",
        ))
    }
}

/// The outputs of each training category, then those of a missing cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Encodings(#[serde(with = "packed")] Vec<f64>);

impl Encodings {
    #[inline]
    fn of<'a>(&'a self, code: u32, overall: &'a [f64]) -> &'a [f64] {
        let (known, missing) = self.0.split_at(self.0.len() - overall.len());
        let start = (code as usize).saturating_mul(overall.len());
        match code {
            Categorical::MISSING => missing,
            _ if start < known.len() => &known[start..][..overall.len()],
            _ => overall,
        }
    }
}

/// A fitted [`TargetEncode`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetEncodeModel {
    inputs: Schema,
    classes: Option<Levels>,
    #[serde(with = "packed")]
    overall: Vec<f64>,
    /// One for each unordered categorical column.
    tables: Vec<Encodings>,
}

impl TargetEncodeModel {
    /// What a category of a column becomes: one number, or one for each of more than two classes.
    pub fn encoding<'v>(
        &self,
        column: impl Into<ColumnRef>,
        category: impl Into<Value<'v>>,
    ) -> Result<&[f64]> {
        let column = self.inputs.names().position(column)?;
        let Some(((_, levels), table)) = self.encoded().find(|entry| entry.0.0 == column) else {
            return Err(self.inputs.wrong_kind(column, "it is not encoded"));
        };
        let code = match category.into() {
            Value::Missing => Categorical::MISSING,
            category => levels.find(&category.to_string()).unwrap_or(levels.len()) as u32,
        };
        Ok(table.of(code, &self.overall))
    }

    fn encoded(&self) -> impl Iterator<Item = ((usize, &Levels), &Encodings)> {
        categorical_columns(&self.inputs).zip(&self.tables)
    }

    /// The outputs of each categorical column of an aligned table, row after row.
    fn encode(&self, data: &Dataset) -> Result<Vec<Vec<f64>>> {
        if self.overall.len() > 1 {
            check_dense_budget(data.n_rows(), self.overall.len() * self.tables.len(), CURE)?;
        }
        let encode = |&((column, _), table): &((usize, _), &Encodings)| {
            let (cells, mut numbers) =
                (data.column(column)?, memory::with_capacity(data.n_rows() * self.overall.len()));
            cells
                .into_categories()
                .codes()
                .iter()
                .for_each(|&code| numbers.extend(table.of(code, &self.overall)));
            data.monitor().check().map(|()| numbers)
        };
        Vec::from_iter(self.encoded()).par_iter().map(encode).collect()
    }

    fn assemble(&self, data: &Dataset, encoded: Vec<Vec<f64>>) -> Result<Dataset> {
        let (mut features, mut next) = (Features::new(), 0);
        for ((column, _), numbers) in categorical_columns(&self.inputs).zip(encoded) {
            let name = self.inputs.names().get(column);
            let names = match &self.classes {
                Some(classes) if classes.len() > 2 => {
                    Names::new(classes.iter().map(|class| format!("{name}_{class}")))
                }
                _ => Names::new([name]),
            };
            features
                .keep(data, next..column)
                .push_block(names, Dense::new(numbers, data.n_rows(), self.overall.len()));
            next = column + 1;
        }
        features.keep(data, next..data.n_columns());
        data.with_features(features)
    }
}

impl Model for TargetEncodeModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for TargetEncodeModel {
    const TAG: &'static str = "woodhen.target_encode";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let width = model.classes.as_ref().map_or(1, |classes| n_outputs(classes.len()));
        let fits = model.overall.len() == width
            && model.tables.len() == categorical_columns(&model.inputs).count()
            && model.encoded().all(|((_, levels), table)| table.0.len() == (levels.len() + 1) * width);
        saved.require(fits, "an encoding for each category")?;
        Ok(AnyModel::transformer(model))
    }
}

impl TransformerModel for TargetEncodeModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs.align(data)?;
        self.assemble(&data, self.encode(&data)?)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        Box::new(|row, output| {
            let (mut next, mut start) = (0, 0);
            for ((column, _), table) in self.encoded() {
                output.copy_from(row, next..column, start)?;
                start += column - next;
                let number = row.numbers()[column];
                let code = if number.is_nan() { Categorical::MISSING } else { number as u32 };
                output.set_numbers(start, table.of(code, &self.overall).iter().copied())?;
                (next, start) = (column + 1, start + self.overall.len());
            }
            output.copy_from(row, next..self.inputs.n_columns(), start)
        })
    }
}

impl fmt::Display for TargetEncodeModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        let outputs: Vec<String> = match self.classes.as_deref() {
            Some([_, second]) => vec![format!("share of {}", quoted(second))],
            Some(classes @ [_, _, _, ..]) => classes.iter().take(SHOWN).cloned().collect(),
            _ => vec!["mean target".into()],
        };
        let line = |name: String, numbers: &[f64]| -> Vec<String> {
            [name].into_iter().chain(numbers.iter().take(SHOWN).copied().map(number)).collect()
        };
        let mut table = Table::new(["category".into()].into_iter().chain(outputs));
        table.row(line("(all rows)".into(), &self.overall));
        let categories = self.encoded().flat_map(|((column, levels), encodings)| {
            levels.iter().zip(encodings.0.chunks_exact(self.overall.len())).map(move |entry| (column, entry))
        });
        table.rows(Vec::from_iter(categories).into_iter().map(|(column, (level, numbers))| {
            line(format!("{} = {level}", self.inputs.names().get(column)), numbers)
        }));
        write!(f, "TargetEncode: {}\n{table}", counted(self.tables.len(), "categorical column"))?;
        write_notes(f, &self.notes())
    }
}

//! Support vector classification.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassScores, ClassWeights, Classification, Classifier, ClassifierModel, Dataset, Error, ErrorKind,
    Labels, Levels, Matrix, Model, Note, Result, RowClassifier, RowLabeller, Schema, Sparse, Training,
    display::{number, quoted, write_notes},
    ndarray::{Array1, Array2, ArrayView2},
    trial::{self, Trial},
};
use woodhen_kernels::{packed, scoring::Affine, svm::Kernel};

use super::{
    decision::Scheme,
    machines::Machines,
    options::{Options, Shape, Solved, shared_settings},
    problem::Problem,
    sharing,
};
use crate::{saving::saved_whole, scoring};

/// A kernel needs a machine for each pair of classes.
const MAX_PAIRED_CLASSES: usize = 500;

/// A support vector machine: the widest margin between classes, with a cost for rows inside it.
///
/// It minimises `½ |w|² + C Σ weight × max(0, 1 - y (w·φ(x) + b))`, with the bias `b` unpenalised. With
/// more than two classes, a kernel gets one machine for each pair and they vote; [`linear`](Self::linear)
/// gets one for each class against the rest, and the highest decision value wins.
///
/// The settings that matter most are [`c`](Self::c) and [`gamma`](Self::gamma). Standardise the columns first.
///
/// With a kernel, time grows as rows × support vectors × columns, and memory is the cache and one or two
/// copies of the data. Without one, both grow in proportion to the data.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::svm::Svm;
///
/// let rows = [[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [1.0, 0.0]];
/// let data = Dataset::from_rows(rows)?.with_labels(["same", "same", "odd", "odd"])?;
/// let model = Svm::rbf().c(10.0).fit(&data)?;
/// assert_eq!(model.predict(&Dataset::from_rows([[0.9, 0.1]])?)?, ["odd"]);
/// assert_eq!(model.support_rows(), [0, 1, 2, 3]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Cortes and Vapnik, "Support-vector networks", 1995.
#[derive(Clone, Debug, PartialEq)]
pub struct Svm {
    options: Options,
    class_weights: ClassWeights,
}

impl Svm {
    fn with(shape: Shape) -> Self {
        Self { options: Options::new(shape), class_weights: ClassWeights::Equal }
    }

    shared_settings!();

    /// Multiplies each row's weight by its class's.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }

    /// A model whose machines are those of each of `costs` in turn.
    fn fit_costs(&self, costs: &[f64], data: &Dataset) -> Result<(SvmModel, Solved)> {
        self.options.check("Svm")?;
        let Training { data: kept, inputs, target } =
            Training::labelled(data)?.with_class_weights(&self.class_weights)?;
        let (classes, labels) = (target.levels().clone(), target.indices());
        let scheme = if self.options.shape == Shape::Linear && classes.len() > 2 {
            Scheme::Rest
        } else {
            Scheme::Pairs
        };
        if classes.len() < 2 {
            let only = quoted(&classes[0]);
            return Err(Error::data(format!(
                "every training row has the class {only}; give `Svm` two classes or more"
            )));
        }
        if scheme == Scheme::Pairs && classes.len() > MAX_PAIRED_CLASSES {
            let size = format!(
                "the target has {} classes, over a kernel's limit of {MAX_PAIRED_CLASSES}",
                classes.len()
            );
            return Err(Error::new(
                ErrorKind::Limit,
                format!("{size}; use `Svm::linear()`, or `Svr` for a quantity"),
            ));
        }
        let (sides, members) = (scheme.sides(classes.len()), target.rows_by_class());
        let solved = self.options.solve(costs, &kept, sides.len(), |machine| {
            let (negative, positive) = sides[machine];
            let rows = match negative {
                Some(negative) if classes.len() > 2 => [&members[negative][..], &members[positive]].concat(),
                _ => (0..labels.len()).collect(),
            };
            Problem::classification(rows, kept.weights(), |row| labels[row] as usize == positive)
        })?;
        let slopes = solved.solutions.iter().map(|solution| solution.slope).collect();
        let notes = sharing::notes(&solved.solutions);
        Ok((
            SvmModel {
                inputs,
                classes,
                scheme,
                c: self.options.c.unwrap_or(1.0),
                machines: Machines::new(&solved, data),
                notes,
                slopes,
            },
            solved,
        ))
    }

    /// Tries candidates that differ only in `C`, with one kernel for training and one for testing.
    fn try_costs(alike: &[&Self], train: &Dataset, test: &Dataset) -> Result<Vec<Trial<Classification>>> {
        let costs: Vec<f64> = alike.iter().map(|candidate| candidate.options.c.unwrap_or(1.0)).collect();
        let (stacked, solved) = alike[0].fit_costs(&costs, train)?;
        sharing::trials(&stacked, &solved.solutions, test, stacked.classify_each(test)?)
    }
}

impl Default for Svm {
    /// The RBF kernel.
    fn default() -> Self {
        Self::rbf()
    }
}

impl Classifier for Svm {
    type Model = SvmModel;

    fn fit(&self, data: &Dataset) -> Result<SvmModel> {
        self.fit_costs(&[self.options.c.unwrap_or(1.0)], data).map(|fitted| fitted.0)
    }

    fn try_each(candidates: &[&Self], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<Classification>>> {
        let alike =
            |a: &&Self, b: &&Self| a.options.shares_kernel(&b.options) && a.class_weights == b.class_weights;
        trial::by_group(candidates, alike, |alike| {
            sharing::together_or_apart(alike, |alike| Self::try_costs(alike, train, test))
        })
    }
}

/// A fitted [`Svm`]: one or more two-class machines, in the order of [`sides`](Self::sides).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct SvmModel {
    inputs: Schema,
    classes: Levels,
    scheme: Scheme,
    c: f64,
    machines: Machines,
    notes: Vec<Note>,
    #[serde(with = "packed")]
    slopes: Vec<f64>,
}

impl SvmModel {
    /// For each machine, the class on its negative side (`None` for all the others) and the class on its
    /// positive side. With two classes there is one machine, positive for the second.
    pub fn sides(&self) -> Vec<(Option<&str>, &str)> {
        let name = |class: usize| self.classes[class].as_str();
        self.scheme
            .sides(self.classes.len())
            .into_iter()
            .map(|(negative, positive)| (negative.map(name), name(positive)))
            .collect()
    }

    /// A row for each row of `data` and a column for each machine. The boundary is at 0, and the edges of
    /// the margin are at -1 and 1.
    pub fn decision_values(&self, data: &Dataset) -> Result<Array2<f64>> {
        let count = self.machines.len();
        let values = self.machines.values(&self.inputs, data)?;
        Ok(Array2::from_shape_vec((values.len() / count, count), values).expect("whole rows"))
    }

    /// The kernel, with the gamma that was used, or `None` if the model is linear.
    pub fn kernel(&self) -> Option<Kernel> {
        self.machines.kernel()
    }

    /// The ascending positions, in the table given to `fit`, of the support vectors of any machine.
    pub fn support_rows(&self) -> &[usize] {
        &self.machines.support_rows
    }

    /// The cells of the [`support_rows`](Self::support_rows). A linear model keeps no copy of them.
    pub fn support_vectors(&self) -> Option<&Matrix> {
        self.machines.expansion().map(|expansion| expansion.1)
    }

    /// The signed multipliers, with a row for each of the [`support_vectors`](Self::support_vectors) and
    /// a column for each machine.
    pub fn dual_coefficients(&self) -> Option<&Sparse> {
        self.machines.expansion().map(|expansion| expansion.2)
    }

    /// If the model is linear, a row for each machine and a column for each input.
    pub fn coefficients(&self) -> Option<ArrayView2<'_, f64>> {
        self.machines.weights()
    }

    /// If the model is linear, the distance `2 / |w|` between the edges of each machine's margin.
    pub fn margins(&self) -> Option<Vec<f64>> {
        Some(
            self.coefficients()?
                .rows()
                .into_iter()
                .map(|weights| 2.0 / weights.dot(&weights).sqrt())
                .collect(),
        )
    }

    /// Each machine's constant term. LIBSVM's `rho` is its negative.
    #[doc(alias = "biases")]
    pub fn intercepts(&self) -> Array1<f64> {
        self.machines.biases.clone().into()
    }

    /// Each machine's optimal objective. LIBSVM prints its negative.
    pub fn objectives(&self) -> &[f64] {
        &self.machines.objectives
    }

    fn is_consistent(&self) -> bool {
        let count = self.scheme.n_machines(self.classes.len().max(1));
        self.classes.len() >= 2
            && self.slopes.len() == count
            && self.machines.is_consistent(count, self.inputs.n_columns())
    }

    /// The linear functions, if a row's class is the one of highest decision value.
    fn scoring_planes(&self) -> Option<&Affine> {
        self.machines.planes().filter(|_| self.scheme == Scheme::Rest || self.classes.len() == 2)
    }

    /// One classification for each whole set of machines.
    fn classify_each(&self, data: &Dataset) -> Result<Vec<Classification>> {
        let n_classes = self.classes.len();
        let (count, width) = (self.scheme.n_machines(n_classes), 2 * n_classes + 1);
        let sets = self.machines.len() / count;
        let answers = self.machines.map_rows(&self.inputs, data, sets * width, |values, out| {
            for ((values, slopes), out) in
                values.chunks_mut(count).zip(self.slopes.chunks(count)).zip(out.chunks_mut(width))
            {
                let (probabilities, scores) = out[1..].split_at_mut(n_classes);
                out[0] = self.scheme.decide(values, slopes, probabilities, scores) as f64;
            }
        })?;
        let classification = |set: usize| {
            let rows = answers.chunks_exact(width).skip(set).step_by(sets);
            let columns =
                |first: usize| rows.clone().flat_map(|row| &row[first..][..n_classes]).copied().collect();
            let probabilities = ClassScores::from_rows(self.classes.clone(), columns(1))?;
            Classification::with_labels(probabilities, rows.clone().map(|row| row[0] as u32).collect())?
                .with_scores(columns(1 + n_classes))
        };
        (0..sets).map(classification).collect()
    }
}

impl ClassifierModel for SvmModel {
    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        Ok(self.classify_each(data)?.swap_remove(0))
    }

    fn predict(&self, data: &Dataset) -> Result<Labels> {
        match self.scoring_planes() {
            Some(planes) => Labels::new(
                self.classes.clone(),
                scoring::affine_scores(planes, self.classes.len(), &self.inputs, data)?,
            ),
            None => self.classify(data).map(Classification::into_labels),
        }
    }

    fn row_labeller(&self) -> Option<RowLabeller<'_>> {
        let planes = self.scoring_planes()?;
        Some(scoring::row_labeller(self.classes.len(), |row, scores| {
            scoring::affine_row(planes, row, scores)
        }))
    }

    fn row_classifier(&self) -> RowClassifier<'_> {
        let mut routine = self.machines.row_routine();
        let (mut values, mut scores) = (vec![0.0; self.machines.len()], vec![0.0; self.classes.len()]);
        Box::new(move |row, probabilities| {
            routine(row, &mut values)?;
            Ok(self.scheme.decide(&mut values, &self.slopes, probabilities, &mut scores))
        })
    }
}

saved_whole!(SvmModel, classifier, "woodhen.svm");

impl fmt::Display for SvmModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Support vector machine: C {}, ", number(self.c))?;
        let heading = |(negative, positive): (Option<&str>, &str)| {
            format!("{positive} vs {}", negative.unwrap_or("rest"))
        };
        self.machines.describe(
            f,
            &self.inputs,
            &self.sides().into_iter().map(heading).collect::<Vec<_>>(),
        )?;
        if let Some([margin]) = self.margins().as_deref() {
            write!(f, "\nMargin: {}", number(*margin))?;
        }
        write_notes(f, &self.notes())
    }
}

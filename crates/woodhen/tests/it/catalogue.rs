//! One small model of every saveable type.

use std::sync::LazyLock;

use woodhen::{AnyModel, Result, prelude::*};

pub struct Entry {
    pub name: &'static str,
    pub model: AnyModel,
    /// Rows that it has not seen.
    pub queries: Dataset,
}

/// Penguins with a column of each kind and some missing cells, every `step`-th row from `first`.
fn birds(first: usize, step: usize) -> Result<Dataset> {
    let all = woodhen::io::datasets::penguins();
    let columns = all.select_columns(["island", "bill_length_mm", "bill_depth_mm", "sex"])?;
    let birds = columns.select_rows((first..all.n_rows()).step_by(step))?;
    let islands = birds.column("island")?;
    let remarks = Column::text(islands.iter().map(|island| format!("Seen on {island} island")));
    birds.with_column("remark", remarks)?.with_ordinal("sex", ["female", "male"])
}

fn flowers(first: usize, step: usize) -> Result<Dataset> {
    woodhen::io::datasets::iris().select_rows((first..150).step_by(step))
}

pub fn build() -> Result<Vec<Entry>> {
    let numeric = (flowers(0, 5)?, flowers(1, 29)?);
    let texts = (birds(3, 11)?, birds(0, 67)?);
    let mixed = (texts.0.drop_columns(["remark"])?, texts.1.drop_columns(["remark"])?);
    let widths = (numeric.0.clone().with_target(3)?, numeric.1.clone().with_target(3)?);
    let bayes = NaiveBayes::new;
    let mut entries = Vec::new();
    macro_rules! add {
        ($role:ident on $tables:ident: $($name:literal => $settings:expr,)*) => {$(
            let model = AnyModel::$role($settings.fit(&$tables.0)?);
            entries.push(Entry { name: $name, model, queries: $tables.1.clone() });
        )*};
    }
    add! { classifier on mixed:
        "knn-gower" => Knn::new(3).distance(Distance::Gower),
        "decision-tree" => DecisionTree::new(),
        "random-forest" => RandomForest::new().trees(3).out_of_bag(true),
        "gradient-boosting" => GradientBoosting::new().rounds(3),
        "naive-bayes" => bayes(),
        "majority-class" => MajorityClass::new(),
        "voting" => Voting::new([bayes().boxed(), DecisionTree::new().boxed()]),
        "bagging" => Bagging::new(bayes()).members(2).column_share(0.5),
    }
    add! { classifier on texts:
        "prepared-linear-svm" => Pipeline::new(Prepare::new()).then(Svm::linear()),
        "hashed-multinomial-bayes" => Pipeline::new(WordCounts::new().hashed(16)).then(NaiveBayes::multinomial()),
    }
    add! { classifier on numeric:
        "knn" => Knn::new(3),
        "svm" => Svm::rbf(),
        "lda" => Lda::new(),
        "qda" => Qda::new(),
        "logistic-regression" => LogisticRegression::new(),
        "mlp" => Mlp::new([4]).epochs(5),
        "search" => GridSearch::new([0, 1, 3].map(Knn::new)),
        "platt" => Calibrated::platt(bayes()),
        "isotonic" => Calibrated::isotonic(bayes()),
        "tuned-threshold" => TunedThreshold::new(bayes(), "virginica", Accuracy),
        "conformal" => Conformal::new(bayes(), 0.8),
    }
    add! { regressor on widths:
        "knn-regressor" => KnnRegressor::new(3),
        "decision-tree-regressor" => DecisionTreeRegressor::new(),
        "random-forest-regressor" => RandomForestRegressor::new().trees(3),
        "gradient-boosting-regressor" => GradientBoostingRegressor::new().rounds(3),
        "svr" => Svr::rbf(),
        "linear-svr" => Svr::linear(),
        "ridge" => Ridge::new(1.0),
        "mlp-regressor" => MlpRegressor::new([4]).epochs(5),
        "mean-value" => MeanValue::new(),
    }
    add! { clusterer on numeric:
        "k-means" => KMeans::new(3),
        "k-medoids" => KMedoids::new(3),
        "gaussian-mixture" => GaussianMixture::new(2),
        "hierarchical" => Hierarchical::new(Linkage::Average).clusters(3),
        "dbscan" => Dbscan::new(1.0).min_points(3),
        "chosen-clusters" => ChooseClusters::by_silhouette(2..=3, KMeans::new),
    }
    add! { transformer on mixed:
        "impute" => Impute::mean().flags(true),
        "one-hot" => OneHot::new(),
        "scaler-on-columns" => RobustScale::new().on(["bill_length_mm"]),
        "discretize" => Discretize::mdl(),
        "ordinal-encode" => OrdinalEncode::new().order("island", ["Dream", "Biscoe", "Torgersen"]),
        "target-encode" => TargetEncode::new(),
        "select-columns" => SelectColumns::drop(["island"]),
        "feature-filter" => FeatureFilter::chi_squared().keep(2),
        "forward-selection" => ForwardSelection::new(bayes()).keep(2),
    }
    add! { transformer on numeric:
        "unit-length" => UnitLength::new(),
        "polynomial" => Polynomial::degree(2),
        "log" => Log::natural(),
        "pca" => Pca::new(2).whiten(true),
        "truncated-svd" => TruncatedSvd::new(2),
        "nmf" => Nmf::new(2),
        "lda-projection" => LdaProjection::new(),
    }
    Ok(entries)
}

pub static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| build().unwrap());

/// Every answer of a model, cell by cell.
pub fn answers(model: &AnyModel, queries: &Dataset) -> Result<Vec<serde_json::Value>> {
    Ok(match model {
        AnyModel::Classifier(model) => {
            let answer = model.classify(queries)?;
            answer
                .labels()
                .iter()
                .map(Into::into)
                .chain(answer.probabilities().iter().map(|&share| share.into()))
                .collect()
        }
        AnyModel::Regressor(model) => model.predict(queries)?.into_iter().map(Into::into).collect(),
        AnyModel::Clusterer(model) => {
            let assigned = model.assign(queries).ok();
            model
                .assignments()
                .iter()
                .chain(assigned.iter().flat_map(Assignments::iter))
                .map(Into::into)
                .collect()
        }
        AnyModel::Transformer(model) => {
            let (output, mut cells) = (model.transform(queries)?, Vec::new());
            for (column, name) in output.names().iter().enumerate() {
                cells.push(name.into());
                cells.extend(output.column(column)?.iter().map(|cell| match cell {
                    Value::Number(number) => number.into(),
                    other => serde_json::Value::from(other.to_string()),
                }));
            }
            cells
        }
    })
}

/// Seeded numbers from 0 to 1, whose rows take `n_classes` whole-number targets in turn.
pub fn noise(n_rows: usize, n_columns: usize, n_classes: usize) -> Dataset {
    let mut stream = woodhen::random::stream(0, 0);
    let cells = Vec::from_iter((0..n_rows * n_columns).map(|_| rand::Rng::random::<f64>(&mut stream)));
    let targets = (0..n_rows).map(|row| (row % n_classes) as f64);
    Dataset::from_row_major(n_columns, cells).unwrap().with_target_values(targets).unwrap()
}

/// The same table, stored as sparse.
pub fn as_sparse(data: &Dataset) -> Dataset {
    let (n_rows, width) = (data.n_rows(), data.n_columns());
    let (starts, columns) =
        ((0..=n_rows).map(|row| row * width), (0..width as u32).cycle().take(n_rows * width));
    let cells = data.to_array().unwrap().into_iter().collect();
    let sparse = Dataset::from_csr(width, starts.collect(), columns.collect(), cells).unwrap();
    sparse.with_target_column("target", data.target().unwrap().clone()).unwrap()
}

//! Multilayer perceptrons.

use woodhen_check::{Law, Laws, assert_close};
use woodhen_core::{
    Classifier, ClassifierModel, Dataset, ErrorKind, Model, Note, Regressor, RegressorModel,
    ndarray::{Array2, ArrayView1},
};
use woodhen_kernels::simd::Level;
use woodhen_supervised::{mlp::Layer, prelude::*};

use crate::reference::{column, labelled, laws, numbers, table, weighted};

fn network_laws() -> Laws {
    laws()
        .tolerance(1e-4)
        .except(Law::WeightsAsRepetition, "shuffled batches honour weights in expectation")
        .except(Law::ClassOrder, "each class's first weights are drawn in turn")
}

#[test]
fn obey_the_laws() {
    network_laws().check_classifier(&Mlp::new([8]).epochs(15).learning_rate(0.02)).unwrap();
    network_laws()
        .check_regressor(&MlpRegressor::new([8, 4]).activation(Activation::Tanh).epochs(15).momentum(0.9))
        .unwrap();
}

#[test]
fn threads_share_a_large_step_without_changing_a_bit() {
    let (data, mlp) = (weighted(labelled(table("x"))), Mlp::new([300, 300]).batch_size(50).epochs(2));
    let bytes = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| mlp.fit(&data)).unwrap().to_bytes().unwrap()
    };
    assert!(bytes(1) == bytes(2) && bytes(1) == bytes(7));
}

const L2: f64 = 0.1;

/// The objective by its definition, in `f64`.
fn objective(
    layers: &[Layer],
    activation: Activation,
    loss: &dyn Fn(usize, ArrayView1<'_, f64>) -> f64,
) -> f64 {
    let mut signals: Array2<f64> = table("x").to_array().unwrap();
    for (at, layer) in layers.iter().enumerate() {
        signals = signals.dot(&layer.weights) + &layer.biases;
        signals.mapv_inplace(|sum| match activation {
            _ if at + 1 == layers.len() => sum,
            Activation::Relu => sum.max(0.0),
            Activation::Tanh => sum.tanh(),
            Activation::Logistic => 1.0 / (1.0 + (-sum).exp()),
        });
    }
    let weights = numbers("weights");
    let total: f64 =
        signals.rows().into_iter().enumerate().map(|(row, out)| weights[row] * loss(row, out)).sum();
    total / weights.iter().sum::<f64>()
        + 0.5 * L2 * layers.iter().map(|layer| layer.weights.pow2().sum()).sum::<f64>()
}

fn entries(layers: &mut [Layer]) -> impl Iterator<Item = &mut f64> {
    layers.iter_mut().flat_map(|layer| layer.weights.iter_mut().chain(&mut layer.biases))
}

/// One plain step at each of two rates shows both the first weights and their gradient.
fn check_gradient(
    activation: Activation,
    step: impl Fn(f64) -> Vec<Layer> + Sync,
    loss: &dyn Fn(usize, ArrayView1<'_, f64>) -> f64,
) {
    let mut differences = Vec::new();
    for level in Level::available() {
        let (mut start, mut further) = level.install(|| (step(0.5), step(1.0)));
        let gradient: Vec<f64> =
            entries(&mut start).zip(entries(&mut further)).map(|(a, b)| 2.0 * (*a - *b)).collect();
        entries(&mut start).zip(&gradient).for_each(|(entry, slope)| *entry += 0.5 * slope);
        let moved = |at: usize, by: f64| {
            let mut layers = start.clone();
            *entries(&mut layers).nth(at).unwrap() += by;
            objective(&layers, activation, loss)
        };
        if differences.is_empty() {
            differences.extend((0..gradient.len()).map(|at| (moved(at, 1e-7) - moved(at, -1e-7)) / 2e-7));
        }
        assert_close(&gradient, &differences, 2e-5);
    }
}

#[test]
fn gradients_agree_with_finite_differences() {
    let (classes, values) = (numbers("classes"), numbers("values"));
    let data = weighted(labelled(table("x")));
    for activation in [Activation::Relu, Activation::Tanh, Activation::Logistic] {
        let mlp = Mlp::new([4, 3])
            .activation(activation)
            .standardize(false)
            .momentum(0.0)
            .l2(L2)
            .batch_size(60)
            .epochs(1);
        let step = |rate| mlp.clone().learning_rate(rate).fit(&data).unwrap().layers();
        check_gradient(activation, step, &|row, out| out.exp().sum().ln() - out[classes[row] as usize]);
    }
    let data = data.with_target_values(values.clone()).unwrap();
    let mlp = MlpRegressor::new([4]).standardize(false).momentum(0.0).l2(L2).batch_size(60).epochs(1);
    let (mean, unit) = mlp.fit(&data).unwrap().target_scaling();
    let step = |rate| mlp.clone().learning_rate(rate).fit(&data).unwrap().layers();
    check_gradient(Activation::Relu, step, &|row, out| 0.5 * (out[0] - (values[row] - mean) / unit).powi(2));
}

#[test]
fn the_first_step_of_adam_moves_each_weight_by_the_rate() {
    let mlp = Mlp::new([3]).activation(Activation::Tanh).batch_size(60).epochs(1);
    let step = |rate| mlp.clone().learning_rate(rate).fit(&labelled(table("x"))).unwrap().layers();
    let moves: Vec<f64> =
        entries(&mut step(0.1)).zip(entries(&mut step(0.3))).map(|(a, b)| (*a - *b).abs()).collect();
    assert_close(&moves, &vec![0.2; moves.len()], 1e-3);
}

#[test]
fn the_defaults_learn_a_curve_in_awkward_units() {
    let x: Vec<f64> = (0..128).map(|at| 1e9 + 1e3 * f64::from(at)).collect();
    let y: Vec<f64> = (0..128).map(|at| 5e6 + f64::from(at - 64).powi(2)).collect();
    let model = MlpRegressor::new([64]).fit(&column(&x).with_target_values(y.clone()).unwrap()).unwrap();
    let errors = model.predict(&column(&x)).unwrap().into_iter().zip(&y).map(|(a, b)| (a - b).abs());
    assert!(errors.sum::<f64>() / 128.0 < 150.0, "{model}");
    assert!(model.losses()[0] > 20.0 * model.losses()[model.losses().len() - 1]);
}

#[test]
fn early_stopping_keeps_the_best_epoch() {
    let noise = table("x").with_labels((0..60).map(|row| row % 2)).unwrap();
    let mlp = Mlp::new([32]).learning_rate(0.02).early_stopping(5).validation_share(0.3);
    let model = mlp.fit(&noise).unwrap();
    let losses = model.validation_losses();
    let best = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap();
    assert!(losses.len() < 100 && best + 1 < losses.len() && model.notes().is_empty());
    let cut_short = mlp.epochs(best + 1).fit(&noise).unwrap();
    assert_eq!(cut_short.layers(), model.layers());
    assert!(matches!(cut_short.notes()[..], [Note::NotConverged { .. }]));
}

#[test]
fn class_weights_tilt_the_probabilities() {
    let data = column(&[0.0; 16]).with_labels((0..16).map(|row| row % 2)).unwrap();
    let model =
        Mlp::new([]).class_weights([("1", 3.0)]).batch_size(16).learning_rate(0.05).tolerance(0.0).fit(&data);
    assert_close(model.unwrap().predict_proba(&column(&[0.0])).unwrap().iter(), &[0.25, 0.75], 0.05);
}

#[test]
fn bad_settings_and_divergence_are_refused() {
    let data: Dataset = labelled(table("x"));
    let mlp = || Mlp::new([4]);
    let runaway = mlp().momentum(0.9).learning_rate(1e20);
    for bad in [
        Mlp::new([0]),
        mlp().epochs(0),
        mlp().batch_size(0),
        mlp().momentum(1.0),
        mlp().early_stopping(0),
        mlp().validation_share(1.0),
        runaway,
    ] {
        assert_eq!(bad.fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    }
    assert_eq!(Mlp::new([usize::MAX]).fit(&data).unwrap_err().kind(), ErrorKind::Limit);
}

use woodhen_kernels::{
    elementwise::{exp, ln, ln_1p, log_sum_exp, softmax},
    simd::{Level, vectorize},
};

#[test]
fn exp_is_within_two_units_in_the_last_place_at_every_level() {
    let doubles: Vec<f64> =
        (0..=50_000).map(|step| -707.5 + f64::from(step) * (1417.28 / 50_000.0)).collect();
    let singles: Vec<f32> = (0..=50_000).map(|step| -86.5 + step as f32 * (175.22 / 50_000.0)).collect();
    for level in Level::available() {
        let (mut double, mut single) = (doubles.clone(), singles.clone());
        level.install(|| (exp(&mut double), exp(&mut single)));
        assert!(doubles.iter().zip(double).all(|(x, y)| x.exp().to_bits().abs_diff(y.to_bits()) <= 2));
        assert!(singles.iter().zip(single).all(|(x, y)| x.exp().to_bits().abs_diff(y.to_bits()) <= 2));

        let mut double = [0.0, -1e4, f64::NEG_INFINITY, 709.79, f64::INFINITY, f64::NAN];
        let mut single = double.map(|value| value as f32);
        level.install(|| (exp(&mut double), exp(&mut single)));
        for edges in [double, single.map(f64::from)] {
            assert_eq!(edges[..5], [1.0, 0.0, 0.0, f64::INFINITY, f64::INFINITY]);
            assert!(edges[5].is_nan());
        }
    }
}

#[test]
fn softmax_matches_its_definition_far_from_zero() {
    let scores: Vec<f64> = (0..450).map(|at| f64::from(at * 37 % 101) / 8.0).collect();
    let mut found: Vec<f64> = scores.iter().map(|score| score + 4096.0).collect();
    softmax(&mut found, 3);
    for (scores, found) in scores.chunks(3).zip(found.chunks(3)) {
        let sum: f64 = scores.iter().map(|score| score.exp()).sum();
        assert!(scores.iter().zip(found).all(|(score, found)| (score.exp() / sum - found).abs() < 1e-15));
        assert!((log_sum_exp(scores) - sum.ln()).abs() < 1e-13);
    }
}

#[test]
fn equal_infinite_scores_share_their_probability() {
    let (low, high) = (f32::NEG_INFINITY, f32::INFINITY);
    let mut scores = [low, low, high, 3.0, high, high];
    softmax(&mut scores, 2);
    assert_eq!(scores, [0.5, 0.5, 1.0, 0.0, 0.5, 0.5]);
    assert_eq!([log_sum_exp(&[]), log_sum_exp(&[f64::NEG_INFINITY; 2])], [f64::NEG_INFINITY; 2]);
}

#[test]
fn logarithms_are_within_a_unit_in_the_last_place_at_every_level() {
    let agrees = |ours: f64, theirs: f64| ours.to_bits().abs_diff(theirs.to_bits()) <= 1;
    let every_size = (1..f64::MAX.to_bits()).step_by(92_188_684_372_273).map(f64::from_bits);
    let near_one = (1..30_000).map(|step| f64::from(step) / 9973.0);
    let values =
        Vec::from_iter(every_size.chain(near_one).chain([1.0, f64::MAX, f64::MIN_POSITIVE, f64::INFINITY]));
    for level in Level::available() {
        let cpu = level.install(|| vectorize(|cpu| cpu));
        for &value in &values {
            assert!(agrees(ln(cpu, value), value.ln()), "ln {value:e}");
            assert!(agrees(ln_1p(cpu, value), value.ln_1p()), "ln_1p {value:e}");
            assert!(value >= 1.0 || agrees(ln_1p(cpu, -value), (-value).ln_1p()), "ln_1p -{value:e}");
        }
        assert_eq!((ln(cpu, 1.0), ln_1p(cpu, 0.0)), (0.0, 0.0));
        assert!(ln(cpu, f64::NAN).is_nan() && ln_1p(cpu, f64::NAN).is_nan());
    }
}

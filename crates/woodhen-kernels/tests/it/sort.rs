use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen_kernels::sort::{self, Between, quantiles};

#[test]
fn keys_order_as_floats_do() {
    let rising = [f64::NEG_INFINITY, f64::MIN, -1.0, -5e-324, 0.0, 5e-324, 1.0, f64::MAX, f64::INFINITY];
    assert!(rising.windows(2).all(|pair| sort::key(pair[0]) < sort::key(pair[1])));
    assert_eq!(rising.map(|value| sort::value(sort::key(value))), rising);
    assert_eq!(sort::key(-0.0), sort::key(0.0));
    assert_eq!([sort::key(f64::NAN), sort::key(-f64::NAN)], [sort::NAN_KEY; 2]);
    assert!(sort::value(sort::NAN_KEY).is_nan());
}

#[test]
fn sorts_are_ordered_and_stable_on_awkward_inputs() {
    let kinds: [fn(u64) -> f64; 5] = [
        |bits| (bits >> 11) as f64 / 1e15 - 4.0,
        f64::from_bits,
        |bits| (bits % 5) as f64,
        |bits| if bits % 1000 == 0 { f64::NAN } else { 1e9 + (bits % 100_000) as f64 / 64.0 },
        |_| 7.0,
    ];
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for kind in kinds {
        for len in [0, 1, 24, 25, 1000, 140_000] {
            let mut values: Vec<f64> = (0..len).map(|_| kind(random.random())).collect();
            let mut keys: Vec<u64> = values.iter().map(|&value| sort::key(value)).collect();
            let order = sort::order(&values);
            // Strictly rising pairs that each point at their own key are the one stable order.
            assert_eq!(order.len(), len);
            assert!(order.is_sorted_by(|a, b| (a.key(), a.index) < (b.key(), b.index)));
            assert!(order.iter().all(|pair| pair.key() == keys[pair.index as usize]));
            sort::keys(&mut keys);
            sort::floats(&mut values);
            assert!(order.iter().map(|pair| pair.key()).eq(keys.iter().copied()));
            assert!(values.iter().map(|&value| sort::key(value)).eq(keys));
        }
    }
}

#[test]
fn quantiles_follow_their_definitions() {
    let (values, shares) = ([10.0, 1.0, f64::NAN, 4.0, 2.0], [0.0, 0.25, 0.5, 0.625, 1.0]);
    assert_eq!(quantiles(&values, None, &shares, Between::Linear).unwrap(), [1.0, 1.75, 3.0, 3.75, 10.0]);
    assert_eq!(quantiles(&values, None, &shares, Between::Averaged).unwrap(), [1.0, 1.5, 3.0, 4.0, 10.0]);
    assert_eq!(quantiles(&[f64::MIN, f64::MAX], None, &[0.5], Between::Linear).unwrap(), [0.0]);
    assert_eq!(quantiles(&[f64::NAN], None, &shares, Between::Linear), None);
    assert_eq!(quantiles(&[1.0], Some(&[0.0]), &shares, Between::Linear), None);
}

#[test]
fn weights_are_repetitions_and_equal_small_weights_change_nothing() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let shares: Vec<f64> = (0..=20).map(|step| f64::from(step) / 20.0).collect();
    for len in 1..120 {
        let values: Vec<f64> = (0..len).map(|_| f64::from(random.random_range(-50..50))).collect();
        let weights: Vec<f64> =
            (0..len).map(|row| f64::from(random.random_range(u32::from(row == 0)..4))).collect();
        let repeated: Vec<f64> =
            values.iter().zip(&weights).flat_map(|(&v, &w)| vec![v; w as usize]).collect();
        for between in [Between::Linear, Between::Averaged] {
            for (weights, plain) in [(&weights, &repeated), (&vec![0.1; len], &values)] {
                let found = quantiles(&values, Some(weights), &shares, between).unwrap();
                let expected = quantiles(plain, None, &shares, between).unwrap();
                assert!(
                    found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-10),
                    "{found:?} {expected:?}"
                );
            }
        }
    }
}

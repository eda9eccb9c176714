use rand::Rng;
use woodhen_core::{Column, Dataset, ErrorKind, Model, Note, Transformer, TransformerModel, random};
use woodhen_preprocess::prelude::*;

fn column(values: &[f64]) -> Dataset {
    Dataset::from_columns([("x", Column::numeric(values.to_vec()))]).unwrap()
}

fn labelled(values: &[f64], classes: &[u32]) -> Dataset {
    column(values).with_labels(classes).unwrap()
}

fn cuts(step: Discretize, data: &Dataset) -> Vec<f64> {
    step.fit(data).unwrap().cuts(0).unwrap().to_vec()
}

fn bins(step: Discretize, values: &[f64]) -> Vec<u32> {
    step.fit_transform(&column(values)).unwrap().column(0).unwrap().into_categories().codes().to_vec()
}

#[test]
fn levels_read_as_intervals_and_missing_stays_missing() {
    let model = Discretize::equal_width(3).fit(&column(&[0.0, f64::NAN, 10.0])).unwrap();
    let levels = ["(-inf, 3.333)", "[3.333, 6.667)", "[6.667, inf)"];
    let binned = model.transform(&column(&[f64::NEG_INFINITY, 10.0 / 3.0, f64::NAN, 99.0])).unwrap();
    let expected =
        Column::ordinal([Some(levels[0]), Some(levels[1]), None, Some(levels[2])], levels).unwrap();
    assert_eq!(binned.column("x").unwrap(), expected);
    assert!(model.to_string().contains(&levels.join(" ")), "{model}");
}

#[test]
fn close_cuts_get_different_names() {
    let model = Discretize::equal_frequency(3).fit(&column(&[1.7e9, 1.7e9 + 1.0, 1.7e9 + 2.0])).unwrap();
    assert_eq!(model.intervals("x").unwrap()[1], "[1700000000.5, 1700000001.5)");
    let neighbours = [1.0, 1_f64.next_up(), 1_f64.next_up().next_up()];
    for step in [Discretize::equal_frequency(3), Discretize::k_means(3), Discretize::equal_width(50)] {
        assert_eq!(bins(step.clone(), &neighbours), [0, 1, 2]);
        assert!(bins(step, &[f64::MIN, -1e300, 0.0, f64::MAX]).is_sorted());
    }
}

#[test]
fn constant_and_empty_columns_get_one_bin() {
    assert_eq!(bins(Discretize::equal_width(4), &[7.0, 7.0]), [0, 0]);
    let model = Discretize::k_means(4).fit(&column(&[f64::NAN])).unwrap();
    assert_eq!(model.intervals("x").unwrap(), ["(-inf, inf)"]);
    assert_eq!(model.notes(), [Note::EmptyColumn { column: "x".into() }]);
}

#[test]
fn bad_settings_and_cells_are_refused() {
    let data = labelled(&[1.0, 2.0], &[0, 1]);
    for step in [Discretize::equal_width(1), Discretize::k_means(usize::MAX), Discretize::chi_merge(f64::NAN)]
    {
        assert_eq!(step.fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    }
    assert!(Discretize::mdl().fit(&column(&[1.0, 2.0])).is_err());
    assert_eq!(
        Discretize::equal_width(2).fit(&column(&[1.0, f64::INFINITY])).unwrap_err().column(),
        Some("x")
    );
}

#[test]
fn equal_frequency_survives_skew_and_small_values() {
    assert_eq!(bins(Discretize::equal_frequency(2), &[0.0, 0.0, 0.0, 1.0]), [0, 0, 0, 1]);
    assert_eq!(bins(Discretize::equal_frequency(2), &[0.0, 1.0, 1.0, 1.0]), [0, 1, 1, 1]);
    assert_eq!(bins(Discretize::equal_frequency(2), &[1e-9, 2e-9, 3e-9, 4e-9]), [0, 0, 1, 1]);
    let mostly = |value: f64| column(&[&[value; 90][..], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]].concat());
    assert_eq!(cuts(Discretize::equal_frequency(4), &mostly(0.0)), [0.5, 2.5, 4.5]);
    assert_eq!(cuts(Discretize::equal_frequency(4), &mostly(7.0)), [2.5, 4.5, 6.5]);
}

#[test]
fn equal_frequency_gives_every_bin_that_it_can() {
    let mut stream = random::stream(0, 0);
    for _ in 0..200 {
        let (distinct, wanted) = (stream.random_range(1..14), stream.random_range(2..10));
        let weights: Vec<f64> = (0..distinct).map(|_| f64::from(1 << stream.random_range(0..7))).collect();
        let data = column(&Vec::from_iter((0..distinct).map(f64::from))).with_weights(weights).unwrap();
        assert_eq!(cuts(Discretize::equal_frequency(wanted), &data).len() + 1, wanted.min(distinct as usize));
    }
}

#[test]
fn long_columns_get_the_cuts_of_a_full_sort() {
    let shapes: [fn(f64) -> f64; 6] = [
        |u| u,
        |u| (40.0 * u).exp(),
        |u| (57.0 * u).floor(),
        |u| (u - 0.11).max(0.0),
        |u| if u < 0.3 { f64::NAN } else { (u * 999.0).floor() + 1e9 },
        |u| if u < 0.5 { u } else { u + 100.0 },
    ];
    let mut stream = random::stream(1, 0);
    for (shape, count) in shapes.into_iter().flat_map(|shape| [(shape, 2), (shape, 10), (shape, 100)]) {
        let values: Vec<f64> = (0..9000).map(|_| shape(stream.random())).collect();
        let model = Discretize::equal_frequency(count).fit(&column(&values)).unwrap();
        // Weights take the path that sorts.
        let sorted =
            cuts(Discretize::equal_frequency(count), &column(&values).with_weights([2.0; 9000]).unwrap());
        assert_eq!(model.cuts(0).unwrap(), sorted);
        let bin = |value: &f64| {
            if value.is_nan() { u32::MAX } else { sorted.partition_point(|cut| cut <= value) as u32 }
        };
        assert_eq!(bins(Discretize::equal_frequency(count), &values), Vec::from_iter(values.iter().map(bin)));
    }
}

#[test]
fn k_means_is_exact() {
    let data = column(&[0.0, 1.0, 10.0, 11.0, 20.0, 21.0, 22.0, 100.0]);
    assert_eq!(cuts(Discretize::k_means(3), &data), [13.25, 60.5]);

    let error = |values: &[f64]| {
        let mean = values.iter().map(|value| value - values[0]).sum::<f64>() / values.len() as f64;
        values.iter().map(|value| (value - values[0] - mean).powi(2)).sum::<f64>()
    };
    let mut stream = random::stream(2, 0);
    for round in 0..40 {
        let (count, far) = (2 + round % 6, if round % 2 == 0 { 0.0 } else { 1e12 });
        let mut draw = |at: usize| (4.0 * stream.random::<f64>()).exp().floor() + far * (at % 2) as f64;
        let mut values: Vec<f64> = (0..20 + round).map(&mut draw).collect();
        // With this many values, most places for each cut are ruled out first.
        if round >= 32 {
            let spread = |draw: f64| {
                [draw, draw.powi(4), (3.0 * draw).floor() + draw, (draw - 0.5).powi(3)][round / 2 % 4]
            };
            values.extend((0..240).map(|_| 60.0 * spread(stream.random())));
        }
        values.sort_by(f64::total_cmp);
        let mut least: Vec<f64> = (0..=values.len()).map(|end| error(&values[..end])).collect();
        for _ in 1..count {
            let best = |end: usize| {
                (0..end).map(|at| least[at] + error(&values[at..end])).fold(least[end], f64::min)
            };
            least = (0..=values.len()).map(best).collect();
        }
        let cuts = cuts(Discretize::k_means(count), &column(&values));
        let found: f64 = values.chunk_by(|a, b| !cuts.iter().any(|cut| a < cut && cut <= b)).map(error).sum();
        assert!((found - least[values.len()]).abs() <= 1e-9 * found, "{found} in round {round}");
    }
}

#[test]
fn mdl_never_parts_equal_values() {
    assert!(cuts(Discretize::mdl(), &labelled(&[1.0; 4], &[0, 0, 1, 1])).is_empty());
    assert!(cuts(Discretize::mdl(), &labelled(&[1.0; 4], &[0, 1, 0, 1])).is_empty());
    assert_eq!(cuts(Discretize::mdl(), &labelled(&[1.0, 2.0, 3.0, 4.0], &[0, 0, 1, 1])), [2.5]);
}

#[test]
fn chi_merge_ignores_a_class_absent_from_both_intervals() {
    let data = labelled(&Vec::from_iter((1..=9).map(f64::from)), &[0, 0, 0, 1, 1, 1, 2, 2, 2]);
    assert_eq!(cuts(Discretize::chi_merge(0.05), &data), [3.5, 6.5]);
    assert_eq!(cuts(Discretize::chi_merge(0.049), &data).len(), 1);
    assert_eq!(cuts(Discretize::chi_merge(0.05), &data.with_weights([1.0 / 9.0; 9]).unwrap()), [3.5, 6.5]);
}

/// The intervals that DotIN13/ruby-chimerge publishes for the threshold 4.61.
#[test]
fn chi_merge_finds_the_published_intervals_of_iris() {
    let iris = woodhen_io::datasets::iris();
    let model = Discretize::chi_merge(0.1).fit(&iris).unwrap();
    let starts: [&[f64]; 4] = [&[5.5, 5.8, 6.3, 7.1], &[2.5, 3.0, 3.4], &[3.0, 4.8, 5.2], &[1.0, 1.4, 1.8]];
    for (column, starts) in starts.into_iter().enumerate() {
        let values = iris.column(column).unwrap().into_numbers().unwrap();
        let first_from =
            |cut: &f64| values.iter().copied().filter(|value| value >= cut).fold(f64::MAX, f64::min);
        assert_eq!(Vec::from_iter(model.cuts(column).unwrap().iter().map(first_from)), starts);
    }
}

/// Each different value, ascending, with the count of each class.
type Counts = Vec<(f64, [f64; 3])>;

fn sample(round: u64) -> (Dataset, Counts) {
    let mut stream = random::stream(3, round);
    let (mut counts, mut values, mut classes) = (Counts::new(), Vec::new(), Vec::new());
    for value in -60..90 {
        let mut held = [0.0; 3];
        for _ in 0..stream.random_range(1..=1 + round % 4) {
            let usual = (value + 60) as u32 / (9 + 2 * round as u32) % 3;
            let class = if stream.random_bool(0.8) { usual } else { stream.random_range(0..3) };
            held[class as usize] += 1.0;
            values.push(f64::from(value));
            classes.push(class);
        }
        counts.push((f64::from(value), held));
    }
    (labelled(&values, &classes), counts)
}

#[test]
fn chi_merge_matches_the_plain_algorithm() {
    let score = |pair: &[(f64, [f64; 3])]| {
        let sizes = [0, 1].map(|side| pair[side].1.iter().sum::<f64>());
        let cell = |at: usize| {
            let expected = sizes[at / 3] * (pair[0].1[at % 3] + pair[1].1[at % 3]) / (sizes[0] + sizes[1]);
            (pair[at / 3].1[at % 3] - expected).powi(2) / expected.max(0.5)
        };
        (1e9 * (0..6).map(cell).sum::<f64>()).round() as u64
    };
    for round in 0..12 {
        let (data, mut counts) = sample(round);
        let (starts, mut significant) =
            (|counts: &Counts| Vec::from_iter(counts[1..].iter().map(|c| c.0 - 0.5)), None);
        while counts.len() > 3 {
            let (least, at) = counts.windows(2).map(score).zip(0..).min().unwrap();
            if least as f64 / 1e9 > -2.0 * 0.05_f64.ln() {
                significant.get_or_insert(starts(&counts));
            }
            let right = counts.remove(at + 1).1;
            (0..3).for_each(|class| counts[at].1[class] += right[class]);
        }
        assert_eq!(Some(cuts(Discretize::chi_merge(0.05), &data)), significant);
        assert_eq!(cuts(Discretize::chi_merge_to(3), &data), starts(&counts));
    }
}

fn plain_mdl(counts: &[(f64, [f64; 3])]) -> Vec<f64> {
    let describe = |part: &[(f64, [f64; 3])]| {
        let held =
            (0..3).map(|class| part.iter().map(|c| c.1[class]).sum::<f64>()).filter(|&count| count > 0.0);
        let rows: f64 = held.clone().sum();
        (
            rows,
            held.clone().count() as f64,
            held.map(|count| -count / rows * (count / rows).log2()).sum::<f64>(),
        )
    };
    let (rows, classes, entropy) = describe(counts);
    let sides = |at: usize| [describe(&counts[..at]), describe(&counts[at..])];
    let left_over = |at: usize| sides(at).iter().map(|side| side.0 / rows * side.2).sum::<f64>();
    let Some(at) = (1..counts.len()).min_by(|&a, &b| left_over(a).total_cmp(&left_over(b))) else {
        return vec![];
    };
    let code = classes * entropy - sides(at).iter().map(|side| side.1 * side.2).sum::<f64>();
    if entropy - left_over(at) <= ((rows - 1.0).log2() + (3_f64.powf(classes) - 2.0).log2() - code) / rows {
        return vec![];
    }
    [plain_mdl(&counts[..at]), vec![counts[at].0 - 0.5], plain_mdl(&counts[at..])].concat()
}

#[test]
fn mdl_matches_the_plain_algorithm() {
    let mut found = 0;
    for round in 0..20 {
        let (data, counts) = sample(round);
        let cuts = cuts(Discretize::mdl(), &data);
        assert_eq!(cuts, plain_mdl(&counts), "round {round}");
        found += cuts.len();
    }
    assert!(found > 60);
}

#[test]
fn mdl_peels_thousands_of_alternating_runs() {
    let classes: Vec<u32> = (0..80_000).map(|row| row / 40 % 2).collect();
    let data = labelled(&Vec::from_iter((0..80_000).map(f64::from)), &classes);
    assert_eq!(
        cuts(Discretize::mdl(), &data),
        Vec::from_iter((1..2000).map(|run| f64::from(run) * 40.0 - 0.5))
    );
}

#[test]
fn counting_few_values_gives_the_cuts_of_sorting_them() {
    let mut stream = random::stream(0, 0);
    for distinct in [3, 40, 300, 400] {
        let draw = |at| match at % 50 {
            0 => f64::NAN,
            1..20 => -0.0,
            _ => f64::from(stream.random_range(0..distinct) - 2),
        };
        let data = column(&Vec::from_iter((0..5000).map(draw)));
        let doubled = data.clone().with_weights(vec![2.0; 5000]).unwrap();
        assert_eq!(
            cuts(Discretize::equal_frequency(8), &data),
            cuts(Discretize::equal_frequency(8), &doubled)
        );
    }
}

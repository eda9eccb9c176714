use woodhen_core::ErrorKind;
use woodhen_crowd::{Answers, Scale};

/// The worked example of Krippendorff (2011), "Computing Krippendorff's alpha-reliability".
#[test]
fn alpha_matches_the_published_example() {
    let observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."];
    let triples = observers.iter().enumerate().flat_map(|(worker, row)| {
        row.chars().enumerate().map(move |(item, label)| (item, worker, label.to_digit(10)))
    });
    let answers = Answers::from_triples(triples).unwrap();
    for (scale, expected) in [(Scale::Nominal, 0.743), (Scale::Ordinal, 0.815), (Scale::Interval, 0.849)] {
        let alpha = answers.krippendorff_alpha(scale).unwrap();
        assert!((alpha - expected).abs() < 5e-4, "{scale:?}: {alpha}");
    }
}

#[test]
fn kappa_matches_a_hand_calculation() {
    // Pairs agree 1, 1/3 and 1 of the time; the labels' shares are 5/9 and 4/9. The last item is alone.
    let items = ["aaa", "aab", "bbb", "a"];
    let triples = items.iter().enumerate().flat_map(|(item, row)| {
        row.chars().enumerate().map(move |(worker, label)| (item, worker, label.to_string()))
    });
    let kappa = Answers::from_triples(triples).unwrap().fleiss_kappa().unwrap();
    assert!((kappa - (7.0 / 9.0 - 41.0 / 81.0) / (1.0 - 41.0 / 81.0)).abs() < 1e-12);
}

#[test]
fn agreement_is_undefined_without_shared_items_or_variety() {
    for triples in [[(1, 1, "a"), (2, 2, "b")], [(1, 1, "a"), (1, 2, "a")]] {
        let answers = Answers::from_triples(triples).unwrap();
        assert_eq!(answers.fleiss_kappa().unwrap_err().kind(), ErrorKind::Undefined);
        for scale in [Scale::Nominal, Scale::Ordinal] {
            assert_eq!(answers.krippendorff_alpha(scale).unwrap_err().kind(), ErrorKind::Undefined);
        }
        assert_eq!(answers.krippendorff_alpha(Scale::Interval).unwrap_err().value(), Some("a"));
    }
}

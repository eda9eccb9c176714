use woodhen_crowd::{Aggregator, Answers, DawidSkene, GoldWeighted, MajorityVote};

#[test]
fn a_tie_is_flagged_and_does_not_depend_on_row_order() {
    let methods: [&dyn Aggregator; 3] = [&MajorityVote::new(), &DawidSkene::new(), &DawidSkene::one_coin()];
    for method in methods {
        for triples in [[(1, "u", "dog"), (1, "v", "cat")], [(1, "v", "cat"), (1, "u", "dog")]] {
            let consensus = method.aggregate(&Answers::from_triples(triples).unwrap()).unwrap();
            let item = consensus.item("1").unwrap();
            assert_eq!((item.label, item.confidence, item.tied), ("cat", 0.5, true));
        }
    }
}

#[test]
fn gold_weights_are_smoothed_log_odds() {
    let gold =
        (0..4).flat_map(|item| [(item, "good", "a"), (item, "poor", if item < 2 { "a" } else { "b" })]);
    let open = [(9, "good", "b"), (9, "poor", "a"), (9, "new", "a")];
    let answers = Answers::from_triples(gold.chain(open)).unwrap();
    let consensus = GoldWeighted::new((0..5).map(|item| (item, "a"))).aggregate(&answers).unwrap();
    // The crowd is right (6 + 1) / (8 + 2) of the time, so each record starts at 1.4 right and 0.6 wrong.
    let odds = (5.4 / 0.6) / (3.4 / 2.6) / (1.4 / 0.6);
    let item = consensus.item("9").unwrap();
    assert_eq!(item.label, "b");
    assert!((item.confidence - odds / (1.0 + odds)).abs() < 1e-12);
    assert_eq!(consensus.item("3").unwrap().confidence, 1.0);
}

#[test]
fn unusable_gold_is_refused() {
    let answers = Answers::from_triples([(1, 1, "a"), (1, 2, "b")]).unwrap();
    for (gold, says) in [
        ([(1, "c"), (2, "a")], "with_classes"),
        ([(1, "a"), (1, "b")], "two gold labels"),
        ([(2, "a"), (3, "a")], "nobody answered"),
    ] {
        assert!(GoldWeighted::new(gold).aggregate(&answers).unwrap_err().message().contains(says));
    }
}

#[test]
fn workers_are_judged_only_where_others_answered() {
    let rows = [("u", "aab.a"), ("v", "aab.."), ("w", "abb.."), ("x", "...b.")];
    let triples = rows.iter().flat_map(|(worker, row)| {
        (0..5).map(move |item| (item, worker, Some(&row[item..=item]).filter(|label| *label != ".")))
    });
    let consensus = MajorityVote::new().aggregate(&Answers::from_triples(triples).unwrap()).unwrap();
    assert_eq!(consensus.worker("w").unwrap().confusion().as_slice().unwrap(), [0.5, 0.5, 0.0, 1.0]);
    let report = "\
Majority vote of 11 answers from 4 workers on 5 items, in 2 classes
Mean confidence 0.9333; 0 items tied
Fleiss' kappa 0.55, Krippendorff's alpha 0.6

worker  answers  accuracy  kappa  type
u             4         1      1  -
v             3         1      1  -
w             3    0.6667    0.4  -
x             1         -      -  -";
    assert_eq!(consensus.to_string(), report);
}

use proptest::prelude::*;
use woodhen_core::{ErrorKind, Monitor, Note};
use woodhen_crowd::{
    Aggregator, Answers, DawidSkene, MajorityVote, Repeats, Simulated, Simulation, WorkerType::*,
};

fn accuracy(method: &impl Aggregator, crowd: &Simulated) -> f64 {
    let consensus = method.aggregate(&crowd.answers).unwrap();
    let right = consensus.labels().iter().zip(crowd.truth.iter()).filter(|(ours, truth)| ours == truth);
    right.count() as f64 / crowd.truth.len() as f64
}

fn mixed_crowd(n_items: usize, n_classes: usize, each: usize) -> Simulation {
    let types = [Expert, Normal, Sloppy, UniformSpammer, RandomSpammer];
    types.into_iter().fold(Simulation::new(n_items, n_classes), |crowd, kind| crowd.workers(kind, each))
}

#[test]
fn the_plain_method_matches_crowd_kit() {
    let fixture: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/crowd_kit.json")).unwrap();
    let triples: Vec<(u8, u8, u8)> = serde_json::from_value(fixture["triples"].clone()).unwrap();
    let expected: Vec<f64> = serde_json::from_value(fixture["probabilities"].clone()).unwrap();
    let method = DawidSkene::new().smoothing(0.0).max_iter(5).tolerance(0.0);
    let consensus = method.aggregate(&Answers::from_triples(triples).unwrap()).unwrap();
    assert_eq!(consensus.probabilities().len(), expected.len());
    for (ours, theirs) in consensus.probabilities().iter().zip(expected) {
        assert!((ours - theirs).abs() < 1e-6, "{ours} against {theirs}");
    }
    assert!(matches!(consensus.notes(), [Note::NotConverged { iterations: 5, .. }]));
}

#[test]
fn the_five_worker_types_are_recovered() {
    for (n_classes, seed) in [(2, 1), (4, 2), (7, 3)] {
        let crowd = mixed_crowd(1500, n_classes, 3).answers_per_item(10).seed(seed).run().unwrap();
        let consensus = DawidSkene::new().aggregate(&crowd.answers).unwrap();
        let found: Vec<_> = consensus.workers().iter().map(|worker| worker.worker_type().unwrap()).collect();
        assert_eq!(found, crowd.types);
        assert_eq!(consensus.notes(), []);
    }
}

#[test]
fn modelling_workers_beats_the_vote() {
    let crowd = mixed_crowd(1500, 3, 4).answers_per_item(5).run().unwrap();
    let vote = accuracy(&MajorityVote::new(), &crowd);
    assert!(accuracy(&DawidSkene::new(), &crowd) > vote + 0.1);
    assert!(accuracy(&DawidSkene::one_coin(), &crowd) > vote + 0.1);
}

#[test]
fn one_coin_suits_sparse_answers() {
    let crowd = mixed_crowd(500, 8, 40).answers_per_item(5).run().unwrap();
    let rivals = accuracy(&DawidSkene::new(), &crowd).max(accuracy(&MajorityVote::new(), &crowd));
    assert!(accuracy(&DawidSkene::one_coin(), &crowd) > rivals);
}

#[test]
fn a_rare_class_survives_workers_who_answer_once() {
    let triples = (0..300).map(|answer| (answer / 3, answer, answer / 3 % 20 == 0));
    let answers = Answers::from_triples(triples).unwrap();
    for method in [DawidSkene::new(), DawidSkene::one_coin()] {
        assert_eq!(method.aggregate(&answers).unwrap().labels().totals(None), [95.0, 5.0]);
    }
}

#[test]
fn gold_questions_expose_a_majority_that_is_always_wrong() {
    let triples =
        (0..40).flat_map(|item| (0..3).map(move |worker| (item, worker, (item % 2 == 0) == (worker == 0))));
    let gold = (0..30).map(|item| (item, item % 2 == 0));
    let consensus = DawidSkene::new().gold(gold).aggregate(&Answers::from_triples(triples).unwrap()).unwrap();
    assert_eq!((consensus.label_of("38"), consensus.label_of("39")), (Some("true"), Some("false")));
}

#[test]
fn threads_do_not_change_the_bits() {
    let answers = mixed_crowd(8000, 3, 120).answers_per_item(5).run().unwrap().answers;
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| DawidSkene::new().max_iter(3).aggregate(&answers).unwrap().probabilities().clone())
    };
    assert!(run(1) == run(2) && run(1) == run(7));
}

#[test]
fn bad_settings_and_cancellation_are_errors() {
    let answers = Answers::from_triples([(1, 1, 1)]).unwrap();
    let method = DawidSkene::new;
    for bad in [method().max_iter(0), method().smoothing(-1.0), method().tolerance(f64::NAN)] {
        assert_eq!(bad.aggregate(&answers).unwrap_err().kind(), ErrorKind::Setting);
    }
    for bad in
        [Simulation::new(5, 2), mixed_crowd(usize::MAX, 2, 1), mixed_crowd(5, 2, 1).answers_per_item(6)]
    {
        assert_eq!(bad.run().unwrap_err().kind(), ErrorKind::Setting);
    }
    let monitor = Monitor::new();
    monitor.cancel();
    assert_eq!(method().aggregate(&answers.with_monitor(monitor)).unwrap_err().kind(), ErrorKind::Cancelled);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn any_answers_in_any_order_give_the_same_probabilities(
        triples in prop::collection::vec((0..6_u8, 0..5_u8, 0..7_u8), 1..30),
        smoothing in prop::sample::select(vec![0.0, 1.0, 1e300]),
        method in prop::sample::select(vec![DawidSkene::new(), DawidSkene::one_coin()]),
    ) {
        let method = method.smoothing(smoothing).max_iter(30);
        let run = |triples| method.aggregate(&Answers::from_triples_with(triples, Repeats::CountAll).unwrap()).unwrap();
        let (forward, backward) = (run(triples.clone()), run(triples.into_iter().rev().collect()));
        prop_assert_eq!(forward.probabilities(), backward.probabilities());
        prop_assert!(forward.probabilities().iter_rows().all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-12));
        prop_assert!(!forward.to_string().contains("NaN"));
    }
}

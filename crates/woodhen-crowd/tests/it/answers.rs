use woodhen_core::{Column, Dataset, ErrorKind, Value};
use woodhen_crowd::{Aggregator, Answers, MajorityVote, Repeats};

#[test]
fn repeated_submissions_are_one_voter_unless_asked() {
    let triples = [(1, "u", "dog"), (1, "u", "dog"), (1, "u", "dog"), (1, "v", "cat"), (1, "w", "cat")];
    for (repeats, label, share) in [(Repeats::Merge, "cat", 2.0 / 3.0), (Repeats::CountAll, "dog", 0.6)] {
        let consensus =
            MajorityVote::new().aggregate(&Answers::from_triples_with(triples, repeats).unwrap()).unwrap();
        let item = consensus.item("1").unwrap();
        assert_eq!((item.label, item.confidence), (label, share));
    }
}

#[test]
fn a_changed_answer_is_refused_unless_the_last_is_wanted() {
    let triples = [(1, "u", "dog"), (1, "v", "dog"), (1, "u", "cat")];
    let message = Answers::from_triples(triples).unwrap_err().to_string();
    assert!(message.starts_with(r#"worker "u" answered both "dog" and "cat" for item "1""#), "{message}");
    let answers = Answers::from_triples_with(triples, Repeats::KeepLast).unwrap();
    assert!(answers.iter().eq([("1", "u", "cat"), ("1", "v", "dog")]));
}

#[test]
fn long_and_wide_tables_give_the_same_answers() {
    let long = Dataset::from_columns([
        ("label", Column::numeric([Some(1.0), Some(2.0), None, Some(2.0)])),
        ("photo", Column::categorical(["p", "p", "q", "q"])),
        ("who", Column::text(["ann", "bo", "ann", "bo"])),
    ]);
    let wide = Dataset::from_columns([
        ("ann", Column::numeric([None, Some(1.0)])),
        ("bo", Column::categorical(["2", "2"])),
    ]);
    let expected = [("p", "ann", "1"), ("p", "bo", "2"), ("q", "bo", "2")];
    assert!(Answers::from_table(&long.unwrap(), ["photo", "who", "label"]).unwrap().iter().eq(expected));
    let wide = wide.unwrap().with_row_names(["q", "p"]).unwrap();
    assert!(Answers::from_wide_table(&wide).unwrap().iter().eq(expected));
}

#[test]
fn declared_classes_set_the_order_and_must_cover_the_answers() {
    let answers = Answers::from_triples([(1, 1, "high"), (2, 1, "low")]).unwrap();
    let declared = answers.clone().with_classes(["low", "middle", "high"]).unwrap();
    assert_eq!(declared.classes(), ["low", "middle", "high"]);
    assert!(declared.iter().eq(answers.iter()));
    assert_eq!(answers.with_classes(["low"]).unwrap_err().value(), Some("high"));
}

#[test]
fn unusable_answers_are_refused() {
    assert!(Answers::from_triples([(1, 1, None::<u8>)]).is_err());
    assert!(Answers::from_triples([(None::<u8>, 1, 1)]).is_err());
    let misordered = Answers::from_triples((0..5000).map(|item| (0, item, item)));
    assert_eq!(misordered.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn labels_attach_by_row_name_and_ties_stay_unlabelled() {
    let answers = Answers::from_triples([(7, "u", "dog"), (8, "u", "dog"), (8, "v", "cat")]).unwrap();
    let consensus = MajorityVote::new().aggregate(&answers).unwrap();
    let table = Dataset::from_columns([("id", Column::numeric([9.0, 8.0, 7.0]))]).unwrap();
    assert!(consensus.attach(&table).is_err());
    assert!(consensus.attach(&table.clone().with_row_names(["a", "b", "c"]).unwrap()).is_err());
    let labelled = consensus.attach(&table.with_row_name_column("id").unwrap()).unwrap();
    assert!(labelled.target().unwrap().iter().eq([Value::Missing, Value::Missing, "dog".into()]));
}

#[test]
fn a_wide_table_keeps_the_order_of_its_ordinal_labels() {
    let order = ["low", "middle", "high"];
    let worker = |labels: [&str; 2]| Column::ordinal(labels, order).unwrap();
    let table = Dataset::from_columns([("ann", worker(["low", "high"])), ("bo", worker(["middle", "high"]))])
        .unwrap();
    assert_eq!(Answers::from_wide_table(&table).unwrap().classes(), order);
}

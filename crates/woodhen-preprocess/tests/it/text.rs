use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::RngSeed};
use woodhen_check::{Inputs, Law, Laws};
use woodhen_core::{
    Column, Dataset, ErrorKind, Model, Registry, Transformer, TransformerModel, ndarray::array,
};
use woodhen_preprocess::{ENGLISH_STOP_WORDS, Norm, TfIdf, WordCounts};

fn fixture<T: serde::de::DeserializeOwned>(name: &str) -> T {
    let all: serde_json::Value = serde_json::from_str(include_str!("../fixtures/text.json")).unwrap();
    serde_json::from_value(all[name].clone()).unwrap()
}

fn terms(step: WordCounts, texts: &[&str]) -> Vec<String> {
    let model = step.fit(&Dataset::from_texts(texts)).unwrap();
    model.terms(0).unwrap().into_iter().map(Into::into).collect()
}

#[test]
fn weights_match_scikit_learn() {
    let (train, test): (Vec<String>, Vec<String>) = (fixture("train"), fixture("test"));
    for (name, step) in [
        ("tfidf", TfIdf::new().boxed()),
        ("sublinear", TfIdf::new().sublinear(true).norm(Norm::L1).lowercase(false).boxed()),
        ("limited", TfIdf::new().min_documents(2).max_document_share(0.6).norm(None).ngrams(1..=2).boxed()),
        ("counts", WordCounts::new().ngrams(2..=3).stop_words(["A", "in"]).boxed()),
        ("binary", WordCounts::new().binary(true).boxed()),
        ("hashed", WordCounts::new().ngrams(1..=2).hashed(13).boxed()),
        ("hashed tfidf", TfIdf::new().hashed(13).boxed()),
    ] {
        let (model, trained) = step.fit_and_transform(&Dataset::from_texts(&train)).unwrap();
        let tested = model.transform(&Dataset::from_texts(&test)).unwrap();
        let ours: Vec<f64> = [trained, tested].iter().flat_map(|data| data.to_array().unwrap()).collect();
        let expected = fixture::<Vec<Vec<f64>>>(name).concat();
        assert_eq!(ours.len(), expected.len(), "{name}");
        assert!(ours.iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-14), "{name}");
    }
}

#[test]
fn marks_and_single_letters_are_kept_and_spellings_are_composed() {
    let found = terms(WordCounts::new(), &["vitamin C किताब", "caf\u{e9}", "cafe\u{301}", "CAFE\u{301}"]);
    assert_eq!(found, ["c", "caf\u{e9}", "vitamin", "किताब"]);
}

#[test]
fn other_scripts_and_their_punctuation_are_understood() {
    let found = terms(WordCounts::new(), &["ΟΔΟΣ—οδος\u{a0}«it’s» 中文。 👍\u{fe0f} £5\0x می\u{200c}روم"]);
    assert_eq!(found, ["5", "it", "s", "x", "οδοσ", "می\u{200c}روم", "中", "文"]);
}

#[test]
fn limits_keep_the_most_widespread_terms() {
    assert_eq!(terms(WordCounts::new().max_terms(2), &["a a a a z y", "z x", "z y x"]), ["x", "z"]);
    assert_eq!(terms(WordCounts::new().stop_words(ENGLISH_STOP_WORDS), &["It is not good"]), ["good", "not"]);
}

#[test]
fn each_text_column_is_replaced_in_place() {
    let data = Dataset::from_columns([
        ("title", Column::Text([Some("Hi hi"), None].into_iter().collect())),
        ("stars", Column::numeric([4.0, 5.0])),
        ("blank", Column::text(["", "..."])),
        ("body", Column::text(["", "hi"])),
    ]);
    let (model, terms) = TfIdf::new().fit_and_transform(&data.unwrap()).unwrap();
    assert_eq!(terms.names(), ["title:hi", "stars", "body:hi"]);
    assert_eq!(terms.to_array().unwrap(), array![[1.0, 4.0, 0.0], [0.0, 5.0, 1.0]]);
    assert!(terms.is_sparse() && model.terms("stars").is_err());
    assert_eq!(model.notes()[0].to_string(), "column \"blank\" had no term to keep");
}

#[test]
fn small_weights_do_not_flatten_the_idf() {
    let data = Dataset::from_texts(["a b", "a", "a"]);
    let idf = |data: &Dataset| TfIdf::new().fit(data).unwrap().idf(0).unwrap().to_vec();
    assert_eq!(idf(&data.clone().with_weights([1e-9; 3]).unwrap()), idf(&data));
}

#[test]
fn bad_settings_and_tables_without_text_are_refused() {
    let (data, step) = (Dataset::from_texts(["a"]), TfIdf::new);
    for bad in [
        step().ngrams(0..=1),
        step().ngrams(1..=usize::MAX),
        step().min_documents(0),
        step().max_document_share(f64::NAN),
        step().max_terms(0),
        step().hashed(0),
        step().hashed(usize::MAX),
        step().hashed(8).min_documents(2),
    ] {
        assert_eq!(bad.fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    }
    assert!(step().fit(&data.with_categorical([0]).unwrap()).unwrap_err().message().contains("with_text"));
}

#[test]
fn text_steps_obey_the_laws() {
    let laws = Laws::new()
        .inputs(Inputs::Text)
        .registry(woodhen_preprocess::register(Registry::new()))
        .tolerance(1e-12)
        .large_rows(9000)
        .except(Law::LargeOffset, "numbers pass through")
        .except(Law::TinyScale, "numbers pass through");
    laws.check_transformer(&TfIdf::new().ngrams(1..=2).stop_words(["the"]).max_terms(20)).unwrap();
    let laws = laws.large_rows(100);
    laws.check_transformer(&TfIdf::new().hashed(16)).unwrap();
    laws.check_transformer(&WordCounts::new()).unwrap();
}

#[test]
fn threads_agree_on_long_terms_and_uneven_weights() {
    let texts =
        (0..2500).map(|row| format!("a_start_that_is_shared_{} w{} {}", row % 700, row % 90, "-".repeat(50)));
    let data =
        Dataset::from_texts(texts).with_weights((0..2500).map(|row| 0.1 + f64::from(row).sqrt())).unwrap();
    let fit = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| TfIdf::new().fit(&data).unwrap())
    };
    assert_eq!(fit(3).terms(0).unwrap().len(), 790);
    assert_eq!(fit(1).to_bytes().unwrap(), fit(3).to_bytes().unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn counts_match_a_plain_split(
        texts in prop::collection::vec("(([aAb]{1,2}|a{10,14}é?|[_9Zz]{60,70})[ .@\\[`{/:]{1,2}){0,170}b?", 1..4),
    ) {
        let data = Dataset::from_texts(&texts);
        let (model, counts) = WordCounts::new().fit_and_transform(&data).unwrap();
        let (terms, counts) = (model.terms(0).unwrap(), counts.to_array().unwrap());
        prop_assert_eq!(&model.transform(&data).unwrap().to_array().unwrap(), &counts);
        for (text, row) in texts.iter().zip(counts.rows()) {
            let (text, mut expected) = (text.to_lowercase(), BTreeMap::new());
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
            words.for_each(|word| *expected.entry(word).or_insert(0.0) += 1.0);
            prop_assert!(terms.iter().copied().zip(row.iter().copied()).filter(|cell| cell.1 > 0.0).eq(expected));
        }
    }
}

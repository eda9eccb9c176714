use proptest::prelude::*;
use woodhen_core::*;

use crate::{assert_fails, seeded};

fn rows(count: usize) -> Dataset {
    Dataset::from_columns([("row", Column::numeric((0..count).map(|row| row as f64)))]).unwrap()
}

fn sides(splitter: impl Splitter, data: &Dataset) -> Vec<(Vec<usize>, Vec<usize>)> {
    splitter
        .split(data)
        .unwrap()
        .splits()
        .iter()
        .map(|split| (split.train(data.n_rows()), split.test().to_vec()))
        .collect()
}

#[test]
fn time_runs_forwards() {
    assert_eq!(
        sides(TimeOrdered::new(2), &rows(7)),
        [(vec![0, 1, 2], vec![3, 4]), (vec![0, 1, 2, 3, 4], vec![5, 6])]
    );
    assert_eq!(
        sides(TimeOrdered::new(2).gap(1).window(2), &rows(7)),
        [(vec![0, 1], vec![3, 4]), (vec![2, 3], vec![5, 6])]
    );
    assert_eq!(
        sides(TimeOrdered::new(1), &rows(4).with_groups([0, 1, 1, 2]).unwrap()),
        [(vec![0], vec![2, 3])]
    );
}

#[test]
fn a_fold_column_is_not_a_feature() {
    let data = rows(4).with_column("fold", Column::categorical(["b", "a", "b", "a"])).unwrap();
    assert_eq!(sides(FoldColumn::new("fold"), &data), [(vec![0, 2], vec![1, 3]), (vec![1, 3], vec![0, 2])]);
    assert_eq!(FoldColumn::new("fold").split(&data).unwrap().data().names(), ["row"]);
    assert_fails(
        FoldColumn::new("fold").split(&data.with_groups([1, 1, 2, 3]).unwrap()),
        "group \"1\" is in two folds",
    );
}

#[test]
fn seeds_and_repeats_change_the_folds_even_of_a_continuous_target() {
    let data = rows(100).with_target_values((0..100).map(|row| f64::from(row) / 3.0)).unwrap();
    let repeated = sides(KFold::stratified(5).repeats(2), &data);
    assert_eq!(repeated[..5], sides(KFold::stratified(5), &data));
    assert_ne!(repeated[..5], repeated[5..]);
    assert_ne!(repeated[..5], sides(KFold::stratified(5).seed(1), &data));
    assert!(
        repeated.iter().all(|(_, test)| test.iter().enumerate().all(|(place, row)| row / 10 == place / 2))
    );
}

#[test]
fn stratified_groups_balance_the_classes() {
    let data = rows(120)
        .with_groups((0..120).map(|row| row / 3))
        .unwrap()
        .with_labels((0..120).map(|row| row < 24))
        .unwrap();
    for (_, test) in
        sides(KFold::stratified(4), &data).into_iter().chain(sides(HoldOut::stratified(0.25), &data))
    {
        assert_eq!((test.len(), test.iter().filter(|&&row| row < 24).count()), (30, 6));
    }
}

#[test]
fn impossible_splits_are_refused() {
    assert_fails(KFold::new(1).split(&rows(5)), "the folds of KFold must be at least 2, not 1");
    assert_fails(KFold::new(6).split(&rows(5)), "5 rows cannot fill 6 folds");
    assert_fails(KFold::stratified(2).split(&rows(5)), "the data has no target");
    assert_fails(
        KFold::new(3).split(&rows(4).with_groups([0, 0, 1, 1]).unwrap()),
        "2 groups cannot fill 3 folds",
    );
    assert_fails(
        HoldOut::new(f64::NAN).split(&rows(5)),
        "the test share of HoldOut must be above 0 and below 1",
    );
    assert_fails(LeaveOneOut.split(&rows(1)), "has no training rows");
    assert_fails(Folds::new(&rows(3), [Split::new([0, 1], [1, 2])]), "trains on a row that it tests on");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn folds_partition_the_rows_and_each_class_evenly(classes in prop::collection::vec(0..4_u8, 7..60), k in 2..7_usize, seed: u64) {
        let data = rows(classes.len()).with_labels(&classes).unwrap();
        let folds = sides(KFold::stratified(k).seed(seed), &data);
        let mut tested = Vec::from_iter(folds.iter().flat_map(|(_, test)| test.clone()));
        tested.sort_unstable();
        prop_assert_eq!((folds.len(), tested), (k, Vec::from_iter(0..classes.len())));
        let held_out = sides(HoldOut::stratified(1.0 / k as f64).seed(seed), &data).remove(0).1;
        for class in 0..4 {
            let count = |rows: &[usize]| rows.iter().filter(|&&row| classes[row] == class).count() as f64;
            let all = count(&Vec::from_iter(0..classes.len()));
            prop_assert!(folds.iter().all(|(_, test)| (count(test) - all / k as f64).abs() < 1.0));
            prop_assert!((count(&held_out) - all * held_out.len() as f64 / classes.len() as f64).abs() < 1.0);
        }
    }

    #[test]
    fn no_group_is_on_both_sides(groups in prop::collection::vec(0..9_usize, 0..40), seed: u64) {
        let groups = [groups, vec![0, 1, 2]].concat();
        let data = rows(groups.len()).with_groups(&groups).unwrap().with_labels(groups.iter().map(|group| group % 4)).unwrap();
        let splitters: [&dyn Splitter; 4] = [&KFold::new(3).seed(seed), &KFold::stratified(3).seed(seed), &HoldOut::stratified(0.1).seed(seed), &LeaveOneOut];
        prop_assert_eq!(sides(splitters[1], &data).len(), 3);
        for (train, test) in splitters.into_iter().flat_map(|splitter| sides(splitter, &data)) {
            prop_assert!(train.iter().all(|&a| test.iter().all(|&b| groups[a] != groups[b])));
        }
    }
}

use proptest::prelude::*;
use woodhen_core::{
    ndarray::{Array2, ShapeBuilder, array, s},
    *,
};

use crate::{assert_fails, seeded};

#[test]
fn every_layout_gives_the_same_table() {
    let expected = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let padded = array![[0.0, 0.0, 0.0], [1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [0.0, 0.0, 0.0]];
    let tables: [Dataset; 9] = [
        Array2::from_shape_vec((2, 3).f(), vec![1.0, 4.0, 2.0, 5.0, 3.0, 6.0]).unwrap().into(),
        array![[1.0_f32, 4.0], [2.0, 5.0], [3.0, 6.0]].t().into(),
        array![[6.0, 5.0, 4.0], [3.0, 2.0, 1.0]].slice_move(s![..;-1, ..;-1]).into(),
        array![[1.0, 2.0, 3.0], [0.0, 0.0, 0.0], [4.0, 5.0, 6.0]].slice(s![..;2, ..]).into(),
        padded.slice_move(s![1..3, ..]).into(),
        (&expected).into(),
        vec![vec![1.0, 2.0, 3.0], vec![4.0, 5.0, 6.0]].try_into().unwrap(),
        Dataset::from_row_major(3, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0][..]).unwrap(),
        Dataset::from_csr(3, vec![0, 3, 6], vec![2, 0, 1, 0, 1, 2], vec![3.0, 1.0, 2.0, 4.0, 5.0, 6.0])
            .unwrap(),
    ];
    tables.iter().for_each(|table| assert_eq!(table.to_array().unwrap(), expected));
}

#[test]
fn an_owned_array_moves_in_and_out_without_a_copy() {
    let array = Array2::<f64>::ones((50, 4));
    let address = array.as_ptr();
    let data = Dataset::from(array).with_names(["a", "b", "c", "d"]).unwrap().with_labels(0..50).unwrap();
    assert_eq!(data.into_array().unwrap().as_ptr(), address);
}

#[test]
fn classes_are_in_numeric_then_text_order_and_equal_numbers_are_one() {
    let classes = |cells: Column| {
        Dataset::from_columns([("y", cells)])
            .unwrap()
            .with_target("y")
            .unwrap()
            .labels()
            .unwrap()
            .classes()
            .to_vec()
    };
    assert_eq!(classes(Column::numeric([10.0, -0.0, 9.0, 0.0, -1.0])), ["-1", "0", "9", "10"]);
    assert_eq!(classes(Column::categorical(["10", "9", "x"])), ["10", "9", "x"]);
    assert_eq!(classes(Column::ordinal(["hi", "lo"], ["lo", "mid", "hi"]).unwrap()), ["lo", "hi"]);
    assert_eq!(classes(Column::categorical([u64::MAX, u64::MAX - 1])).len(), 2);
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    let data = Dataset::from_columns([
        ("Age", Column::numeric([Some(1.5), None])),
        ("town", Column::categorical(["Oslo", "Lima"])),
    ])
    .unwrap();
    assert_fails(data.clone().with_target("age"), "did you mean \"Age\"?");
    assert_fails(data.clone().with_target("sex"), "the columns are \"Age\", \"town\"");
    assert_fails(data.clone().with_target("town").unwrap().drop_columns(["town"]), "this is the target");
    assert_fails(data.clone().with_labels([1]), "got 1 target for 2 rows");
    assert_fails(data.clone().with_weights([1.0, -1.0]), "weights must be finite and 0 or more");
    assert_fails(data.clone().with_group_column("Age"), "row 1 (counting from 0) has no group");
    assert_fails(data.clone().with_names(["a", "a"]), "two columns have this name");
    assert_fails(data.select_rows(0..usize::MAX), "there is no row 2");
    assert_fails(
        data.matrix(),
        "column \"town\": this holds categories where numbers are needed; add a `OneHot`",
    );
    assert_fails(
        data.select_rows([1]).unwrap().drop_columns([1]).unwrap().finite_matrix(),
        "row 1 (counting from 0) has a missing cell",
    );
    assert_fails(data.with_ordinal("town", ["Oslo"]), "the order has no place for \"Lima\"");
    assert_fails(data.with_numeric(["town"]), "\"Lima\" is not a number");
    assert_fails(Dataset::from_rows([&[1.0, 2.0][..], &[3.0]]), "row 1 has 1 value but row 0 has 2");
    assert_fails(Dataset::from_csr(2, vec![0, 2], vec![1, 1], vec![1.0, 2.0]), "same column index twice");
    assert_fails(Dataset::from_csr(2, vec![0, 1], vec![2], vec![1.0]), "past the width");
}

#[test]
fn a_huge_sparse_table_costs_only_its_cells() {
    let data =
        Dataset::from_csr(200_000_000, vec![0; 1001], vec![], vec![]).unwrap().drop_columns(["x7"]).unwrap();
    assert_eq!((data.names().get(7), data.matrix().unwrap().n_columns()), ("x8".into(), 199_999_999));
    assert!(data.to_string().ends_with("... and 199999939 more"));
    assert_fails(data.to_array(), "would take 1490.1 GiB");
}

#[test]
fn the_summary_describes_each_column() {
    let data = Dataset::from_columns([
        ("id", Column::numeric((0..20).map(f64::from))),
        ("mass", Column::numeric((0..20).map(|row| (row > 1).then_some(f64::from(row % 2) + 1e9)))),
        ("kind", Column::categorical((0..20).map(|row| if row < 5 { "a\nb" } else { "c" }))),
        ("remark", Column::text(["four"; 20])),
    ]);
    let expected = "\
20 rows, 3 features
column         kind         missing  distinct  values
kind (target)  categorical        0         2  c (15), a\\nb (5)
id             numeric            0        20  likely an ID; 0 to 19, mean 9.5, sd 5.766
mass           numeric            2         2  1000000000 to 1000000001, mean 1000000000, sd 0.5
remark         text               0         1  4 characters on average";
    assert_eq!(data.unwrap().with_target("kind").unwrap().to_string(), expected);
}

#[test]
fn training_forgets_what_only_left_out_rows_hold() {
    let data =
        Dataset::from_columns([("c", Column::categorical(["a", "b", "secret", "hidden", "a"]))]).unwrap();
    let data = data
        .with_labels([Some(0), Some(1), None, Some(2), Some(0)])
        .unwrap()
        .with_weights([1.0, 1.0, 1.0, 0.0, 1.0])
        .unwrap();
    let training = Training::labelled(&data).unwrap();
    assert_eq!(**training.inputs.kind(0).levels().unwrap(), ["a", "b"]);
    assert_eq!((training.target.classes().len(), training.data.weights()), (2, None));
    let weighted = |weights: ClassWeights| {
        training.clone().with_class_weights(&weights).map(|training| training.class_totals())
    };
    assert_eq!(weighted(ClassWeights::Balanced).unwrap(), [1.5, 1.5]);
    assert_eq!(weighted([("1", 4.0), ("2", 9.0)].into()).unwrap(), [2.0, 4.0]);
    assert_fails(weighted([("3", 4.0)].into()), "there is no class \"3\" to weight");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn selections_of_mixed_storage_equal_selections_of_an_array(
        steps in prop::collection::vec((any::<bool>(), prop::collection::vec(0..100_usize, 1..12)), 0..4),
    ) {
        let mut expected = Array2::from_shape_fn((9, 10), |(row, column)| ((row * 7 + column * 3) % 5) as f64);
        let mut sparse = SparseBuilder::new(4, 0);
        for row in expected.rows() {
            (0..4).for_each(|column| sparse.push(column, row[3 + column]));
            sparse.end_row();
        }
        let column_major = Dataset::from(Array2::from_shape_fn((9, 3).f(), |(row, column)| expected[(row, 7 + column)]));
        let mut features = Features::new();
        features
            .keep(&expected.slice(s![.., ..3]).mapv(|cell| cell as f32).into(), 0..3)
            .push_block(Names::numbered("sparse", 0..4), sparse.finish())
            .keep(&column_major.with_names(["a", "b", "c"]).unwrap(), 0..3);
        let mut data = Dataset::new(9, features).unwrap();
        let mut names = data.names().to_vec();
        for (by_row, picks) in steps {
            let axis = ndarray::Axis(usize::from(!by_row));
            let picks = Vec::from_iter(picks.iter().map(|pick| pick % expected.len_of(axis)));
            expected = expected.select(axis, &picks);
            if by_row {
                data = data.select_rows(picks).unwrap();
            } else {
                names = picks.iter().map(|&pick| names[pick].clone()).collect();
                data = data.select_columns(picks).unwrap();
            }
        }
        prop_assert_eq!(data.names().to_vec(), names);
        prop_assert_eq!(&data.to_array().unwrap(), &expected);
        prop_assert_eq!(&Dataset::from(data.matrix().unwrap()).to_array().unwrap(), &expected);
        for (columns, block) in data.blocks() {
            let mut alone = Features::new();
            alone.push_block(data.names().slice(columns.clone()), block);
            prop_assert_eq!(data.with_features(alone).unwrap().to_array().unwrap(), expected.slice(s![.., columns.clone()]));
            prop_assert_eq!(data.column(columns.start).unwrap(), Column::Numeric(expected.column(columns.start).to_vec()));
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn numbers_are_coded_as_their_spellings_are(
        labels in prop::collection::vec(prop::option::weighted(0.9, prop_oneof![8 => 0..4_i32, 2 => 4090..4100, 1 => -2..0]), 0..12),
    ) {
        let spelled = Categorical::from_labels(labels.iter().map(|label| label.map(|label| label.to_string())));
        prop_assert_eq!(&Categorical::from_labels(&labels), &spelled);
        prop_assert_eq!(&Categorical::from_labels(labels.iter().map(|label| label.map(f64::from))), &spelled);
        let mixed = labels.iter().zip(spelled.iter()).enumerate();
        let mixed = mixed.map(|(at, (&number, text))| if at % 2 == 0 { Value::from(number) } else { text.into() });
        prop_assert_eq!(&Categorical::from_labels(mixed), &spelled);
    }

    #[test]
    fn sparse_rows_are_sorted_or_refused(rows in prop::collection::vec(prop::collection::vec(0..9_u32, 0..3), 0..4)) {
        let starts = (0..=rows.len()).map(|end| rows[..end].concat().len()).collect();
        let made = Sparse::new(8, starts, rows.concat(), rows.concat().into_iter().map(f64::from).collect());
        let sound = |row: &Vec<u32>| !row.contains(&8) && (row.len() < 2 || row[0] != row[1]);
        prop_assert_eq!(made.is_ok(), rows.iter().all(sound));
        for (matrix, row) in made.iter().flat_map(|matrix| (0..rows.len()).map(move |row| (matrix, row))) {
            prop_assert!(matrix.row(row).0.is_sorted() && matrix.cells(row).all(|cell| cell.0 as f64 == cell.1));
        }
    }
}

#[test]
fn a_fault_is_found_in_any_part_of_a_large_sparse_table() {
    const ROWS: usize = 70_000;
    let made = |at: usize, column: u32| {
        let mut columns = [1, 3].repeat(ROWS);
        columns[at] = column;
        Sparse::new(4, (0..=ROWS).map(|row| 2 * row).collect(), columns, vec![1.0; 2 * ROWS])
    };
    for row in [0, ROWS / 2 - 1, ROWS / 2, ROWS - 1] {
        assert_eq!(made(2 * row + 1, 0).unwrap().row(row).0, [0, 1]);
        assert!(made(2 * row + 1, 4).is_err() && made(2 * row, 3).is_err());
    }
}

#[test]
fn a_numeric_column_takes_any_exact_number_and_keeps_a_vector() {
    let expected = Column::Numeric(vec![1.0, 2.0]);
    for column in [
        Column::numeric([1_u8, 2]),
        Column::numeric([1_f32, 2.0].iter()),
        Column::numeric([Some(1.0), Some(2.0)]),
    ] {
        assert_eq!(column, expected);
    }
    assert_eq!(Column::numeric([None, Some(2.0)]).n_missing(), 1);
    let numbers = vec![1.0, 2.0];
    let place = numbers.as_ptr();
    let kept = Column::numeric(numbers).into_numbers().unwrap();
    assert_eq!(kept.as_ptr(), place);
}

#[test]
fn labels_are_recoded_by_name_and_scaled_by_class() {
    let labels = woodhen_core::Labels::from_names(["b", "a", "b"]).unwrap();
    let levels = |names: [&str; 3]| woodhen_core::Levels::new(names).unwrap();
    assert_eq!(labels.clone().recoded(&levels(["a", "b", "c"])).unwrap().indices(), [1, 0, 1]);
    assert_eq!(labels.clone().recoded(&levels(["a", "c", "d"])).unwrap_err().value(), Some("b"));
    let recoded = labels.recoded(&levels(["b", "c", "a"])).unwrap();
    assert_eq!(recoded.rows_by_class(), [vec![0, 2], vec![], vec![1]]);
    assert_eq!(recoded.scaled_weights(Some(&[1.0, 2.0, 3.0]), &[10.0, 0.0, 0.5]), [10.0, 1.0, 30.0]);
}

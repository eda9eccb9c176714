use woodhen_core::{ndarray::array, *};

use crate::assert_fails;

fn table(cells: Column) -> Dataset {
    Dataset::from_columns([("c", cells)]).unwrap()
}

/// The cells as a model fitted on `training` sees them, which must be the same in a batch and in a row.
fn seen(training: Column, given: Column) -> Result<Vec<String>> {
    let inputs = Schema::of(&table(training));
    let batch = inputs.align(&table(given.clone()))?.column(0)?;
    let mut row = Row::new(&inputs);
    for (cell, aligned) in given.iter().zip(batch.iter()) {
        row.set(0, cell)?;
        assert_eq!(row.get(0), aligned);
    }
    Ok(batch.iter().map(|cell| cell.to_string()).collect())
}

#[test]
fn categories_are_coded_by_name_with_unseen_ones_last() {
    let inputs = Schema::of(&table(Column::categorical(["red", "blue"])));
    let other = table(Column::ordinal(["red", "amber", "blue"], ["red", "blue", "amber", "unused"]).unwrap());
    assert_eq!(inputs.align(&other).unwrap().column(0).unwrap().into_categories().codes(), [1, 2, 0]);
    let note = Note::UnseenCategories { column: "c".into(), categories: vec!["amber".into()] };
    assert_eq!(inputs.unseen_categories(&other).unwrap(), [note]);
}

#[test]
fn the_kind_that_a_reader_inferred_does_not_matter() {
    let codes = || Column::categorical(["007", "7", "1.50", "A", "TRUE"]);
    assert_eq!(
        seen(codes(), Column::numeric([Some(7.0), Some(1.5), Some(8.0), None])).unwrap(),
        ["7", "1.50", "8", "?"]
    );
    assert_eq!(seen(codes(), Column::text(["007", "true", "a"])).unwrap(), ["007", "TRUE", "a"]);
    assert_eq!(seen(Column::numeric([0.0]), Column::categorical([Some("01"), None])).unwrap(), ["1", "?"]);
    assert_eq!(seen(Column::text(["x"]), Column::numeric([Some(42.0), None])).unwrap(), ["42", "?"]);
    assert_eq!(
        seen(Column::ordinal(["S"], ["S", "L"]).unwrap(), Column::text(["L", "XL"])).unwrap(),
        ["L", "?"]
    );
    assert_fails(
        seen(Column::categorical(["7", "7e0"]), Column::numeric([7.0])),
        "could be any of several categories",
    );
    assert_fails(
        seen(Column::numeric([0.0]), Column::text(["tall"])),
        "column \"c\": \"tall\" is not a number",
    );
}

#[test]
fn words_in_a_column_that_was_empty_in_training_are_missing() {
    let given = Column::categorical([Some("C85"), Some("9"), None]);
    assert_eq!(seen(Column::numeric([None, None]), given.clone()).unwrap(), ["?", "9", "?"]);
    assert_fails(seen(Column::numeric([None, Some(1.0)]), given), "is not a number");
}

#[test]
fn long_ids_that_round_to_one_number_stay_apart() {
    assert_eq!(Levels::new(["12345678901234567890"]).unwrap().find("12345678901234567891"), None);
}

#[test]
fn unnamed_columns_match_by_position_and_may_still_hold_the_target() {
    let file = Dataset::from(array![[9.0, 1.0, 2.0]]);
    let inputs = Schema::of(&file.clone().with_target(0).unwrap());
    for given in [
        file.clone(),
        Dataset::from(array![[1.0, 2.0]]),
        Dataset::from(array![[1.0, 2.0]]).with_names(["b", "a"]).unwrap(),
    ] {
        assert_eq!(inputs.align(&given).unwrap().to_array().unwrap(), array![[1.0, 2.0]]);
    }
    assert_eq!(inputs.with_target_of(&file).unwrap().target_values().unwrap(), [9.0]);
    assert!(inputs.with_target_of(&Dataset::from(array![[1.0, 2.0]])).unwrap().target().is_none());
    assert_fails(inputs.align(&Dataset::from(array![[1.0]])), "fitted on 2 columns but the data has 1");
}

#[test]
fn an_index_absent_from_a_sparse_file_is_zero() {
    let file = |indices: std::ops::Range<usize>| {
        let mut features = Features::new();
        let values = Dense::new(indices.clone().map(|index| index as f64).collect(), 1, indices.len());
        features.push_block(Names::numbered("", indices), values);
        Dataset::new(1, features).unwrap().with_matching(Matching::ByIndex)
    };
    let aligned = |training: &Dataset, indices| Schema::of(training).align(&file(indices))?.to_array();
    assert_eq!(aligned(&file(2..5), 3..4).unwrap(), array![[0.0, 3.0, 0.0]]);
    assert_eq!(aligned(&file(2..5), 0..9).unwrap(), array![[2.0, 3.0, 4.0]]);
    assert_eq!(aligned(&file(2..5), 7..9).unwrap(), array![[0.0, 0.0, 0.0]]);
    assert_eq!(aligned(&file(2..5).select_columns([2, 0]).unwrap(), 1..3).unwrap(), array![[0.0, 2.0]]);
    assert_fails(aligned(&table(Column::numeric([1.0])), 1..3), "column \"c\": the model needs this column");
}

#[test]
fn a_row_lists_its_non_zero_cells_in_order_however_they_were_set() {
    let mut row = Row::new(&Schema::of(&Dataset::from_csr(1000, vec![0], vec![], vec![]).unwrap()));
    for columns in [[3, 500, 999], [999, 3, 500]] {
        row.set(7, 1.0).unwrap();
        row.clear();
        columns.iter().for_each(|&column| row.set(column, 2.0).unwrap());
        assert_eq!(Vec::from_iter(row.non_zero()), [(3, 2.0), (500, 2.0), (999, 2.0)]);
    }
    assert_fails(row.set(1000, 1.0), "the model takes 1000");
}

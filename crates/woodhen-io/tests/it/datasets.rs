use woodhen_io::datasets;

#[test]
fn bundled_sets_have_their_published_shapes_and_class_sizes() {
    for (data, columns, sizes) in [
        (datasets::iris(), 4, &[50.0, 50.0, 50.0][..]),
        (datasets::penguins(), 7, &[152.0, 68.0, 124.0]),
        (datasets::wine(), 13, &[59.0, 71.0, 48.0]),
        (datasets::breast_cancer(), 30, &[357.0, 212.0]),
    ] {
        assert_eq!(data.n_columns(), columns);
        assert_eq!(data.labels().unwrap().totals(None), sizes);
    }
}

#[test]
fn penguins_keep_their_missing_cells_and_categories() {
    let penguins = datasets::penguins();
    assert_eq!(penguins.summary().columns().map(|column| column.missing).sum::<usize>(), 19);
    assert_eq!(penguins.non_numeric().map(|(column, _)| column).collect::<Vec<_>>(), [0, 5]);
}

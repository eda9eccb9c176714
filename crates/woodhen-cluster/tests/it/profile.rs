use woodhen_cluster::{KMedoids, Profile, Typical};
use woodhen_core::{Clusterer, Column, Dataset, Distance, ndarray::Array2};

use crate::support::*;

#[test]
fn a_model_prints_sizes_means_and_commonest_categories_but_not_the_target() {
    let birds = Dataset::from_columns([
        ("mass", Column::numeric([Some(3.0), Some(4.0), Some(5.0), Some(20.0), Some(20.0)])),
        ("bill", Column::numeric([Some(1.0), None, Some(1.0), None, None])),
        ("island", Column::categorical(["north", "north", "north", "south", "south"])),
        ("species", Column::categorical(["a", "b", "a", "b", "a"])),
    ]);
    let birds = birds.unwrap().with_target("species").unwrap();
    let text = KMedoids::new(2).distance(Distance::Gower).fit(&birds).unwrap().profile().to_string();
    let wanted = [
        "cluster             0             1",
        "rows                3             2",
        "share           60.0%         40.0%",
        "mass                4            20",
        "bill                1       missing",
        "island   north (100%)  south (100%)",
    ];
    assert_eq!(text, wanted.join("\n"));
}

#[test]
fn wide_data_shows_the_columns_that_part_the_clusters() {
    let x =
        Array2::from_shape_fn((4, 500), |(row, column)| if column == 321 { (row / 2) as f64 } else { 7.0 });
    let profile =
        Profile::new(&sparse(&x), &[Some(0), None, Some(1), Some(1)].into_iter().collect()).unwrap();
    assert_eq!(profile.typical(1, &sparse(&x).names().get(321)), Some(&Typical::Mean(1.0)));
    assert!(profile.to_string().ends_with("... and 470 other columns\nNoise: 1 row"));
}

#[test]
fn many_clusters_show_the_largest() {
    let data = column(&Vec::from_iter((0..101).map(f64::from)));
    let profile = Profile::new(&data, &(0..100).chain([99]).collect()).unwrap();
    assert_eq!((profile.typical(99, "x0"), profile.typical(98, "x0")), (Some(&Typical::Mean(99.5)), None));
    assert!(profile.to_string().ends_with("... and 36 smaller clusters"));
    assert!(Profile::new(&data, &(0..3).collect()).is_err());
    assert!(Profile::new(&data, &[1 << 31; 101].into_iter().collect()).is_err());
}

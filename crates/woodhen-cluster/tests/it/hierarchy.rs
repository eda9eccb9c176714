use woodhen_check::Inputs;
use woodhen_cluster::{Dendrogram, Hierarchical, Linkage};
use woodhen_core::{
    ClusterModel, Clusterer, Dataset, Distance, ErrorKind, Schema, Space,
    ndarray::{Array2, array},
};
use woodhen_kernels::simd::Level;

use crate::support::*;

const LINKAGES: [(&str, Linkage); 7] = [
    ("single", Linkage::Single),
    ("complete", Linkage::Complete),
    ("average", Linkage::Average),
    ("weighted", Linkage::Weighted),
    ("centroid", Linkage::Centroid),
    ("median", Linkage::Median),
    ("ward", Linkage::Ward),
];

fn tree(settings: Hierarchical, data: &Dataset) -> Dendrogram {
    settings.fit(data).unwrap().dendrogram().clone()
}

fn table(x: &Array2<f64>) -> Dataset {
    Dataset::from_rows(distances(x)).unwrap()
}

fn heights(tree: &Dendrogram) -> Vec<f64> {
    tree.merges().map(|merge| merge.height).collect()
}

#[test]
fn obeys_the_laws() {
    for linkage in [Linkage::Single, Linkage::Average, Linkage::Centroid, Linkage::Ward] {
        laws().large_rows(400).check_clusterer(&Hierarchical::new(linkage).clusters(3)).unwrap();
    }
    let gower = Hierarchical::new(Linkage::Average).distance(Distance::Gower).clusters(3);
    laws().large_rows(400).inputs(Inputs::Mixed).check_clusterer(&gower).unwrap();
}

#[test]
fn merges_are_those_of_scipy() {
    let (data, table) = (peer_rows(), table(&peer_rows().to_array().unwrap()));
    for (name, linkage) in LINKAGES {
        assert_close(
            &tree(Hierarchical::new(linkage), &data).to_linkage_matrix(),
            &numbers(&PEERS[name]),
            1e-12,
        );
        assert_close(
            &tree(Hierarchical::new(linkage).precomputed(), &table).to_linkage_matrix(),
            &numbers(&PEERS[name]),
            1e-12,
        );
    }
    for (metric, distance) in [("cityblock", Distance::Manhattan), ("cosine", Distance::Cosine)] {
        for (name, linkage) in [LINKAGES[0], LINKAGES[2]] {
            let matrix = tree(Hierarchical::new(linkage).distance(distance), &data).to_linkage_matrix();
            assert_close(&matrix, &numbers(&PEERS[format!("{name} {metric}")]), 1e-12);
        }
    }
    let leaves = tree(Hierarchical::new(Linkage::Ward), &data).leaf_order();
    assert!(leaves.into_iter().map(|leaf| leaf as f64).eq(numbers(&PEERS["ward leaves"])));
    let cut = Hierarchical::new(Linkage::Centroid).height(2.2).fit(&data).unwrap();
    assert_eq!(cut.assignments(), &renumbered(&peer_clusters(&PEERS["centroid at 2.2"])));
}

/// Replays the merges by the textbook formulas, requiring each to be a cheapest one, whichever tie it took.
fn assert_greedy(tree: &Dendrogram, x: &Array2<f64>, linkage: Linkage, case: &str) {
    let power = if matches!(linkage, Linkage::Centroid | Linkage::Median | Linkage::Ward) { 2 } else { 1 };
    let mut costs: Vec<Vec<f64>> =
        distances(x).iter().map(|row| row.iter().map(|d| d.powi(power)).collect()).collect();
    let (mut live, mut slots, mut sizes) =
        (Vec::from_iter(0..x.nrows()), Vec::from_iter(0..x.nrows()), vec![1.0; x.nrows()]);
    for (step, merge) in tree.merges().enumerate() {
        let [a, b] = merge.children.map(|node| slots[node]);
        let (ab, na, nb) = (costs[a][b], sizes[a], sizes[b]);
        assert!((merge.height.powi(power) - ab).abs() <= 1e-9 * ab + 1e-18, "{case}: height {step}");
        // Checking all pairs at every step would take cubic time.
        for &i in if step % 40 == 0 { live.clone() } else { vec![a, b] }.iter() {
            assert!(live.iter().all(|&j| i == j || costs[i][j] >= ab * (1.0 - 1e-9)), "{case}: merge {step}");
        }
        live.retain(|&slot| slot != b);
        for &k in live.iter().filter(|&&k| k != a) {
            let (ak, bk, nk) = (costs[a][k], costs[b][k], sizes[k]);
            costs[a][k] = match linkage {
                Linkage::Single => ak.min(bk),
                Linkage::Complete => ak.max(bk),
                Linkage::Average => (na * ak + nb * bk) / (na + nb),
                Linkage::Weighted => (ak + bk) / 2.0,
                Linkage::Centroid => (na * ak + nb * bk - na * nb * ab / (na + nb)) / (na + nb),
                Linkage::Median => (ak + bk) / 2.0 - ab / 4.0,
                _ => ((na + nk) * ak + (nb + nk) * bk - nk * ab) / (na + nb + nk),
            };
            costs[k][a] = costs[a][k];
        }
        sizes[a] += nb;
        slots.push(a);
        assert_eq!(merge.size as f64, sizes[a]);
    }
}

#[test]
fn every_merge_is_a_cheapest_one_on_awkward_data() {
    for (seed, shape) in (0..).zip(SHAPES) {
        let x = rows(shape, 330, 3 + seed as usize % 2 * 6, seed);
        for (name, linkage) in LINKAGES {
            assert_greedy(
                &tree(Hierarchical::new(linkage), &x.clone().into()),
                &x,
                linkage,
                &format!("{name}, {shape:?}"),
            );
        }
    }
}

#[test]
fn an_index_of_many_columns_changes_no_merge() {
    let x = rows(Shape::Blobs, 900, 37, 0);
    let (data, table) = (Dataset::from(x.clone()), table(&x));
    for settings in [Linkage::Average, Linkage::Ward].map(Hierarchical::new) {
        assert_close(
            &heights(&tree(settings.clone(), &data)),
            &heights(&tree(settings.precomputed(), &table)),
            1e-10,
        );
    }
}

#[test]
fn rows_that_share_a_nearest_neighbor_are_merged_by_the_chain() {
    let star = Array2::from_shape_fn(
        (90, 90),
        |(row, column)| if row == column { 1.0 + row as f64 / 999.0 } else { 0.0 },
    );
    for (name, linkage) in LINKAGES {
        assert_greedy(&tree(Hierarchical::new(linkage), &sparse(&star)), &star, linkage, name);
    }
    for (name, linkage) in &LINKAGES[4..] {
        let without_table = Hierarchical::new(*linkage).memory_limit(0);
        assert_greedy(&tree(without_table, &sparse(&star)), &star, *linkage, name);
    }
}

/// Prim's algorithm.
fn spanning_lengths(x: &Array2<f64>) -> Vec<f64> {
    let rows: Vec<&[f64]> = x.as_slice().unwrap().chunks(x.ncols()).collect();
    let (mut outside, mut latest, mut lengths) =
        (Vec::from_iter((1..rows.len()).map(|row| (f64::INFINITY, row))), 0, vec![]);
    while !outside.is_empty() {
        let mut best = 0;
        for at in 0..outside.len() {
            let key = squared(rows[outside[at].1].iter().copied(), rows[latest].iter().copied());
            outside[at].0 = outside[at].0.min(key);
            best = if outside[at].0 < outside[best].0 { at } else { best };
        }
        let (key, row) = outside.swap_remove(best);
        lengths.push(key.sqrt());
        latest = row;
    }
    lengths.sort_by(f64::total_cmp);
    lengths
}

#[test]
fn single_linkage_on_a_tree_of_rows_matches_prim() {
    for (seed, shape) in (0..).zip(SHAPES) {
        let x = rows(shape, 900, if shape == Shape::Grid { 4 } else { 2 }, seed);
        assert_close(
            &heights(&tree(Hierarchical::new(Linkage::Single), &x.clone().into())),
            &spanning_lengths(&x),
            1e-14,
        );
    }
    // Keys that differ only in their last digits, and fewer distinct rows than a list of neighbours holds.
    let nearly_tied = rows(Shape::Grid, 500, 3, 0) + rows(Shape::Noise, 500, 3, 1) * 1e-9;
    let lattice = Array2::from_shape_fn((400, 2), |(row, column)| [row / 20, row % 20][column] as f64)
        + rows(Shape::Noise, 400, 2, 2) * 1e-9;
    for x in [nearly_tied, lattice, rows(Shape::Grid, 300, 1, 0)] {
        for level in Level::available() {
            let tree = level.install(|| tree(Hierarchical::new(Linkage::Single), &x.clone().into()));
            assert_close(&heights(&tree), &spanning_lengths(&x), 1e-14);
        }
    }
    let data = Dataset::from(rows(Shape::Blobs, 280, 2, 0));
    for distance in [Distance::Manhattan, Distance::Chebyshev, Distance::Minkowski(3.0)] {
        let (space, matrix) = Space::fit(distance, &data).unwrap();
        let metric = space.metric(&Schema::of(&data));
        let table =
            Dataset::from(Array2::from_shape_fn((280, 280), |(a, b)| metric.key_within(&matrix, a, b)));
        for linkage in [Linkage::Single, Linkage::Average] {
            let wanted = heights(&tree(Hierarchical::new(linkage).precomputed(), &table));
            assert_close(
                &heights(&tree(Hierarchical::new(linkage).distance(distance), &data)),
                &wanted,
                1e-12,
            );
        }
    }
    let x = rows(Shape::Noise, 300, 12, 0).mapv(|value| if value > 0.5 { value } else { 0.0 });
    assert_close(
        &heights(&tree(Hierarchical::new(Linkage::Single), &sparse(&x))),
        &spanning_lengths(&x),
        1e-14,
    );
}

#[test]
fn ties_fall_the_same_way_on_any_number_of_threads() {
    let data = Dataset::from(rows(Shape::Noise, 7000, 2, 0).mapv(|value| (value * 60.0).round()));
    for (linkage, n_rows) in [(Linkage::Single, 7000), (Linkage::Ward, 2000), (Linkage::Complete, 700)] {
        let fit = |threads| {
            on_threads(threads, || tree(Hierarchical::new(linkage), &data.select_rows(0..n_rows).unwrap()))
        };
        assert!(fit(1) == fit(7), "{linkage}");
    }
}

#[test]
fn weights_count_as_repetitions() {
    let weights = numbers(&PEERS["weights"]);
    let repeated = peer_rows().select_rows((0..48).flat_map(|row| vec![row; weights[row] as usize])).unwrap();
    for (_, linkage) in LINKAGES {
        let wanted = heights(&tree(Hierarchical::new(linkage), &repeated));
        let table = table(&peer_rows().to_array().unwrap());
        for (settings, data) in
            [(Hierarchical::new(linkage), peer_rows()), (Hierarchical::new(linkage).precomputed(), table)]
        {
            let got = heights(&tree(settings, &data.with_weights(weights.clone()).unwrap()));
            assert_close(&got, &wanted[wanted.len() - 47..], 1e-12);
        }
    }
}

#[test]
fn merges_from_neighbors_alone_honour_weights() {
    let (x, weights) = (rows(Shape::Noise, 300, 4, 0), || (0..300).map(|row| 0.5 + f64::from(row % 5)));
    let (data, table) = (
        Dataset::from(x.clone()).with_weights(weights()).unwrap(),
        table(&x).with_weights(weights()).unwrap(),
    );
    for linkage in [Linkage::Average, Linkage::Weighted, Linkage::Complete, Linkage::Ward] {
        let wanted = tree(Hierarchical::new(linkage).precomputed(), &table).to_linkage_matrix();
        assert_close(
            &tree(Hierarchical::new(linkage), &data).to_linkage_matrix(),
            wanted.as_slice().unwrap(),
            1e-12,
        );
    }
}

#[test]
fn a_cut_gives_the_count_asked_for_when_heights_tie_or_fall() {
    let level = tree(Hierarchical::new(Linkage::Single), &column(&[0.0, 1.0, 2.0, 3.0]));
    assert!((1..=4).all(|count| level.cut(count).unwrap().n_clusters() == count));
    assert!(level.cut(0).is_err() && level.cut(5).is_err() && level.cut_at_height(f64::NAN).is_err());
    let falling =
        tree(Hierarchical::new(Linkage::Centroid), &array![[0.0, 0.0], [2.0, 0.0], [1.0, 1.8]].into());
    assert_close(&heights(&falling), &[2.0, 1.8], 1e-15);
    assert_eq!(falling.cut(2).unwrap().as_slice(), [Some(0), Some(0), Some(1)]);
    assert_eq!([1.9, 2.0].map(|height| falling.cut_at_height(height).unwrap().n_clusters()), [3, 1]);
}

#[test]
fn newick_keeps_names_as_text_and_survives_deep_trees() {
    let named = column(&[0.0, 1.0, 3.0]).with_row_names(["it's", "a,b):1;", "x_y"]).unwrap();
    assert_eq!(
        tree(Hierarchical::new(Linkage::Single), &named).to_newick(),
        "('x_y':2,('it''s':1,'a,b):1;':1):1);"
    );
    assert_eq!(tree(Hierarchical::new(Linkage::Ward), &column(&[4.0])).to_newick(), "0;");
    let chain = tree(
        Hierarchical::new(Linkage::Single),
        &column(&Vec::from_iter((0..30_000).map(|at| f64::from(at).powi(2)))),
    );
    assert_eq!(chain.to_newick().matches('(').count(), 29_999);
    assert_eq!((chain.leaf_order().len(), chain.cut(2).unwrap().sizes().unwrap()), (30_000, vec![29_999, 1]));
}

#[test]
fn rows_of_no_weight_are_not_leaves() {
    let x = array![[0.0], [100.0], [1.0], [5.0]];
    for (settings, data) in [
        (Hierarchical::new(Linkage::Complete), x.clone().into()),
        (Hierarchical::new(Linkage::Complete).precomputed(), table(&x)),
    ] {
        let tree = tree(settings, &Dataset::with_weights(data, [1.0, 0.0, 1.0, 1.0]).unwrap());
        assert_eq!(tree.cut(2).unwrap().as_slice(), [Some(0), None, Some(0), Some(1)]);
        assert_eq!(tree.to_newick(), "(3:5,(0:1,2:1):4);");
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cure() {
    let error = Hierarchical::new(Linkage::Average).fit(&column(&vec![0.0; 32_769])).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.message().contains("use Ward or single linkage"));
    assert!(Hierarchical::new(Linkage::Ward).memory_limit(0).fit(&peer_rows()).is_ok());
    let error = Hierarchical::new(Linkage::Ward).distance(Distance::Manhattan).fit(&peer_rows()).unwrap_err();
    assert!(error.message().starts_with("Ward linkage needs Euclidean distance"));
    let tables = [
        (array![[0.0, 1.0]], "square"),
        (array![[0.0, 1.0], [2.0, 0.0]], "symmetric"),
        (array![[1.0, 0.5], [0.5, 1.0]], "from itself"),
        (array![[0.0, -1.0], [-1.0, 0.0]], "negative"),
        (array![[0.0, 1.0], [f64::NAN, 0.0]], "NaN"),
    ];
    for (table, word) in tables {
        assert!(
            Hierarchical::new(Linkage::Single)
                .precomputed()
                .fit(&table.into())
                .unwrap_err()
                .message()
                .contains(word)
        );
    }
}

use woodhen_cluster::{ChooseClusters, GaussianMixture, Hierarchical, KMeans, Linkage};
use woodhen_core::{ClusterModel, Clusterer, Dataset, ErrorKind, Model};
use woodhen_eval::metrics::silhouette;

use crate::support::*;

#[test]
fn obeys_the_laws() {
    laws().large_rows(300).check_clusterer(&ChooseClusters::by_silhouette(2..=4, KMeans::new)).unwrap();
}

#[test]
fn both_criteria_find_the_true_count() {
    let data = Dataset::from(rows(Shape::Blobs, 420, 3, 0));
    let by_bic = ChooseClusters::by_bic(5..=9, GaussianMixture::new).fit(&data).unwrap();
    assert_eq!(by_bic.curve()[2], (7, Some(by_bic.best().bic())));
    let ward = ChooseClusters::by_silhouette(5..=9, |count| Hierarchical::new(Linkage::Ward).clusters(count));
    let chosen = ward.fit(&data).unwrap();
    assert_eq!(chosen.curve()[2], (7, silhouette(&data, chosen.assignments()).ok()));
    let sampled = ward.sample(100).fit(&data).unwrap();
    assert!(sampled.n_clusters() == 7 && sampled.notes()[0].to_string().contains("100 random rows"));
}

#[test]
fn an_undefined_score_never_wins() {
    let data = column(&[0.0, 1.0, 2.0, 4.0]);
    let chosen = ChooseClusters::by_silhouette([1, 4], KMeans::new).fit(&data).unwrap();
    assert_eq!((chosen.n_clusters(), chosen.curve()), (4, &[(1, None), (4, Some(0.0))][..]));
    assert!(chosen.to_string().contains("undefined") && chosen.to_string().contains("try higher"));
    let kind = |counts| ChooseClusters::by_silhouette(counts, KMeans::new).fit(&data).unwrap_err().kind();
    assert_eq!(
        [1..2, 2..2, 2..usize::MAX].map(kind),
        [ErrorKind::Undefined, ErrorKind::Setting, ErrorKind::Setting]
    );
}

"""Clusterers. One that has queries can also place new rows."""

import numpy as np
import scipy.sparse as sp
from checks import close, low, same_partition
from peers import THREADS, both, load
from samples import Sample as S
from samples import noise, sheet, sheet32, tails, ties

from .case import LINFA, RUST, Case, made, sklearn, with_onedal
from .learners import K, M, fashion, sparse

ROUNDS = 15
ALL_PAIRS = dict(time={"rows": 2, "classes": None})


def clusterer(task, large, peers, check, params=None, **options):
    return Case("clusterer", task, large, peers, check, {"rounds": ROUNDS} | (params or {}), **options)


def members(clusters, d):
    """The rows of each cluster, among the first 20,000."""
    rows, clusters = d["rows"][: 20 * K], clusters[: 20 * K]
    return [rows[clusters == cluster].astype(float) for cluster in np.unique(clusters)]


def inertia(clusters, d):
    def squares(rows):
        sums = np.ravel(rows.sum(0))
        return (rows.multiply(rows) if sp.issparse(rows) else rows**2).sum() - (sums**2).sum() / rows.shape[0]

    return sum(map(squares, members(clusters, d)))


def perplexity(clusters, d):
    """The typical spread, for each column, of the normal mixture that the clusters make."""
    groups = [rows for rows in members(clusters, d) if len(rows) > 2 * rows.shape[1]]
    shares = np.array([len(rows) for rows in groups]) / sum(map(len, groups))
    volumes = np.array([np.linalg.slogdet(np.cov(rows.T))[1] for rows in groups])
    return np.exp(shares @ (volumes / 2 - np.log(shares)) / groups[0].shape[1])


def faiss(large, from_first_rows):
    return {"faiss": made(large.classes, ROUNDS, from_first_rows)("adapters.FaissKMeans")}


def lloyd(large, extra=None):
    def wrap(path):
        def peer(d, p):
            start = d["x"][: large.classes]
            start = start.toarray() if sp.issparse(start) else start
            return load(path)(large.classes, init=start, max_iter=ROUNDS, tol=0)

        return peer

    return clusterer("lloyd", large, both("cluster.KMeans", wrap) | (extra or {}), low(inertia, 0.01))


def seeded(large, extra):
    """Each side draws its own start, so luck is allowed for."""
    peers = with_onedal("cluster.KMeans", n_clusters=large.classes, max_iter=ROUNDS, tol=0, random_state=0)
    return clusterer("k-means", large, peers | faiss(large, False) | extra, low(inertia, 0.05))


def mixture(large, covariance, extra=None):
    peer = made(large.classes, covariance_type=covariance, max_iter=ROUNDS, tol=0)(
        "adapters.MixtureFromLabels"
    )
    check = low(perplexity, 0.005) if covariance == "full" else same_partition
    square = {"columns": 2} if covariance in ("full", "tied") else {}
    peers = {"scikit-learn": peer} | (extra or {})
    return clusterer("mixture", large, peers, check, {"covariance": covariance}, time=square, memory=square)


def hierarchy(large, linkage, distance="euclidean"):
    metric = "cityblock" if distance == "manhattan" else distance
    paths = {"fastcluster": "fastcluster.linkage"}
    from_centres = linkage in ("single", "ward", "centroid", "median")
    if from_centres:
        paths["fastcluster vector"] = "fastcluster.linkage_vector"
    if linkage == "single" and distance == "euclidean":
        paths = {"quitefastmst": "quitefastmst.mst_euclid"}
    peers = {name: made(path, linkage, metric)("adapters.Linked") for name, path in paths.items()}
    params = {"linkage": linkage, "distance": distance}
    memory = {} if from_centres else {"rows": 2}
    return clusterer("hierarchy", large, peers, close(1e-5), params, memory=memory, **ALL_PAIRS)


def dbscan(large, radius, distance="euclidean", extra=None):
    peers = with_onedal("cluster.DBSCAN", eps=radius, metric=distance, n_jobs=THREADS) | (extra or {})
    return clusterer(
        "dbscan", large, peers, same_clumps, {"radius": radius, "distance": distance}, **ALL_PAIRS
    )


def same_clumps(answer, reference, d):
    """A border row may join any cluster that reaches it, so noise and the number of clusters are compared."""
    # smartcore numbers its clusters from 1, and noise 0.
    found = [
        (labels == (-1 if labels.min() < 0 else 0), len(np.unique(labels))) for labels in (answer, reference)
    ]
    same = np.mean(found[0][0] == found[1][0])
    return same >= 0.999 and found[0][1] == found[1][
        1
    ], f"{same:.4f} agree on noise, {found[0][1]} vs {found[1][1]} groups"


CLUMPS = S(sheet, 50 * K, 200 * K, classes=8)

CASES = {
    "k-means-noise": lloyd(S(noise, 500 * K, 500 * K, classes=16), faiss(S(noise, 0, classes=16), True) | LINFA),
    "k-means-3d-tails": lloyd(S(tails, M, M, 3, 8), LINFA),
    "k-means-sparse": lloyd(sparse(50 * K, 50 * K)),
    "k-means-seeded-f32": seeded(S(sheet32, 200 * K, 200 * K, classes=32), RUST),
    "k-means-seeded-784": seeded(fashion(20 * K, 10 * K), {}),
    "k-means-mini-batch": clusterer("mini-batch", S(noise, 500 * K, 500 * K, classes=16), sklearn("cluster.MiniBatchKMeans", n_clusters=16, random_state=0), low(inertia, 0.03)),
    "k-medoids": clusterer("k-medoids", S(sheet, 8 * K, 200 * K, classes=8), {"kmedoids": "kmedoids"}, low(inertia, 0.05), time={"rows": 2}),
    "mixture-full": mixture(S(sheet, 30 * K, 200 * K, classes=8), "full", LINFA),
    "mixture-tied": mixture(CLUMPS, "tied"),
    "mixture-diagonal": mixture(CLUMPS, "diag"),
    "mixture-spherical-3d": mixture(S(sheet, 100 * K, 200 * K, 3), "spherical"),
    "single-noise": hierarchy(S(noise, 15 * K), "single"),
    "single-manhattan-ties": hierarchy(S(ties, 8 * K), "single", "manhattan"),
    "complete-noise": hierarchy(S(noise, 6 * K), "complete"),
    "average-cosine": hierarchy(S(noise, 6 * K), "average", "cosine"),
    "weighted-tails": hierarchy(S(tails, 6 * K), "weighted"),
    "ward-noise": hierarchy(S(noise, 6 * K), "ward"),
    "ward-784": hierarchy(fashion(2 * K, 0), "ward"),
    "centroid-3d": hierarchy(S(noise, 6 * K, columns=3), "centroid"),
    "median": hierarchy(S(sheet, 6 * K), "median"),
    "dbscan-3d": dbscan(S(noise, 40 * K, columns=3), 0.2, extra=RUST),
    "dbscan-noise": dbscan(S(noise, 30 * K), 3.0),
    "dbscan-manhattan": dbscan(S(sheet, 10 * K), 10.0, "manhattan"),
}  # fmt: skip

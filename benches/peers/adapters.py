"""Specialists dressed as scikit-learn estimators, so that they can be called in every way."""

import numpy as np
from peers import load, vote
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.mixture import GaussianMixture


def single(x):
    return np.ascontiguousarray(x, np.float32)


class FaissKnn(ClassifierMixin, BaseEstimator):
    def __init__(self, metric="L2", p=0):
        self.metric, self.p = metric, p

    def rows(self, x):
        x = single(x)
        return x / np.linalg.norm(x, axis=1, keepdims=True) if self.metric == "INNER_PRODUCT" else x

    def fit(self, x, y):
        self.x_, self.y_, self.classes_ = self.rows(x), y, np.arange(y.max() + 1)
        return self

    def predict(self, q):
        import faiss

        metric = getattr(faiss, f"METRIC_{self.metric}")
        return vote(self.y_[faiss.knn(self.rows(q), self.x_, 5, metric, self.p)[1]])


class PykdtreeKnn(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.tree_, self.x_, self.y_ = load("pykdtree.kdtree.KDTree")(x), x, y
        self.classes_ = np.arange(y.max() + 1)
        return self

    def predict(self, q):
        return vote(self.y_[self.tree_.query(q, k=5)[1]])

    def __getstate__(self):
        return self.x_, self.y_

    def __setstate__(self, state):
        self.fit(*state)


class Clusterer(BaseEstimator):
    def fit(self, x, y=None):
        self.fit_predict(x)
        return self


class FaissKMeans(Clusterer):
    def __init__(self, k, rounds, from_first_rows):
        self.k, self.rounds, self.from_first_rows = k, rounds, from_first_rows

    def train(self, x):
        every_row = dict(min_points_per_centroid=1, max_points_per_centroid=len(x))
        means = load("faiss.Kmeans")(x.shape[1], self.k, niter=self.rounds, **every_row)
        means.train(x, init_centroids=x[: self.k] if self.from_first_rows else None)
        return means.centroids

    def fit_predict(self, x, y=None):
        x = single(x)
        self.centroids_ = self.train(x)
        return self.predict(x)

    def predict(self, q):
        return load("faiss.knn")(single(q), self.centroids_, 1)[1][:, 0]


class Linked(Clusterer):
    """Answers with the sorted heights of a dendrogram."""

    def __init__(self, path, method, metric="euclidean"):
        self.path, self.method, self.metric = path, method, metric

    def fit_predict(self, x, y=None):
        if self.path == "quitefastmst.mst_euclid":
            return np.sort(load(self.path)(x)[0])
        return np.sort(load(self.path)(x, self.method, self.metric)[:, 2])


class MixtureFromLabels(GaussianMixture):
    """Starts from the labels that it is given, as woodhen's `initial_assignments` does."""

    def fit_predict(self, x, y):
        self.start_ = y
        return super().fit_predict(x)

    def _initialize_parameters(self, x, *args, **options):
        self._initialize(x, np.eye(self.n_components)[self.__dict__.pop("start_")])

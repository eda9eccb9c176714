"""Fitting on batches of rows, against `partial_fit`."""

import numpy as np
import samples as s
from checks import agrees, close, fingerprint
from peers import load
from samples import Sample as S

from .functions import function
from .learners import K, M

#: The rows of a batch, or a quarter of a small table's.
BATCH_ROWS = 10 * K


def partial_fits(path, answer, arguments=lambda d, rows: (d["x"][rows],), labelled=False):
    def peer(d, _):
        estimator, size = load(path), min(BATCH_ROWS, len(d["x"]) // 4)
        known = {"classes": np.unique(d["y"])} if labelled else {}

        def run():
            model = estimator()
            for first in range(0, len(d["x"]), size):
                model.partial_fit(*arguments(d, slice(first, first + size)), **known)
            # oneDAL would put off the end of its fit until the model is used.
            if hasattr(model, "_onedal_finalize_fit"):
                model._onedal_finalize_fit()
            return lambda: answer(model, d["q"])

        return run

    return peer


def transformed(model, q):
    return fingerprint(model.transform(q))


def predicted(model, q):
    return model.predict(q)


def with_targets(d, rows):
    return d["x"][rows], d["y"][rows]


def in_batches(inner, large, peers, check=close(1e-4), **options):
    return function("fit-in-batches", large, peers, check, {"inner": inner, "batch": BATCH_ROWS}, **options)


CASES = {
    "standardize-in-batches": in_batches("standardize", S(s.tails, M, K), {
        "scikit-learn": partial_fits("sklearn.preprocessing.StandardScaler", transformed),
    }),
    "pca-in-batches": in_batches("pca", S(s.sheet, 500 * K, K, columns=32), {
        "scikit-learn": partial_fits("sklearn.decomposition.IncrementalPCA", transformed),
        "oneDAL": partial_fits("sklearnex.preview.decomposition.IncrementalPCA", transformed),
    }, time={"columns": 3}, memory={"columns": 2}),
    "bayes-in-batches": in_batches("bayes", S(s.noise, M, K), {
        "scikit-learn": partial_fits("sklearn.naive_bayes.GaussianNB", predicted, with_targets, labelled=True),
    }, agrees(0.995)),
    "least-squares-in-batches": in_batches("least-squares", S(s.noise, M, K, classes=0), {
        "oneDAL": partial_fits("sklearnex.linear_model.IncrementalLinearRegression", predicted, with_targets),
    }, time={"columns": 2}, memory={"columns": 2}),
}  # fmt: skip

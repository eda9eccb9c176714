"""Transformers. Fitting also transforms the training rows, and a pipeline ends in naive Bayes."""

import numpy as np
from checks import close, error_rate, low, no_worse, sampled_rows
from peers import load
from samples import Sample as S
from samples import categories, counts, documents, gaps, mixed, noise, sheet, sheet32, tails, ties

from .case import LINFA, RUST, Case, sklearn, with_onedal, with_onedal_preview
from .learners import SQUARE_IN_COLUMNS, K, M, fashion, folds, inner, sparse

EXACT = close(1e-6)


def step(task, large, peers, check=EXACT, time=None, memory=None, **params):
    return Case(
        "transformer", task, large, peers, check, {"then": "bayes"} | params, time or {}, memory or {},
        pipeline_check=no_worse(error_rate, 0.1),
    )  # fmt: skip


def counting(task, large, peers, *rest, **params):
    """A step whose output is sparse, or counts."""
    return step(task, large, peers, *rest, then="multinomial", **params)


def built(build):
    return {"scikit-learn": lambda d, p: build(p)}


def impute(strategy, large):
    return step(
        f"impute-{strategy.replace('_', '-')}", large, sklearn("impute.SimpleImputer", strategy=strategy)
    )


def bins(task, large, strategy, check):
    peers = sklearn(
        "preprocessing.KBinsDiscretizer", n_bins=10, encode="ordinal", strategy=strategy, subsample=None
    )
    return step(task, large, peers, check, binned=True)


def one_hot(large):
    peers = sklearn("preprocessing.OneHotEncoder", handle_unknown="ignore")
    return counting("one-hot", large, peers)


def prepare(p):
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline

    numbers = make_pipeline(
        load("sklearn.impute.SimpleImputer")(strategy="median"),
        load("sklearn.preprocessing.StandardScaler")(),
    )
    names = load("sklearn.preprocessing.OneHotEncoder")(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((names, slice(p["categorical"])), (numbers, slice(p["categorical"], None)))


def every_other_column(p):
    return load("sklearn.compose.make_column_transformer")(("passthrough", list(range(0, p["columns"], 2))))


def best(task, large, score):
    peers = built(
        lambda p: load("sklearn.feature_selection.SelectKBest")(
            load(f"sklearn.feature_selection.{score}"), k=3
        )
    )
    return step(task, large, peers, k=3, labelled=True)


def sequential(task, large, direction, power):
    def build(p):
        select = load("sklearn.feature_selection.SequentialFeatureSelector")
        return select(inner("bayes"), n_features_to_select=3, direction=direction, cv=folds())

    return step(task, large, built(build), time={"columns": power}, k=3, labelled=True)


def missed_squares(answer, d):
    """Minus the sum of squares that the components hold, which a randomised solver only nears."""
    return -answer[2:].sum()


def misfit(rebuilt, d):
    rows = sampled_rows(d["rows"])
    return np.linalg.norm(rebuilt - rows.ravel())


def text(task, large, path, **options):
    return counting(task, large, sklearn(f"feature_extraction.text.{path}", **options))


MILLION, TAILS, GAPS = S(noise, M, M), S(tails, M, M), S(gaps, 500 * K, 500 * K)
CATEGORIES, COUNTS = S(categories, 500 * K, 500 * K, 8, levels=20), S(counts, M, M, classes=2)
FEW_COUNTS, DOCUMENTS = S(counts, 20 * K, 200 * K, 8, 2), S(documents, 20 * K, 10 * K, classes=2)

CASES = {
    "standardize": step("standardize", MILLION, sklearn("preprocessing.StandardScaler") | RUST),
    "standardize-f32": step("standardize", S(sheet32, M, M), sklearn("preprocessing.StandardScaler"), close(1e-3)),
    "standardize-sparse": counting("standardize-uncentred", sparse(200 * K, 200 * K), sklearn("preprocessing.StandardScaler", with_mean=False)),
    "min-max": step("min-max", TAILS, sklearn("preprocessing.MinMaxScaler") | LINFA),
    "max-abs-3d": step("max-abs", S(noise, M, M, 3), with_onedal_preview("preprocessing.MaxAbsScaler") | LINFA),
    "robust-scale": step("robust-scale", TAILS, sklearn("preprocessing.RobustScaler"), close(0.02)),
    "unit-length": step("unit-length", MILLION, sklearn("preprocessing.Normalizer") | LINFA),
    "unit-length-sparse": counting("unit-length", sparse(200 * K, 200 * K), sklearn("preprocessing.Normalizer")),
    "impute-mean": impute("mean", GAPS),
    "impute-median": impute("median", GAPS),
    "impute-most-frequent": impute("most_frequent", GAPS),
    "one-hot": one_hot(CATEGORIES),
    "one-hot-100-levels": one_hot(S(categories, 500 * K, 500 * K, 8, levels=100)),
    "ordinal-encode": step("ordinal-encode", CATEGORIES, sklearn("preprocessing.OrdinalEncoder", categories=[list(range(20))] * 8)),
    # The two deal their folds differently.
    "target-encode": step("target-encode", S(categories, 200 * K, 100 * K, 8, 2, 20), sklearn("preprocessing.TargetEncoder", smooth=10.0), close(0.02), labelled=True),
    "prepare": step("prepare", S(mixed, 200 * K, 200 * K, levels=10), built(prepare)),
    "polynomial": step("polynomial", S(noise, 300 * K, 300 * K, 8), sklearn("preprocessing.PolynomialFeatures", include_bias=False), **SQUARE_IN_COLUMNS),
    "log": step("log", TAILS, sklearn("preprocessing.FunctionTransformer", func=np.log1p)),
    "equal-width": bins("equal-width", MILLION, "uniform", close(1e-3)),
    "equal-frequency": bins("equal-frequency", S(tails, 500 * K, 500 * K), "quantile", close(0.01)),
    # scikit-learn stops at a local optimum, where woodhen finds the best cuts.
    "k-means-bins": bins("k-means-bins", S(noise, 100 * K, 200 * K, 8), "kmeans", close(0.3)),
    "pca": step("pca", S(sheet, M, M), with_onedal("decomposition.PCA", n_components=4) | RUST, close(1e-3), k=4, **SQUARE_IN_COLUMNS),
    "pca-784": step("pca", fashion(20 * K, 10 * K), with_onedal("decomposition.PCA", n_components=20), low(missed_squares, 0.002), k=20),
    "pca-whitened": step("pca-variance", S(noise, 20 * K, 20 * K, 300), with_onedal("decomposition.PCA", n_components=0.9, whiten=True, svd_solver="covariance_eigh"), close(1e-3), {"columns": 3}, {"columns": 2}),
    "truncated-svd-sparse": step("truncated-svd", sparse(50 * K, 50 * K), sklearn("decomposition.TruncatedSVD", n_components=10, random_state=0), low(missed_squares, 0.02), k=10),
    "nmf": step("nmf", S(ties, 50 * K, 20 * K, 32), sklearn("decomposition.NMF", n_components=8, max_iter=50, tol=0, random_state=0), low(misfit, 0.01), k=8, rounds=50),
    "lda-projection": step("lda-projection", S(sheet, 500 * K, 500 * K), sklearn("discriminant_analysis.LinearDiscriminantAnalysis"), close(0.01), labelled=True, **SQUARE_IN_COLUMNS),
    "select-columns": step("select-columns", MILLION, built(every_other_column)),
    "filter-variance": step("variance", COUNTS, sklearn("feature_selection.VarianceThreshold", threshold=4), time={"classes": None}, threshold=4),
    "filter-pearson": best("pearson", COUNTS, "r_regression"),
    "filter-anova-f": best("anova-f", COUNTS, "f_classif"),
    "filter-chi-squared": best("chi-squared", COUNTS, "chi2"),
    "filter-mutual-information": best("mutual-information", FEW_COUNTS, "mutual_info_classif"),
    "forward-selection": sequential("forward-selection", FEW_COUNTS, "forward", 1),
    "backward-elimination": sequential("backward-elimination", FEW_COUNTS, "backward", 3),
    "word-counts": text("word-counts", DOCUMENTS, "CountVectorizer"),
    "hashed-counts": text("hashed-counts", DOCUMENTS, "HashingVectorizer", n_features=1 << 16, alternate_sign=False, norm=None),
    "tfidf": text("tfidf", DOCUMENTS, "TfidfVectorizer"),
    "tfidf-bigrams": text("tfidf-bigrams", S(documents, 5 * K, 5 * K, classes=2), "TfidfVectorizer", ngram_range=(1, 2), min_df=2),
}  # fmt: skip

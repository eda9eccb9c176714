"""Classifiers and regressors. The settings here are those of probe/estimators.rs."""

import numpy as np
from checks import agrees, close, error_rate, near, no_worse, squared_error
from peers import THREADS, load
from samples import Sample as S
from samples import categories, counts, gaps, images, noise, sheet, sheet32, tails, terms, ties

from .case import LINFA, RUST, SMARTCORE, Case, made, sklearn, with_onedal, with_onedal_preview

K, M = 1_000, 1_000_000
TREES, ROUNDS, EPOCHS = 20, 30, 5
ACCURATE, FITTING = no_worse(error_rate, 0.03), no_worse(squared_error, 0.05)
SQUARE_IN_COLUMNS = dict(time={"columns": 2}, memory={"columns": 2})
SQUARE_IN_ROWS = dict(time={"rows": 2, "classes": 2}, memory={"rows": 2, "classes": 2})


def fashion(rows, queries):
    return S(images, rows, queries, columns=784, classes=10)


def sparse(rows, queries, classes=2):
    return S(terms, rows, queries, columns=10 * K, classes=classes)


def classifier(task, large, peers, check=ACCURATE, params=None, **options):
    return Case("classifier", task, large, peers, check, params or {}, **options)


def regressor(task, large, peers, check=FITTING, params=None, **options):
    return Case("regressor", task, large, peers, check, params or {}, **options)


def learner(task, large, *rest, **options):
    return (classifier if large.classes else regressor)(task, large, *rest, **options)


def twin(large):
    return "Classifier" if large.classes else "Regressor"


def quality(large):
    return ACCURATE if large.classes else FITTING


def bayes(task, large, name, extra=None, **options):
    # Counts must stay positive in the pipeline.
    params = {"first": "max-abs"} if task == "multinomial" else {}
    return classifier(
        task, large, sklearn(f"naive_bayes.{name}", **options) | (extra or {}), agrees(0.99), params
    )


def lda(task, large, check=agrees(0.98), **options):
    peers = sklearn("discriminant_analysis.LinearDiscriminantAnalysis", solver="lsqr", **options)
    return classifier(task, large, peers, check, **SQUARE_IN_COLUMNS)


def logistic(large, extra=None, check=agrees(0.98), solver="lbfgs"):
    peers = sklearn("linear_model.LogisticRegression", max_iter=1000, solver=solver)
    return classifier("logistic", large, peers | (extra or {}), check)


def sparse_logistic(task, large, c, share):
    def solver(name, **options):
        return made(C=c, l1_ratio=share, solver=name, random_state=0, **options)(
            "sklearn.linear_model.LogisticRegression"
        )

    peers = {"scikit-learn SAGA": solver("saga", tol=1e-3, max_iter=1000)}
    if share == 1:
        # LIBLINEAR penalises the intercept, unless it is scaled up.
        peers = {"LIBLINEAR": solver("liblinear", intercept_scaling=10)} | (
            peers if large.make is not terms else {}
        )
    return classifier(task, large, peers, agrees(0.97), {"c": c}, time={} if share < 1 else {"classes": None})


def linear(task, large, peers, **params):
    return regressor(
        task, large, peers, near(0.02), params, **({} if large.make is terms else SQUARE_IN_COLUMNS)
    )


def lasso(large, alpha, share, extra=RUST):
    peers = sklearn("linear_model.ElasticNet", alpha=alpha, l1_ratio=share)
    if large.make is not terms:
        peers = with_onedal_preview("linear_model.ElasticNet", alpha=alpha, l1_ratio=share) | extra
        peers["scikit-learn Gram"] = made(alpha, l1_ratio=share, precompute=True)(
            "sklearn.linear_model.ElasticNet"
        )
    return linear("lasso", large, peers, alpha=alpha, l1_ratio=share)


def kernel(large, name, extra=None, gamma=None, check=None):
    gamma = gamma or 1 / large.columns
    options = dict(kernel=name, gamma=gamma, coef0=float(name == "poly"), cache_size=1000)
    peers = with_onedal("svm.SVC" if large.classes else "svm.SVR", **options) | (extra or {})
    task, alike = ("svm", agrees(0.98)) if large.classes else ("svr", near(0.02))
    return learner(task, large, peers, check or alike, {"kernel": name, "gamma": gamma}, **SQUARE_IN_ROWS)


def linear_machine(large, extra=None):
    options = dict(tol=0.1, random_state=0) | (dict(loss="hinge") if large.classes else dict(epsilon=0.1))
    peers = {"LIBLINEAR": made(**options)(f"sklearn.svm.Linear{'SVC' if large.classes else 'SVR'}")}
    return learner(
        "svm" if large.classes else "svr", large, peers | (extra or {}), quality(large), {"kernel": "linear"}
    )


def faiss(metric="L2", p=0):
    return {"faiss": made(metric, p)("adapters.FaissKnn")}


def knn(large, distance="euclidean", extra=None, onedal=True, weighted=False):
    options = dict(metric=distance, n_jobs=THREADS, weights="distance" if weighted else "uniform")
    options |= dict(p=3) if distance == "minkowski" else {}
    peers = (with_onedal if onedal else sklearn)(f"neighbors.KNeighbors{twin(large)}", **options)
    params = {"distance": distance, "weighted": weighted, "p": 3}
    # More columns take a search from a kd-tree to a scan of every row.
    time = {"columns": None} if large.columns <= 8 else {}
    return learner("knn", large, peers | (extra or {}), quality(large), params, lazy=True, time=time)


def tree(task, large, extra=None, params=None, **options):
    peers = sklearn(f"tree.DecisionTree{twin(large)}", random_state=0, **options) | (extra or {})
    return learner(task, large, peers, quality(large), params)


def forest(task, large, extra=None, onedal=True):
    options = dict(n_estimators=TREES, n_jobs=THREADS, random_state=0)
    options |= {} if large.classes else dict(max_features=-(-large.columns // 3))
    path = f"ensemble.{'RandomForest' if task == 'forest' else 'ExtraTrees'}{twin(large)}"
    peers = (with_onedal if onedal else sklearn)(path, **options) | (extra or {})
    return learner(task, large, peers, quality(large), {"trees": TREES})


def boosting(large, absolute=False, rounds=ROUNDS):
    light = dict(n_estimators=rounds, reg_lambda=1, verbose=-1, n_jobs=THREADS)
    extreme = dict(
        n_estimators=rounds, max_leaves=31, max_depth=0, grow_policy="lossguide", learning_rate=0.1
    )
    binned = dict(max_iter=rounds, l2_regularization=1, early_stopping=False)
    if not large.classes:
        extreme |= dict(min_child_weight=20)
    if absolute:
        light, extreme = light | dict(objective="l1"), extreme | dict(objective="reg:absoluteerror")
        binned |= dict(loss="absolute_error")
    if columns := list(range(large.categorical)):
        light, binned = light | dict(categorical_column=columns), binned | dict(categorical_features=columns)
        extreme |= dict(enable_categorical=True, feature_types=["c"] * len(columns))
    peers = {
        "LightGBM": made(**light)(f"lightgbm.LGBM{twin(large)}"),
        "XGBoost": made(**extreme)(f"xgboost.XGB{twin(large)}"),
    }
    if large.make is not terms:
        peers |= sklearn(f"ensemble.HistGradientBoosting{twin(large)}", **binned)
    return learner("boosting", large, peers, quality(large), {"rounds": rounds, "absolute": absolute})


def mlp(large):
    options = dict(hidden_layer_sizes=[64], max_iter=EPOCHS, random_state=0)
    # Five epochs of a small table leave the loss far from settled, and so at the mercy of the seed.
    check = no_worse(error_rate if large.classes else squared_error, 0.25)
    return learner(
        "mlp", large, sklearn(f"neural_network.MLP{twin(large)}", **options), check, {"epochs": EPOCHS}
    )


def inner(name):
    path, options = {
        "tree": ("tree.DecisionTreeClassifier", dict(random_state=0)),
        "logistic": ("linear_model.LogisticRegression", dict(max_iter=1000)),
        "bayes": ("naive_bayes.GaussianNB", {}),
        "lda": ("discriminant_analysis.LinearDiscriminantAnalysis", dict(solver="lsqr")),
        "ridge": ("linear_model.Ridge", {}),
    }[name]
    return load(f"sklearn.{path}")(**options)


def folds():
    return load("sklearn.model_selection.KFold")(5)


def wrapper(task, large, path, name, options, extra=None, grid=(), **rest):
    """`options` gives the settings that follow the inner estimator."""

    def peer(d, p):
        load("sklearn.experimental.enable_halving_search_cv.__name__")
        return load(f"sklearn.{path}")(inner(name), n_jobs=THREADS, **options())

    peers = {"scikit-learn": peer} | (extra or {})
    return learner(task, large, peers, quality(large), {"inner": name, "grid": list(grid)}, **rest)


def calibrated(task, method, large):
    return wrapper(
        task,
        large,
        "calibration.CalibratedClassifierCV",
        "bayes",
        lambda: dict(method=method, cv=folds(), ensemble=False),
    )


def search(task, large, name, setting, grid, path="GridSearchCV", **rest):
    # Halving samples rows, and unseeded it can fail the check against its own answer.
    seed = dict(random_state=0) if "Halving" in path else {}
    return wrapper(
        task,
        large,
        f"model_selection.{path}",
        name,
        lambda: dict(param_grid={setting: grid}, cv=folds(), **seed),
        grid=grid,
        **rest,
    )


def voting(d, p):
    members = [(name, inner(name)) for name in ("bayes", "lda", "logistic")]
    return load("sklearn.ensemble.VotingClassifier")(members, voting="soft", n_jobs=THREADS)


def one_hot_forest(d, p):
    from sklearn.pipeline import make_pipeline

    encoder = load("sklearn.preprocessing.OneHotEncoder")(
        handle_unknown="ignore", sparse_output=False, dtype=np.float32
    )
    return make_pipeline(
        encoder, load("sklearn.ensemble.RandomForestClassifier")(TREES, n_jobs=THREADS, random_state=0)
    )


def categorical_forest(large):
    """A forest on the bare codes is quicker, and counts if it is as accurate."""
    case = forest("forest", large)
    case.peers = {"scikit-learn one-hot": one_hot_forest} | case.peers
    return case


ONEDAL_LOGISTIC = {"oneDAL": made(max_iter=1000)("sklearnex.linear_model.LogisticRegression")}
PYKDTREE = {"pykdtree": made()("adapters.PykdtreeKnn")}
MILLION, MILLION_VALUES = S(noise, M, M), S(noise, M, M, classes=0)
TALL = S(sheet, 200 * K, 200 * K)

CASES = {
    "majority-class": classifier("majority", MILLION, sklearn("dummy.DummyClassifier"), agrees(1)),
    "mean-value": regressor("mean", MILLION_VALUES, sklearn("dummy.DummyRegressor"), close(1e-9)),
    "bayes-gaussian": bayes("bayes", MILLION, "GaussianNB", RUST),
    "bayes-100-classes": bayes("bayes", S(sheet, 200 * K, 30 * K, classes=100), "GaussianNB"),
    "bayes-categorical": bayes("bayes", S(categories, 500 * K, 500 * K, 8, levels=20), "CategoricalNB", min_categories=20),
    "bayes-multinomial": bayes("multinomial", S(counts, M, M, classes=2), "MultinomialNB"),
    "bayes-complement-sparse": bayes("complement", sparse(200 * K, 200 * K), "ComplementNB"),
    "bayes-bernoulli-sparse": bayes("bernoulli", sparse(200 * K, 200 * K), "BernoulliNB"),
    "lda": lda("lda", MILLION),
    "lda-shrunk-784": lda("lda-shrunk", fashion(10 * K, 10 * K), ACCURATE, shrinkage="auto"),
    "qda": classifier("qda", MILLION, sklearn("discriminant_analysis.QuadraticDiscriminantAnalysis"), agrees(0.98), **SQUARE_IN_COLUMNS),
    "logistic-binary": logistic(S(noise, M, M, classes=2), ONEDAL_LOGISTIC | RUST),
    "logistic-f32": logistic(S(sheet32, 200 * K, 200 * K), ONEDAL_LOGISTIC),
    "logistic-tails": logistic(S(tails, 200 * K, 200 * K, classes=2), solver="newton-cholesky"),
    "logistic-100-classes": logistic(S(sheet, 20 * K, 100 * K, classes=100), ONEDAL_LOGISTIC, ACCURATE),
    "logistic-784": logistic(fashion(2 * K, 10 * K), check=ACCURATE),
    "logistic-sparse": logistic(sparse(200 * K, 200 * K)),
    "logistic-l1": sparse_logistic("logistic-l1", S(sheet, 100 * K, 200 * K, 32, 2), 0.1, 1),
    "logistic-l1-sparse": sparse_logistic("logistic-l1", sparse(50 * K, 50 * K), 1, 1),
    "logistic-elastic": sparse_logistic("logistic-elastic", S(noise, 100 * K, 200 * K), 0.1, 0.5),
    "least-squares": linear("least-squares", MILLION_VALUES, with_onedal("linear_model.LinearRegression") | RUST),
    "ridge-3d": linear("ridge", S(noise, M, M, 3, 0), with_onedal("linear_model.Ridge") | RUST),
    "ridge-wide": linear("ridge", S(noise, 20 * K, 20 * K, 300, 0), with_onedal("linear_model.Ridge")),
    "ridge-sparse": linear("ridge", sparse(50 * K, 50 * K, 0), sklearn("linear_model.Ridge")),
    "lasso": lasso(MILLION_VALUES, 0.01, 1.0),
    "lasso-sparse": lasso(sparse(50 * K, 50 * K, 0), 1e-4, 1.0),
    "elastic-net-wide": lasso(S(noise, 20 * K, 20 * K, 300, 0), 0.01, 0.5, LINFA),
    "svm-linear": linear_machine(S(noise, 100 * K, 200 * K), None),
    "svm-linear-784": linear_machine(fashion(3 * K, 10 * K)),
    "svm-rbf": kernel(S(noise, 10 * K, 5 * K, classes=2), "rbf", RUST),
    "svm-rbf-784": kernel(fashion(3 * K, K), "rbf", gamma=0.01),
    "svm-rbf-sparse": kernel(sparse(2 * K, K), "rbf", gamma=1),
    "svm-rbf-100-classes": kernel(S(sheet, 4 * K, K, classes=100), "rbf", check=ACCURATE),
    "svm-poly": kernel(S(noise, 8 * K, 5 * K), "poly"),
    "svm-sigmoid": kernel(S(noise, 8 * K, 5 * K), "sigmoid", gamma=0.01),
    "svr-rbf": kernel(S(noise, 5 * K, 5 * K, classes=0), "rbf", RUST),
    "svr-linear": linear_machine(S(noise, 100 * K, 200 * K, classes=0)),
    "knn-noise": knn(S(noise, 50 * K, 5 * K, 32), extra=faiss() | SMARTCORE),
    "knn-3d-tails": knn(S(tails, 300 * K, 100 * K, 3), extra=PYKDTREE | SMARTCORE),
    "knn-ties": knn(S(ties, 100 * K, 5 * K, 8), extra=faiss() | PYKDTREE),
    "knn-manhattan": knn(S(noise, 20 * K, 3 * K, 32), "manhattan", faiss("L1") | SMARTCORE),
    "knn-manhattan-784": knn(fashion(5 * K, 300), "manhattan", faiss("L1"), onedal=False),
    "knn-cosine-784": knn(fashion(20 * K, K), "cosine", faiss("INNER_PRODUCT")),
    "knn-chebyshev": knn(S(noise, 20 * K, 3 * K, 32), "chebyshev", faiss("Linf")),
    "knn-minkowski": knn(S(noise, 5 * K, K), "minkowski", faiss("Lp", 3)),
    "knn-hamming": knn(S(ties, 20 * K, 2 * K), "hamming", onedal=False),
    "knn-cosine-sparse": knn(sparse(10 * K, 2 * K), "cosine", onedal=False),
    "knn-regressor": knn(S(noise, 50 * K, 5 * K, classes=0), extra=SMARTCORE),
    "knn-regressor-weighted-3d": knn(S(noise, 300 * K, 100 * K, 3, 0), weighted=True),
    "tree": tree("tree", S(noise, 30 * K, M), RUST),
    "tree-entropy-ties": tree("tree-entropy", S(ties, 200 * K, 200 * K), LINFA, criterion="entropy"),
    "tree-pruned-gaps": tree("tree-pruned", S(gaps, 20 * K, 200 * K), params={"alpha": 1e-3}, ccp_alpha=1e-3),
    "tree-sparse": tree("tree", sparse(5 * K, 50 * K)),
    "tree-regressor": tree("tree", S(tails, 40 * K, 200 * K, classes=0), SMARTCORE),
    "tree-regressor-absolute": tree("tree", S(noise, 10 * K, 200 * K, classes=0), params={"absolute": True}, criterion="absolute_error"),
    "forest": forest("forest", S(noise, 30 * K, 200 * K), RUST),
    "forest-ties": forest("forest", S(ties, 100 * K, 100 * K)),
    "forest-784": forest("forest", fashion(10 * K, 10 * K)),
    "forest-100-classes": forest("forest", S(sheet, 10 * K, 20 * K, classes=100)),
    "forest-categorical": categorical_forest(S(categories, 20 * K, 50 * K, 8, levels=20)),
    "forest-sparse": forest("forest", sparse(10 * K, 20 * K), onedal=False),
    "forest-regressor": forest("forest", S(tails, 20 * K, 200 * K, classes=0), SMARTCORE),
    "extra-trees": forest("extra-trees", S(noise, 50 * K, 100 * K)),
    "extra-trees-regressor": forest("extra-trees", S(tails, 40 * K, 100 * K, classes=0), SMARTCORE),
    "boosting": boosting(S(tails, 200 * K, 200 * K, classes=2)),
    "boosting-20-classes": boosting(S(sheet32, 20 * K, 20 * K, classes=20), rounds=5),
    "boosting-categorical": boosting(S(categories, 200 * K, 100 * K, 8, 2, 20)),
    "boosting-sparse": boosting(sparse(5 * K, 20 * K)),
    "boosting-regressor-gaps": boosting(S(gaps, 200 * K, 200 * K, classes=0)),
    "boosting-regressor-absolute": boosting(S(noise, 100 * K, 100 * K, classes=0), absolute=True),
    "mlp": mlp(S(sheet32, 200 * K, 200 * K)),
    "mlp-regressor": mlp(S(noise, 100 * K, 200 * K, classes=0)),
    "bagging": wrapper("bagging", S(noise, 10 * K, 200 * K), "ensemble.BaggingClassifier", "tree", lambda: dict(random_state=0), LINFA),
    "voting": classifier("voting", TALL, {"scikit-learn": voting}, agrees(0.98), {"inner": "logistic"}, **SQUARE_IN_COLUMNS),
    "calibrated-platt": calibrated("platt", "sigmoid", TALL),
    "calibrated-isotonic": calibrated("isotonic", "isotonic", TALL),
    "tuned-threshold": wrapper(
        "threshold", S(tails, 200 * K, 200 * K, classes=2), "model_selection.TunedThresholdClassifierCV", "bayes",
        lambda: dict(cv=folds()), time={"classes": None},
    ),
    "search-logistic": search("grid-logistic", S(noise, 50 * K, 100 * K), "logistic", "C", [0.01, 0.1, 1]),
    "search-ridge": search("grid-ridge", S(noise, 100 * K, 200 * K, classes=0), "ridge", "alpha", [0.1, 1, 10], **SQUARE_IN_COLUMNS),
    "search-tree": search("grid-tree", S(noise, 10 * K, 200 * K), "tree", "max_depth", [3, 6, 9]),
    "search-halving": search("halving", S(noise, 10 * K, 200 * K), "tree", "max_depth", [3, 6, 9], "HalvingGridSearchCV"),
}  # fmt: skip

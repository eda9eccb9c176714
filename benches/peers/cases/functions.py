"""What is called in one way only: metrics, diagnosis and crowds."""

import numpy as np
import peers as p
import samples as s
from checks import close, error_rate, near, no_worse
from peers import THREADS, load
from samples import Sample as S

from .case import LINFA, RUST, SMARTCORE, Case
from .learners import ROUNDS, K, M, inner

EXACT = close(1e-6)
TWO_CLASSES = {"classes": None}


def function(task, large, peers, check=EXACT, params=None, **options):
    return Case("function", task, large, peers, check, params or {}, **options)


def calling(path, arguments, answer=lambda result: result, **options):
    def peer(d, _):
        function, given = load(path), arguments(d)

        def run():
            result = function(*given, **options)
            return lambda: answer(result)

        return run

    return peer


def predicted(d):
    return d["y"], d["q"]


def probabilities(d):
    return d["y"], d["x"] if d["x"].shape[1] > 2 else np.ascontiguousarray(d["x"][:, 1])


def metric(task, name, classes, arguments=predicted, extra=None, rows=M, time=None, **options):
    path = name if "." in name else f"sklearn.metrics.{name}"
    peers = {"scikit-learn": calling(path, arguments, **options)} | (extra or {})
    time = time or (TWO_CLASSES if classes == 2 else {})
    return function(task, S(s.predictions, rows, classes=classes), peers, time=time, memory=time)


def shape_of_clusters(task, name, large, extra=None, time=None, **options):
    peers = {"scikit-learn": calling(f"sklearn.metrics.{name}", lambda d: (d["x"], d["y"]), **options)}
    return function(
        task,
        large,
        peers | (extra or {}),
        close(1e-4),
        {"distance": options.get("metric", "")},
        time=time or {},
    )


def silhouette(large, distance, extra=None):
    return shape_of_clusters("silhouette", "silhouette_score", large, extra, {"rows": 2}, metric=distance)


def in_turn_or_spread(path, arguments, answer, **options):
    return {
        name: calling(f"sklearn.{path}", arguments, answer, n_jobs=n_jobs, **options)
        for name, n_jobs in [("scikit-learn", None), ("scikit-learn threads", THREADS)]
    }


def importance(name, large):
    peers = in_turn_or_spread(
        "inspection.permutation_importance", lambda d: (inner(name).fit(d["x"], d["y"]), d["x"], d["y"]),
        lambda found: np.sort(found.importances_mean), n_repeats=3, random_state=0,
    )  # fmt: skip
    return function("permutation-importance", large, peers, close(0.05), {"inner": name}, time={"columns": 2})


def curve(task, large, params, **options):
    peers = in_turn_or_spread(
        f"model_selection.{task.replace('-', '_')}", lambda d: (inner(params["inner"]), d["x"], d["y"]),
        lambda scores: scores[-1].mean(1), cv=5, **options,
    )  # fmt: skip
    return function(task, large, peers, close(0.04), params)


def shap(path, explain, **options):
    def peer(d, _):
        model = load(path)(n_estimators=ROUNDS, learning_rate=0.1, reg_lambda=1, **options).fit(
            d["x"], d["y"]
        )

        def run():
            values = explain(model, d["q"])
            return lambda: np.abs(values[:, :-1]).mean(0)

        return run

    return peer


SHAP = {
    "LightGBM": shap("lightgbm.LGBMRegressor", lambda model, q: model.predict(q, pred_contrib=True), verbose=-1),
    "XGBoost": shap(
        "xgboost.XGBRegressor",
        lambda model, q: model.get_booster().predict(load("xgboost.DMatrix")(q), pred_contribs=True),
        max_leaves=31, max_depth=0, grow_policy="lossguide", min_child_weight=20,
    ),
}  # fmt: skip


def crowd(task, peer, rows=200 * K, **options):
    return function(
        task, S(s.crowd, rows), {"Crowd-Kit": peer}, no_worse(error_rate, 0.05), {"rounds": 10}, **options
    )


def with_gold(method, answers, d, _):
    return method().fit_predict(answers, load("pandas.Series")(d["q"].astype(int)))


ONEDAL_AUC = {"oneDAL": calling("sklearnex.metrics.roc_auc_score", probabilities)}
GRID = [0.01, 0.1, 1]

CASES = {
    "accuracy": metric("accuracy", "accuracy_score", 4, extra=SMARTCORE),
    "zero-one-loss": metric("zero-one-loss", "zero_one_loss", 4),
    "balanced-accuracy": metric("balanced-accuracy", "balanced_accuracy_score", 4),
    "kappa": metric("kappa", "cohen_kappa_score", 4),
    "matthews": metric("matthews", "matthews_corrcoef", 4),
    "precision": metric("precision", "precision_score", 2, extra=SMARTCORE),
    "recall": metric("recall", "recall_score", 2, extra=SMARTCORE),
    "specificity": metric("specificity", "recall_score", 2, pos_label=0),
    "f-score-100-classes": metric("f-score", "f1_score", 100, extra=SMARTCORE, rows=200 * K, average="macro"),
    "confusion-matrix": metric("confusion-matrix", "confusion_matrix", 4, time={"classes": 2}),
    "log-loss": metric("log-loss", "log_loss", 4, probabilities),
    "brier": metric("brier", "brier_score_loss", 2, probabilities),
    "roc-auc": metric("roc-auc", "roc_auc_score", 2, probabilities, ONEDAL_AUC | SMARTCORE),
    "roc-auc-macro": metric("roc-auc-macro", "roc_auc_score", 4, probabilities, multi_class="ovr"),
    "roc-auc-pairs": metric("roc-auc-pairs", "roc_auc_score", 4, probabilities, rows=200 * K, multi_class="ovo"),
    "average-precision": metric("average-precision", "average_precision_score", 2, probabilities),
    "roc-curve": metric("roc-curve", "roc_curve", 2, probabilities, answer=lambda curve: curve[1].sum(), drop_intermediate=False),
    "precision-recall-curve": metric("precision-recall-curve", "precision_recall_curve", 2, probabilities, answer=lambda curve: curve[1].sum()),
    "calibration-curve": metric("calibration-curve", "sklearn.calibration.calibration_curve", 2, probabilities, answer=lambda curve: curve[0], n_bins=10),
    "mean-squared-error": metric("mean-squared-error", "mean_squared_error", 0, extra=RUST),
    "rmse": metric("rmse", "root_mean_squared_error", 0),
    "mean-absolute-error": metric("mean-absolute-error", "mean_absolute_error", 0, extra=RUST),
    "r-squared": metric("r-squared", "r2_score", 0, extra=RUST),
    "adjusted-rand": metric("adjusted-rand", "adjusted_rand_score", 4),
    "normalized-mutual-information": metric("mutual-information", "normalized_mutual_info_score", 4),
    "silhouette-3d": silhouette(S(s.noise, 10 * K, columns=3), "euclidean", LINFA),
    "silhouette-manhattan": silhouette(S(s.noise, 6 * K), "manhattan"),
    "calinski-harabasz": shape_of_clusters("calinski-harabasz", "calinski_harabasz_score", S(s.noise, M)),
    "davies-bouldin": shape_of_clusters("davies-bouldin", "davies_bouldin_score", S(s.noise, M)),
    "friedman": function("friedman", S(s.noise, 100 * K, columns=8), {"SciPy": calling("scipy.stats.friedmanchisquare", lambda d: d["x"].T, lambda test: test.statistic)}),
    "permutation-importance": importance("logistic", S(s.noise, 100 * K)),
    "permutation-importance-tree": importance("tree", S(s.noise, 20 * K)),
    "learning-curve": curve("learning-curve", S(s.noise, 100 * K), {"inner": "bayes"}, train_sizes=[0.25, 0.5, 1.0]),
    "validation-curve": curve("validation-curve", S(s.noise, 50 * K), {"inner": "logistic", "grid": GRID}, param_name="C", param_range=GRID),
    "tree-shap": function("tree-shap", S(s.noise, 10 * K, 5 * K, classes=0), SHAP, near(0.1), {"rounds": ROUNDS}),
    "majority-vote": crowd("majority-vote", p.crowdkit("MajorityVote", lambda method, answers, *_: method().fit_predict(answers)), M),
    "gold-weighted": crowd("gold-weighted", p.crowdkit("GoldMajorityVote", with_gold), M),
    "dawid-skene": crowd("dawid-skene", p.crowdkit_rounds("DawidSkene"), time={"classes": 2}, memory={"classes": 2}),
    "one-coin": crowd("one-coin", p.crowdkit_rounds("OneCoinDawidSkene")),
}  # fmt: skip

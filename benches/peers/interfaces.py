"""Times a Python peer through each way of calling it; probe/interfaces.rs does the same for woodhen."""

import pickle
import traceback
import warnings

import checks
import contest
from joblib import parallel_config
from peers import THREADS
from sklearn.base import clone
from sklearn.decomposition import NMF
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils.parallel import _get_threadpool_controller

# Finding the thread pools takes a tenth of a second, which no fit should be charged for.
_get_threadpool_controller()

SINGLE_ROWS = 100
FIRST_STEPS = {
    "standardize": StandardScaler(),
    "max-abs": MaxAbsScaler(),
    "impute-constant": SimpleImputer(strategy="constant"),
}


def last_step(job):
    if job.params["then"] == "multinomial":
        return MultinomialNB()
    return CategoricalNB(min_categories=10) if job.params.get("binned") else GaussianNB()


def thread_counts(job, estimator):
    """On a small table threads can cost more than they save, so one thread gets a try too."""
    spread = getattr(estimator, "n_jobs", None) == THREADS
    return [{"n_jobs": THREADS}, {"n_jobs": 1}] if spread and "load" in job.cells else [{}]


def time_fit(job, estimator, fit):
    """Returns the seconds, the model, what `fit` returned, and the settings that were fastest."""
    trials = []
    for threads in thread_counts(job, estimator):
        model = clone(estimator).set_params(**threads)
        seconds, output = job.time(lambda: fit(model))
        trials.append((seconds, model, output, clone(model)))
    return min(trials, key=lambda trial: trial[0])


def time_queries(job, estimator, model, method, numbers=lambda output: output):
    """Times the queries in bulk and after loading, and returns the first answer."""
    q, trials = job.data["q"], []
    for threads in thread_counts(job, estimator):
        call = getattr(model.set_params(**threads), method)
        trials.append((*job.time(lambda: call(q)), threads))
    seconds, output, threads = min(trials, key=lambda trial: trial[0])
    answer = numbers(output)
    job.record("predict", seconds, answer)
    if "load" in job.cells:
        path = job.folder / "model.pickle"
        path.write_bytes(pickle.dumps(model.set_params(**threads), protocol=5))
        seconds, output = job.time(lambda: getattr(pickle.loads(path.read_bytes()), method)(q))
        job.record("load", seconds, numbers(output))
    model.set_params(**thread_counts(job, estimator)[-1])
    return answer


def time_rows(job, model):
    if "row" in job.cells:
        rows = [job.data["q"][at : at + 1] for at in range(SINGLE_ROWS)]
        job.record("row", *job.time(lambda: [model.predict(row)[0] for row in rows]))


def time_pipeline(job, pipeline):
    d = job.data
    job.record("pipeline", *job.time(lambda: pipeline.fit(d["x"], d["y"]).predict(d["q"])))


def time_validation(job, estimator):
    def validate(estimator, n_jobs):
        d = job.data
        return job.time(lambda: cross_val_predict(estimator, d["x"], d["y"], cv=KFold(5), n_jobs=n_jobs))

    trials = [validate(estimator, None)]
    # joblib looks for finished work every 10 ms, and oneDAL threads each fit itself.
    if trials[0][0] > 0.015 and not type(estimator).__module__.startswith("sklearnex"):
        trials.append(validate(clone(estimator).set_params(**thread_counts(job, estimator)[-1]), THREADS))
    job.record("cv", *min(trials, key=lambda trial: trial[0]))


def supervised(job, estimator):
    d = job.data
    seconds, model, _, settings = time_fit(job, estimator, lambda model: model.fit(d["x"], d["y"]))
    job.record("fit", seconds, time_queries(job, estimator, model, "predict"))
    time_rows(job, model)
    if "pipeline" in job.cells:
        time_pipeline(job, make_pipeline(FIRST_STEPS[job.params["first"]], clone(settings)))
        time_validation(job, settings)


def transformer(job, estimator):
    def numbers(output):
        if isinstance(model, NMF):
            return model.inverse_transform(checks.sampled_rows(output))
        return checks.fingerprint(output)

    x, y = job.data["x"], job.data["y"] if job.params.get("labelled") else None
    seconds, model, output, settings = time_fit(job, estimator, lambda model: model.fit_transform(x, y))
    job.record("fit", seconds, numbers(output))
    del output
    time_queries(job, estimator, model, "transform", numbers)
    if "pipeline" in job.cells:
        pipeline = make_pipeline(settings, last_step(job))
        time_pipeline(job, pipeline)
        time_rows(job, pipeline)
        time_validation(job, pipeline)


def clusterer(job, estimator):
    d = job.data
    seconds, model, found, settings = time_fit(job, estimator, lambda it: it.fit_predict(d["x"], d["y"]))
    job.record("fit", seconds, found)
    if "predict" in job.cells:
        time_queries(job, estimator, model, "predict")
        time_rows(job, model)
    if "pipeline" in job.cells:
        pipeline = make_pipeline(FIRST_STEPS[job.params["first"]], settings)
        job.record("pipeline", *job.time(lambda: pipeline.fit_predict(d["x"], d["y"])))


def contend(case_name, peer_name, folder):
    """The body of a contender's process."""
    from cases import CASES

    warnings.simplefilter("ignore")
    job, peer = contest.Job(folder), CASES[case_name].peers[peer_name]
    roles = dict(classifier=supervised, regressor=supervised, transformer=transformer, clusterer=clusterer)
    try:
        with parallel_config(backend="threading"):
            if job.params["role"] == "function":
                job.time_call(peer)
            else:
                roles[job.params["role"]](job, peer(job.data, job.params))
    except Exception as error:
        (folder / "failure").write_text("".join(traceback.format_exception_only(error)))

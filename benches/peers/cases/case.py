"""The description of one row of the matrix."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import peers
from samples import Sample, terms

SMALL_ROWS = 1_000


@dataclass
class Case:
    """One job on one kind of input.

    The first of `peers` gives the reference answer. Each takes the inputs and the settings, and
    returns an estimator or, for a function, the call to time. A string names a Rust peer.
    """

    role: str
    task: str
    large: Sample
    peers: dict
    check: Callable
    params: dict = field(default_factory=dict)
    #: The powers of rows, columns, classes and levels in the algorithm's time, where they are not 1.
    #: `None` marks a size that cannot grow.
    time: dict = field(default_factory=dict)
    memory: dict = field(default_factory=dict)
    #: Whether the work of fitting can be put off until predicting, so that fitting must count both.
    lazy: bool = False
    #: Judges a pipeline that ends in another estimator, whose answers `check` does not suit.
    pipeline_check: Callable | None = None
    #: Makes the answer from the job's folder, if the work leaves a file.
    read_back: Callable | None = None

    def sample(self, size):
        small = replace(self.large, rows=SMALL_ROWS, queries=self.large.queries and SMALL_ROWS)
        return self.large if size == "large" else small

    def cells(self, size):
        if self.role == "function" or not self.large.queries:
            return ["fit", "pipeline"] if size == "small" and self.role == "clusterer" else ["fit"]
        if size == "large":
            return ["fit", "predict"]
        return ["fit", "predict", "pipeline", "row", "load"] + ["cv"] * (self.role != "clusterer")

    def settings(self, sample):
        first = (
            "impute-constant" if sample.categorical else "max-abs" if sample.make is terms else "standardize"
        )
        sizes = {name: getattr(sample, name) for name in ("columns", "classes", "levels", "categorical")}
        common = {"role": self.role, "task": self.task, "first": first, "gamma": 1 / sample.columns}
        return common | sizes | self.params


def made(*arguments, **options):
    """Makes the estimator at a path with these settings, for `peers.both` and `peers.only`."""
    return lambda path: lambda d, p: peers.load(path)(*arguments, **options)


def sklearn(path, **options):
    return peers.only(path, made(**options))


def with_onedal(path, **options):
    return peers.both(path, made(**options))


def with_onedal_preview(path, **options):
    return sklearn(path, **options) | {"oneDAL": made(**options)(f"sklearnex.preview.{path}")}


LINFA, SMARTCORE = {"linfa": "linfa"}, {"smartcore": "smartcore"}
RUST = LINFA | SMARTCORE

"""The breadth comparison's inputs, which are made once and kept in the cache."""

import inspect
import io
import tempfile
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import contest
import inputs as i
import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Sample:
    """With no classes the target is a number. `levels` counts the categories of a column."""

    make: Callable
    rows: int
    queries: int = 0
    columns: int = 16
    classes: int = 4
    levels: int = 0

    @property
    def shape(self):
        return self.rows + self.queries, self.columns

    @property
    def categorical(self):
        """How many of the first columns hold the codes of categories."""
        return {categories: self.columns, mixed: self.columns // 2}.get(self.make, 0)

    @property
    def axes(self):
        """The sizes that `make` heeds."""
        sizes = ["rows", "columns", "classes", "levels"]
        return [axis for axis in sizes if getattr(self, axis) and axis not in FIXED.get(self.make, ())]

    @property
    def name(self):
        sizes = "-".join(map(str, astuple(self)[1:]))
        return f"{self.make.__name__}-{sizes}-{contest.digest(inspect.getsource(self.make))}"

    def folder(self):
        folder = i.CACHE / "samples" / self.name
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=folder.parent))
            contest.write_inputs(self.make(self, np.random.default_rng(0)), draft)
            draft.rename(folder)
        return folder


def with_target(s, rng, x, drivers):
    """A target that follows up to eight standardised `drivers`, two of which interact."""
    drivers = drivers[:, :8]
    weights = rng.normal(size=(drivers.shape[1] + 1, max(s.classes, 1)))
    signal = np.column_stack([drivers, drivers[:, 0] * drivers[:, 1]]) @ (
        weights / np.linalg.norm(weights, axis=0)
    )
    signal += 0.3 * rng.standard_normal(signal.shape, np.float32)
    return i.split(x, signal.argmax(1) if s.classes else signal[:, 0], s.queries)


def sheet(s, rng):
    """The race's table: correlated columns and overlapping clumps."""
    return i.table(s.rows, s.columns, s.classes, s.queries)


def sheet32(s, rng):
    return i.table(s.rows, s.columns, s.classes, s.queries, dtype=np.float32)


def noise(s, rng):
    """Independent normal columns, with no clumps or correlations to exploit."""
    x = rng.normal(size=s.shape)
    return with_target(s, rng, x, x)


def tails(s, rng):
    """Positive log-normal columns, in units that differ a thousandfold."""
    z = rng.normal(size=s.shape)
    return with_target(s, rng, np.exp(1.5 * z) * np.geomspace(0.1, 100, s.columns), z)


def ties(s, rng):
    """Whole numbers from 0 to 4."""
    x = rng.integers(5, size=s.shape).astype(float)
    return with_target(s, rng, x, (x[:, :8] - 2) / np.sqrt(2))


def gaps(s, rng):
    """Noise to two decimals, with a tenth of the cells missing."""
    z = rng.normal(size=s.shape)
    return with_target(s, rng, np.where(rng.random(s.shape) < 0.1, np.nan, z.round(2) + 0.0), z)


def categories(s, rng):
    codes = rng.integers(s.levels, size=s.shape)
    return with_target(s, rng, codes.astype(float), rng.normal(size=s.levels)[codes[:, :8]])


def mixed(s, rng):
    """Categories, and then as many numeric columns with gaps."""
    d = gaps(s, rng)
    for x in d["x"], d["q"]:
        x[:, : s.categorical] = rng.integers(s.levels, size=(len(x), s.categorical))
    return d


def counts(s, rng):
    """Poisson counts, of which only three columns tell the class, so that all selectors agree."""
    y = rng.integers(s.classes, size=s.shape[0])
    x = rng.poisson(3, s.shape).astype(float)
    x[:, [1, 4, 6]] += rng.poisson(2 * (y[:, None] % 2), (len(y), 3))
    return i.split(x, y, s.queries)


def images(s, rng):
    """Fashion-MNIST: 784 `f32` columns and ten classes."""
    return i.fashion(s.rows, s.queries)


def terms(s, rng):
    """Sparse TF-IDF rows of two classes, which a regressor takes as numbers."""
    d = i.term_matrix(s.rows, s.columns, s.queries)
    return d if s.classes else d | {name: d[name].astype(float) for name in ("y", "truth")}


def spread(s, rng):
    """Positive columns around a centre for each class. It is quick to make, and any estimator takes it."""
    y = rng.integers(max(s.classes, 1), size=s.shape[0])
    x = rng.standard_normal(s.shape) + rng.normal(0, 0.3, (max(s.classes, 1), s.columns))[y]
    return i.split(np.exp(x / 2), y if s.classes else x[:, :8].sum(1) + rng.normal(size=len(y)), s.queries)


def scattered(s, rng):
    """Sparse rows of 40 positive cells, one in each band of columns, and a target that is mostly noise."""
    rows, cells = s.shape[0], 40
    band = s.columns // cells
    columns = (band * rng.random((rows, cells)) ** 3).astype(np.int32)
    columns += band * np.arange(cells, dtype=np.int32)
    x = sp.csr_matrix((rng.random(columns.size), columns.ravel(), cells * np.arange(rows + 1)), s.shape)
    y = columns[:, 0] % 2 + rng.normal(size=rows)
    return i.split(x, y > 0.5 if s.classes else y, s.queries)


def documents(s, rng):
    """Texts whose class shows in their last word, four times in five."""
    texts = i.documents(s.shape[0])["text"].split("\n")
    y = rng.integers(2, size=len(texts))
    words = np.array(["dull", "fine"])[y ^ (rng.random(len(y)) < 0.2)]
    return i.split([f"{text} {word}" for text, word in zip(texts, words)], y, s.queries)


def predictions(s, rng):
    """True targets `y`, predicted ones `q` and, with classes, their probabilities `x`."""
    if not s.classes:
        y = rng.standard_t(3, s.rows)
        return {"y": y, "q": y + rng.normal(size=s.rows)}
    y = rng.integers(s.classes, size=s.rows).astype(np.uint32)
    x = np.exp(rng.normal(size=(s.rows, s.classes)))
    x[np.arange(s.rows), y] *= 4
    return {"y": y, "q": x.argmax(1).astype(np.uint32), "x": x / x.sum(1, keepdims=True)}


def crowd(s, rng):
    """Five answers an item; `q` has the true labels of the first tenth."""
    d = i.crowd_answers(s.rows // 5, max(s.rows // 500, 20), s.classes)
    return d | {"q": d["truth"][: s.rows // 50].astype(np.uint32)}


def mixed_csv(s, rng):
    return i.csv_text(s.rows)


def numeric_csv(s, rng):
    """Numbers with all their digits."""
    import polars

    return {"text": polars.DataFrame(rng.normal(size=s.shape)).write_csv()}


def ties_csv(s, rng):
    import polars

    return {"text": polars.DataFrame(rng.integers(256, size=s.shape)).write_csv()}


def quoted_csv(s, rng):
    """Free text with commas, quotes and line breaks, beside a number."""
    import polars

    texts = [f'{t[:40]}, "{t[40:60]}"\n{t[60:120]}' for t in i.documents(s.rows)["text"].split("\n")]
    return {"text": polars.DataFrame({"real": rng.normal(size=s.rows), "note": texts}).write_csv()}


def stored(name, write):
    file = io.BytesIO()
    write(file)
    return {"bytes": file.getvalue(), "file": name}


def workbook(s, rng):
    """The mixed table, as XlsxWriter saves it."""
    import polars

    return stored("table.xlsx", polars.read_csv(i.csv_text(s.rows)["text"].encode()).write_excel)


def numeric_parquet(s, rng):
    """Numbers with all their digits, as Polars saves them: packed with zstd."""
    import polars

    return stored("table.parquet", polars.DataFrame(rng.normal(size=s.shape)).write_parquet)


def mixed_parquet(s, rng):
    """Decimals, counts and strings with a tenth of the cells missing, as PyArrow saves them: with Snappy."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    names = pa.array([f"category {level}" for level in range(s.levels)])
    gaps = lambda cells: pa.array(cells, mask=rng.random(s.rows) < 0.1)
    makers = [
        lambda: gaps(rng.normal(size=s.rows)),
        lambda: gaps(rng.lognormal(size=s.rows).round(2)),
        lambda: pa.array(rng.integers(10_000, size=s.rows)),
        lambda: names.take(gaps(rng.integers(s.levels, size=s.rows))),
    ]
    table = pa.table({f"x{at}": makers[at % len(makers)]() for at in range(s.columns)})
    return stored("table.parquet", lambda file: pq.write_table(table, file))


def arff(s, rng):
    head = "".join(f"@attribute x{at} numeric\n" for at in range(s.columns))
    rows = io.StringIO()
    np.savetxt(rows, rng.normal(size=s.shape), "%.5f", ",", newline=",yes\n")
    text = f"@relation noise\n{head}@attribute class {{no,yes}}\n@data\n{rows.getvalue()}"
    return {"text": text, "file": "table.arff"}


def libsvm(s, rng):
    from sklearn.datasets import dump_svmlight_file

    d, file = i.term_matrix(s.rows, s.columns, 0), io.BytesIO()
    dump_svmlight_file(d["x"], d["y"], file)
    return {"text": file.getvalue().decode(), "file": "table.libsvm"}


FIXED = {
    **dict.fromkeys([images, documents, mixed_csv, quoted_csv, workbook], ("columns", "classes")),
    **dict.fromkeys([terms, numeric_csv, ties_csv, numeric_parquet, mixed_parquet, arff, libsvm], ("classes",)),
    **dict.fromkeys([predictions, crowd], ("columns",)),
}

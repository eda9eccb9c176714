"""Reading and writing files."""

import numpy as np
import samples as s
from checks import close, fingerprint
from peers import load
from samples import Sample as S

from .functions import function
from .learners import K, M

PARQUET = (s.numeric_parquet, s.mixed_parquet)
NAMES = {s.arff: "table.arff", s.libsvm: "table.libsvm", s.workbook: "table.xlsx"} | dict.fromkeys(
    PARQUET, "table.parquet"
)
BATCH_ROWS = 50 * K


def polars_numbers(frame):
    return frame.select(load("polars.selectors.numeric")()).to_numpy()


def arrow_numbers(table):
    return polars_numbers(load("polars.from_arrow")(table))


def read_arff(path):
    with open(path) as file:
        return load("arff.load")(file)


def read_arrow(path, newlines):
    return load("pyarrow.csv.read_csv")(
        path, parse_options=load("pyarrow.csv.ParseOptions")(newlines_in_values=newlines)
    )


def read_arrow_parquet(path):
    """Strings stay in the dictionaries that they are stored in."""
    import pyarrow.parquet as pq

    footer = pq.read_metadata(path)
    strings = [column.name for column in footer.schema if column.physical_type == "BYTE_ARRAY"]
    return pq.ParquetFile(path, metadata=footer, read_dictionary=strings).read()


def read_calamine(path):
    return load("python_calamine.CalamineWorkbook").from_path(path).get_sheet_by_index(0).to_python()


def listed_numbers(rows):
    return np.array([[cell for cell in row if not isinstance(cell, str)] for row in rows[1:]])


def readers(large):
    """For each peer, how it reads a path, and how to get the numeric columns of what it read."""
    if large.make is s.arff:
        return {
            "liac-arff": (read_arff, lambda table: np.array([row[:-1] for row in table["data"]])),
            "SciPy": (lambda path: load("scipy.io.arff.loadarff")(path)[0], lambda rows: np.array(rows[list(rows.dtype.names[:-1])].tolist())),
        }  # fmt: skip
    if large.make is s.libsvm:
        return {"scikit-learn": (lambda path: load("sklearn.datasets.load_svmlight_file")(path, zero_based=True), lambda pair: pair[0])}  # fmt: skip
    if large.make is s.workbook:
        return {
            "Polars": (lambda path: load("polars.read_excel")(path), polars_numbers),
            "fastexcel": (lambda path: load("fastexcel.read_excel")(path).load_sheet_eager(0), arrow_numbers),
            "python-calamine": (read_calamine, listed_numbers),
        }
    if large.make in PARQUET:
        return {
            "Polars": (lambda path: load("polars.read_parquet")(path), polars_numbers),
            "Arrow": (read_arrow_parquet, arrow_numbers),
        }
    return {
        "Polars": (lambda path: load("polars.read_csv")(path), polars_numbers),
        "Arrow": (lambda path: read_arrow(path, large.make is s.quoted_csv), arrow_numbers),
    }


def file_function(task, large, peers, check=close(1e-6), read_back=None, **params):
    params |= {"file": NAMES.get(large.make, "text.csv")}
    return function(task, large, peers, check, params, read_back=read_back)


def timed_reader(read, answer):
    def peer(d, _):
        def run():
            table = read(d["path"])
            return lambda: answer(table)

        return run

    return peer


def reading(large):
    peers = {
        name: timed_reader(read, lambda table, numbers=numbers: fingerprint(numbers(table)))
        for name, (read, numbers) in readers(large).items()
    }
    return file_function("read", large, peers)


def polars_for_learner(frame):
    """One matrix of numbers, in whichever order is cheaper, and the codes of each column of strings."""
    import polars as pl

    codes = frame.select(pl.col(pl.String, pl.Categorical).cast(pl.Categorical).to_physical())
    return polars_numbers(frame), [column.to_numpy() for column in codes]


def arrow_for_learner(table):
    import pyarrow as pa

    numeric = [field.name for field in table.schema if not pa.types.is_dictionary(field.type)]
    matrix = np.empty((len(table), len(numeric)), order="F")
    for cells, name in zip(matrix.T, numeric):
        np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in table[name].chunks], out=cells)
    coded = table.drop_columns(numeric).unify_dictionaries().combine_chunks()
    return matrix, [column.chunk(0).indices.to_numpy(zero_copy_only=False) for column in coded.columns]


def learner_answer(table):
    """The numbers' fingerprint, and how many rows each category has; probe/files.rs has its twin."""
    matrix, coded = table
    counts = [np.sort(np.unique_counts(codes[codes == codes]).counts) for codes in coded]
    return np.concatenate([fingerprint(np.nan_to_num(matrix, nan=-1)), *counts])


def reading_parquet(large):
    known = readers(large)
    finishes = {"Polars": polars_for_learner, "Arrow": arrow_for_learner}
    peers = {
        name: timed_reader(lambda path, name=name: finishes[name](known[name][0](path)), learner_answer)
        for name in known
    }
    return file_function("read-parquet", large, peers)


def reading_in_batches(large):
    """Each side holds a batch at a time, and answers with the rows in all and the last row's numbers."""

    def consume(batches):
        rows = 0
        for batch in batches:
            rows += len(batch)
        return rows, batch

    def answer(numbers):
        return lambda found: [found[0], *numbers(found[1])[-1]]

    def polars(path):
        return consume(load("polars.scan_csv")(path).collect_batches(chunk_size=BATCH_ROWS))

    peers = {
        "Polars": timed_reader(polars, answer(polars_numbers)),
        "Arrow": timed_reader(lambda path: consume(load("pyarrow.csv.open_csv")(path)), answer(arrow_numbers)),
    }
    return file_function("read-batches", large, peers, batch=BATCH_ROWS)


def write_arff(table, path):
    with open(path, "w") as file:
        load("arff.dump")(table, file)


WRITERS = {
    "Polars": lambda frame, path: frame.write_csv(path),
    "Arrow": lambda table, path: load("pyarrow.csv.write_csv")(table, path),
    "liac-arff": write_arff,
    "scikit-learn": lambda pair, path: load("sklearn.datasets.dump_svmlight_file")(*pair, path),
}
PARQUET_WRITERS = {
    "Polars": lambda frame, path: frame.write_parquet(path, compression="snappy"),
    "Arrow": lambda table, path: load("pyarrow.parquet.write_table")(table, path, compression="snappy"),
}


def writing(large):
    """Each side writes what it read, and the first peer reads every file back."""
    name, known = NAMES.get(large.make, "text.csv"), readers(large)
    writers = PARQUET_WRITERS if large.make in PARQUET else WRITERS

    def timed(read, write):
        def peer(d, _):
            table, path = read(d["path"]), d["folder"] / name

            def run():
                return write(table, str(path)) or []

            run.prepare = lambda: path.unlink(missing_ok=True)
            return run

        return peer

    def read_back(folder):
        read, numbers = next(iter(known.values()))
        table = read(str(folder / name))
        if large.make in PARQUET:
            return learner_answer(polars_for_learner(table))
        return fingerprint(numbers(table))

    peers = {peer: timed(known[peer][0], writers[peer]) for peer in known if peer in writers}
    return file_function("write", large, peers, read_back=read_back)


CASES = {
    "read-csv-mixed": reading(S(s.mixed_csv, M)),
    "read-csv-long-numbers": reading(S(s.numeric_csv, 500 * K)),
    "read-csv-784": reading(S(s.ties_csv, 20 * K, columns=784)),
    "read-csv-quoted": reading(S(s.quoted_csv, 200 * K)),
    "read-csv-in-batches": reading_in_batches(S(s.mixed_csv, M)),
    "read-arff": reading(S(s.arff, 100 * K)),
    "read-libsvm": reading(S(s.libsvm, 30 * K, columns=K)),
    "read-xlsx": reading(S(s.workbook, 30 * K)),
    "read-parquet-numbers": reading_parquet(S(s.numeric_parquet, M)),
    "read-parquet-mixed": reading_parquet(S(s.mixed_parquet, M, levels=50)),
    "write-csv-mixed": writing(S(s.mixed_csv, 500 * K)),
    "write-csv-long-numbers": writing(S(s.numeric_csv, 200 * K)),
    "write-arff": writing(S(s.arff, 30 * K)),
    "write-libsvm": writing(S(s.libsvm, 20 * K, columns=K)),
    "write-parquet-numbers": writing(S(s.numeric_parquet, M)),
    "write-parquet-mixed": writing(S(s.mixed_parquet, M, levels=50)),
}


def needs_formats(name):
    """Whether the probe needs workbooks and Parquet for this case."""
    return name in CASES and CASES[name].params["file"].endswith((".xlsx", ".parquet"))

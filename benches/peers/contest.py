"""What the race and the breadth comparison share: building, handing out jobs, and timing.

A job is a folder whose job.json names the inputs, the settings and the cells to time. A contender
leaves CELL.seconds and CELL.answer there for each cell. probe/job.rs is the Rust side of this.
"""

import argparse
import fnmatch
import hashlib
import json
import os
import pickle
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from inputs import CACHE

HERE = Path(__file__).resolve().parent
WITHOUT_AVX512 = {"WOODHEN_SIMD": "avx2"}
#: Crates that come with the probe's formats, are slow to optimise, and that no timed call reaches.
NEVER_TIMED = ["arrow-arith", "arrow-ord", "arrow-row", "arrow-string", "brotli", "zopfli"]


class Rule(NamedTuple):
    """A time is the best of up to `runs` runs, which stop once they add up to `seconds`."""

    runs: int
    seconds: float
    second_run_under: float


class Timed(NamedTuple):
    seconds: float
    answer: np.ndarray


def best_time(run, rule):
    """If `run` has a `prepare`, that is called before each run, untimed."""
    times = []
    while len(times) < rule.runs and sum(times) < (
        rule.second_run_under if len(times) == 1 else rule.seconds
    ):
        answer = None  # frees the last result outside the timer
        getattr(run, "prepare", lambda: None)()
        start = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - start)
    return min(times), answer


def write_inputs(data, folder):
    """Raw little-endian arrays, a file if there is one, and a pickle of what is not dense."""
    arrays, rest = {}, {name: value for name, value in data.items() if name not in ("text", "bytes")}
    for name in data.keys() & {"x", "y", "q"}:
        value = data[name]
        if isinstance(value, list):
            arrays[name] = {"shape": [len(value)], "dtype": "text"}
            (folder / name).write_text("\n".join(value))
        elif sp.issparse(value):
            arrays[name] = {"shape": value.shape, "dtype": "csr"}
            value.indptr.astype(np.uint32).tofile(folder / f"{name}.starts")
            value.indices.astype(np.uint32).tofile(folder / f"{name}.columns")
            value.data.tofile(folder / name)
        else:
            arrays[name] = {"shape": value.shape, "dtype": str(value.dtype)}
            rest.pop(name).tofile(folder / name)
    if "text" in data:
        (folder / rest.setdefault("file", "text.csv")).write_text(data["text"])
    if "bytes" in data:
        (folder / rest["file"]).write_bytes(data["bytes"])
    (folder / "arrays.json").write_text(json.dumps(arrays))
    (folder / "rest.pickle").write_bytes(pickle.dumps(rest, protocol=5))


def read_inputs(folder, mapped=False):
    data = pickle.loads((folder / "rest.pickle").read_bytes())
    for name, array in json.loads((folder / "arrays.json").read_text()).items():
        if name not in data:
            path, dtype = folder / name, array["dtype"]
            cells = np.memmap(path, dtype, "r") if mapped and array["shape"][0] else np.fromfile(path, dtype)
            data[name] = cells.reshape(array["shape"])
    return data | ({"path": str(folder / data["file"])} if "file" in data else {})


def write_job(folder, inputs, params, cells, rule):
    """Empties the folder and describes the job in it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    job = {"inputs": str(inputs), "params": params, "cells": cells, "rule": rule._asdict()}
    (folder / "job.json").write_text(json.dumps(job))


class Job:
    """A Python contender's side of a job."""

    def __init__(self, folder):
        job = json.loads((folder / "job.json").read_text())
        self.folder, self.cells, self.params = folder, job["cells"], job["params"]
        self.rule = Rule(**job["rule"])
        self.data = read_inputs(Path(job["inputs"])) | {"folder": folder}

    def time(self, run):
        return best_time(run, self.rule)

    def record(self, cell, seconds, answer):
        np.asarray(answer, np.float64).tofile(self.folder / f"{cell}.answer")
        (self.folder / f"{cell}.seconds").write_text(str(seconds))

    def time_call(self, peer):
        """Times a peer of the kind that peers.py describes."""
        seconds, answer = self.time(peer(self.data, self.params))
        self.record("fit", seconds, answer() if callable(answer) else answer)


def run_program(command, folder, patience, environment=None):
    """Runs a contender on a job, and returns why it stopped early, if it did."""
    try:
        done = subprocess.run(
            [*command, folder], capture_output=True, text=True, timeout=patience,
            env=os.environ | (environment or {}),
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return f"stopped after {patience:.1f} s"
    if done.returncode:
        return done.stderr.strip()[-1500:] or f"exit status {done.returncode}"
    return None


def results(folder):
    """The cells that a contender finished."""
    return {
        path.stem: Timed(float(path.read_text()), np.fromfile(path.with_suffix(".answer")))
        for path in folder.glob("*.seconds")
        if path.with_suffix(".answer").exists()
    }


def cargo_build(crate, target, *options):
    command = ["cargo", "build", "--release", "--quiet", "--target-dir", target, *options]
    if subprocess.run(command, cwd=crate).returncode:
        raise SystemExit(f"{crate} does not build")
    return target / "release"


def build_folder(project):
    return Path(os.environ.get("WOODHEN_PEERS_BUILD", project / "target/peers")).resolve()


def build_probe(project, formats=False):
    """Builds the probe as a dependent would: stock release profile, no CPU flags.

    `formats` adds workbooks and Parquet, which double the cost of a first build. A folder that has them keeps
    them, since they change the features of shared crates.
    """
    crate = build_folder(project)
    crate.mkdir(parents=True, exist_ok=True)
    formats = formats or any(crate.glob("target/release/deps/libwoodhen_arrow-*"))
    (crate / "Cargo.toml").write_text(
        f'[package]\nname = "dependent"\nedition = "2024"\n[workspace]\n'
        f'[[bin]]\nname = "probe"\npath = "{HERE}/probe/main.rs"\n'
        f'[dependencies]\nwoodhen = {{ path = "{project}/crates/woodhen" }}\nserde_json = "1"\n'
        f'woodhen-arrow = {{ path = "{project}/crates/woodhen-arrow", optional = true }}\n'
        '[features]\nformats = ["dep:woodhen-arrow", "woodhen/spreadsheets"]\n'
        "[profile.release.package]\n" + "".join(f"{name}.opt-level = 0\n" for name in NEVER_TIMED if formats)
    )
    return cargo_build(crate, crate / "target", "--bin=probe", *["--features=formats"] * formats) / "probe"


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def build_rust_peers():
    """Keeps the program under a digest of its sources, so that every checkout shares one build."""
    crate = HERE / "rust"
    sources = [*sorted(crate.glob("src/*.rs")), crate / "Cargo.lock", HERE / "probe/job.rs"]
    program = CACHE / "rust" / f"peers-{digest(*(path.read_text() for path in sources))}"
    if not program.exists():
        shutil.copy(cargo_build(crate, CACHE / "rust", "--locked") / "rust-peers", program)
    return program


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names, as globs")
    parser.add_argument("--project", type=lambda s: Path(s).resolve(), default=HERE.parents[1])
    parser.add_argument("--quick", action="store_true", help="skip the peers that lost last time")
    parser.add_argument("--avx2", action="store_true", help="also time woodhen without AVX-512")
    parser.add_argument("--prepare", action="store_true", help="get ready, and time nothing")
    return parser


def chosen(names, patterns):
    matches = [name for name in names if any(fnmatch.fnmatch(name, glob) for glob in patterns)]
    if not matches:
        raise SystemExit(f"no such name; there are: {' '.join(names)}")
    return matches


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios)))) if min(ratios) > 0 else 0.0

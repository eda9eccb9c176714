"""Measures how long a cancel can go unnoticed, for each estimator on inputs of several awkward shapes."""

import json
import os
import re
import select
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import contest
from samples import Sample, categories, documents, scattered, spread

PROMISE_S = 1
PATIENCE_S = 10
SHAPES = {
    "tall": Sample(spread, 4_000_000, columns=8, classes=2),
    "wide": Sample(spread, 4_000, columns=5_000),
    "classes": Sample(spread, 200_000, columns=32, classes=500),
    "sparse": Sample(scattered, 400_000, columns=200_000, classes=2),
    "categories": Sample(categories, 1_000_000, columns=8, classes=2, levels=5_000),
    "text": Sample(documents, 100_000, classes=2),
}


def samples(case):
    """The shapes that suit a case."""
    if case.large.make is documents:
        names = ["text"]
    elif case.large.categorical:
        names = ["categories"]
    else:
        names = ["tall", "wide", "sparse"] + ["classes"] * (case.role != "regressor")
    numeric = {"classes": 0} if case.role == "regressor" else {}
    return {name: replace(SHAPES[name], **numeric) for name in names}


def runs(cases):
    """For each sample, its runs by name. Cases that differ only in their input are one estimator here."""
    found, seen = {}, set()
    for name, case in cases.items():
        for shape, sample in samples(case).items() if case.role != "function" else ():
            settings = case.settings(sample)
            words = {key: value for key, value in settings.items() if isinstance(value, (str, bool))}
            estimator = repr((sample, sorted((words | {"first": "", "then": ""}).items())))
            if estimator not in seen:
                seen.add(estimator)
                found.setdefault(sample, {})[f"{name}, {shape}"] = settings
    return found


def prepare(cases):
    for sample in runs(cases):
        sample.folder()


def place(trace):
    """The innermost of woodhen's functions in a backtrace."""
    names = re.findall(r"woodhen_\w+::((?:\w+::)*\w+)", trace or "")
    names = [name for name in dict.fromkeys(names) if not name.startswith(("progress", "watch", "reduce"))]
    return " < ".join(names[:3]) or "a poll"


def wait_of(found):
    """The longest that a cancel could have waited, and until what."""
    gap, to_return = found["gap"], found["to_return"]
    until = place(found["trace"]) if gap > to_return else "the return"
    return gap + to_return if found["cancelled"] else max(gap, to_return), until


def measure(sample, runs, probe, cancel_after):
    """Runs on one thread: with more, one thread's polls would hide another's silence."""
    waits, process = {}, None
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "job"
        for name, settings in runs.items():
            params = settings | {"cancel": True, "cancel_after": cancel_after}
            contest.write_job(folder, sample.folder(), params, [], contest.Rule(1, 0, 0))
            process = process or subprocess.Popen(
                [probe, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                env=os.environ | {"RAYON_NUM_THREADS": "1"},
            )  # fmt: skip
            print(file=process.stdin, flush=True)
            answered = select.select([process.stdout], [], [], cancel_after + PATIENCE_S)[0]
            line = process.stdout.readline() if answered else ""
            if line:
                found = json.loads(line)
                waits[name], until = wait_of(found)
                end = "cancelled" if found["cancelled"] else "refused" if found["error"] else "done"
                verdict = f"{waits[name]:.3f} s until {until}; {end} at {found['seconds']:.2f} s"
            else:
                waits[name] = float("inf")
                verdict = "the probe ended" if answered else f"no return in {PATIENCE_S} s"
            print(f"{name}: {verdict}\n", end="", flush=True)  # one write, since threads share the output
            # A factorisation that was cancelled runs on, and would slow the next fit.
            if not line or busy(process):
                process = stop(process)
    stop(process)
    return waits


def busy(process):
    """Whether it has a thread besides its own and rayon's."""
    return len(os.listdir(f"/proc/{process.pid}/task")) > 2


def stop(process):
    if process:
        process.kill()
        process.communicate()


def survey(cases, probe, cancel_after):
    """Prints each wait, and returns whether any is over a second."""
    waits = {}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for found in pool.map(lambda entry: measure(*entry, probe, cancel_after), runs(cases).items()):
            waits |= found
    worst = sorted(waits, key=waits.get, reverse=True)
    over = sum(wait > PROMISE_S for wait in waits.values())
    print(f"\n{over} of {len(waits)} waits are over {PROMISE_S} s. The longest:")
    print(*(f"- {name}: {waits[name]:.2f} s" for name in worst[: max(over, 10)]), sep="\n")
    return bool(over)

"""Times woodhen alone at a base size and at ten times the rows, columns, classes or categories."""

import tempfile
from dataclasses import replace
from pathlib import Path

import contest

RULE = contest.Rule(runs=3, seconds=0.03, second_run_under=0.25)
PATIENCE_S = 5
#: Allows for logarithms, for leaving the caches, and for more iterations.
SLACK = 3
#: A base below these is raised to them, since it would be mostly noise.
FLOORS = {"seconds": 3e-4, "bytes": 1e6}


def samples(case):
    """The base sample, and one for each size that can grow."""
    rows = max(count for count in (1_000, 5_000, 30_000) if count <= max(case.large.rows // 6, 1_000))
    base = replace(case.large, rows=rows, queries=case.large.queries and 2_000)
    if 100 < base.columns < 1000 and "columns" in base.axes:
        base = replace(base, columns=base.columns // 10)
    if base.classes > 20:
        base = replace(base, classes=base.classes // 10)
    axes = [axis for axis in base.axes if case.time.get(axis, 1) is not None]
    return {"base": base} | {axis: replace(base, **{axis: 10 * getattr(base, axis)}) for axis in axes}


def measure(case, sample, probe, folder):
    """Each cell's seconds and added bytes, and why the probe stopped early, if it did."""
    params = case.settings(sample) | {"memory": True}
    contest.write_job(folder, sample.folder(), params, case.cells("large"), RULE)
    failure = contest.run_program([probe], folder, PATIENCE_S)
    paths = [path for unit in FLOORS for path in sorted(folder.glob(f"*.{unit}"))]
    return {(path.stem, path.suffix[1:]): float(path.read_text()) for path in paths}, failure


def shown(value, unit):
    return f"{value * 1e3:.3g} ms" if unit == "seconds" else f"{value / 1e6:.3g} MB"


def survey(cases, probe):
    """Prints each case's growth, and returns whether any exceeds its algorithm's cost."""
    flags = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in cases.items():
            runs = {
                axis: measure(case, it, probe, Path(scratch) / "job") for axis, it in samples(case).items()
            }
            base, parts = runs["base"][0], []
            for axis, (grown, failure) in runs.items():
                if failure:
                    flags.append(f"{name}, {axis}: {failure.splitlines()[-1][-200:]}")
                if axis == "base":
                    continue
                factors = {key: grown[key] / max(base[key], FLOORS[key[1]]) for key in grown if key in base}
                parts.append(f"{axis} " + "/".join(f"{factor:.1f}" for factor in factors.values()))
                for (cell, unit), factor in factors.items():
                    power = (case.time if unit == "seconds" else case.memory).get(axis, 1)
                    if factor > SLACK * 10**power:
                        sizes = f"{shown(base[cell, unit], unit)} to {shown(grown[cell, unit], unit)}"
                        flags.append(
                            f"{name} {cell}, {axis}: {sizes}, where the algorithm needs {10**power}x"
                        )
            keys = "/".join(f"{cell} {'time' if unit == 'seconds' else 'memory'}" for cell, unit in base)
            print(f"{name} ({keys}): {'; '.join(parts)}", flush=True)
    print(f"\nBeyond the algorithm's cost ({len(flags)}):", *flags, sep="\n- ")
    return bool(flags)

"""Times every part of woodhen that has a peer, through every way of calling it. See README.md."""

import json
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import cancel
import checks
import contest
import growth
import matrix
import numpy as np
from cases import CASES
from cases.files import needs_formats
from inputs import CACHE

RECORDS = CACHE / "breadth"
RULES = {"small": contest.Rule(10, 0.03, 0.15), "large": contest.Rule(3, 0.15, 0.15)}
PATIENCE_S = 20
RUST_GRACE_S = 1.2
#: Imported once, by the process that every Python peer is forked from. One that is absent is skipped.
PRELOADED = """cases interfaces adapters sklearn.ensemble sklearn.svm sklearn.neighbors sklearn.cluster
sklearn.neural_network sklearn.calibration sklearn.feature_selection sklearn.inspection sklearn.compose
sklearn.datasets sklearnex.svm sklearnex.ensemble sklearnex.neighbors sklearnex.cluster
sklearnex.decomposition sklearnex.linear_model sklearnex.preview.linear_model lightgbm xgboost faiss
pandas pyarrow.csv pyarrow.parquet""".split()


def as_peer(*arguments):
    import interfaces

    interfaces.contend(*arguments)


class Heat:
    """One case at one size: its inputs, its contenders and the judging of their answers."""

    def __init__(self, name, size, folder):
        self.name, self.size, self.folder, self.case = name, size, folder, CASES[name]
        self.sample, self.cells = self.case.sample(size), self.case.cells(size)
        self.params = self.case.settings(self.sample)
        self.key = contest.digest(self.sample.name, self.params)
        self.references = RECORDS / f"{name}.{size}.{self.key}.npz"
        self.data = contest.read_inputs(self.sample.folder(), mapped=True)

    def write_job(self, rule=None, cells=None, **params):
        cells, rule = cells or self.cells, rule or RULES[self.size]
        contest.write_job(self.folder, self.sample.folder(), self.params | params, cells, rule)

    def run_program(self, program, patience, environment=None, **params):
        self.write_job(**params)
        return self.collect(contest.run_program([program], self.folder, patience, environment))

    def run_python(self, peer):
        self.write_job()
        context = multiprocessing.get_context("forkserver")
        process = context.Process(target=as_peer, args=(self.name, peer, self.folder))
        process.start()
        process.join(PATIENCE_S)
        status, note = process.exitcode, self.folder / "failure"
        process.kill()
        process.join()
        failure = f"stopped after {PATIENCE_S} s" if status is None else status and f"exit status {status}"
        return self.collect(note.read_text().strip() if note.exists() else failure)

    def collect(self, failure):
        found = contest.results(self.folder)
        if self.case.read_back and found:
            found["fit"] = found["fit"]._replace(answer=self.case.read_back(self.folder))
        if self.case.lazy and "fit" in found and "predict" in found:
            found["fit"] = found["fit"]._replace(seconds=found["fit"].seconds + found["predict"].seconds)
        return {cell: found[cell] for cell in self.cells if cell in found}, failure

    def inputs_of(self, cell):
        """The inputs, with the `rows` that this cell answered for and their `truth`."""
        d, role = self.data, self.case.role
        if role == "function":
            return d
        rows = d["q"] if cell == "predict" else d["x"]
        if (role, cell) == ("clusterer", "pipeline") and self.params["first"] == "standardize":
            rows = (rows - rows.mean(0)) / np.maximum(rows.std(0), 1e-12)
        return d | {"rows": rows, "truth": d["y"] if cell == "cv" else d["truth"]}

    def judge(self, found, references):
        """For each cell, its seconds or why they do not count."""
        verdicts, case = {}, self.case
        for cell, (seconds, answer) in found.items():
            if cell in ("row", "load"):
                # These must repeat what the same contender answered in bulk.
                source = "pipeline" if cell == "row" and case.pipeline_check else "predict"
                if not isinstance(verdicts.get(source), float):
                    verdicts[cell] = f"its {source} cell does not count"
                    continue
                reference = found[source].answer
                reference = reference[: len(answer)] if cell == "row" else reference
                same = (
                    checks.close(1e-4) if case.role in ("regressor", "transformer") else checks.agrees(0.98)
                )
                check = checks.agrees(0.98) if source == "pipeline" else same
            else:
                reference = references.get(cell)
                check = (
                    case.pipeline_check if case.pipeline_check and cell in ("pipeline", "cv") else case.check
                )
            if reference is None:
                verdicts[cell] = "the first peer gave no answer to compare with"
                continue
            if answer.shape != reference.shape:
                good, detail = False, f"{answer.size} values, not {reference.size}"
            else:
                good, detail = check(answer, reference, self.inputs_of(cell))
            verdicts[cell] = seconds if good else f"wrong answer: {detail}"
        return verdicts

    def verdicts(self, run, references):
        found, failure = run
        lost = str(failure).splitlines()[-1][-200:] if failure else matrix.NOT_OFFERED
        return dict.fromkeys(self.cells, lost) | self.judge(found, references)

    def reference_answers(self):
        with np.load(self.references) as answers:
            return dict(answers)

    def time_peers(self, names, references, hopeless):
        """Without `references`, the first peer's answers become them."""
        times, patience = {}, PATIENCE_S
        for name in names:
            peer, start = self.case.peers[name], time.perf_counter()
            if name in hopeless:
                times[name] = dict.fromkeys(self.cells, "over three times slower on the small input")
                continue
            if isinstance(peer, str):
                run = self.run_program(contest.build_rust_peers(), patience, library=peer)
            else:
                run = self.run_python(name)
                # A Rust peer that takes much longer than a whole Python process has lost.
                patience = min(patience, RUST_GRACE_S + 2 * (time.perf_counter() - start))
            if references is None:
                references = {cell: timed.answer for cell, timed in run[0].items()}
                np.savez(self.references, **references)
            times[name] = self.verdicts(run, references)
        return times


def hopeless_peers(case, small):
    """Rust peers pay no interpreter's overhead, so one that is far behind on a small fit stays behind."""
    fits = {peer: cells["fit"] for peer, cells in small.get("peers", {}).items()}
    python = [fits[peer] for peer in fits if callable(case.peers.get(peer)) and isinstance(fits[peer], float)]
    return [
        peer
        for peer, seconds in fits.items()
        if isinstance(case.peers.get(peer), str)
        and isinstance(seconds, float)
        and python
        and seconds > 3 * min(python)
    ]


def contend(heat, record, probe, args):
    """Returns the new record of one heat, given the case's records so far."""
    last = record.get(heat.size, {})
    known = last.get("key") == heat.key and heat.references.exists()
    peers = dict(last["peers"]) if known and (args.ours or args.quick) else {}
    if not (known and args.ours):
        leaders = {matrix.fastest(last, cell)[0] for cell in heat.cells} if peers else heat.case.peers
        names = [name for name in heat.case.peers if name in leaders]
        hopeless = hopeless_peers(heat.case, record.get("small", {})) if heat.size == "large" else []
        peers |= heat.time_peers(names, heat.reference_answers() if peers else None, hopeless)
    references = heat.reference_answers()
    ours = {"woodhen": heat.verdicts(heat.run_program(probe, PATIENCE_S), references)}
    if args.avx2 and heat.size == "large":
        ours["avx2"] = heat.verdicts(heat.run_program(probe, PATIENCE_S, contest.WITHOUT_AVX512), references)
    return {"key": heat.key, "peers": peers} | ours


def recorded():
    path = RECORDS / "results.json"
    return json.loads(path.read_text()) if path.exists() else {}


def save(name, record):
    with tempfile.NamedTemporaryFile("w", dir=RECORDS, delete=False) as file:
        json.dump(recorded() | {name: record}, file, indent=1)
    Path(file.name).replace(RECORDS / "results.json")


def compare(names, sizes, probe, args):
    RECORDS.mkdir(parents=True, exist_ok=True)
    multiprocessing.set_forkserver_preload(PRELOADED)
    records = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            before, start = recorded().get(name, {}), time.perf_counter()
            record = dict(before)
            for size in sizes:
                record[size] = contend(Heat(name, size, Path(scratch) / "job"), record, probe, args)
            if not args.ours or any(before.get(size, {}).get("key") != record[size]["key"] for size in sizes):
                save(name, record)
            records[name] = {size: record[size] for size in sizes}
            took = time.perf_counter() - start
            print(matrix.describe(name, records[name], took, args.verbose), file=sys.stderr, flush=True)
    return records


def profile_command(name, column, probe, project):
    """Leaves a job that repeats one cell for five seconds."""
    size, cell, _ = matrix.COLUMNS[column]
    heat = Heat(name, size, contest.build_folder(project) / "profile")
    heat.write_job(contest.Rule(10**9, 5, 5), [cell])
    return f"{probe} {heat.folder}"


def main():
    parser = contest.argument_parser(__doc__)
    parser.add_argument("--ours", action="store_true", help="use the peers' recorded times")
    parser.add_argument("--size", choices=RULES, help="only the cells of this size")
    parser.add_argument("--verbose", action="store_true", help="show every contender's time")
    parser.add_argument("--recorded", action="store_true", help="time nothing, and report the last run")
    parser.add_argument("--markdown", action="store_true", help="end with the whole matrix")
    parser.add_argument("--profile", choices=matrix.COLUMNS, help="print a command that repeats one cell")
    parser.add_argument("--growth", action="store_true", help="time woodhen alone at ten times each size")
    parser.add_argument("--cancel", action="store_true", help="measure how long a cancel can go unnoticed")
    parser.add_argument("--after", type=float, default=1, help="the seconds after which --cancel cancels")
    args = parser.parse_args()
    names, sizes = contest.chosen(CASES, args.patterns), [args.size] if args.size else list(RULES)

    if args.recorded:
        records = recorded()
        records = {name: records[name] for name in names if name in records}
    else:
        probe = contest.build_probe(args.project, not args.cancel and any(map(needs_formats, names)))
        if args.profile:
            return print(profile_command(names[0], args.profile, probe, args.project))
        if args.cancel:
            cases = {name: CASES[name] for name in names}
            cancel.prepare(cases)
            sys.exit(not args.prepare and cancel.survey(cases, probe, args.after))
        if args.prepare:
            contest.build_rust_peers()
            for case in (CASES[name] for name in names):
                for sample in growth.samples(case).values() if args.growth else map(case.sample, sizes):
                    sample.folder()
            return
        if args.growth:
            sys.exit(growth.survey({name: CASES[name] for name in names}, probe))
        records = compare(names, sizes, probe, args)
    if args.markdown:
        print(matrix.markdown(records), end="\n\n")
    print(matrix.summary(records))
    sys.exit(any(cell.ratio < 1 for cell in matrix.cells(records)))


if __name__ == "__main__":
    main()

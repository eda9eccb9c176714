"""Turns the breadth comparison's records into ratios, lines and a Markdown table.

A record maps a size to its `peers`, `woodhen` and perhaps `avx2`. A contender maps each cell to its
seconds, or to the reason that it has none.
"""

from typing import NamedTuple

from contest import geometric_mean

NOT_OFFERED = "not offered"
#: Each column's size, cell and heading.
COLUMNS = {
    "fit-small": ("small", "fit", "Fit, 1,000"),
    "fit": ("large", "fit", "Fit, large"),
    "predict-small": ("small", "predict", "Predict, 1,000"),
    "predict": ("large", "predict", "Predict, large"),
    "pipeline": ("small", "pipeline", "Pipeline"),
    "cv": ("small", "cv", "Five folds"),
    "row": ("small", "row", "One row"),
    "load": ("small", "load", "Load"),
}
AVX2_COLUMNS = {
    "fit-avx2": ("large", "fit", "Fit, AVX2"),
    "predict-avx2": ("large", "predict", "Predict, AVX2"),
}


class Cell(NamedTuple):
    case: str
    column: str
    ours: float | str
    peer: str | None
    theirs: float | None

    @property
    def ratio(self):
        return self.theirs / self.ours if self.peer and isinstance(self.ours, float) else 0.0

    @property
    def figure(self):
        if not self.ratio:
            return "failed"
        return f"{self.ratio:.{2 if self.ratio < 2 else 1 if self.ratio < 100 else 0}f}"


def fastest(heat, cell):
    good = {peer: cells[cell] for peer, cells in heat["peers"].items() if isinstance(cells.get(cell), float)}
    return min(good.items(), key=lambda pair: pair[1], default=(None, None))


def cells(records, columns=COLUMNS):
    contender = "avx2" if columns is AVX2_COLUMNS else "woodhen"
    return [
        Cell(name, column, record[size][contender][cell], *fastest(record[size], cell))
        for name, record in records.items()
        for column, (size, cell, _) in columns.items()
        if cell in record.get(size, {}).get(contender, {})
        and any(peer[cell] != NOT_OFFERED for peer in record[size]["peers"].values())
    ]


def all_cells(records):
    return cells(records) + cells(records, AVX2_COLUMNS)


def shown(seconds):
    return f"{seconds * 1000:.4g} ms" if isinstance(seconds, float) else seconds


def describe(name, record, took, verbose):
    found = all_cells({name: record})
    lines = [f"{name}: {', '.join(f'{cell.column} {cell.figure}' for cell in found)} ({took:.1f} s)"]
    for cell in found:
        if verbose or not cell.ratio:
            size, part, _ = (COLUMNS | AVX2_COLUMNS)[cell.column]
            times = {"woodhen": cell.ours} | {peer: it[part] for peer, it in record[size]["peers"].items()}
            lines.append(
                f"    {cell.column}: {' | '.join(f'{who} {shown(it)}' for who, it in times.items())}"
            )
    return "\n".join(lines)


def markdown(records):
    found = {(cell.case, cell.column): cell for cell in all_cells(records)}
    columns = {
        key: it[2] for key, it in (COLUMNS | AVX2_COLUMNS).items() if any(key == at[1] for at in found)
    }
    lines = [["Case", *columns.values(), "Fastest peers"], ["---", *["---:"] * len(columns), "---"]]
    for name in records:
        row = [found.get((name, column)) for column in columns]
        figures = [
            "" if not cell else f"**{cell.figure}**" if cell.ratio < 1 else cell.figure for cell in row
        ]
        leaders = dict.fromkeys(cell.peer for cell in row if cell and cell.peer)
        lines.append([f"`{name}`", *figures, ", ".join(leaders)])
    means = [mean([cell for cell in found.values() if cell.column == column]) for column in columns]
    lines.append(["Geometric mean", *(f"{ratio:.1f}" for ratio in means), ""])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def mean(found):
    return geometric_mean([cell.ratio for cell in found if cell.ratio] or [0])


def summary(records):
    def listed(label, chosen):
        names = [
            f"`{cell.case}` {cell.column} {cell.figure}" for cell in sorted(chosen, key=lambda it: it.ratio)
        ]
        return f"- {label} ({len(names)}): {', '.join(names) or 'none'}"

    lines = []
    for label, found in [("", cells(records)), (" without AVX-512", cells(records, AVX2_COLUMNS))]:
        if found:
            lines += [
                f"The geometric mean{label} is {mean(found):.1f}x, over {sum(cell.ratio > 0 for cell in found)} cells.\n",
                listed("Failed, and left out of the mean", [cell for cell in found if not cell.ratio]),
                listed("Under 1x", [cell for cell in found if 0 < cell.ratio < 1]),
                listed("From 1x to 2x", [cell for cell in found if 1 <= cell.ratio < 2]) + "\n",
            ]
    return "\n".join(lines).strip()

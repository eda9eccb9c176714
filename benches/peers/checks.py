"""What makes an answer good enough to count.

A check takes the answer, the reference answer and the inputs `d`, and returns its verdict and a
few words of evidence.
"""

import numpy as np
import scipy.sparse as sp


def accurate(slack):
    def check(answer, reference, d):
        ours, theirs = np.mean(answer == d["truth"]), np.mean(reference == d["truth"])
        return ours >= theirs - slack, f"accuracy {ours:.4f} vs {theirs:.4f}"

    return check


def close(tolerance):
    def check(answer, reference, d):
        error = np.max(np.abs(answer - reference) / np.maximum(np.abs(reference), 1))
        return error <= tolerance, f"error {error:.1e}"

    return check


def agrees(share):
    def check(answer, reference, d):
        same = np.mean(answer == reference)
        return same >= share, f"agreement {same:.4f}"

    return check


def low(loss, slack):
    def check(answer, reference, d):
        ours, theirs = loss(answer, d), loss(reference, d)
        return ours <= theirs + slack * abs(theirs), f"{loss.__name__} {ours:.6g} vs {theirs:.6g}"

    return check


def same_partition(answer, reference, d):
    from sklearn.metrics import adjusted_rand_score

    index = adjusted_rand_score(reference.astype(int), answer.astype(int))
    return index >= 0.99, f"adjusted Rand {index:.4f}"


def no_worse(loss, slack):
    """For learners that draw at random: the mean loss may also be higher by what chance explains."""

    def check(answer, reference, d):
        ours, theirs = loss(answer, d["truth"]), loss(reference, d["truth"])
        chance = 3 * np.std(ours - theirs) / np.sqrt(len(ours))
        good = ours.mean() <= theirs.mean() * (1 + slack) + chance
        return good, f"{loss.__name__} {ours.mean():.4f} vs {theirs.mean():.4f}"

    return check


def error_rate(answer, truth):
    return (answer != truth).astype(float)


def squared_error(answer, truth):
    return (answer - truth) ** 2


def near(share):
    """The typical difference is within this share of the reference's spread."""

    def check(answer, reference, d):
        error = np.sqrt(np.mean((answer - reference) ** 2)) / np.std(reference)
        return error <= share, f"error {error:.1e} of the spread"

    return check


def sampled_rows(table):
    """The rows of a large result that its answer is made from."""
    return table[:: max(table.shape[0] // 1000, 1)]


def fingerprint(table):
    """Stands for a table, whatever the order and sign of its columns; probe/job.rs has its twin."""
    rows = sampled_rows(table).astype(float)
    squares = np.ravel((rows.multiply(rows) if sp.issparse(rows) else rows**2).sum(0))
    return np.concatenate([table.shape, np.sort(squares)[::-1][:1000]])

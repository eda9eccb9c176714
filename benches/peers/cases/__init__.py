"""What the breadth comparison times."""

from . import batches, clusterers, files, functions, learners, steps

CASES = learners.CASES | steps.CASES | clusterers.CASES | functions.CASES | files.CASES | batches.CASES

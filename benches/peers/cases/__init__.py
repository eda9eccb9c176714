"""What the breadth comparison times."""

from . import clusterers, functions, learners, steps

CASES = learners.CASES | steps.CASES | clusterers.CASES | functions.CASES

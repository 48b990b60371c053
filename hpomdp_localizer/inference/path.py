"""The most likely path (Viterbi)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.inference.checkpoints import blocks_backwards
from hpomdp_localizer.model.operator import Operator, Steps


class BestPath(NamedTuple):
    """The likeliest explanation of a whole sequence."""

    leaves: Ints  # (steps,)
    log_probability: float  # log P(this path, all evidence)


def most_likely_path(operator: Operator, steps: Steps) -> BestPath:
    """The one path that is likeliest given all the evidence."""
    leaves = np.empty(len(steps), np.int64)
    log_probability, last = 0.0, None
    for start, block in blocks_backwards(operator, steps, best=True):
        leaves[start : start + len(block.steps)], last = operator.trace(last, block)
        log_probability += float(block.log_evidence.sum())
    return BestPath(leaves, log_probability)

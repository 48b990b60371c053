"""The most likely path (Viterbi)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.inference.filtering import blocks_backwards
from hpomdp_localizer.model.operator import Operator, Steps


class BestPath(NamedTuple):
    """The likeliest explanation of a whole sequence."""

    leaves: Ints  # (steps,)
    log_probability: float  # log P(this path, all evidence)


def trace_back(operator: Operator, steps: Steps) -> Iterator[tuple[slice, ArrayLike, float]]:
    """Yield each block's steps, leaves and share of the log-probability, last block first."""
    last = None
    for start, block in blocks_backwards(operator, steps, best=True):
        leaves, last = operator.trace(last, block)
        yield slice(start, start + len(block.steps)), leaves, float(block.log_evidence.sum())


def most_likely_path(operator: Operator, steps: Steps) -> BestPath:
    """The one path that is likeliest given all the evidence."""
    leaves, log_probability = np.empty(len(steps), np.int64), 0.0
    for span, part, share in trace_back(operator, steps):
        leaves[span] = part
        log_probability += share
    return BestPath(leaves, log_probability)

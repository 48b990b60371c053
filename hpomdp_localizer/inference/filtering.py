"""The forward algorithm, P(leaf | evidence so far), and its checkpoints for backward passes."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from hpomdp_localizer.model.operator import Belief, Block, Operator, Steps


class Filter:
    """A belief that steps are fed to as they come."""

    def __init__(self, operator: Operator, belief: Belief | None = None, best: bool = False):
        self.operator = operator
        self.belief = belief  # None until the first step, which draws on the start distribution
        self.log_likelihood = 0.0
        self._best = best

    def advance(self, steps: Steps) -> Block:
        """Take a few steps at once. If that raises, the belief is as it was."""
        block = self.operator.push(self.belief, steps, best=self._best)
        last = block.beliefs[-1]  # a view of an array would keep the whole block alive
        self.belief = last.copy() if isinstance(last, np.ndarray) else last
        self.log_likelihood += float(block.log_evidence.sum())
        return block

    def run(self, steps: Steps, block_size: int | None = None) -> Iterator[Block]:
        """Take any number of steps, a block at a time."""
        size = block_size or self.operator.block_size
        for start in range(0, len(steps), size):
            yield self.advance(steps[start : start + size])


def log_likelihood(operator: Operator, steps: Steps) -> float:
    """log P(all evidence | all actions)."""
    return sum(float(block.log_evidence.sum()) for block in Filter(operator).run(steps))


def blocks_backwards(
    operator: Operator, steps: Steps, best: bool = False
) -> Iterator[tuple[int, Block]]:
    """Filter `steps`, then yield each block with the number of its first step, last block first.

    Only the belief before each block is kept, and all blocks but the last are filtered again when
    their turn comes. Memory grows with the square root of the length, for twice the filtering.
    """
    size = max(operator.block_size, math.isqrt(len(steps)))
    checkpoints = []
    block = None
    for block in Filter(operator, best=best).run(steps, size):
        checkpoints.append(block.before)
    for number in reversed(range(len(checkpoints))):
        start = number * size
        if block is None:
            block = operator.push(checkpoints[number], steps[start : start + size], best=best)
        yield start, block
        block = None

"""Going back over a long sequence without holding a belief for every step."""

from __future__ import annotations

import math
from collections.abc import Iterator

from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.model.operator import Block, Operator, Steps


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

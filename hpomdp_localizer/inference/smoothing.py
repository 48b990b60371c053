"""Forward-backward: P(leaf | all evidence), and the expected counts that EM needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.inference.filtering import blocks_backwards
from hpomdp_localizer.model.operator import Belief, Counts, Operator, Steps


class Smoothed(NamedTuple):
    """Consecutive steps after the backward pass."""

    start: int  # the number of the first
    posteriors: Sequence[Belief]  # P(leaf | all evidence) at each
    log_evidence: Floats  # log P(a step's evidence | earlier evidence)


def smooth(operator: Operator, steps: Steps, counts: Counts | None = None) -> Iterator[Smoothed]:
    """Yield the posteriors a block at a time, last block first, adding to `counts` on the way."""
    message = None
    for start, block in blocks_backwards(operator, steps):
        posteriors, message = operator.pull(message, block, counts)
        yield Smoothed(start, posteriors, block.log_evidence)


def expected_counts(operator: Operator, steps: Steps) -> tuple[Counts, float]:
    """The E-step for one sequence: its expected counts and its log-likelihood."""
    counts = operator.no_counts()
    total = sum(float(part.log_evidence.sum()) for part in smooth(operator, steps, counts))
    return counts, total

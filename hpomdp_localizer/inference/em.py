"""Expectation-maximisation, for any model that can count and maximise."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.model.operator import Counts

ITERATIONS = 100
TOLERANCE = 1e-4
_ROUNDING = 1e-7  # the objective may fall by this share of itself


class ImpossibleSequenceError(HpomdpError):
    """The model gives no probability to the training sequence with this number."""

    def __str__(self) -> str:
        return f"sequence {self.args[0]} is impossible under the model: zeros stay zero"


class Learnable(Protocol):
    """What EM needs of a model."""

    @property
    def log_prior(self) -> float:
        """The log density of the parameters under their prior, up to a constant."""

    def expect(self, sequence: Any, /) -> tuple[Counts, float]:
        """The E-step for one sequence: its expected counts and its log-likelihood."""

    def maximize(self, counts: Counts, /) -> Any:
        """The M-step: the model of the same kind that best explains `counts`."""


ModelT = TypeVar("ModelT", bound=Learnable)


@dataclass(frozen=True)
class Iteration(Generic[ModelT]):
    """A model, and how it scored on the training sequences."""

    number: int  # M-steps so far
    model: ModelT
    log_likelihood: float
    objective: float  # the log-likelihood plus the log prior
    counts: Counts


@dataclass(frozen=True)
class Fit(Generic[ModelT]):
    """The end of learning."""

    model: ModelT
    history: list[float]  # the log-likelihood at the outset and after each M-step


def iterate(
    model: ModelT,
    sequences: Collection[Any],
    *,
    iterations: int = ITERATIONS,
    tolerance: float = TOLERANCE,
    executor: Executor | None = None,
    exact: bool = True,
) -> Iterator[Iteration[ModelT]]:
    """Yield `model` with its score, then each better model, for up to `iterations` M-steps.

    Learning ends when a step gains no more than `tolerance` of all that has been gained, which
    does not depend on the readings' units. Exact EM never lowers the objective, so a fall raises.
    Where the E-step is not `exact`, a fall ends learning, and the worse model is not yielded.
    """
    if iterations < 0:
        raise HpomdpError(f"iterations must be 0 or more, not {iterations}")
    first = previous = -math.inf
    for number in range(iterations + 1):
        counts, log_likelihood = expect_all(model, sequences, executor)
        objective = log_likelihood + model.log_prior
        if not objective >= previous - _ROUNDING * (1 + abs(previous)):
            if exact:
                raise ArithmeticError(f"EM step {number} went from {previous} to {objective}")
            return
        yield Iteration(number, model, log_likelihood, objective, counts)
        if number == 0:
            first = objective
        if number == iterations or objective - previous <= tolerance * (objective - first):
            return
        model, previous = model.maximize(counts), objective


def fit(model: ModelT, sequences: Collection[Any], **options: Any) -> Fit[ModelT]:
    """Run `iterate`, with the same options, to its end."""
    history = []
    for iteration in iterate(model, sequences, **options):
        model = iteration.model
        history.append(iteration.log_likelihood)
    return Fit(model, history)


def expect_all(
    model: Learnable, sequences: Collection[Any], executor: Executor | None = None
) -> tuple[Counts, float]:
    """The E-step. Counts are summed in the order of `sequences`, wherever they were computed."""
    total, log_likelihood = None, 0.0
    results = _in_order(model, sequences, executor) if executor else map(model.expect, sequences)
    for number, (counts, score) in enumerate(results):
        if not math.isfinite(score):
            raise ImpossibleSequenceError(number)
        total = counts if total is None else total + counts
        log_likelihood += score
    if total is None:
        raise HpomdpError("there is no sequence to learn from")
    return total, log_likelihood


def _in_order(
    model: Learnable, sequences: Collection[Any], executor: Executor
) -> Iterator[tuple[Counts, float]]:
    """As `executor.map`, but with few results waiting at a time, so that memory stays flat."""
    window = max(2 * (os.cpu_count() or 1), 32)
    pending: deque[Future[tuple[Counts, float]]] = deque()
    try:
        for sequence in sequences:
            pending.append(executor.submit(model.expect, sequence))
            if len(pending) == window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()

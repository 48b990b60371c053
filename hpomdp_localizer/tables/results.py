"""What inference on a table model returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.gaussian import Moments
from hpomdp_localizer.tables.definition import Definition
from hpomdp_localizer.tables.encoding import WHOLE_MODEL
from hpomdp_localizer.tables.network import RESTART


class Beliefs:
    """A distribution over the leaves at each step, or only its marginals `down_to` a level."""

    def __init__(self, model: Definition, length: int, down_to: str | None = None):
        self.log_likelihood = 0.0  # log P(all evidence | all actions)
        self._crossings: dict[int, Floats] = {}  # of each block, by its first step
        self._model, self._levels, self._down_to = model, model.levels, down_to
        self._tree = tree = model.tree
        self._firsts = np.arange(tree.n_leaves)  # the first leaf of each column
        if down_to is not None:
            kept = np.flatnonzero(tree.depths <= self._depth(down_to))
            self._firsts = np.unique(np.searchsorted(tree.cells, kept)) * tree.n_headings
        self._columns = np.empty((length, len(self._firsts)))

    def record(
        self, start: int, beliefs: ArrayLike, log_evidence: Floats, crossings: Floats | None = None
    ) -> None:
        """Take in the (steps, leaves) beliefs of a block, and any `Posteriors.crossings`."""
        kept = beliefs if self._down_to is None else np.add.reduceat(beliefs, self._firsts, axis=1)
        if len(log_evidence) == len(self._columns):
            self._columns = np.ascontiguousarray(kept)
        else:
            self._columns[start : start + len(log_evidence)] = kept
        if crossings is not None:
            self._crossings[start] = crossings
        self.log_likelihood += float(log_evidence.sum())

    @cached_property
    def finished(self) -> dict[str, Floats]:
        """By level, (steps - 1,) P(its state finished after each step). Only smoothing gives it."""
        if not self._crossings:
            return {}
        crossings = np.hstack([self._crossings[start] for start in sorted(self._crossings)])
        flags = crossings[:, 1:].cumsum(axis=0, dtype=float)  # crossing above a level finishes it
        return dict(zip((WHOLE_MODEL, *self._levels), flags, strict=True))

    @property
    def leaves(self) -> Floats:
        """(steps, leaves) the probability of each leaf."""
        if self._down_to is not None:
            raise HpomdpError(f"only the levels down to {self._down_to!r} were kept")
        return self._columns

    @property
    def headings(self) -> Floats:
        """(steps, headings) the probability of each heading."""
        shape = len(self.leaves), len(self._tree.cells), self._tree.n_headings
        return self.leaves.reshape(shape).sum(axis=1)

    def probability(self, place: str) -> Floats:
        """(steps,) the probability of the state with this path, or of all whose paths end so."""
        return np.sum([self._within(state) for state in self._tree.hierarchy.find(place)], axis=0)

    def level(self, name: str) -> dict[str, Floats]:
        """(steps,) the probability of each state at the named level, by path."""
        states = self._tree.hierarchy.levels[self._depth(name)]
        return {self._tree.paths[state]: self._within(state) for state in states.tolist()}

    def readings(self, sensor: str | None = None) -> dict[str, Floats] | Moments:
        """What a sensor would report under each step's belief. A lone sensor needs no naming.

        That is (steps,) the probability of each symbol, or the moments of a Gaussian's reading.
        """
        sensors = self._model.sensors
        if sensor is None and len(sensors) == 1:
            (sensor,) = sensors
        if sensor is None or sensor not in sensors:
            raise HpomdpError(unknown("sensor", sensor, sensors))
        return sensors[sensor].take(self._model.densities[sensor]).mixture(self.leaves)

    def _depth(self, level: str) -> int:
        if level not in self._levels:
            raise HpomdpError(unknown("level", level, self._levels))
        return self._levels.index(level)

    def _within(self, state: int) -> Floats:
        leaves = self._tree.leaves_within(state)
        if self._down_to is None or self._tree.depths[state] > self._depth(self._down_to):
            return self.leaves[:, leaves].sum(axis=1)
        first, last = np.searchsorted(self._firsts, [leaves.start, leaves.stop])
        return self._columns[:, first:last].sum(axis=1)


@dataclass(frozen=True, eq=False)
class StatePath:
    """The likeliest explanation of a sequence."""

    leaves: Ints  # (steps,)
    log_probability: float  # log P(these leaves, these finish flags, all evidence)
    _model: Definition = field(repr=False)
    _crossings: Ints = field(repr=False)

    @cached_property
    def states(self) -> list[str]:
        """Each step's path, such as "corridor_1/3"."""
        return np.array(self._model.states, object)[self.leaves].tolist()

    @cached_property
    def finished(self) -> dict[str, Mask]:
        """By level, (steps - 1,) whether its state finished after each step."""
        return finish_flags(self._model, self._crossings)


def finish_flags(model: Definition, crossings: Ints) -> dict[str, Mask]:
    """By level, whether its state finished in moves that crossed at these stages."""
    levels = enumerate((WHOLE_MODEL, *model.levels), RESTART)
    return {level: crossings <= stage for stage, level in levels}


class Sample(NamedTuple):
    """A sequence drawn from a model. Inference and learning take it as it is."""

    observations: Any  # the one sensor's values, or a mapping of each sensor's
    actions: list[str | None] | None  # (steps - 1,); None if the model has no actions
    states: list[str]
    leaves: Ints  # (steps,)
    finished: Mapping[str, Mask]  # by level, (steps - 1,) whether its state finished after a step

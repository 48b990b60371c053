"""What inference on a table model returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.tables.tree import Tree


class Beliefs:
    """A distribution over the leaves at each step, or only its marginals `down_to` a level."""

    def __init__(self, tree: Tree, levels: Sequence[str], length: int, down_to: str | None = None):
        self.log_likelihood = 0.0  # log P(all evidence | all actions)
        # By level, (steps - 1,) P(its state finished after each step). Only smoothing gives this.
        self.finished: dict[str, Floats] = {}
        self._tree, self._levels, self._down_to = tree, levels, down_to
        self._firsts = np.arange(tree.n_leaves)  # the first leaf of each column
        if down_to is not None:
            kept = np.flatnonzero(tree.depths <= self._depth(down_to))
            self._firsts = np.unique(np.searchsorted(tree.cells, kept)) * tree.n_headings
        self._columns = np.empty((length, len(self._firsts)))

    def record(self, start: int, beliefs: ArrayLike, log_evidence: Floats) -> None:
        """Take in the (steps, leaves) beliefs of a block of steps."""
        kept = beliefs if self._down_to is None else np.add.reduceat(beliefs, self._firsts, axis=1)
        self._columns[start : start + len(log_evidence)] = kept
        self.log_likelihood += float(log_evidence.sum())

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


class StatePath(NamedTuple):
    """The likeliest explanation of a sequence."""

    states: list[str]  # each step's path, such as "corridor_1/3"
    leaves: Ints  # (steps,)
    log_probability: float  # log P(these leaves, the likeliest finish flags, all evidence)


class Sample(NamedTuple):
    """A sequence drawn from a model. Inference and learning take it as it is."""

    observations: Any  # the one sensor's values, or a mapping of each sensor's
    actions: list[str | None] | None  # (steps - 1,); None if the model has no actions
    states: list[str]
    leaves: Ints  # (steps,)
    finished: Mapping[str, Mask]  # by level, (steps - 1,) whether its state finished after a step

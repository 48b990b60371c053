"""What inference on a table model returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.tables.tree import Tree


@dataclass(frozen=True, eq=False)
class Beliefs:
    """A distribution over the leaves at each step, and its marginals."""

    leaves: Floats  # (steps, leaves)
    log_likelihood: float  # log P(all evidence | all actions)
    _tree: Tree = field(repr=False)
    _levels: Sequence[str] = field(repr=False)
    # By level, (steps - 1,) P(its state finished after each step). Only smoothing gives this.
    finished: Mapping[str, Floats] = field(default_factory=dict)

    def probability(self, place: str) -> Floats:
        """(steps,) the probability of the state with this path, or of all whose paths end so."""
        return np.sum([self._within(state) for state in self._tree.hierarchy.find(place)], axis=0)

    def level(self, name: str) -> dict[str, Floats]:
        """(steps,) the probability of each state at the named level, by path."""
        if name not in self._levels:
            raise HpomdpError(unknown("level", name, self._levels))
        states = self._tree.hierarchy.levels[self._levels.index(name)]
        return {self._tree.paths[state]: self._within(state) for state in states.tolist()}

    @property
    def headings(self) -> Floats:
        """(steps, headings) the probability of each heading."""
        return self.leaves.reshape(len(self.leaves), -1, self._tree.n_headings).sum(axis=1)

    def _within(self, state: int) -> Floats:
        return self.leaves[:, self._tree.leaves_within(state)].sum(axis=1)


class StatePath(NamedTuple):
    """The likeliest explanation of a sequence."""

    states: list[str]  # each step's path, such as "corridor_1/3"
    leaves: Ints  # (steps,)
    log_probability: float  # log P(these leaves, the likeliest finish flags, all evidence)


class Sample(NamedTuple):
    """A sequence drawn from a model. Its first two fields are what inference takes."""

    observations: Any  # the one sensor's values, or a mapping of each sensor's
    actions: list[str | None] | None  # (steps - 1,); None if the model has no actions
    states: list[str]
    leaves: Ints  # (steps,)
    finished: Mapping[str, Mask]  # by level, (steps - 1,) whether its state finished after a step

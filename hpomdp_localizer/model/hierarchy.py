"""The tree of named states above the leaves."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError, unknown

FALSE_CUE = 1e-3  # no cue rules a state out: each is at least this likely, relative to the best


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Named states, such as `ground` and `ground/corridor_188`, and the leaves that each holds."""

    paths: tuple[str, ...]  # every named state; a parent stands before its children
    owners: Ints  # (leaves,) the innermost named state that holds each leaf

    @cached_property
    def index(self) -> dict[str, int]:
        """The position of each path in `paths`."""
        return {path: state for state, path in enumerate(self.paths)}

    @cached_property
    def parents(self) -> Ints:
        """(states,) each state's parent, or -1 at the top."""
        return np.array([self.index.get(path.rpartition("/")[0], -1) for path in self.paths])

    @cached_property
    def levels(self) -> list[Ints]:
        """The states at each depth, from the top."""
        depths = np.array([path.count("/") for path in self.paths])
        return [np.flatnonzero(depths == depth) for depth in range(depths.max() + 1)]

    def find(self, name: str) -> list[int]:
        """The states whose path is `name` or, failing that, ends with it."""
        if name in self.index:
            return [self.index[name]]
        states = [state for state, path in enumerate(self.paths) if path.endswith(f"/{name}")]
        if not states:
            raise HpomdpError(unknown("place", name, self.paths))
        return states

    def marginals(self, probabilities: Floats, leaves: Ints | None = None) -> Floats:
        """(states,) the probability of each state, from that of all leaves or of `leaves`."""
        owners = self.owners if leaves is None else self.owners[leaves]
        return self.totals(np.bincount(owners, probabilities, len(self.paths)).astype(float))

    def totals(self, own: Floats) -> Floats:
        """(states,) each state's own probability plus that of all states within it."""
        totals = own.astype(float)
        for states in self.levels[:0:-1]:
            totals += np.bincount(self.parents[states], totals[states], len(self.paths))
        return totals

    def cue_likelihoods(self, cue: Mapping[str, float]) -> Floats:
        """(states,) the likelihood of a cue in each state, relative to the best.

        A named state and all within it get its score. The others get what the scores leave of 1.
        """
        if not isinstance(cue, Mapping):
            raise HpomdpError("a cue is a mapping from places to their scores")
        if not all(map(_is_score, cue.values())):
            raise HpomdpError("a cue's scores must be finite and not negative")
        likelihoods = np.full(len(self.paths), np.nan)
        for name, score in cue.items():
            likelihoods[self.find(name)] = score
        rest = max(1 - sum(cue.values()), 0.0)
        for depth, states in enumerate(self.levels):
            unnamed = states[np.isnan(likelihoods[states])]
            likelihoods[unnamed] = likelihoods[self.parents[unnamed]] if depth else rest
        return np.maximum(likelihoods / (likelihoods.max() or 1.0), FALSE_CUE)


def _is_score(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf

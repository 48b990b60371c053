"""The best way to split each state, searched on only the steps that it owns.

The rest of the path is held fixed, so that a round over all states costs time in proportion to the
number of steps, and splits of different states can be made together.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.discovery.estimation import Densities, renumbered
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.split_inference import (
    ChildArcs,
    best_children,
    expected_children,
    soft_start,
)
from hpomdp_localizer.tables.model import Model

_MAX_ITERATIONS = 30
_SCOUTING_ITERATIONS = 3  # after these, only the best trials go on
_FINALISTS = 2
_FEW = 0.03  # of the steps: setting so few apart by their arcs is cheap, and leads nowhere
_CONVERGED = 0.1  # nats gained in an iteration


class Change(NamedTuple):
    """A split or a merge: some steps go to another state."""

    steps: Ints
    state: int | None  # None: a new one
    gain: float  # in BIC, with the path's likelihood standing for the data's


def changed(path: Ints, changes: list[Change]) -> Ints:
    """The path after `changes`, which must concern different states."""
    path = path.copy()
    for change in changes:
        path[change.steps] = path.max() + 1 if change.state is None else change.state
    return path


def steps_by_state(path: Ints) -> list[Ints]:
    """The steps that each state owns, in order."""
    return np.split(path.argsort(kind="stable"), np.bincount(path).cumsum()[:-1])


class Splitter:
    """Searches for splits, training them by EM if `soft` and otherwise by Viterbi training."""

    def __init__(self, data: Sequences, soft: bool, rng: np.random.Generator):
        self._data, self._soft, self._rng = data, soft, rng
        self._known: dict[bytes, Change] = {}  # of the last round, by a state's steps and arcs

    def ranked(self, model: Model, path: Ints) -> list[Change]:
        """The best split of each state, best first."""
        splits = {}
        for state, steps in enumerate(steps_by_state(path)):
            if len(steps) > 1:
                arcs = child_arcs(self._data, path, steps)
                key = steps.tobytes() + renumbered(arcs.arcs).tobytes()
                splits[key] = self._known.get(key) or self._best(model, state, steps, arcs)
        self._known = splits
        return sorted(splits.values(), key=lambda split: -split.gain)

    def _best(self, model: Model, state: int, steps: Ints, arcs: ChildArcs) -> Change:
        parent = Densities.of(model, self._data, state, steps)
        guesses = _cuts_by_reading(self._data.features[steps], self._rng)
        guesses.append(_later_halves(arcs))
        guesses += [g for g in arcs.guesses(self._rng, 1) if _FEW < g.mean() < 1 - _FEW]
        trials = _Trials(parent, arcs, guesses, self._data.parameter_cost)
        trials.train(_SCOUTING_ITERATIONS, self._soft)
        trials.keep(np.argsort(-trials.best_paths()[1], kind="stable")[:_FINALISTS])
        trials.train(_MAX_ITERATIONS, self._soft)
        moved, scores = trials.best_paths()
        if np.isneginf(scores).all():  # taken only to reach a given size
            return Change(steps[len(steps) // 2 :], None, -np.inf)
        unsplit = parent.best_score() + arcs.unsplit_score()
        gain = scores.max() - unsplit - parent.parameters_each * self._data.parameter_cost
        return Change(steps[moved[:, scores.argmax()]], None, float(gain))


class _Trials:
    """Several starts of one split, trained side by side. Shapes are those of `split_inference`."""

    def __init__(self, parent: Densities, arcs: ChildArcs, guesses: list[Mask], cost: float):
        self._arcs, self._parameter_cost = arcs, cost
        self._children = parent.take(np.zeros(2 * len(guesses), int))
        self._weights = soft_start(guesses)
        self._counts = arcs.counts_of(self._weights)
        self._likelihoods: Floats = np.zeros(self._weights.shape)
        self._scores: Floats = np.full(len(guesses), -np.inf)

    def train(self, iterations: int, soft: bool) -> None:
        """Train the children's densities and their arcs, in and out, until all trials converge."""
        for _ in range(iterations):
            self._children = self._children.refitted(self._weights.reshape(len(self._weights), -1))
            self._likelihoods = self._children.log_likelihoods().reshape(self._weights.shape)
            before = self._scores
            self._weights, self._counts, self._scores = self._infer(soft)
            if (self._scores - before < _CONVERGED).all():
                return

    def _infer(self, soft: bool) -> tuple[Floats, Floats, Floats]:
        kernel, arcs = expected_children if soft else best_children, self._arcs
        return kernel(self._likelihoods, arcs.rows, arcs.arcs, arcs.tables(self._counts, not soft))

    def keep(self, trials: Ints) -> None:
        """Go on with only these."""
        self._children = self._children.take(np.ravel([2 * trials, 2 * trials + 1], order="F"))
        self._weights, self._counts = self._weights[:, trials], self._counts[trials]
        self._scores = self._scores[trials]

    def best_paths(self) -> tuple[Mask, Floats]:
        """(steps, trials) who goes to child 1, and each path's score less BIC's charge for arcs.

        Scores are rounded, so that the readings' units cannot decide between equal trials.
        """
        weights, counts, scores = self._infer(soft=False)
        scores -= self._arcs.added_parameters(counts) * self._parameter_cost
        scores[weights.sum(axis=0).min(axis=1) == 0] = -np.inf  # one child took every step
        return weights[:, :, 1] > 0, scores.round(6)


def child_arcs(data: Sequences, path: Ints, steps: Ints) -> ChildArcs:
    """The arcs of splitting the state that owns `steps`."""
    after = steps[steps + 1 < len(path)] + 1
    events = np.union1d(steps, after[~data.firsts[after]])
    owned = path[events] == path[steps[0]]
    entering = owned & (data.firsts[events] | (path[events - 1] != path[events]))
    return ChildArcs(data, path, events, np.where(owned, owned.cumsum() - 1, -1), entering)


def _later_halves(arcs: ChildArcs) -> Mask:
    """The guess that the children come one after the other in each visit."""
    begins = arcs.entering[arcs.arcs][arcs.rows >= 0]
    visits = begins.cumsum() - 1
    ages = np.arange(len(begins)) - np.flatnonzero(begins)[visits]
    return 2 * ages >= np.bincount(visits)[visits]


def _cuts_by_reading(features: Floats, rng: np.random.Generator) -> list[Mask]:
    """Cuts across the readings: along a random reading's direction, and the principal axis."""
    centred = features - features.mean(axis=0)
    principal, random = centred[rng.integers(len(centred), size=2)]
    for _ in range(5):
        principal = centred.T @ (centred @ principal)
        principal /= np.linalg.norm(principal) or 1.0
    return [centred @ principal > 0, centred @ random > 0]

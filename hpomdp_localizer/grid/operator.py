"""The operator of grid leaves: what the filter, the smoother and Viterbi see of a map.

It is exact but for three savings and one caution, all of which `exact` turns off:

- Each step drops its least likely leaves, at most TOLERANCE of the belief in all, and motion
  passes over each share under NEGLIGIBLE.
- Leaves are screened by a rough likelihood before the exact one is worked out (see `evidence`).
- Being carried off is not weighed at each step, which would take a sweep of the whole building,
  but only at a step that gives odds for it (see `robot.integrity`).
- Slight evidence between rival poses is ignored (see `ties`).

Probability that is spread evenly over a place is taken to stay so when the robot moves.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid import ties
from hpomdp_localizer.grid.evidence import weigh
from hpomdp_localizer.grid.exits import Posteriors, Traffic, crossed, moves_between_places
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.grid.transitions import Transitions
from hpomdp_localizer.model.operator import Block

CARRIED_OFF = 1e-4  # the odds, at each step, that the root finishes and the robot starts anywhere
TOLERANCE = 1e-4
NEGLIGIBLE = 1e-6  # motion passes over any smaller share of the belief


class _Trail(NamedTuple):
    """What going back over a step needs."""

    gains: Floats  # each live leaf's posterior over its prior
    carried: float = 0.0  # the odds of being carried off that the step weighed
    spread_gains: Floats | None = None  # like `gains`, for each place, if the step left a spread


_Outcome = tuple[GridBelief, _Trail, float]  # with the log-evidence


class _Message(NamedTuple):
    """P(later evidence | state), up to a factor, for the parts of one belief."""

    leaves: Floats
    spread: Floats  # (states,)


class GridOperator:
    """Pushes and pulls sparse beliefs over a `GridModel`. See `model.operator.Operator`."""

    block_size = 8192

    def __init__(self, model: GridModel, exact: bool = False):
        self.model = model
        self.transitions = Transitions(model)
        self._exact = exact
        self._tolerance, self._negligible = (0.0, 0.0) if exact else (TOLERANCE, NEGLIGIBLE)
        sizes = HEADINGS * np.bincount(model.lattice.places, minlength=len(model.hierarchy.paths))
        self._shares: Floats = sizes / sizes.sum()  # of all leaves, in each place
        self._per_leaf = 1 / np.maximum(sizes, 1)
        self._leaves = int(sizes.sum())
        self.start = GridBelief(np.empty(0, np.int32), np.empty(0), self._shares)  # anywhere

    def starting_at(self, start: GridBelief) -> GridOperator:
        """The same operator with another start. A robot that is carried off lands in its spread."""
        operator = copy.copy(self)
        operator.start = start
        if start.spread is not None and not len(start.leaves):
            operator._shares = start.spread
        return operator

    def push(
        self, before: GridBelief | None, steps: Sequence[Step], *, best: bool = False
    ) -> Block:
        belief = before or self.start
        beliefs, trails, log_evidence = [], [], np.empty(len(steps))
        for number, step in enumerate(steps):
            advance = self._observe if step.view or step.readings else self._coast
            belief, trail, log_evidence[number] = advance(belief, step, best)
            beliefs.append(belief)
            trails.append(trail)
        return Block(steps, before, beliefs, log_evidence, trails)

    def pull(
        self, after: _Message | None, block: Block, counts: Traffic | None = None
    ) -> tuple[Posteriors, _Message]:
        last = block.beliefs[-1]
        message = after or _Message(np.ones(len(last.leaves)), np.ones_like(self._shares))
        posteriors = Posteriors()
        posteriors.crossings = np.empty((3, len(block.steps)))
        for number in reversed(range(len(block.steps))):
            belief = block.beliefs[number]
            joint = belief.probabilities * message.leaves
            spread = None if belief.spread is None else belief.spread * message.spread
            total = joint.sum() + (0.0 if spread is None else spread.sum())
            live = joint > self._tolerance * total / max(len(joint), 1)
            spread = None if spread is None else spread / total
            posteriors.append(GridBelief(belief.leaves[live], joint[live] / total, spread))
            message = _Message(message.leaves * live / total, message.spread / total)
            moves = self._moves(message, block, number)
            message = self._pull_one(message, block, number, best=False)
            before = self._before(block, number)
            restart = float(before.probabilities @ message.leaves) - sum(moves.values())
            posteriors.crossings[:, number] = max(restart, 0.0), *crossed(self.model, moves)
            if counts is not None:
                counts.update({ends: share for ends, share in moves.items() if ends[0] != ends[1]})
        posteriors.reverse()
        return posteriors, message

    def trace(self, last: int | None, block: Block) -> tuple[Ints, int]:
        """A step at which the robot was not yet seen, and so was anywhere, has the leaf -1."""
        belief = block.beliefs[-1]
        leaf = _likeliest(belief, belief.probabilities) if last is None else last
        path = np.empty(len(block.steps), np.int64)
        for number in reversed(range(len(block.steps))):
            path[number] = leaf
            chosen = block.beliefs[number].leaves == leaf
            here = _Message(chosen.astype(float), np.zeros_like(self._shares))
            belief = self._before(block, number)
            reach = self._pull_one(here, block, number, best=True).leaves
            leaf = _likeliest(belief, belief.probabilities * reach)
        return path, leaf

    def no_counts(self) -> Traffic:
        return Traffic()

    def _observe(self, belief: GridBelief, step: Step, best: bool) -> _Outcome:
        """A step with evidence that tells the leaves of a place apart."""
        predicted = self.transitions.forward(belief, step, self._negligible, best)
        carried = step.carried or CARRIED_OFF
        sweeping = belief.spread is not None or step.carried > 0 or self._exact
        if not sweeping:
            weighed = weigh(self.model, predicted, None, step)
            if step.view and len(weighed.leaves) and len(predicted.cells) <= ties.MOST_CELLS:
                model, limits = self.model, (ties.INDIFFERENCE, ties.SLIGHT * step.view.worth)
                sensor = model.range_noise, model.clutter, model.lookup
                ties.even_out(*predicted, model.lattice, *weighed, step.view, sensor, *limits)
            leaves, probabilities, gains, log_evidence = _bayes(*weighed, self._tolerance)
            if len(leaves):
                return GridBelief(leaves, probabilities), _Trail(gains), log_evidence
        levels = self._spread(belief, carried) * self._per_leaf
        weighed = weigh(self.model, predicted, levels, step, self._exact, best)
        leaves, probabilities, gains, log_evidence = _bayes(*weighed, self._tolerance)
        after = GridBelief(leaves, probabilities)
        return after, _Trail(gains, carried), log_evidence - math.log1p(carried)

    def _coast(self, belief: GridBelief, step: Step, best: bool) -> _Outcome:
        """A step with no evidence but a cue, under which a spread stays a spread."""
        predicted = self.transitions.forward(belief, step, self._negligible, best)
        weighed = weigh(self.model, predicted, None, step, self._exact)
        leaves, probabilities, gains, log_live = _bayes(*weighed, self._tolerance)
        cue = np.ones_like(self._shares) if step.cue is None else step.cue
        live, spread = math.exp(log_live), cue * self._spread(belief, CARRIED_OFF)
        if spread.sum() < 2 * CARRIED_OFF * live and belief.spread is None and not self._exact:
            return GridBelief(leaves, probabilities), _Trail(gains), log_live
        total = live + spread.sum()
        return (
            GridBelief(leaves, probabilities * live / total, spread / total),
            _Trail(gains * live / total, CARRIED_OFF, cue / total),
            math.log(total / (1 + CARRIED_OFF)),
        )

    def _spread(self, belief: GridBelief, carried: float) -> Floats:
        return carried * self._shares + (0.0 if belief.spread is None else belief.spread)

    def _pull_one(self, message: _Message, block: Block, number: int, best: bool) -> _Message:
        """The message for the belief before a step, from that for the belief after it."""
        gains, carried, spread_gains = block.scratch[number]
        reached = message.leaves > 0
        leaves, ahead = block.beliefs[number].leaves[reached], (message.leaves * gains)[reached]
        earlier = self._before(block, number).leaves
        moved = self.transitions.backward(leaves, ahead, block.steps[number], earlier, best)
        if spread_gains is not None:
            spread = message.spread * spread_gains
        elif carried:
            places = self.model.lattice.places[leaves // HEADINGS]
            spread = np.bincount(places, ahead, len(self._shares)) * self._per_leaf
        else:
            return _Message(moved, message.spread)
        anywhere = carried * float(spread @ self._shares)
        combine = np.maximum if best else np.add
        return _Message(combine(moved, anywhere), spread + anywhere)

    def _moves(self, message: _Message, block: Block, number: int) -> dict[tuple[int, int], float]:
        before, step = self._before(block, number), block.steps[number]
        leaves, ahead = block.beliefs[number].leaves, message.leaves * block.scratch[number].gains
        return moves_between_places(self.model, self.transitions, before, step, leaves, ahead)

    def _before(self, block: Block, number: int) -> GridBelief:
        return block.beliefs[number - 1] if number else block.before or self.start


@kernel
def _bayes(
    leaves: Ints, priors: Floats, log_likelihoods: Floats, tolerance: float
) -> tuple[Ints, Floats, Floats, float]:
    """Bayes' rule, dropping at most `tolerance` of the result.

    Returns the leaves that stay, their posteriors, those over their priors, and the log-evidence.
    That is -inf if there is no leaf, as when odometry has driven them all into a wall.
    """
    top, total, gains = -math.inf, 0.0, np.empty(len(leaves))
    for log_likelihood in log_likelihoods:
        top = max(top, log_likelihood)
    for at in range(len(leaves)):
        gains[at] = math.exp(log_likelihoods[at] - top)
        total += priors[at] * gains[at]
    least, total, count = tolerance * total / max(len(leaves), 1), 0.0, 0
    for at in range(len(leaves)):
        if priors[at] * gains[at] > least:
            total, count = total + priors[at] * gains[at], count + 1
    kept, posteriors, kept_gains = np.empty(count, np.int32), np.empty(count), np.empty(count)
    for at in range(len(leaves) - 1, -1, -1):
        if priors[at] * gains[at] > least:
            count -= 1
            kept[count], kept_gains[count] = leaves[at], gains[at] / total
            posteriors[count] = priors[at] * kept_gains[count]
    return kept, posteriors, kept_gains, top + math.log(total)


def _likeliest(belief: GridBelief, scores: Floats) -> int:
    return int(belief.leaves[scores.argmax()]) if scores.any() else -1

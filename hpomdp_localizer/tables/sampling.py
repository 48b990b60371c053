"""Drawing sequences from a model."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.tables.definition import Definition
from hpomdp_localizer.tables.encoding import Action, Encoder
from hpomdp_localizer.tables.network import RISE, Network
from hpomdp_localizer.tables.results import Beliefs, Sample, finish_flags
from hpomdp_localizer.tables.steps import NO_MOVE, TableSteps


def draw(
    model: Definition,
    encoder: Encoder,
    length: int,
    actions: Sequence[Action] | None,
    controller: Callable[[Any], Action] | None,
    sees_belief: bool,
    rng: np.random.Generator,
) -> Sample:
    """See `Model.sample`."""
    if actions is None:
        taken = rng.integers(len(model.actions) or 1, size=length - 1).tolist()
    else:
        taken = encoder.actions(actions, length)[: length - 1].tolist()
    walker = _Walker(model.structure.network, model.operator.weights, rng)
    start = model.start.dense()
    leaves, crossings = np.empty(length, np.int64), np.empty(length - 1, np.int64)
    leaves[0] = rng.choice(len(start), p=start / start.sum())
    seen = []  # a controller needs each reading at once; otherwise all are drawn together
    running = Filter(model.operator)
    for step in range(length - 1):
        if controller is not None:
            seen.append(_readings(model, leaves[step : step + 1], rng))
            if sees_belief:
                last = np.array([taken[step - 1] if step else NO_MOVE])
                block = running.advance(TableSteps(last, seen[-1]))
                shown = Beliefs(model, 1)
                shown.record(0, block.beliefs, np.array([running.log_likelihood]))
            else:
                shown = _values(model, seen[-1], 0)
            taken[step] = encoder.action(controller(shown))
        leaves[step + 1], crossings[step] = walker.move(int(leaves[step]), taken[step])
    seen.append(_readings(model, leaves[len(seen) :], rng))

    readings = {name: np.concatenate([part[name] for part in seen]) for name in model.sensors}
    names = (*model.actions, None)
    return Sample(
        _values(model, readings, slice(None)),
        [names[action] for action in taken] if model.actions else None,
        [model.states[leaf] for leaf in leaves.tolist()],
        leaves,
        finish_flags(model, crossings),
    )


def _readings(model: Definition, leaves: Ints, rng: np.random.Generator) -> dict[str, np.ndarray]:
    sensors = model.sensors.items()
    return {name: sensor.sample(model.densities[name][leaves], rng) for name, sensor in sensors}


def _values(model: Definition, readings: dict[str, np.ndarray], steps: int | slice) -> Any:
    """The readings at `steps`, as users give them."""
    values = {name: model.sensors[name].decode(part)[steps] for name, part in readings.items()}
    return next(iter(values.values())) if len(values) == 1 else values


class _Walker:
    """Walks through a network at random."""

    def __init__(self, network: Network, weights: Floats, rng: np.random.Generator):
        self._network, self._weights, self._rng = network, weights, rng
        self._by_source = cache(self._sort_by_source)
        self._choices = cache(self._find_choices)

    def move(self, node: int, action: int) -> tuple[int, int]:
        """The next leaf after the leaf `node`, and the stage at which the move crossed."""
        size, descent = self._network.n_leaves, self._network.descent
        crossing = descent
        if action == NO_MOVE:
            return node, crossing
        while not size <= node < 2 * size:
            cumulative, arcs = self._choices(action, node)
            node, stage = arcs[bisect(cumulative, self._rng.random() * cumulative[-1])]
            if RISE < stage < descent:
                crossing = stage
        return node - size, crossing

    def _sort_by_source(self, action: int) -> tuple[Ints, Ints]:
        first, last = self._network.stages[action, [0, -1]]
        arcs = first + np.argsort(self._network.sources[first:last], kind="stable")
        return arcs, self._network.sources[arcs].astype(np.int64)

    def _find_choices(self, action: int, node: int) -> tuple[list[float], list[tuple[int, int]]]:
        """The arcs out of `node`: their cumulative weights, and each one's target and stage."""
        arcs, sources = self._by_source(action)
        arcs = arcs[slice(*np.searchsorted(sources, [node, node + 1]))]
        stages = np.searchsorted(self._network.stages[action], arcs, side="right") - 1
        ends = zip(self._network.targets[arcs].tolist(), stages.tolist(), strict=True)
        return self._weights[arcs].cumsum().tolist(), list(ends)

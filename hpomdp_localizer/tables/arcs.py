"""Moving probability along the arcs of a network, stage by stage.

`kernels` describes the arrays. `gates` holds each step's first allowed crossing stage and the one
after its last, or is empty.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy import uint64

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.tables.kernels import (
    SURPRISE,
    TINY,
    Index,
    add_logs,
    best_leaf,
    inlined,
    is_last,
    predict_without_moving,
    pull_without_moving,
    record,
    rescale,
    step_kernel,
    weigh,
    weigh_in_logs,
)
from hpomdp_localizer.tables.network import RESTART, RISE, Network
from hpomdp_localizer.tables.steps import BEGIN, TableSteps

_NO_GATES = np.empty((0, 2), np.int64)


class Arcs:
    """The `Transitions` of any network."""

    def __init__(self, network: Network, weights: Floats):
        self._network, self._weights = network, weights

    @cached_property
    def _logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._weights)

    def _moves(self, steps: TableSteps) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        network, gates = self._network, _NO_GATES if steps.gates is None else steps.gates
        return steps.actions, gates, network.sources, network.targets, network.stages

    def forward(self, nodes: Floats, steps: TableSteps, *evidence: Any) -> None:
        _forward(nodes, *self._moves(steps), self._weights, *evidence)

    def viterbi(self, nodes: Floats, steps: TableSteps, *evidence: Any) -> None:
        _viterbi(nodes, *self._moves(steps), self._logs, *evidence)

    def backward(
        self, nodes: Floats, steps: TableSteps, posteriors: Floats, flows: Floats | None
    ) -> Floats:
        flows = np.zeros_like(self._weights) if flows is None else flows
        ratios, by_stage = (
            np.empty(nodes.shape[1]),
            np.zeros((self._network.descent + 1, len(steps))),
        )
        _backward(nodes, *self._moves(steps), self._weights, posteriors, ratios, flows, by_stage)
        return by_stage[RESTART:-1]

    def trace(self, nodes: Floats, steps: TableSteps, path: Ints, crossings: Ints) -> None:
        _trace(nodes, *self._moves(steps), self._logs, self._network.n_leaves, path, crossings)


@inlined
def _open_arcs(
    stages: Ints, gates: Ints, step: Index, action: int, stage: int
) -> tuple[Index, Index]:
    """A stage's arcs, as a range. Evidence may close any stage but the rise and the descent."""
    first, end = uint64(stages[action, stage]), uint64(stages[action, stage + 1])
    if len(gates) and RISE < stage < stages.shape[1] - 2:
        end = end if gates[step, 0] <= stage < gates[step, 1] else first
    return first, end


@step_kernel
def _forward(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    stages: Ints,
    weights: Floats,
    start: Floats,
    looks: Ints,
    rows: Ints,
    logs: Floats,
    likelihoods: Floats,
    peaks: Floats,
    by_step: bool,
    log_evidence: Floats,
) -> None:
    size, pending = uint64(len(looks)), 1.0
    for step in range(uint64(len(actions))):
        action, row = actions[step], uint64(rows[step])
        if action < 0:
            predict_without_moving(nodes, step, size, action, start)
        else:
            for node in range(size, uint64(nodes.shape[1])):
                nodes[step, node] = 0.0
            for stage in range(stages.shape[1] - 1):
                first, end = _open_arcs(stages, gates, step, action, stage)
                for arc in range(first, end):
                    nodes[step, targets[arc]] += nodes[step, sources[arc]] * weights[arc]
        total, peak = weigh(nodes, step, size, looks, likelihoods, row), peaks[row]
        if total < SURPRISE:
            total, peak = weigh_in_logs(nodes, step, looks, logs, row)
        due = by_step or is_last(actions, step)
        pending = record(log_evidence, step, pending, total, peak, due)
        rescale(nodes, step + uint64(1), size, 1 / total)


@step_kernel
def _backward(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    stages: Ints,
    weights: Floats,
    posteriors: Floats,
    ratios: Floats,
    flows: Floats,
    by_stage: Floats,
) -> None:
    """`ratios` takes each node's posterior over its forward probability, a step at a time."""
    size = uint64(posteriors.shape[1])
    for back in range(len(actions)):
        step = uint64(len(actions) - 1 - back)
        action = actions[step]
        if action < 0:
            pull_without_moving(nodes, step, size, action, posteriors)
            continue
        for node in range(uint64(len(ratios))):
            ratios[node] = 0.0
        for leaf in range(size):
            predicted = max(nodes[step, size + leaf], TINY)
            ratios[size + leaf] = posteriors[step + uint64(1), leaf] / predicted
        for stage in range(stages.shape[1] - 2, -1, -1):
            first, end = _open_arcs(stages, gates, step, action, stage)
            total = 0.0
            for done in range(end - first):
                arc = end - uint64(1) - done
                ratio = weights[arc] * ratios[targets[arc]]
                ratios[sources[arc]] += ratio
                flow = nodes[step, sources[arc]] * ratio
                flows[arc] += flow
                total += flow
            by_stage[stage, step] = total
        for leaf in range(size):
            mass = nodes[step, leaf] * ratios[leaf]
            posteriors[step, leaf] = mass if mass >= TINY else 0.0


@step_kernel
def _viterbi(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    stages: Ints,
    weights: Floats,
    start: Floats,
    looks: Ints,
    rows: Ints,
    logs: Floats,
    log_evidence: Floats,
) -> None:
    size = uint64(len(looks))
    for step in range(uint64(len(actions))):
        action = actions[step]
        if action < 0:
            predict_without_moving(nodes, step, size, action, start)
        else:
            for node in range(size, uint64(nodes.shape[1])):
                nodes[step, node] = -math.inf
            for stage in range(stages.shape[1] - 1):
                first, end = _open_arcs(stages, gates, step, action, stage)
                for arc in range(first, end):
                    score = nodes[step, sources[arc]] + weights[arc]
                    nodes[step, targets[arc]] = max(nodes[step, targets[arc]], score)
        last = is_last(actions, step)
        log_evidence[step] = add_logs(nodes, step, size, looks, logs, uint64(rows[step]), last)


@step_kernel
def _trace(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    stages: Ints,
    weights: Floats,
    size: int,
    path: Ints,
    crossings: Ints,
) -> None:
    """Go back along the arcs that gave each node its value."""
    descent = stages.shape[1] - 2
    for back in range(len(actions)):
        step = uint64(len(actions) - 1 - back)
        action, node = actions[step], path[step + uint64(1)]
        if action == BEGIN:
            node = np.int64(best_leaf(nodes, step, uint64(size)))
        elif action >= 0:
            node += size
            for stage in range(descent, -1, -1):
                first, end = _open_arcs(stages, gates, step, action, stage)
                for done in range(end - first):
                    arc = end - uint64(1) - done
                    if targets[arc] != node:
                        continue
                    if nodes[step, sources[arc]] + weights[arc] == nodes[step, node]:
                        node = np.int64(sources[arc])
                        if RISE < stage < descent:
                            crossings[step] = stage
        path[step] = node if node < size else 0  # an impossible move has no arc

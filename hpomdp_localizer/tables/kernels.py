"""The loops over steps. `TableOperator` explains what they compute.

`nodes` has a row for each step and one more: row t holds the belief before step t, then the
prediction for step t, then the junctions between the two. `gates` holds each step's first allowed
crossing stage and the one after its last. A flat model may come as `matrices` instead of arcs.
"""

import math

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Floats, Ints

TINY = 1e-280  # a probability below this is zero, so that its reciprocal is a number
_LOG_UNDER_TINY = -700.0  # exp is slow on its way to underflow
_SURPRISE = 1e-30  # evidence this unlikely is weighed again in logarithms
_VECTORISE = {"reassoc", "contract", "nsz"}


@njit(cache=True)
def lower_to_zero(logs: Floats, lowered: Floats, peaks: Floats) -> None:
    """Subtract each row's peak, ready for exp."""
    for step in range(logs.shape[0]):
        peak = -1e300
        for kind in range(logs.shape[1]):
            peak = max(peak, logs[step, kind])
        for kind in range(logs.shape[1]):
            lowered[step, kind] = max(logs[step, kind] - peak, _LOG_UNDER_TINY)
        peaks[step] = peak


@njit(cache=True, fastmath=_VECTORISE, error_model="numpy")
def forward(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    stages: Ints,
    matrices: Floats,
    looks: Ints,
    logs: Floats,
    likelihoods: Floats,
    log_evidence: Floats,
    best: bool,
) -> None:
    """Fill `nodes` from its first belief. `log_evidence` comes in as the peaks of `logs`."""
    size = len(looks)
    for step in range(len(actions)):
        action = actions[step]
        for node in range(nodes.shape[1] - size):
            nodes[step, size + node] = 0.0
        if action < 0:
            for leaf in range(size):
                nodes[step, size + leaf] = nodes[step, leaf]
        elif len(matrices) and not best:
            for old in range(size):
                mass = nodes[step, old]
                if mass > 0:
                    for new in range(size):
                        nodes[step, size + new] += mass * matrices[action, old, new]
        else:
            for stage in range(stages.shape[1] - 1):
                if _is_open(stages, gates, step, stage):
                    for arc in _arcs(stages, action, stage):
                        flow, held = (
                            nodes[step, sources[arc]] * weights[arc],
                            nodes[step, targets[arc]],
                        )
                        nodes[step, targets[arc]] = max(held, flow) if best else held + flow

        total = 0.0
        for leaf in range(size):
            mass = nodes[step, size + leaf] * likelihoods[step, looks[leaf]]
            mass = mass if mass >= TINY else 0.0
            nodes[step + 1, leaf] = mass
            total += mass
        if total < _SURPRISE:
            total, log_evidence[step] = _weigh_in_logs(nodes, step, looks, logs)
        if best:
            total = 0.0
            for leaf in range(size):
                total = max(total, nodes[step + 1, leaf])
        scale = 1 / total
        for leaf in range(size):
            nodes[step + 1, leaf] *= scale
        log_evidence[step] += math.log(total)


@njit(cache=True, inline="always")
def _is_open(stages: Ints, gates: Ints, step: int, stage: int) -> bool:
    """Evidence may close any stage but the rise and the descent."""
    return stage == 0 or stage == stages.shape[1] - 2 or gates[step, 0] <= stage < gates[step, 1]


@njit(cache=True, inline="always")
def _arcs(stages: Ints, action: int, stage: int) -> range:
    return range(np.uint64(stages[action, stage]), np.uint64(stages[action, stage + 1]))


@njit(cache=True)
def _weigh_in_logs(nodes: Floats, step: int, looks: Ints, logs: Floats) -> tuple[float, float]:
    """Weigh against the best leaf within reach. Returns the total, and the log of its unit.

    Impossible evidence leaves the prediction or, if no move is possible, the belief before.
    """
    size, peak, reach = len(looks), -math.inf, 0.0
    for leaf in range(size):
        if nodes[step, size + leaf] >= TINY:
            peak, reach = max(peak, logs[step, looks[leaf]]), 1.0
    total = 0.0
    for leaf in range(size):
        mass = nodes[step, size + leaf] if reach else nodes[step, leaf]
        if mass < TINY:
            mass = 0.0
        elif peak > -math.inf:
            mass *= math.exp(logs[step, looks[leaf]] - peak)
        nodes[step + 1, leaf] = mass
        total += mass
    return total, peak


@njit(cache=True, fastmath=_VECTORISE, error_model="numpy")
def backward(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    stages: Ints,
    transposed: Floats,
    posteriors: Floats,
    ratios: Floats,
    flows: Floats,
    stage_flows: Floats,
) -> None:
    """Fill `posteriors` (steps + 1, leaves) from its last row.

    With arcs, add each one's expected use to `flows`, and each stage's to `stage_flows`. With
    matrices, leave in `ratios` each step's posterior over its prediction.
    """
    size = posteriors.shape[1]
    pulled = np.empty(nodes.shape[1])  # each node's posterior over its forward probability
    for step in range(len(actions) - 1, -1, -1):
        action = actions[step]
        for node in range(len(pulled)):
            pulled[node] = 0.0
        for leaf in range(size):
            pulled[size + leaf] = posteriors[step + 1, leaf] / max(nodes[step, size + leaf], TINY)
        if action < 0:
            for leaf in range(size):
                pulled[leaf] = pulled[size + leaf]
        elif len(transposed):
            for new in range(size):
                ratio = ratios[step, new] = pulled[size + new]
                if ratio > 0:
                    for old in range(size):
                        pulled[old] += ratio * transposed[action, new, old]
        else:
            for stage in range(stages.shape[1] - 2, -1, -1):
                if _is_open(stages, gates, step, stage):
                    total = 0.0
                    for back in range(stages[action, stage + 1] - stages[action, stage]):
                        arc = np.uint64(stages[action, stage + 1] - 1 - back)
                        ratio = weights[arc] * pulled[targets[arc]]
                        pulled[sources[arc]] += ratio
                        flow = nodes[step, sources[arc]] * ratio
                        flows[arc] += flow
                        total += flow
                    stage_flows[step, stage] = total
        for leaf in range(size):
            mass = nodes[step, leaf] * pulled[leaf]
            posteriors[step, leaf] = mass if mass >= TINY else 0.0


@njit(cache=True)
def trace(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    stages: Ints,
    size: int,
    path: Ints,
) -> None:
    """Fill `path` (steps + 1,) from its last leaf, along the arcs that gave each node its value."""
    for step in range(len(actions) - 1, -1, -1):
        action, node = actions[step], path[step + 1]
        if action >= 0:
            node += size
            for stage in range(stages.shape[1] - 2, -1, -1):
                if _is_open(stages, gates, step, stage):
                    for arc in range(stages[action, stage + 1] - 1, stages[action, stage] - 1, -1):
                        if targets[arc] == node and (
                            nodes[step, sources[arc]] * weights[arc] == nodes[step, node]
                        ):
                            node = sources[arc]
        path[step] = node if node < size else 0  # an impossible move has no arc


@njit(cache=True)
def pool(posteriors: Floats, groups: Ints, pooled: Floats) -> None:
    """Add each leaf's posterior to its group's."""
    for step in range(len(posteriors)):
        for leaf in range(len(groups)):
            pooled[step, groups[leaf]] += posteriors[step, leaf]

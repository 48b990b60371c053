"""The loops over steps. `TableOperator` explains what they compute.

`nodes` has a row for each step and one more: row t holds the belief before step t, then the
prediction for step t, then the junctions between the two. `gates` holds each step's first allowed
crossing stage and the one after its last, or is empty. A flat model may come as matrices too.
Indices are unsigned where it matters, which spares the test for negative ones.
"""

import math

from numba import njit
from numpy import uint64

from hpomdp_localizer.arrays import Floats, Ints

TINY = 1e-280  # a probability below this is zero, so that its reciprocal is a number
_LOG_UNDER_TINY = -700.0  # exp is slow on its way to underflow
_SURPRISE = 1e-30  # evidence this unlikely is weighed again in logarithms
_FAST = {"reassoc", "contract", "nsz", "nnan"}  # but infinities do occur


@njit(cache=True, fastmath=_FAST)
def lower_to_zero(logs: Floats, lowered: Floats, peaks: Floats) -> None:
    """Subtract each row's peak, ready for exp."""
    for step in range(logs.shape[0]):
        peak = -1e300
        for look in range(logs.shape[1]):
            peak = max(peak, logs[step, look])
        for look in range(logs.shape[1]):
            lowered[step, look] = max(logs[step, look] - peak, _LOG_UNDER_TINY)
        peaks[step] = peak


@njit(cache=True, fastmath=_FAST, error_model="numpy")
def forward(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    stages: Ints,
    transposed: Floats,
    looks: Ints,
    logs: Floats,
    likelihoods: Floats,
    peaks: Floats,
    totals: Floats,
    best: bool,
) -> None:
    """Fill `nodes` from its first belief. A step's evidence has the probability total * e^peak."""
    size = uint64(len(looks))
    for step in range(len(actions)):
        action = actions[step]
        if action < 0:
            for leaf in range(size):
                nodes[step, size + leaf] = nodes[step, leaf]
        elif len(transposed) and not best:
            _multiply(transposed, action, nodes, step, uint64(0), size)
        elif len(transposed):
            for new in range(size):
                most = 0.0
                for old in range(size):
                    most = max(most, nodes[step, old] * transposed[action, new, old])
                nodes[step, size + new] = most
        else:
            for node in range(size, uint64(nodes.shape[1])):
                nodes[step, node] = 0.0
            for stage in range(stages.shape[1] - 1):
                if _is_open(stages, gates, step, stage):
                    first, end = stages[action, stage], stages[action, stage + 1]
                    for arc in range(uint64(first), uint64(end)):
                        flow = nodes[step, sources[arc]] * weights[arc]
                        held = nodes[step, targets[arc]]
                        nodes[step, targets[arc]] = max(held, flow) if best else held + flow

        total = 0.0
        for leaf in range(size):
            look = leaf if likelihoods.shape[1] == len(looks) else uint64(looks[leaf])
            mass = nodes[step, size + leaf] * likelihoods[step, look]
            mass = mass if mass >= TINY else 0.0
            nodes[step + 1, leaf] = mass
            total += mass
        if total < _SURPRISE:
            total, peaks[step] = _weigh_in_logs(nodes, step, looks, logs)
        if best:
            total = 0.0
            for leaf in range(size):
                total = max(total, nodes[step + 1, leaf])
        totals[step], scale = total, 1 / total
        for leaf in range(size):
            nodes[step + 1, leaf] *= scale


@njit(cache=True, inline="always")
def _is_open(stages: Ints, gates: Ints, step: int, stage: int) -> bool:
    """Evidence may close any stage but the rise and the descent."""
    if not len(gates) or stage == 0 or stage == stages.shape[1] - 2:
        return True
    return gates[step, 0] <= stage < gates[step, 1]


@njit(cache=True, inline="always")
def _multiply(
    matrices: Floats, action: int, values: Floats, row: int, read: uint64, write: uint64
) -> None:
    """A matrix times one part of a row of `values`, into another part.

    Several sums at once share their loads. At the matrix's end, its last row stands in for more.
    """
    last = matrices.shape[1] - 1
    for first in range(0, last + 1, 5):
        a, b, c = uint64(first), uint64(min(first + 1, last)), uint64(min(first + 2, last))
        d, e = uint64(min(first + 3, last)), uint64(min(first + 4, last))
        sum_a = sum_b = sum_c = sum_d = sum_e = 0.0
        for column in range(uint64(last + 1)):
            value = values[row, read + column]
            sum_a += value * matrices[action, a, column]
            sum_b += value * matrices[action, b, column]
            sum_c += value * matrices[action, c, column]
            sum_d += value * matrices[action, d, column]
            sum_e += value * matrices[action, e, column]
        values[row, write + a], values[row, write + b], values[row, write + c] = sum_a, sum_b, sum_c
        values[row, write + d], values[row, write + e] = sum_d, sum_e


@njit(cache=True)
def _weigh_in_logs(nodes: Floats, step: int, looks: Ints, logs: Floats) -> tuple[float, float]:
    """Weigh against the best leaf within reach. Returns the total and the peak.

    Impossible evidence leaves the prediction or, if no move is possible, the belief before.
    """
    size, peak, can_move = len(looks), -math.inf, False
    for leaf in range(size):
        if nodes[step, size + leaf] >= TINY:
            peak, can_move = max(peak, logs[step, looks[leaf]]), True
    total = 0.0
    for leaf in range(size):
        mass = nodes[step, size + leaf] if can_move else nodes[step, leaf]
        if mass < TINY:
            mass = 0.0
        elif peak > -math.inf:
            mass *= math.exp(logs[step, looks[leaf]] - peak)
        nodes[step + 1, leaf] = mass
        total += mass
    return total, peak


@njit(cache=True, fastmath=_FAST, error_model="numpy")
def backward(
    nodes: Floats,
    actions: Ints,
    gates: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    stages: Ints,
    matrices: Floats,
    posteriors: Floats,
    pulled: Floats,
    flows: Floats,
    stage_flows: Floats,
) -> None:
    """Fill `posteriors` (steps + 1, leaves) from its last row.

    `pulled` takes each node's posterior over its forward probability. With matrices it keeps a row
    for each step. With arcs one row serves, as each arc's expected use is added to `flows` at
    once, and each stage's to `stage_flows`.
    """
    size = uint64(posteriors.shape[1])
    for step in range(len(actions) - 1, -1, -1):
        action, row = actions[step], step if len(matrices) else 0
        for node in range(0 if len(matrices) else nodes.shape[1]):
            pulled[row, node] = 0.0
        for leaf in range(size):
            predicted = max(nodes[step, size + leaf], TINY)
            pulled[row, size + leaf] = posteriors[step + 1, leaf] / predicted
        if action < 0:
            for leaf in range(size):
                pulled[row, leaf] = pulled[row, size + leaf]
        elif len(matrices):
            _multiply(matrices, action, pulled, row, size, uint64(0))
        else:
            for stage in range(stages.shape[1] - 2, -1, -1):
                if _is_open(stages, gates, step, stage):
                    total = 0.0
                    for back in range(stages[action, stage + 1] - stages[action, stage]):
                        arc = uint64(stages[action, stage + 1] - 1 - back)
                        ratio = weights[arc] * pulled[row, targets[arc]]
                        pulled[row, sources[arc]] += ratio
                        flow = nodes[step, sources[arc]] * ratio
                        flows[arc] += flow
                        total += flow
                    stage_flows[step, stage] = total
        for leaf in range(size):
            mass = nodes[step, leaf] * pulled[row, leaf]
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
    transposed: Floats,
    size: int,
    path: Ints,
) -> None:
    """Fill `path` (steps + 1,) from its last leaf, along the arcs that gave each node its value."""
    for step in range(len(actions) - 1, -1, -1):
        action, node = actions[step], path[step + 1]
        if action >= 0 and len(transposed):
            new, most = node, 0.0
            for old in range(size):
                flow = nodes[step, old] * transposed[action, new, old]
                if flow > most:
                    node, most = old, flow
        elif action >= 0:
            node += size
            for stage in range(stages.shape[1] - 2, -1, -1):
                if _is_open(stages, gates, step, stage):
                    for arc in range(stages[action, stage + 1] - 1, stages[action, stage] - 1, -1):
                        if targets[arc] != node:
                            continue
                        if nodes[step, sources[arc]] * weights[arc] == nodes[step, node]:
                            node = sources[arc]
        path[step] = node if node < size else 0  # an impossible move has no arc


@njit(cache=True)
def pool(posteriors: Floats, groups: Ints, pooled: Floats) -> None:
    """Add each leaf's posterior to its group's."""
    for step in range(len(posteriors)):
        for leaf in range(len(groups)):
            pooled[step, groups[leaf]] += posteriors[step, leaf]

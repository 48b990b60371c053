"""What the loops over steps share, whether they move probability by arcs or by matrices.

`nodes` has a row for each step and one more: row t holds the belief before step t, then the
prediction for step t, then any junctions between the two. A step's evidence is row `rows[step]` of
`logs`, in which a leaf's column is its look. For the best path, `nodes` holds logarithms.
Indices are unsigned where it matters, which spares the test for negative ones.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.tables.steps import BEGIN

Index = Any  # an unsigned integer, as `range(uint64(n))` gives in compiled code

TINY = 1e-280  # a probability below this is zero, so that its reciprocal is a number
_FAST = {"reassoc", "contract", "nsz", "nnan"}  # but infinities do occur
SURPRISE = 1e-30  # evidence this unlikely is weighed again in logarithms
_LEAST_PENDING = 1e-25  # times TINY, it is still a number
_DRIFT = 1000.0  # nats
_LOG_UNDER_TINY = -700.0
_QUARTERS = np.exp(-np.arange(1 - 4 * _LOG_UNDER_TINY) / 4)  # exp(0), exp(-1/4), exp(-2/4), ...
_TAYLOR = tuple(1 / math.factorial(power) for power in range(10, -1, -1))

# Kernels allocate nothing, so they do without numba's counting of references to arrays, which
# would take half of a small model's time.
step_kernel = kernel(fastmath=_FAST, error_model="numpy", _nrt=False)
inlined = kernel(inline="always")


@step_kernel
def lower_to_zero(logs: Floats, lowered: Floats, peaks: Floats) -> None:
    """Subtract each row's peak, ready for `exponentiate`."""
    for row in range(uint64(logs.shape[0])):
        peak = -1e300
        for look in range(uint64(logs.shape[1])):
            peak = max(peak, logs[row, look])
        for look in range(uint64(logs.shape[1])):
            lowered[row, look] = max(logs[row, look] - peak, _LOG_UNDER_TINY)
        peaks[row] = peak


@kernel(fastmath={"contract"})
def exponentiate(values: Floats) -> None:
    """exp of flat values from -700 to 0, in place and to rounding, by a table and a short series.

    NumPy's takes several times as long on processors without AVX-512.
    """
    for at in range(uint64(len(values))):
        quarters = np.int32(0.5 - 4 * values[at])
        rest, series = values[at] + quarters / 4, 0.0
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        values[at] = _QUARTERS[np.uint32(quarters)] * series


@inlined
def is_last(actions: Ints, step: Index) -> bool:
    """Whether `step` ends its sequence, or the steps at hand."""
    after = step + uint64(1)
    return after == uint64(len(actions)) or actions[after] == BEGIN


@inlined
def predict_without_moving(
    nodes: Floats, step: Index, size: Index, action: int, start: Floats
) -> None:
    """The prediction is `start` where a sequence begins, and otherwise the belief before."""
    for leaf in range(size):
        nodes[step, size + leaf] = start[leaf] if action == BEGIN else nodes[step, leaf]


@inlined
def weigh(
    nodes: Floats, step: Index, size: Index, looks: Ints, likelihoods: Floats, row: Index
) -> float:
    """Multiply the prediction by the likelihoods, into the next belief. Returns its sum."""
    total = 0.0
    for leaf in range(size):
        look = leaf if likelihoods.shape[1] == len(looks) else uint64(looks[leaf])
        mass = nodes[step, size + leaf] * likelihoods[row, look]
        mass = mass if mass >= TINY else 0.0
        nodes[step + uint64(1), leaf] = mass
        total += mass
    return total


@kernel(_nrt=False)
def weigh_in_logs(
    nodes: Floats, step: Index, looks: Ints, logs: Floats, row: Index
) -> tuple[float, float]:
    """Weigh against the best leaf within reach. Returns the total and the peak.

    Impossible evidence leaves the prediction or, if no move is possible, the belief before.
    """
    size, peak, can_move = len(looks), -math.inf, False
    for leaf in range(size):
        if nodes[step, size + leaf] >= TINY:
            peak, can_move = max(peak, logs[row, looks[leaf]]), True
    total = 0.0
    for leaf in range(size):
        mass = nodes[step, size + leaf] if can_move else nodes[step, leaf]
        if mass < TINY:
            mass = 0.0
        elif peak > -math.inf:
            mass *= math.exp(logs[row, looks[leaf]] - peak)
        nodes[step + uint64(1), leaf] = mass
        total += mass
    return total, peak


@inlined
def record(
    log_evidence: Floats, step: Index, pending: float, total: float, peak: float, due: bool
) -> float:
    """Note that a step's evidence has the probability total * exp(peak).

    Unless it is `due`, the logarithm of `total` is left to a later step, so that one serves many.
    Returns the product of the totals that are then `pending`.
    """
    log_evidence[step], pending = peak, pending * total
    if due or pending < _LEAST_PENDING:
        log_evidence[step] += math.log(pending)
        return 1.0
    return pending


@inlined
def rescale(nodes: Floats, step: Index, size: Index, scale: float) -> None:
    """Multiply the belief before `step`."""
    for leaf in range(size):
        nodes[step, leaf] *= scale


@inlined
def add_logs(
    nodes: Floats, step: Index, size: Index, looks: Ints, logs: Floats, row: Index, last: bool
) -> float:
    """As `weigh`, in logarithms. Returns what was taken from every score, to keep its precision.

    That is the best score, if it has drifted far or the step is the `last`, and otherwise 0.
    """
    after, peak = step + uint64(1), -math.inf
    for leaf in range(size):
        look = leaf if logs.shape[1] == len(looks) else uint64(looks[leaf])
        nodes[after, leaf] = nodes[step, size + leaf] + logs[row, look]
    if abs(nodes[after, 0]) < _DRIFT and not last:  # the best is no lower, so need not be sought
        return 0.0
    for leaf in range(size):
        peak = max(peak, nodes[after, leaf])
    if abs(peak) < _DRIFT and not last:
        return 0.0
    for leaf in range(size):
        nodes[after, leaf] -= max(peak, -1e300)  # impossible evidence must give no NaN
    return peak


@inlined
def pull_without_moving(
    nodes: Floats, step: Index, size: Index, action: int, posteriors: Floats
) -> None:
    """A sequence's last posterior is its filtered belief. With no move, it is the next step's."""
    for leaf in range(size):
        later = posteriors[step + uint64(1), leaf]
        posteriors[step, leaf] = nodes[step, leaf] if action == BEGIN else later


@inlined
def best_leaf(nodes: Floats, step: Index, size: Index) -> Index:
    """The leaf with the highest belief before `step`."""
    best: Index = uint64(0)
    for leaf in range(size):
        if nodes[step, leaf] > nodes[step, best]:
            best = leaf
    return best


@kernel
def pool(posteriors: Floats, groups: Ints, pooled: Floats) -> None:
    """Add each leaf's posterior to its group's."""
    for step in range(len(posteriors)):
        for leaf in range(len(groups)):
            pooled[step, groups[leaf]] += posteriors[step, leaf]

"""Moving probability by one matrix an action, which is faster for a flat model with many arcs.

`kernels` describes the arrays.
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
from hpomdp_localizer.tables.network import Network
from hpomdp_localizer.tables.steps import BEGIN, TableSteps

_FEW_LEAVES, _MANY_STEPS = 24, 2_000  # up to and from these, the loops are unrolled
_LEAST_PRODUCT = 6  # leaves: beyond, BLAS sums the use of arcs faster than the kernel does


class Matrices:
    """The `Transitions` of a network that has `matrix_positions`, for steps with no gates."""

    def __init__(self, network: Network, weights: Floats):
        self._network, self._weights = network, weights
        self._matrices = np.zeros((len(network.stages), network.n_leaves, network.n_leaves))
        self._matrices.ravel()[network.matrix_positions] = weights

    @cached_property
    def _transposed(self) -> Floats:
        return self._matrices.swapaxes(1, 2).copy()

    @cached_property
    def _logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._matrices)

    def _unrolled(self, steps: TableSteps) -> tuple[int, ...]:
        """A tuple as long as the model if the kernels are to be compiled for its size, else empty.

        A tuple's length is part of its type, so the loops over leaves are then unrolled.
        """
        size = self._network.n_leaves
        return (0,) * size if size <= _FEW_LEAVES and len(steps) >= _MANY_STEPS else ()

    def forward(self, nodes: Floats, steps: TableSteps, *evidence: Any) -> None:
        _forward(self._unrolled(steps), nodes, steps.actions, self._transposed, *evidence)

    def viterbi(self, nodes: Floats, steps: TableSteps, *evidence: Any) -> None:
        _viterbi(self._unrolled(steps), nodes, steps.actions, self._logs, *evidence)

    def backward(
        self, nodes: Floats, steps: TableSteps, posteriors: Floats, flows: Floats | None
    ) -> np.ndarray:
        actions, size = steps.actions, self._network.n_leaves
        by_product = flows is not None and size > _LEAST_PRODUCT
        ratios = np.empty((len(steps) if by_product else 1, size))
        sums = np.zeros_like(self._matrices[: 0 if flows is None else None])
        summed = sums[:0] if by_product else sums
        _backward(self._unrolled(steps), nodes, actions, self._matrices, posteriors, ratios, summed)
        for action in range(len(sums) if by_product else 0):
            taken = np.flatnonzero(actions == action) if len(sums) > 1 else slice(None)
            sums[action] = nodes[:-1, :size][taken].T @ ratios[taken]
        if flows is not None:
            flows += sums.ravel()[self._network.matrix_positions] * self._weights
        crossings = np.zeros((2, len(steps)), bool)  # each move crosses, and none restarts
        crossings[1] = actions >= 0
        return crossings

    def trace(self, nodes: Floats, steps: TableSteps, path: Ints, crossings: Ints) -> None:
        _trace(self._unrolled(steps), nodes, steps.actions, self._logs, path)
        crossings -= steps.actions >= 0  # a move crosses in the stage before the descent


@inlined
def _four_rows(first: int, size: Index) -> tuple[Index, Index, Index, Index]:
    """Rows that are summed together, to share their loads. The last stands in for any beyond it."""
    last = int(np.int64(size)) - 1
    b, c, d = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return uint64(first), uint64(b), uint64(c), uint64(d)


@inlined
def _multiply(
    matrices: Floats,
    size: Index,
    action: Index,
    values: Floats,
    row: Index,
    scale: float,
    products: Floats,
    step: Index,
    offset: Index,
) -> None:
    """A matrix times a row of `values` times `scale`, into a row of `products` from `offset`."""
    for first in range(0, np.int64(size), 4):
        a, b, c, d = _four_rows(first, size)
        sum_a = sum_b = sum_c = sum_d = 0.0
        for column in range(size):
            value = values[row, column]
            sum_a += value * matrices[action, a, column]
            sum_b += value * matrices[action, b, column]
            sum_c += value * matrices[action, c, column]
            sum_d += value * matrices[action, d, column]
        products[step, offset + a], products[step, offset + b] = scale * sum_a, scale * sum_b
        products[step, offset + c], products[step, offset + d] = scale * sum_c, scale * sum_d


@step_kernel
def _forward(
    unrolled: tuple[int, ...],
    nodes: Floats,
    actions: Ints,
    transposed: Floats,
    start: Floats,
    looks: Ints,
    rows: Ints,
    logs: Floats,
    likelihoods: Floats,
    peaks: Floats,
    by_step: bool,
    log_evidence: Floats,
) -> None:
    """A belief is normalised a step late, so that the next product need not wait for a division."""
    size, scale, pending = uint64(len(unrolled) or len(looks)), 1.0, 1.0
    for step in range(uint64(len(actions))):
        action, row = actions[step], uint64(rows[step])
        if action < 0:
            rescale(nodes, step, size, scale)
            predict_without_moving(nodes, step, size, action, start)
        else:
            _multiply(transposed, size, uint64(action), nodes, step, scale, nodes, step, size)
            rescale(nodes, step, size, scale)
        total, peak = weigh(nodes, step, size, looks, likelihoods, row), peaks[row]
        if total < SURPRISE:
            total, peak = weigh_in_logs(nodes, step, looks, logs, row)
        due = by_step or is_last(actions, step)
        pending = record(log_evidence, step, pending, total, peak, due)
        scale = 1 / total
    rescale(nodes, uint64(len(actions)), size, scale)


@step_kernel
def _backward(
    unrolled: tuple[int, ...],
    nodes: Floats,
    actions: Ints,
    matrices: Floats,
    posteriors: Floats,
    ratios: Floats,
    sums: Floats,
) -> None:
    """`ratios` takes each leaf's posterior over its prediction: for each step, or in one row.

    `sums`, unless it is empty, gathers the outer products of the beliefs and those ratios.
    """
    size = uint64(len(unrolled) or posteriors.shape[1])
    for back in range(len(actions)):
        step = uint64(len(actions) - 1 - back)
        action, row = actions[step], min(step, uint64(len(ratios) - 1))
        if action < 0:
            pull_without_moving(nodes, step, size, action, posteriors)
            for leaf in range(size):
                ratios[row, leaf] = 0.0
        else:
            for leaf in range(size):
                predicted = max(nodes[step, size + leaf], TINY)
                ratios[row, leaf] = posteriors[step + uint64(1), leaf] / predicted
            _multiply(matrices, size, uint64(action), ratios, row, 1.0, posteriors, step, uint64(0))
            for leaf in range(size):
                mass = nodes[step, leaf] * posteriors[step, leaf]
                posteriors[step, leaf] = mass if mass >= TINY else 0.0
            if len(sums):
                for old in range(size):
                    for new in range(size):
                        sums[uint64(action), old, new] += nodes[step, old] * ratios[row, new]


@step_kernel
def _viterbi(
    unrolled: tuple[int, ...],
    nodes: Floats,
    actions: Ints,
    moves: Floats,
    start: Floats,
    looks: Ints,
    rows: Ints,
    logs: Floats,
    log_evidence: Floats,
) -> None:
    size = uint64(len(unrolled) or len(looks))
    for step in range(uint64(len(actions))):
        if actions[step] < 0:
            predict_without_moving(nodes, step, size, actions[step], start)
        else:
            action = uint64(actions[step])
            for new in range(size):
                nodes[step, size + new] = -math.inf
            for first in range(0, np.int64(size), 4):
                a, b, c, d = _four_rows(first, size)
                from_a, from_b = nodes[step, a], nodes[step, b]
                from_c, from_d = nodes[step, c], nodes[step, d]
                for new in range(size):
                    one = max(from_a + moves[action, a, new], from_b + moves[action, b, new])
                    other = max(from_c + moves[action, c, new], from_d + moves[action, d, new])
                    nodes[step, size + new] = max(nodes[step, size + new], max(one, other))
        last = is_last(actions, step)
        log_evidence[step] = add_logs(nodes, step, size, looks, logs, uint64(rows[step]), last)


@step_kernel
def _trace(
    unrolled: tuple[int, ...], nodes: Floats, actions: Ints, moves: Floats, path: Ints
) -> None:
    size = uint64(len(unrolled) or moves.shape[1])
    leaf: Index = uint64(path[-1])
    for back in range(len(actions)):
        step = uint64(len(actions) - 1 - back)
        if actions[step] == BEGIN:
            leaf = best_leaf(nodes, step, size)
        elif actions[step] >= 0:
            action, new = uint64(actions[step]), leaf
            for old in range(size):
                is_best = nodes[step, old] + moves[action, old, new] == nodes[step, size + new]
                leaf = old if is_best else leaf
        path[step] = leaf

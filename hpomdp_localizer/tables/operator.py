"""The `Operator` of table leaves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.operator import Block
from hpomdp_localizer.tables import kernels
from hpomdp_localizer.tables.network import CROSS, RESTART
from hpomdp_localizer.tables.steps import NO_MOVE, TableSteps
from hpomdp_localizer.tables.structure import Structure

_BLOCK_VALUES = 2**23  # 64 MiB of nodes
_NO_MATRICES = np.empty((0, 0, 0))
_NO_GATES = np.empty((0, 2), np.int64)


@dataclass
class TableCounts:
    """Expected counts."""

    parameters: Floats  # of each entry of each table; see `Model.table_counts`
    start: Floats  # (leaves,)
    sensors: dict[str, Floats]  # each emission's statistics, if it had any readings

    def __add__(self, other: TableCounts) -> TableCounts:
        total = TableCounts(self.parameters + other.parameters, self.start + other.start, {})
        for sensor, statistics in (*self.sensors.items(), *other.sensors.items()):
            total.add_statistics(sensor, statistics)
        return total

    def add_statistics(self, sensor: str, statistics: Floats) -> None:
        self.sensors[sensor] = self.sensors.get(sensor, 0.0) + statistics


@dataclass(frozen=True)
class Posteriors(Sequence[Floats]):
    """A block's smoothed beliefs, and what is known of the move into each step."""

    leaves: Floats  # (steps, leaves)
    crossings: Floats  # (steps, 1 + levels) that the move restarted the model or crossed a level

    @property
    def finished(self) -> Floats:
        """(steps, 1 + levels) that the model, then each level's state, finished in the move."""
        return self.crossings.cumsum(axis=1)

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, step: Any) -> Any:
        return self.leaves[step]


class TableOperator:
    """Pushes beliefs through a model's network. A belief is a (leaves,) array.

    The message is the posterior itself. Dividing it by the prediction gives the classical
    backward message times the likelihood, in a form that needs no scaling and no second look at
    the evidence.
    """

    def __init__(
        self,
        structure: Structure,
        parameters: Floats,
        start: Floats,
        sensors: Mapping[str, Emission],
    ):
        self._structure, self._network = structure, structure.network
        self._parameters, self._start, self._sensors = parameters, start, sensors
        self.weights = self._network.weights(parameters)

    @property
    def block_size(self) -> int:
        return max(1, _BLOCK_VALUES // self._network.n_nodes)

    def no_counts(self) -> TableCounts:
        return TableCounts(np.zeros_like(self._parameters), np.zeros_like(self._start), {})

    def push(self, before: Floats | None, steps: TableSteps, *, best: bool = False) -> Block:
        """Impossible evidence has a log-evidence of -inf, and leaves the prediction as it is."""
        if steps.actions.max() >= len(self._network.stages):
            raise HpomdpError("these steps were made for a model with more actions")
        size = self._network.n_leaves
        # One allocation serves both passes: on small models, fresh pages cost more than the sums.
        nodes, spare = scratch = np.empty((2, len(steps) + 1, self._network.n_nodes))
        nodes[0, :size] = self._start if before is None else before
        looks, logs = self._log_likelihoods(steps)
        likelihoods = spare.ravel()[: logs.size].reshape(logs.shape)
        peaks, totals = np.empty((2, len(steps)))
        kernels.lower_to_zero(logs, likelihoods, peaks)
        np.exp(likelihoods, out=likelihoods)
        transposed = self._transposed if self._may_use_matrices(steps) else _NO_MATRICES
        moves = self._moves(before, steps)
        kernels.forward(nodes, *moves, transposed, looks, logs, likelihoods, peaks, totals, best)
        beliefs = cast(Sequence[Floats], nodes[1:, :size])
        return Block(steps, before, beliefs, peaks + np.log(totals), scratch)

    def pull(
        self, after: Floats | None, block: Block, counts: TableCounts | None = None
    ) -> tuple[Posteriors, Floats]:
        steps, network, dense = block.steps, self._network, self._may_use_matrices(block.steps)
        posteriors = np.empty((len(steps) + 1, network.n_leaves))
        posteriors[-1] = block.beliefs[-1] if after is None else after
        nodes, pulled = block.scratch
        flows = np.zeros_like(self.weights)
        stage_flows = np.zeros((len(steps), network.descent + 1))
        matrices = self._matrices if dense else _NO_MATRICES
        moves = self._moves(block.before, steps)
        kernels.backward(nodes, *moves, matrices, posteriors, pulled, flows, stage_flows)
        if dense:
            stage_flows[:, CROSS] = moves[0] != NO_MOVE
        if counts is not None:
            flows = self._matrix_flows(nodes, moves[0], pulled) if dense else flows
            counts.parameters += network.counts(flows, len(self._parameters))
            if block.before is None:
                counts.start += posteriors[0]
            self._count_evidence(counts, steps, posteriors[1:])
        crossings = stage_flows[:, RESTART : network.descent]
        return Posteriors(posteriors[1:], crossings), posteriors[0].copy()

    def trace(self, last: int | None, block: Block) -> tuple[Ints, int]:
        path = np.empty(len(block.steps) + 1, np.int64)
        path[-1] = block.beliefs[-1].argmax() if last is None else last
        moves = self._moves(block.before, block.steps)
        transposed = self._transposed if self._may_use_matrices(block.steps) else _NO_MATRICES
        kernels.trace(block.scratch[0], *moves, transposed, self._network.n_leaves, path)
        return path[1:], -1 if block.before is None else int(path[0])

    def _moves(
        self, before: Floats | None, steps: TableSteps
    ) -> tuple[Ints, Ints, Ints, Ints, Floats, Ints]:
        """The arguments that all kernels take."""
        actions = steps.actions if before is not None else np.append(NO_MOVE, steps.actions[1:])
        network, gates = self._network, _NO_GATES if steps.gates is None else steps.gates
        return actions, gates, network.sources, network.targets, self.weights, network.stages

    def _may_use_matrices(self, steps: TableSteps) -> bool:
        return self._network.matrix_positions is not None and steps.gates is None

    @cached_property
    def _matrices(self) -> Floats:
        network = self._network
        matrices = np.zeros((len(network.stages), network.n_leaves, network.n_leaves))
        matrices.ravel()[network.matrix_positions] = self.weights
        return matrices

    @cached_property
    def _transposed(self) -> Floats:
        return self._matrices.swapaxes(1, 2).copy()

    def _matrix_flows(self, nodes: Floats, actions: Ints, pulled: Floats) -> Floats:
        """(arcs,) expected use, as one matrix product an action."""
        size, sums = self._network.n_leaves, np.empty_like(self._matrices)
        beliefs, ratios = nodes[:-1, :size], pulled[:-1, size:]
        ratios[np.flatnonzero(actions == NO_MOVE)] = 0
        for action in range(len(sums)):
            taken = actions == action if len(sums) > 1 else slice(None)
            sums[action] = beliefs[taken].T @ ratios[taken]
        return sums.ravel()[self._network.matrix_positions] * self.weights

    def _log_likelihoods(self, steps: TableSteps) -> tuple[Ints, Floats]:
        """Each leaf's column, and (steps, columns) log P(evidence | leaf)."""
        structure, terms = self._structure, []
        for sensor, readings in steps.readings.items():
            term = self._sensors[sensor].log_likelihoods(readings)
            used = structure.look_densities[sensor]
            terms.append(term if _is_identity(used, term.shape[1]) else term.take(used, axis=1))
        logs = sum(terms[1:], terms[0]) if terms else np.zeros((len(steps), structure.n_looks))
        if steps.likelihoods is None and not steps.within and not steps.ending:
            return structure.looks, np.ascontiguousarray(logs)
        logs = logs.take(structure.looks, axis=1)
        with np.errstate(divide="ignore"):
            if steps.likelihoods is not None:
                logs += np.log(steps.likelihoods)
            if steps.ending:
                logs[-1] += np.log(self._ending_chances(steps.ending).mean(axis=0))
        for step, allowed in steps.within.items():
            logs[step, ~allowed] = -np.inf
        return np.arange(logs.shape[1], dtype=np.uint32), logs

    def _ending_chances(self, actions: tuple[int, ...]) -> Floats:
        """(actions, leaves) the chance that every level finishes."""
        return self._parameters[self._structure.endings[list(actions)]].prod(axis=2)

    def _count_evidence(self, counts: TableCounts, steps: TableSteps, posteriors: Floats) -> None:
        for sensor, readings in steps.readings.items():
            emission, used = self._sensors[sensor], self._structure.densities[sensor]
            weights = posteriors
            if not _is_identity(used, len(emission)):
                weights = np.zeros((len(steps), len(emission)))
                kernels.pool(posteriors, used, weights)
            counts.add_statistics(sensor, emission.collect(readings, weights))
        if steps.ending:
            chances = self._ending_chances(steps.ending)
            shares = posteriors[-1] * chances / np.maximum(chances.sum(axis=0), kernels.TINY)
            exits = self._structure.endings[list(steps.ending)]
            np.add.at(counts.parameters, exits, shares[..., None])


def _is_identity(positions: Ints, size: int) -> bool:
    return np.array_equal(positions, np.arange(size))

"""The `Operator` of table leaves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, cast

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.model.categorical import MISSING, Categorical
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.operator import Block
from hpomdp_localizer.tables import kernels
from hpomdp_localizer.tables.arcs import Arcs
from hpomdp_localizer.tables.matrices import Matrices
from hpomdp_localizer.tables.steps import BEGIN, TableSteps
from hpomdp_localizer.tables.structure import Structure

_BLOCK_VALUES = 2**23  # 64 MiB of nodes
_CHUNK_VALUES = 2**17  # 1 MiB
_LEAST_CHUNK = 2048  # steps


class Transitions(Protocol):
    """The loops over steps. `kernels` describes `nodes`."""

    def forward(self, nodes: Floats, steps: TableSteps, *evidence: Any) -> None:
        """Fill `nodes` from its first belief, summing over paths.

        `evidence` is start, looks, rows, logs, exp(logs - peaks), peaks, whether each step's
        log-evidence is wanted or only their sum, and the (steps,) array for it.
        """

    def viterbi(self, nodes: Floats, steps: TableSteps, *evidence: Any) -> None:
        """As `forward` for the best path, in logarithms, and so with no exp or peaks."""

    def backward(
        self, nodes: Floats, steps: TableSteps, posteriors: Floats, flows: Floats | None
    ) -> Floats:
        """Fill `posteriors` (steps + 1, leaves) from its last row. Returns `Posteriors.crossings`.

        Each arc's expected use is added to `flows`.
        """

    def trace(self, nodes: Floats, steps: TableSteps, path: Ints, crossings: Ints) -> None:
        """Fill `path` (steps + 1,) from its last leaf, and the `Route.crossings` of its moves."""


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
    crossings: Floats  # (1 + levels, steps) that the move restarted the model or crossed a level

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, step: Any) -> Any:
        return self.leaves[step]


@dataclass(frozen=True)
class Route:
    """The best path through a block. As an array, it is its leaves."""

    leaves: Ints  # (steps,)
    crossings: Ints  # (steps,) the stage at which the move into each step crossed, or the descent

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Ints:
        return np.array(self.leaves, dtype)


class TableOperator:
    """Pushes beliefs through a model's network. A belief is a (leaves,) array.

    The message is the posterior itself. Dividing it by the prediction gives the classical
    backward message times the likelihood, in a form that needs no scaling and no second look at
    the evidence. On the best path, a belief holds logarithms.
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
        self._by_step = True

    @cached_property
    def summing(self) -> TableOperator:
        """The same, but faster: of `log_evidence`, only each sequence's sum is right."""
        other = copy(self)
        other._by_step = False
        return other

    @property
    def block_size(self) -> int:
        return max(1, _BLOCK_VALUES // self._network.n_nodes)

    @property
    def chunk_size(self) -> int:
        """Steps that are enough to hide the cost of a call, and few enough to stay in the cache."""
        return min(max(_CHUNK_VALUES // self._network.n_nodes, _LEAST_CHUNK), self.block_size)

    def _chunks(self, steps: TableSteps) -> Iterator[slice]:
        size = self.chunk_size
        return (slice(first, first + size) for first in range(0, len(steps), size))

    def no_counts(self) -> TableCounts:
        return TableCounts(np.zeros(len(self._parameters)), np.zeros(len(self._start)), {})

    def push(self, before: Floats | None, steps: TableSteps, *, best: bool = False) -> Block:
        """Impossible evidence has a log-evidence of -inf, and leaves the prediction as it is."""
        if steps.actions.max() >= len(self._network.stages):
            raise HpomdpError("these steps were made for a model with more actions")
        if before is None and steps.actions[0] >= 0:
            steps = replace(steps, actions=np.append(BEGIN, steps.actions[1:]))
        size, transitions = self._network.n_leaves, self._transitions(steps)
        nodes, log_evidence = (
            np.empty((len(steps) + 1, self._network.n_nodes)),
            np.empty(len(steps)),
        )
        start = self._log_start if best else self._start
        nodes[0, :size] = start if before is None else before
        for span in self._chunks(steps):
            chunk, loop = steps[span], transitions.viterbi if best else transitions.forward
            looks, rows, logs = self._evidence(chunk)
            evidence = (logs,) if best else (logs, *_relative_to_peaks(logs), self._by_step)
            loop(nodes[span.start :], chunk, start, looks, rows, *evidence, log_evidence[span])
        beliefs = cast(Sequence[Floats], nodes[1:, :size])
        return Block(steps, before, beliefs, log_evidence, nodes)

    def pull(
        self, after: Floats | None, block: Block, counts: TableCounts | None = None
    ) -> tuple[Posteriors, Floats]:
        steps, network = block.steps, self._network
        posteriors = np.empty((len(steps) + 1, network.n_leaves))
        posteriors[-1] = block.beliefs[-1] if after is None else after
        flows = None if counts is None else np.zeros(len(self.weights))
        crossings = self._transitions(steps).backward(block.scratch, steps, posteriors, flows)
        if counts is not None and flows is not None:
            counts.parameters += network.counts(flows, len(self._parameters))
            begins = steps.actions == BEGIN
            begins[0] |= block.before is None
            counts.start += posteriors[1 + np.flatnonzero(begins)].sum(axis=0)
            for span in self._chunks(steps):
                self._count_evidence(counts, steps[span], posteriors[1:][span])
        return Posteriors(posteriors[1:], crossings), posteriors[0].copy()

    def trace(self, last: int | None, block: Block) -> tuple[Route, int]:
        path = np.empty(len(block.steps) + 1, np.int64)
        path[-1] = block.beliefs[-1].argmax() if last is None else last
        crossings = np.full(len(block.steps), self._network.descent, np.int8)
        self._transitions(block.steps).trace(block.scratch, block.steps, path, crossings)
        return Route(path[1:], crossings), -1 if block.before is None else int(path[0])

    def _transitions(self, steps: TableSteps) -> Transitions:
        dense = self._network.matrix_positions is not None and steps.gates is None
        return self._matrices if dense else self._arcs

    @cached_property
    def _matrices(self) -> Matrices:
        return Matrices(self._network, self.weights)

    @cached_property
    def _arcs(self) -> Arcs:
        return Arcs(self._network, self.weights)

    @cached_property
    def _log_start(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._start)

    def _evidence(self, steps: TableSteps) -> tuple[Ints, Ints, Floats]:
        """Each leaf's column, each step's row, and (rows, columns) log P(evidence | leaf).

        Where the evidence is one symbol a step, there is a row for each symbol.
        """
        rows = None
        if steps.is_plain and len(steps.readings) == 1:
            ((name, readings),) = steps.readings.items()
            sensor = self._sensors[name]
            if isinstance(sensor, Categorical) and len(sensor.symbols) + 1 < len(steps):
                rows, every_reading = readings - MISSING, np.arange(MISSING, len(sensor.symbols))
                steps = TableSteps(every_reading, {name: every_reading})
        looks, logs = self._log_likelihoods(steps)
        return looks, np.arange(len(logs)) if rows is None else rows, logs

    def _log_likelihoods(self, steps: TableSteps) -> tuple[Ints, Floats]:
        """Each leaf's column, and (steps, columns) log P(evidence | leaf)."""
        structure, terms = self._structure, []
        for sensor, readings in steps.readings.items():
            term = self._sensors[sensor].log_likelihoods(readings)
            used = structure.look_densities[sensor]
            terms.append(term if _is_identity(used, term.shape[1]) else term.take(used, axis=1))
        logs = sum(terms[1:], terms[0]) if terms else np.zeros((len(steps), structure.n_looks))
        if steps.likelihoods is None and not steps.within and not steps.endings:
            return structure.looks, np.ascontiguousarray(logs)
        logs = logs.take(structure.looks, axis=1)
        with np.errstate(divide="ignore"):
            if steps.likelihoods is not None:
                logs += np.log(steps.likelihoods)
            for actions, ends in _by_actions(steps.endings).items():
                logs[ends] += np.log(self._ending_chances(actions).mean(axis=0))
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
        for actions, ends in _by_actions(steps.endings).items():
            chances, ended = self._ending_chances(actions), posteriors[ends].sum(axis=0)
            shares = ended * chances / np.maximum(chances.sum(axis=0), kernels.TINY)
            np.add.at(counts.parameters, self._structure.endings[list(actions)], shares[..., None])


def _relative_to_peaks(logs: Floats) -> tuple[Floats, Floats]:
    """exp(logs - peaks), and the peak of each row."""
    likelihoods, peaks = np.empty(logs.shape), np.empty(len(logs))
    kernels.lower_to_zero(logs, likelihoods, peaks)
    kernels.exponentiate(likelihoods.ravel())
    return likelihoods, peaks


def _by_actions(endings: Mapping[int, tuple[int, ...]]) -> dict[tuple[int, ...], list[int]]:
    """The steps that have each ending."""
    steps: dict[tuple[int, ...], list[int]] = {}
    for step, actions in endings.items():
        steps.setdefault(actions, []).append(step)
    return steps


def _is_identity(positions: Ints, size: int) -> bool:
    return np.array_equal(positions, np.arange(size))

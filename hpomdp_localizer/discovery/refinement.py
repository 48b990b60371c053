"""Splitting the cells and places of a given model, wherever that raises the model's own BIC.

The searches for flat models propose which steps a twin should take. A proposal is then made in the
hierarchy itself, with all its ties, trained by EM, and kept only if it pays.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.discovery.cloning import clone_state
from hpomdp_localizer.discovery.estimation import (
    baum_welch,
    estimate_model,
    renumbered,
    viterbi_path,
)
from hpomdp_localizer.discovery.places import best_split
from hpomdp_localizer.discovery.preprocessing import without_redundant_channels
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.splitting import Splitter
from hpomdp_localizer.discovery.stacs import MAX_STATES, Stage
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.operator import TableCounts
from hpomdp_localizer.tables.tree import ROOT

_log = logging.getLogger(__name__)

MAX_LEAVES = 2 * MAX_STATES + 1  # the largest discovered model, with its `elsewhere`
_PRIOR_VISITS = 1.0  # what the given model's values count for, in each row and density
_SETTLED = 0.02  # of BIC's charge for a parameter: EM ends when an iteration gains less
_ITERATIONS = 50
_TRIALS = 5  # splits of places, and then of cells, that are trained in a round


class _Proposal(NamedTuple):
    state: str  # its path
    owned: Ints  # the steps that the best path spends in it
    moved: Ints  # those of them that are for the twin


class _Trained(NamedTuple):
    model: Model
    path: Ints
    bic: float
    arcs: float  # how many of them BIC charges for


class Refinement:
    """The search for splits of a given model."""

    def __init__(self, data: Sequences, soft: bool, rng: np.random.Generator):
        self._data, self._rng = data, rng
        self._searched = without_redundant_channels(data)
        self._splitter = Splitter(self._searched, soft, rng)
        self._failed: set[tuple[str, int]] = set()  # a state, and how many steps it then owned

    def stages(self, initial: Model) -> Iterator[Stage]:
        """Yield the given model after EM, and then each split one that replaces it."""
        if initial.n_states > MAX_LEAVES:
            raise HpomdpError(
                f"the model has {initial.n_states} leaves; splitting takes {MAX_LEAVES}"
            )
        stage: _Trained | None = self._trained(self._possible(initial).with_prior(_PRIOR_VISITS))
        while stage is not None:
            yield Stage(stage.model, stage.path, stage.bic)
            stage = self._better(stage) if stage.model.n_states < MAX_LEAVES else None

    def _possible(self, model: Model) -> Model:
        """The model, carried off now and then if nothing else explains the data."""
        if np.isfinite(model.log_likelihood(self._data.steps)):
            return model
        model = replace(model, carried_off=1 / (len(self._data) + 1))
        if not np.isfinite(model.log_likelihood(self._data.steps)):
            raise HpomdpError("the data hold a reading, or a start, that the model rules out")
        _log.warning("the data make a move that the model rules out, so it gains `carried_off`")
        return model

    def _better(self, stage: _Trained) -> _Trained | None:
        """The best of a few splits, if it gains more than it costs to say which state was split."""
        needed = stage.bic + math.log(len(stage.model.hierarchy.paths))
        for proposals in self._places(stage), self._cells(stage):
            better = []
            for proposal in islice(self._untried(proposals), _TRIALS):
                if (split := self._split(stage, proposal)).bic > needed:
                    better.append(split)
                else:
                    self._failed.add((proposal.state, len(proposal.owned)))
            if better:
                return max(better, key=lambda split: split.bic)
        return None

    def _untried(self, proposals: Iterator[_Proposal]) -> Iterator[_Proposal]:
        """The first for each state, unless it has failed on as many steps before."""
        seen = set()
        for proposal in proposals:
            if (
                proposal.state not in seen
                and (proposal.state, len(proposal.owned)) not in self._failed
            ):
                seen.add(proposal.state)
                yield proposal

    def _places(self, stage: _Trained) -> Iterator[_Proposal]:
        """Places whose way in foretells their way out, best first."""
        tree, found = stage.model.tree, []
        for state in (state for state in tree.calls if state != ROOT):
            leaves = tree.leaves_within(state)
            inside = (leaves.start <= stage.path) & (stage.path < leaves.stop)
            if inside.any():
                gain, moved = best_split(self._data, stage.path, inside, self._rng)
                found.append((gain, _Proposal(tree.paths[state], np.flatnonzero(inside), moved)))
        return (one for gain, one in sorted(found, key=lambda pair: -pair[0]) if gain > 0)

    def _cells(self, stage: _Trained) -> Iterator[_Proposal]:
        """The best split of each leaf's steps, best first."""
        path = renumbered(stage.path)
        for split in self._splitter.ranked(estimate_model(self._searched, path), path):
            leaf = stage.path[split.steps[0]]
            if np.isfinite(split.gain):
                owned = np.flatnonzero(stage.path == leaf)
                parts = split.steps, np.setdiff1d(owned, split.steps)
                worse = min(parts, key=lambda steps: self._fit(stage.model, leaf, steps))
                yield _Proposal(stage.model.states[leaf], owned, worse)

    def _fit(self, model: Model, leaf: int, steps: Ints) -> float:
        """These steps' mean log-likelihood in a leaf. It keeps those that its densities fit."""
        own = {name: e.take(model.densities[name][[leaf]]) for name, e in model.sensors.items()}
        readings = self._data.readings.items()
        logs = (own[name].log_likelihoods(values[steps]) for name, values in readings)
        return sum(float(each.mean()) for each in logs)

    def _split(self, stage: _Trained, proposal: _Proposal) -> _Trained:
        """The first M-step tells the twins apart, as each is barred from the other's steps."""
        model, originals, twins = clone_state(stage.model, proposal.state)
        within = dict.fromkeys(proposal.owned.tolist(), ~twins)
        within |= dict.fromkeys(proposal.moved.tolist(), ~originals)
        counts, _ = model.expect(replace(self._data.steps, within=within))
        return self._trained(model.maximize(counts), stage.arcs + 1)

    def _trained(self, model: Model, least_arcs: float = 0.0) -> _Trained:
        """A split is charged for `least_arcs`, or arcs that EM drops elsewhere could pay for it."""
        cost = self._data.parameter_cost
        iteration = baum_welch(model, self._data, _ITERATIONS, _SETTLED * cost)
        model = iteration.model
        arcs = max(_used_arcs(model, iteration.counts), least_arcs)
        free = arcs + sum(sensor.n_parameters for sensor in model.sensors.values())
        bic = iteration.log_likelihood - cost * free
        return _Trained(model, viterbi_path(model, self._data).leaves, bic, arcs)


def _used_arcs(model: Model, counts: TableCounts) -> float:
    """The tables' free parameters. An arc that is expected less than once counts only that much."""
    total = float(len(model.ties))
    for table, uses in model.table_counts(counts).items():
        used = np.minimum(uses, 1)
        for _, entries in table.tied:
            used[entries] = 0
        total += 0 if table.fixed else np.maximum(table.row_sums(used) - 1, 0).sum()
    return total

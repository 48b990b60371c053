"""Splitting the cells and places of a given model, wherever that raises the model's own BIC.

The searches for flat models propose which steps a twin should take. A proposal is then made in the
hierarchy itself, with all its ties, trained by EM, and kept only if it pays.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.discovery.cloning import clone_state
from hpomdp_localizer.discovery.estimation import model_of, path_of, renumbered
from hpomdp_localizer.discovery.intake import without_redundant_channels
from hpomdp_localizer.discovery.places import best_split
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.splitting import Splitter
from hpomdp_localizer.discovery.stacs import MAX_STATES, Stage
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.learning.em import iterate
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.operator import TableCounts
from hpomdp_localizer.tables.tree import ROOT

_log = logging.getLogger(__name__)

_PRIOR_VISITS = 1.0  # what the given model's values count for, in each row and density
_SETTLED = 0.02  # of BIC's charge for a parameter: EM ends when an iteration gains less
_ITERATIONS = 50
_PATIENCE = 5  # splits of cells in a row that may fail before the search ends


class _Proposal(NamedTuple):
    state: str  # its path
    owned: Ints  # the steps that the best path spends in it
    moved: Ints  # those of them that are for the twin


class Refinement:
    """The search for splits of a given model."""

    def __init__(self, data: Sequences, soft: bool, rng: np.random.Generator):
        self._data, self._rng = data, rng
        self._searched = without_redundant_channels(data)
        self._splitter = Splitter(self._searched, soft, rng)
        self._failed: set[tuple[str, int]] = set()  # a state, and how many steps it then owned

    def stages(self, initial: Model) -> Iterator[Stage]:
        """Yield the given model after EM, and then each split one that replaces it."""
        if initial.n_states > MAX_STATES:
            raise HpomdpError(
                f"the model has {initial.n_states} leaves; splitting takes {MAX_STATES}"
            )
        stage: Stage | None = self._trained(self._possible(initial).with_prior(_PRIOR_VISITS))
        while stage is not None:
            yield stage
            stage = self._better(stage) if stage.model.n_states < MAX_STATES else None

    def _possible(self, model: Model) -> Model:
        """The model, carried off now and then if nothing else explains the data."""
        if np.isfinite(model.log_likelihood(self._data.steps)):
            return model
        model = replace(model, carried_off=1 / (len(self._data) + 1))
        if not np.isfinite(model.log_likelihood(self._data.steps)):
            raise HpomdpError("the data hold a reading, or a start, that the model rules out")
        _log.warning("the data make a move that the model rules out, so it gains `carried_off`")
        return model

    def _better(self, stage: Stage) -> Stage | None:
        """The first split that raises BIC by more than it costs to say which state was split."""
        needed = stage.bic + math.log(len(stage.model.hierarchy.paths))
        for proposals, patience in (self._places(stage), math.inf), (self._cells(stage), _PATIENCE):
            for proposal in proposals:
                if (key := (proposal.state, len(proposal.owned))) in self._failed:
                    continue
                if (split := self._split(stage.model, proposal)).bic > needed:
                    return split
                self._failed.add(key)
                if not (patience := patience - 1):
                    break
        return None

    def _places(self, stage: Stage) -> Iterator[_Proposal]:
        """Places whose way in foretells their way out."""
        tree = stage.model.tree
        for state in (state for state in tree.calls if state != ROOT):
            leaves = tree.leaves_within(state)
            inside = (leaves.start <= stage.path) & (stage.path < leaves.stop)
            if inside.any():
                gain, moved = best_split(self._data, stage.path, inside, self._rng)
                if gain > 0:
                    yield _Proposal(tree.paths[state], np.flatnonzero(inside), moved)

    def _cells(self, stage: Stage) -> Iterator[_Proposal]:
        """The best split of each leaf's steps, best first."""
        path = renumbered(stage.path)
        for split in self._splitter.ranked(model_of(self._searched, path), path):
            leaf = stage.path[split.steps[0]]
            if np.isfinite(split.gain):
                owned = np.flatnonzero(stage.path == leaf)
                parts = split.steps, np.setdiff1d(owned, split.steps)
                worse = min(parts, key=lambda steps: self._fit(stage.model, leaf, steps))
                yield _Proposal(stage.model.states[leaf], owned, worse)

    def _fit(self, model: Model, leaf: int, steps: Ints) -> float:
        """The mean log-likelihood of these steps' readings in a leaf, whose densities may be tied."""
        own = {name: e.take(model.densities[name][[leaf]]) for name, e in model.sensors.items()}
        readings = self._data.readings.items()
        return sum(own[name].log_likelihoods(values[steps]).mean() for name, values in readings)

    def _split(self, model: Model, proposal: _Proposal) -> Stage:
        """The first M-step tells the twins apart, as each is barred from the other's steps."""
        model, originals, twins = clone_state(model, proposal.state)
        within = dict.fromkeys(proposal.owned.tolist(), ~twins)
        within |= dict.fromkeys(proposal.moved.tolist(), ~originals)
        counts, _ = model.expect(replace(self._data.steps, within=within))
        return self._trained(model.maximize(counts))

    def _trained(self, model: Model) -> Stage:
        cost, score = self._data.parameter_cost, -math.inf
        options: dict = {"iterations": _ITERATIONS, "tolerance": 0, "exact": False}
        for iteration in iterate(model, [self._data.steps], **options):
            before, score = score, iteration.objective
            if score - before < _SETTLED * cost:
                break
        model = iteration.model
        bic = iteration.log_likelihood - cost * _used_parameters(model, iteration.counts)
        return Stage(model, path_of(model, self._data).leaves, bic)


def _used_parameters(model: Model, counts: TableCounts) -> float:
    """As `n_parameters`, but an arc that is expected to be used less than once counts that much."""
    total = float(len(model.ties) + sum(e.n_parameters for e in model.sensors.values()))
    for table, uses in model.table_counts(counts).items():
        used = np.minimum(uses, 1)
        for _, entries in table.tied:
            used[entries] = 0
        total += 0 if table.fixed else np.maximum(table.row_sums(used) - 1, 0).sum()
    return total

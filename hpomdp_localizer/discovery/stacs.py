"""STACS and V-STACS (Siddiqi, Gordon and Moore, 2007): growing a flat model by splitting states."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.discovery.estimation import (
    baum_welch,
    bic_penalty,
    estimate_model,
    renumbered,
    viterbi_path,
)
from hpomdp_localizer.discovery.merging import ranked_merges
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.splitting import Change, Splitter, changed
from hpomdp_localizer.tables.model import Model

METHODS = ("v-stacs", "stacs")
MAX_STATES = 1_000
_GROWTH = 0.1  # a round makes one split, or as many as this share of the states
_SECOND_CHANCES = 3  # single changes tried, in order, before giving up
_LOOK_AHEAD = 3  # splits in a row that may lower BIC
_MARGIN = 0.1  # nats: a smaller gain in BIC is only further training
_EM_ITERATIONS = 20
_VITERBI_ITERATIONS = 5
_PATH_SETTLED = 0.005  # Viterbi training ends when a smaller share of the steps change state
_SETTLED = 0.02  # of BIC's penalty for a state: training ends when an iteration gains less


class Stage(NamedTuple):
    """A trained model on the way, with its most likely path."""

    model: Model
    path: Ints  # in a flat search, it uses every state
    bic: float  # higher is better; for V-STACS, from the likelihood of `path`


class Stacs:
    """STACS if `soft`, else V-STACS. The size is `states`, or if that is None the best by BIC."""

    def __init__(self, data: Sequences, soft: bool, states: int | None, rng: np.random.Generator):
        self._data, self._soft, self._states = data, soft, states
        self._splitter = Splitter(data, soft, rng)

    def stages(self, path: Ints) -> Iterator[Stage]:
        """Yield the model of `path` and then each that replaces it. The last is the result."""
        stage: Stage | None = self._trained(path)
        while stage is not None:
            yield stage
            if self._states:
                batch = self._batch(stage, self._splits(stage))
                stage = self._trained(changed(stage.path, batch)) if batch else None
            else:
                needed = stage.bic + _MARGIN
                stage = next((s for s in self._candidates(stage) if s.bic > needed), None)

    def _candidates(self, stage: Stage) -> Iterator[Stage]:
        """Models that may be better than `stage`, the most promising first."""
        splits = self._splits(stage)
        batch = [split for split in self._batch(stage, splits) if split.gain > 0]
        if len(batch) > 1:
            yield self._trained(changed(stage.path, batch))
        yield from self._singly(stage, splits)
        # Later splits can make a state needless.
        yield from self._singly(stage, ranked_merges(stage.model, self._data, stage.path))
        for _ in range(_LOOK_AHEAD):  # a split may pay only by making another possible
            ahead = next(self._singly(stage, self._splits(stage)), None)
            if ahead is None:
                return
            stage = ahead
            yield stage

    def _splits(self, stage: Stage) -> list[Change]:
        full = stage.model.n_states >= (self._states or MAX_STATES)
        return [] if full else self._splitter.ranked(stage.model, stage.path)

    def _batch(self, stage: Stage, splits: list[Change]) -> list[Change]:
        """As many of the best `splits` as one round may make."""
        size = stage.model.n_states
        return splits[: min(max(int(_GROWTH * size), 1), (self._states or MAX_STATES) - size)]

    def _singly(self, stage: Stage, changes: list[Change]) -> Iterator[Stage]:
        for change in changes[:_SECOND_CHANCES]:
            if np.isfinite(change.gain):
                yield self._trained(changed(stage.path, [change]))

    def _trained(self, path: Ints) -> Stage:
        """The model that `path` leads to. States left empty go, unless the size is given."""
        path = renumbered(path)
        while True:
            model, decoded, score = self._baum_welch(path) if self._soft else self._viterbi(path)
            if self._states or len(np.unique(decoded)) == model.n_states:
                path = _keeping_states(decoded, path)
                return Stage(model, path, score - bic_penalty(model, self._data, path))
            path = renumbered(decoded)

    def _baum_welch(self, path: Ints) -> tuple[Model, Ints, float]:
        model = estimate_model(self._data, path)
        settled = _SETTLED * bic_penalty(model, self._data, path) / model.n_states
        last = baum_welch(model, self._data, _EM_ITERATIONS, settled)
        return last.model, viterbi_path(last.model, self._data).leaves, last.log_likelihood

    def _viterbi(self, path: Ints) -> tuple[Model, Ints, float]:
        for _ in range(_VITERBI_ITERATIONS):
            model = estimate_model(self._data, path)
            decoded, score = viterbi_path(model, self._data)
            if np.mean(decoded != path) < _PATH_SETTLED:
                break
            path = _keeping_states(decoded, path)
        return model, decoded, score


def _keeping_states(path: Ints, before: Ints) -> Ints:
    """`path`, but a state that it leaves empty has back the steps that it owned `before`."""
    while (empty := np.bincount(path, minlength=before.max() + 1) == 0).any():
        path = np.where(empty[before], before, path)
    return path

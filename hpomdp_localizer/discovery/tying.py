"""Finding the places that are one sub-model used several times (Murphy, 6.2)."""

from __future__ import annotations

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.assembly import FlatCounts
from hpomdp_localizer.discovery.estimation import (
    arc_counts,
    estimate_model,
    fit_densities,
    renumbered,
    viterbi_path,
)
from hpomdp_localizer.discovery.merging import arcs_bic, pooling_gain
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.tables.model import Model

ALIKE = 1.0  # nats a step. BIC alone would tie any two places that are seldom visited.
_SAMPLE_STEPS = 2_000  # of a place's visits, for its distance to others


def distance(first: Model, second: Model, from_first: Any, from_second: Any) -> float:
    """Juang and Rabiner's distance between two models, in nats a step.

    It is how much better each explains steps of its own than the other does, averaged both ways.
    The steps come from `model.steps`, of a sample or of real data.
    """
    pairs = (first, second, from_first), (second, first, from_second)
    return (
        sum((a.log_likelihood(own) - b.log_likelihood(own)) / len(own) for a, b, own in pairs) / 2
    )


class _Place(NamedTuple):
    states: Ints  # of the whole model
    visits: Sequences  # some, joined
    path: Ints  # through `visits`, as positions in `states`
    model: Model  # of this place alone


def tie_places(data: Sequences, path: Ints, places: Ints) -> FlatCounts:
    """Name the states by their `places`, and tie near places where BIC agrees, nearest first."""
    parts = [_place(data, path, np.flatnonzero(places == p)) for p in range(places.max() + 1)]
    model, counts = estimate_model(data, path), arc_counts(data, path)
    inner = [counts[:, part.states[:, None], part.states] for part in parts]
    roles = np.arange(len(places))  # the state that stands for each
    originals = np.arange(len(parts))  # the place that stands for each
    for first, second in _nearest_first(parts):
        first, second = sorted(originals[[first, second]])
        if first == second:
            continue
        order = _matching(parts[first], parts[second])
        kept, lost = parts[first].states, parts[second].states[order]
        pooled = inner[first] + inner[second][:, order[:, None], order]
        gain = arcs_bic(pooled, data) - arcs_bic(inner[first], data) - arcs_bic(inner[second], data)
        for state, twin in zip(kept, lost, strict=True):
            steps = (np.flatnonzero(roles[path] == role) for role in (state, twin))
            gain += pooling_gain(model, data, state, *steps)
        if gain > 0:
            inner[first], originals[originals == second] = pooled, first
            replacements = np.arange(len(places))
            replacements[lost] = kept
            roles = replacements[roles]
    return _flat_counts(data, path, counts, places, roles)


def _place(data: Sequences, path: Ints, states: Ints) -> _Place:
    steps = np.flatnonzero(np.isin(path, states))
    positions = np.searchsorted(states, path[steps])
    model = estimate_model(data.excerpt(steps), positions)
    return _Place(states, data.excerpt(steps[:_SAMPLE_STEPS]), positions[:_SAMPLE_STEPS], model)


def _nearest_first(parts: list[_Place]) -> list[tuple[int, int]]:
    distances = {
        (i, j): distance(a.model, b.model, a.visits.steps, b.visits.steps)
        for (i, a), (j, b) in combinations(enumerate(parts), 2)
        if len(a.states) == len(b.states)
    }
    return sorted(
        (pair for pair in distances if distances[pair] < ALIKE), key=distances.__getitem__
    )


def _matching(first: _Place, second: _Place) -> Ints:
    """The position in `second` of the state that plays the part of each state of `first`."""
    from scipy.optimize import linear_sum_assignment

    agreement = np.zeros((len(first.states), len(second.states)))
    np.add.at(agreement, (viterbi_path(first.model, second.visits).leaves, second.path), 1)
    return linear_sum_assignment(agreement, maximize=True)[1]


def _flat_counts(
    data: Sequences, path: Ints, counts: Floats, places: Ints, roles: Ints
) -> FlatCounts:
    names = [f"place_{place + 1}" for place in places]
    cells = [np.count_nonzero(places[: role + 1] == places[role]) for role in roles]
    densities = renumbered(roles)
    return FlatCounts(
        paths=[f"{name}/{cell}" for name, cell in zip(names, cells, strict=True)],
        counts=counts,
        starts=np.bincount(path[data.firsts], minlength=len(places)).astype(float),
        sensors=fit_densities(data, densities[path]),
        densities=dict.fromkeys(data.sensors, densities),
        actions=data.action_names,
        twins={name: names[role] for name, role in zip(names, roles, strict=True)},
    )

"""Estimating a flat model from a path, decoding the path from the model, and scoring by BIC."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.inference.em import Iteration, iterate
from hpomdp_localizer.inference.viterbi import BestPath, most_likely_path
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.table import Dirichlet, Table

_MAX_CARRIED_OFF = 0.2
_BLOCK = 4096  # steps whose weights are held at once


def arc_counts(data: Sequences, path: Ints) -> Floats:
    """(actions, states, states) how often the path takes each arc."""
    shape = data.n_actions, int(path.max()) + 1, int(path.max()) + 1
    moves = np.flatnonzero(~data.firsts)
    arcs = np.ravel_multi_index((data.actions[moves], path[moves - 1], path[moves]), shape)
    return np.bincount(arcs, minlength=np.prod(shape)).reshape(shape).astype(float)


def transitions_from(counts: Floats) -> Floats:
    """Arc counts as probabilities. An action untried in a state acts as the others did there."""
    pooled = counts.sum(axis=0)
    pooled += np.diag(~pooled.any(axis=1))
    counts = np.where(counts.any(axis=2, keepdims=True), counts, pooled)
    return counts / counts.sum(axis=2, keepdims=True)


def fit_densities(data: Sequences, path: Ints) -> dict[str, Emission]:
    """Each sensor's densities, fitted to the steps that `path` gives to each."""
    copies = np.zeros(path.max() + 1, int)
    return {
        name: _fitted(e.take(copies), data.readings[name], path) for name, e in data.sensors.items()
    }


def _fitted(sensor: Emission, readings: np.ndarray, densities: Ints) -> Emission:
    """The M-step, when the density of each reading is known."""
    one_hot = np.eye(len(sensor))
    spans = (slice(start, start + _BLOCK) for start in range(0, len(readings), _BLOCK))
    parts = (sensor.collect(readings[span], one_hot[densities[span]]) for span in spans)
    return sensor.maximize(sum(parts, np.zeros(())))


def estimate_model(data: Sequences, path: Ints, pseudo_counts: Floats | float = 0.0) -> Model:
    """The likeliest flat model given `path`, with only its arcs and those of `pseudo_counts`.

    Being carried off keeps all other arcs open, so that a later path may take one up.
    """
    transitions = transitions_from(arc_counts(data, path) + pseudo_counts)
    model = Model.flat(transitions, fit_densities(data, path), actions=data.action_names)
    start = start_table(np.bincount(path[data.firsts], minlength=model.n_states))
    return replace(model, start=start, carried_off=1 / (len(data) + 1))


def with_room_for_new_arcs(model: Model, data: Sequences, path: Ints) -> Model:
    """The model, carried off as often as the next move is one that `path` has not shown.

    That is about as often as `path` takes an arc that it takes just once (Good and Turing).
    """
    unseen = (np.count_nonzero(arc_counts(data, path) == 1) + 1) / (len(data) + 1)
    return replace(model, carried_off=min(unseen, _MAX_CARRIED_OFF))


def start_table(counts: Floats | Ints) -> Table:
    """The start distribution, as if one more sequence had started anywhere."""
    anywhere = np.full(len(counts), 1 / len(counts))
    return Table.from_dense((counts + anywhere) / (counts.sum() + 1), prior=Dirichlet(anywhere))


def viterbi_path(model: Model, data: Sequences) -> BestPath:
    """The most likely path through all the sequences."""
    return most_likely_path(model.operator, data.steps)


def baum_welch(
    model: Model, data: Sequences, iterations: int, least_gain: float
) -> Iteration[Model]:
    """EM, until an iteration gains under `least_gain` nats, or loses by rounding error."""
    score = -np.inf
    for iteration in iterate(model, [data.steps], iterations=iterations, tolerance=0, exact=False):
        before, score = score, iteration.objective
        if score - before < least_gain:
            break
    return iteration


def bic_penalty(model: Model, data: Sequences, path: Ints) -> float:
    """BIC's charge for a flat model. Only the arcs and starts that `path` uses count as free."""
    used = arc_counts(data, path) > 0
    free = used.sum() - used.any(axis=2).sum() + len(np.unique(path[data.firsts])) - 1
    free += sum(sensor.n_parameters for sensor in model.sensors.values())
    return float(free * data.parameter_cost)


def renumbered(path: Ints) -> Ints:
    """The same path with states numbered from 0, in the order of their first visits."""
    _, firsts, states = np.unique(path, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[states]


class Densities(NamedTuple):
    """Candidate densities of each sensor, with the readings that they are fitted to."""

    sensors: Mapping[str, Emission]
    readings: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, model: Model, data: Sequences, state: int, steps: Ints) -> Densities:
        """One state's density, over `steps`."""
        readings = {name: values[steps] for name, values in data.readings.items()}
        return cls(model.sensors, readings).take(np.array([state]))

    @property
    def parameters_each(self) -> int:
        """How many free parameters one more density brings."""
        one, two = np.zeros(1, int), np.zeros(2, int)
        return sum(
            e.take(two).n_parameters - e.take(one).n_parameters for e in self.sensors.values()
        )

    def take(self, densities: Ints) -> Densities:
        """The chosen densities, which may repeat."""
        return self._replace(sensors={name: e.take(densities) for name, e in self.sensors.items()})

    def refitted(self, weights: Floats) -> Densities:
        """The M-step for (steps, densities) weights. A tied covariance is not ours to change."""
        sensors = {}
        for name, before in self.sensors.items():
            after = before.maximize(before.collect(self.readings[name], weights))
            if isinstance(before, Gaussian) and before.form == "tied":
                after = replace(before, means=cast(Gaussian, after).means)
            sensors[name] = after
        return self._replace(sensors=sensors)

    def log_likelihoods(self) -> Floats:
        """(steps, densities) log P(all sensors' readings | density)."""
        first, *others = (
            e.log_likelihoods(self.readings[name]) for name, e in self.sensors.items()
        )
        return np.ascontiguousarray(sum(others, first))

    def best_score(self) -> float:
        """The log-likelihood of all the steps under the one density that suits them best."""
        steps = len(next(iter(self.readings.values())))
        return float(self.refitted(np.ones((steps, 1))).log_likelihoods().sum())

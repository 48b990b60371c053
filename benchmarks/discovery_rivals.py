"""The methods that STACS was published against, on the same densities, inference and EM.

Li-Biswas and ML-SSS yield a model of each size in turn; whoever calls them decides when to stop.
"""

from dataclasses import replace
from itertools import count

import numpy as np
from scipy.special import logsumexp

from hpomdp_localizer.discovery import estimation
from hpomdp_localizer.discovery.estimation import (
    Densities,
    bic_penalty,
    estimate_model,
    start_table,
    viterbi_path,
)
from hpomdp_localizer.discovery.split_inference import expected_children
from hpomdp_localizer.discovery.splitting import child_arcs, steps_by_state
from hpomdp_localizer.inference.em import ITERATIONS
from hpomdp_localizer.tables.model import Model

SENSOR = "observation"
SPLIT_ITERATIONS = 15
CONVERGED = 1e-3  # nats a step, as for the last Baum-Welch of `discover`


def bic(model, data):
    """The exact log-likelihood, less the charge for the arcs that the likeliest path uses."""
    penalty = bic_penalty(model, data, viterbi_path(model, data).leaves)
    return model.log_likelihood(data.steps) - penalty


def trained(data, moves, sensor):
    """Baum-Welch from these parameters: the model, and its log-likelihood."""
    model = Model.flat(moves / moves.sum(axis=1, keepdims=True), sensor)
    model = replace(model, start=start_table(np.zeros(len(moves))), carried_off=1 / len(data))
    last = estimation.baum_welch(model, data, ITERATIONS, CONVERGED * len(data))
    return last.model, last.log_likelihood


def baum_welch(data, states, restarts, rng):
    """The likeliest of several runs, each from random readings as means and random transitions."""
    runs = []
    for _ in range(restarts):
        means = rng.choice(data.readings[SENSOR], states, replace=False)
        sensor = replace(data.sensors[SENSOR].take(np.zeros(states, int)), means=means)
        runs.append(trained(data, rng.random((states, states)) + np.eye(states), sensor))
    return max(runs, key=lambda run: run[1])[0]


def li_biswas(data, rng, merge):
    """Split the widest state or, if allowed and better by BIC, merge the closest two."""
    model = estimate_model(data, np.zeros(len(data), int))
    while True:
        yield model
        moves, sensor = parameters(model)
        widest = sensor.covariances.sum(axis=1).argmax()
        order = np.r_[: len(moves), widest]
        shares = np.where(order == widest, 0.5, 1.0)
        children = nudged(sensor.take(order), [widest, -1], rng)
        candidates = [trained(data, moves[order][:, order] * shares, children)[0]]
        if merge and len(moves) > 2:
            candidates.append(trained(data, *closest_merged(moves, sensor))[0])
        model = max(candidates, key=lambda one: bic(one, data)) if merge else candidates[0]


def closest_merged(moves, sensor):
    gaps = np.linalg.norm(sensor.means[:, None] - sensor.means, axis=2)
    np.fill_diagonal(gaps, np.inf)
    kept, lost = np.unravel_index(gaps.argmin(), gaps.shape)
    pooling = np.eye(len(moves))
    pooling[kept, lost] = 1
    rest = np.delete(np.arange(len(moves)), lost)
    means = pooling[rest] @ sensor.means / pooling[rest].sum(axis=1, keepdims=True)
    return pooling[rest] @ moves @ pooling[rest].T, replace(sensor.take(rest), means=means)


def ml_sss(data, rng):
    """Split each state in parallel and in series, and take the split that gains most."""
    model = estimate_model(data, np.zeros(len(data), int))
    for size in count(1):
        yield model
        posteriors = model.smooth(data.steps).leaves
        path = posteriors.argmax(axis=1)
        splits = [contextual(model, data, s, posteriors[:, s], rng) for s in range(size)]
        owners = [(s, steps) for s, steps in enumerate(steps_by_state(path)) if len(steps) > 1]
        splits += [temporal(model, data, s, path, steps, rng) for s, steps in owners]
        _, state, children, entries, inner, exits = max(splits, key=lambda split: split[0])

        moves, sensor = parameters(model)
        order, pair = np.r_[:size, state], [state, size]
        leaving = np.where(order == state, 0, moves[state, order])
        moves, sensor = moves[order][:, order], sensor.take(order)
        moves[:, pair] *= entries
        moves[pair] = np.outer(exits, leaving / (leaving.sum() or 1))
        moves[np.ix_(pair, pair)] = inner
        means, variances = sensor.means.copy(), sensor.covariances.copy()
        means[pair], variances[pair] = children.means, children.covariances
        model = trained(data, moves, replace(sensor, means=means, covariances=variances))[0]


def contextual(model, data, state, posterior, rng):
    """A mixture of two Gaussians, over the steps at which the state has some probability."""
    steps = np.flatnonzero(posterior >= 1e-4 * posterior.max())
    parent, weight = Densities.of(model, data, state, steps), posterior[steps, None]
    children, shares = twins(parent, rng), np.full(2, 0.5)
    for _ in range(SPLIT_ITERATIONS):
        joint = children.log_likelihoods() + np.log(shares)
        total = logsumexp(joint, axis=1, keepdims=True)
        weights = weight * np.exp(joint - total)
        children, shares = children.refitted(weights), (weights.sum(0) + 1) / (weight.sum() + 2)
    gain = float((weight * (total - parent.log_likelihoods())).sum())
    stay = parameters(model)[0][state, state]
    inner = stay * np.array([[0.99, 0.01], [0.01, 0.99]])  # or EM could never join the two
    return gain, state, children.sensors[SENSOR], shares, inner, np.full(2, 1 - stay)


def temporal(model, data, state, path, steps, rng):
    """Two states in series, over the steps at which the state is the likeliest."""
    parent, arcs = Densities.of(model, data, state, steps), child_arcs(data, path, steps)
    in_series = np.tile([[1.0, 1.0], [0.0, 1.0]], (len(arcs.entering), 1, 1))
    in_series[arcs.entering], in_series[arcs.leaving] = [[1, 0], [1, 0]], [[0, 0], [1, 0]]
    children, counts = twins(parent, rng), np.bincount(arcs.arcs)[None, :, None, None] / 4
    for _ in range(SPLIT_ITERATIONS):
        likelihoods, tables = children.log_likelihoods()[:, None], arcs.tables(counts * in_series)
        weights, counts, scores = expected_children(likelihoods, arcs.rows, arcs.arcs, tables)
        children = children.refitted(weights[:, 0])
    gain = scores[0] - parent.best_score() - arcs.unsplit_score()
    inner = counts[0, ~arcs.entering & ~arcs.leaving].sum(axis=0) * [[1, 1], [0, 1]] + np.eye(2)
    exits = np.array([0, counts[0, arcs.leaving].sum()])
    return gain, state, children.sensors[SENSOR], np.array([1, 0]), inner, exits


def parameters(model):
    return model.root.horizontal.dense()[0], model.sensors[SENSOR]


def twins(parent, rng):
    children = parent.take(np.zeros(2, int))
    return children._replace(sensors={SENSOR: nudged(children.sensors[SENSOR], [0, 1], rng)})


def nudged(sensor, pair, rng):
    """With the means of `pair` moved apart, by half a deviation each in every channel."""
    step = 0.5 * np.sqrt(sensor.covariances[pair[0]]) * rng.choice([-1, 1], sensor.channels)
    means = sensor.means.copy()
    means[pair] += [step, -step]
    return replace(sensor, means=means)

from itertools import product

import numpy as np
import pytest

from hpomdp_localizer.discovery.estimation import arc_counts, estimate_model
from hpomdp_localizer.discovery.preprocessing import prepare_sequences
from hpomdp_localizer.discovery.split_inference import best_children, expected_children
from hpomdp_localizer.discovery.splitting import Splitter, changed

ROWS = np.array([0, 1, -1, 2, 3, 4, -1])


def enumerated(log_likelihoods, arcs, table):
    """Every path of the children, and its probability."""
    paths = np.array(list(product([0, 1], repeat=len(ROWS))))
    before = np.column_stack([np.zeros(len(paths), int), paths[:, :-1]])
    evidence = np.where(ROWS >= 0, log_likelihoods[ROWS, paths], 0).sum(axis=1)
    return paths, before, table[arcs, before, paths].prod(axis=1) * np.exp(evidence)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("soft", [True, False])
def test_kernels_equal_enumeration(seed, soft):
    rng = np.random.default_rng(seed)
    log_likelihoods, tables = rng.normal(size=(5, 2, 2)), rng.random((2, 3, 2, 2))
    arcs = rng.integers(3, size=len(ROWS))
    kernel, given = (expected_children, tables) if soft else (best_children, np.log(tables))
    weights, counts, scores = kernel(log_likelihoods, ROWS, arcs, given)

    for trial, table in enumerate(tables):
        paths, before, chances = enumerated(log_likelihoods[:, trial], arcs, table)
        chances = chances if soft else np.where(chances == chances.max(), chances, 0)
        posterior, expected = chances / chances.sum(), np.zeros(table.shape)
        np.add.at(expected, (arcs, before, paths), posterior[:, None])
        assert scores[trial] == pytest.approx(np.log(chances.sum()))
        assert weights[:, trial, 1] == pytest.approx(posterior @ paths[:, ROWS >= 0])
        assert counts[trial] == pytest.approx(expected)


def test_the_gain_of_a_split_is_the_change_in_the_whole_paths_bic():
    rng = np.random.default_rng(0)
    truth = (rng.random(600) > 0.9).cumsum() % 3
    data = prepare_sequences(
        np.array([0, 20, 26])[truth] + rng.normal(size=600), rng.choice(["a", "b"], 599)
    )

    def bic(path):
        sensor, counts = estimate_model(data, path).sensors["observation"], arc_counts(data, path)
        rows = np.broadcast_to(counts.sum(axis=2, keepdims=True), counts.shape)[counts > 0]
        free = len(rows) - np.count_nonzero(counts.sum(axis=2)) + sensor.n_parameters
        fits = sensor.log_likelihoods(data.readings["observation"])[np.arange(600), path]
        arcs = counts[counts > 0] @ np.log(counts[counts > 0] / rows)
        return fits.sum() + arcs - free * data.parameter_cost

    merged = np.minimum(truth, 1)
    best = Splitter(data, False, rng).ranked(estimate_model(data, merged), merged)[0]
    assert best.gain == pytest.approx(bic(changed(merged, [best])) - bic(merged), abs=0.1)

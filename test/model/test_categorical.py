import numpy as np
import pytest

from hpomdp_localizer.model.categorical import Categorical

SENSOR = Categorical(("a", "b", "7"), np.array([[0.5, 0.5, 0], [0.2, 0.3, 0.5], [0.1, 0.1, 0.8]]))


def test_a_missing_symbol_says_nothing():
    readings = SENSOR.encode(["a", None, np.nan, 7])
    wanted = np.array([[0.5, 0.2, 0.1], [1, 1, 1], [1, 1, 1], [0, 0.5, 0.8]])
    assert np.exp(SENSOR.log_likelihoods(readings)) == pytest.approx(wanted)
    assert SENSOR.decode(readings) == ["a", None, None, "7"]


def test_symbols_may_come_as_a_column():
    assert SENSOR.encode(np.array([["b"], ["7"]])).tolist() == [1, 2]


def test_the_m_step_counts_symbols_but_spares_fixed_and_unseen_densities():
    sensor = Categorical(SENSOR.symbols, SENSOR.probabilities, np.array([False, True, False]))
    counts = sensor.collect(sensor.encode(["a", "a", None, "a", "b"]), np.tile([1.0, 1, 0], (5, 1)))
    assert sensor.maximize(counts).probabilities.tolist() == [
        [0.75, 0.25, 0],
        *SENSOR.probabilities[1:].tolist(),
    ]
    assert sensor.with_prior(4).maximize(counts).probabilities[0].tolist() == [0.625, 0.375, 0]


def test_samples_follow_the_density():
    readings = SENSOR.take(np.array([1, 0])).sample(np.zeros(5000, int), np.random.default_rng(0))
    assert np.bincount(readings) / 5000 == pytest.approx([0.2, 0.3, 0.5], abs=0.03)

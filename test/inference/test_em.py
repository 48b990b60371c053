from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

from hpomdp_localizer import HpomdpError
from hpomdp_localizer.inference.em import expect_all, fit, iterate


class Mean(NamedTuple):
    """A unit Gaussian whose M-step goes some `stride` of the way to the data's mean."""

    value: float
    stride: float = 0.5
    log_prior: float = 0.0

    def expect(self, sequence):
        return np.array([len(sequence), sum(sequence)]), -sum(
            (x - self.value) ** 2 for x in sequence
        ) / 2

    def maximize(self, counts):
        return self._replace(value=self.value + self.stride * (counts[1] / counts[0] - self.value))


def test_each_model_comes_with_its_own_score():
    steps = list(iterate(Mean(0), [[8], [8]], iterations=2))
    assert [(s.number, s.model.value, s.log_likelihood) for s in steps] == [
        (0, 0, -64),
        (1, 4, -16),
        (2, 6, -4),
    ]


def test_learning_ends_when_little_is_gained():
    result = fit(Mean(0), [[8]], tolerance=1e-3)
    assert len(result.history) == 7
    assert result.model.value == pytest.approx(8, abs=0.2)
    assert len(fit(Mean(8), [[8]]).history) == 2


def test_a_falling_objective_raises_unless_the_e_step_is_approximate():
    with pytest.raises(ArithmeticError, match="EM step 1"):
        fit(Mean(0, stride=3), [[8]])
    assert fit(Mean(0, stride=3), [[8]], exact=False).model.value == 0


def test_an_executor_gives_the_same_sums_to_the_last_bit():
    sequences = np.random.default_rng(0).lognormal(0, 5, (200, 3)).tolist()
    with ThreadPoolExecutor(3) as executor:
        counts, score = expect_all(Mean(1), sequences, executor)
    alone, alone_score = expect_all(Mean(1), sequences)
    assert (counts.tolist(), score) == (alone.tolist(), alone_score)


def test_no_sequences_are_refused():
    with pytest.raises(HpomdpError, match="no sequence"):
        fit(Mean(0), [])

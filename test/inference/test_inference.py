"""What the filter, the smoother and the best path add to an operator: blocks and checkpoints."""

import numpy as np
import pytest
from support.random_models import random_model

from hpomdp_localizer.inference.filtering import Filter, log_likelihood
from hpomdp_localizer.inference.smoothing import expected_counts, smooth
from hpomdp_localizer.inference.viterbi import most_likely_path

MODEL = random_model(0, 3)
STEPS = MODEL.steps(*MODEL.sample(103, seed=0)[:2])


class InSmallBlocks:
    """The model's operator, asking for the smallest blocks and noting their lengths."""

    block_size = 1

    def __init__(self):
        self.pushed = []

    def push(self, before, steps, **options):
        self.pushed.append(len(steps))
        return MODEL.operator.push(before, steps, **options)

    def __getattr__(self, name):
        return getattr(MODEL.operator, name)


def test_filtering_step_by_step_equals_filtering_at_once():
    whole, stepwise = Filter(MODEL.operator), Filter(MODEL.operator)
    beliefs = whole.advance(STEPS).beliefs
    for step, belief in enumerate(beliefs):
        stepwise.advance(STEPS[step : step + 1])
        assert stepwise.belief == pytest.approx(belief)
    assert stepwise.log_likelihood == pytest.approx(whole.log_likelihood)
    assert log_likelihood(InSmallBlocks(), STEPS) == pytest.approx(whole.log_likelihood)


def test_a_step_that_raises_leaves_the_belief_as_it_was():
    running = Filter(MODEL.operator)
    before = running.advance(STEPS[:5]).beliefs[-1].copy()
    with pytest.raises(ValueError, match=r"shape|broadcast"):
        running.advance(
            random_model(0, 1).step("go", likelihoods=[1.0] * random_model(0, 1).n_states)
        )
    assert (running.belief == before).all()


def test_checkpoints_give_the_same_posteriors_for_at_most_twice_the_filtering():
    operator, (whole,) = InSmallBlocks(), smooth(MODEL.operator, STEPS)
    parts = list(smooth(operator, STEPS))
    assert [part.start for part in parts] == list(range(100, -1, -10))
    posteriors = [belief for part in reversed(parts) for belief in part.posteriors]
    assert np.array(posteriors) == pytest.approx(np.array(list(whole.posteriors)))
    assert (max(operator.pushed), sum(operator.pushed)) == (10, 203)


def test_checkpoints_give_the_same_counts_and_the_same_path():
    (counts, score), (whole, whole_score) = (
        expected_counts(o, STEPS) for o in (InSmallBlocks(), MODEL.operator)
    )
    assert (counts.parameters, score) == (
        pytest.approx(whole.parameters),
        pytest.approx(whole_score),
    )
    path, whole_path = (most_likely_path(o, STEPS) for o in (InSmallBlocks(), MODEL.operator))
    assert path.leaves.tolist() == whole_path.leaves.tolist()
    assert path.log_probability == pytest.approx(whole_path.log_probability)

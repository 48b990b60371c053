"""The integrity model against an enumeration of its paths, on rates drawn at random."""

from itertools import product

import numpy as np
import pytest

from hpomdp_localizer.grid.verifying import KINDS
from hpomdp_localizer.robot import integrity
from hpomdp_localizer.robot.integrity import ASTRAY, LOOK_ALIKE, RATES, STATES, UNRECOGNISED


@pytest.mark.parametrize("seed", range(5))
def test_the_forward_pass_equals_the_sum_over_all_paths(seed):
    rng, views = np.random.default_rng(seed), 5
    start = rng.dirichlet(np.ones(STATES))
    switching = rng.uniform(0, 0.2, (STATES, STATES)) * (1 - np.eye(STATES))
    emissions = rng.normal(0, 0.4, (STATES, len(KINDS)))
    counts = rng.exponential(0.5, (views, len(KINDS)))
    rays, carries = rng.uniform(0.5, 15, views), rng.choice([0, 1e-3, 0.5], views)

    paths = np.array(list(product(range(STATES), repeat=views + 1)))
    weights, states = start[paths[:, 0]], start
    for view in range(views):
        carry = (np.eye(STATES) + carries[view] * np.eye(STATES)[ASTRAY]) / (1 + carries[view])
        odds = np.eye(STATES) + rays[view] * switching
        table = carry @ (odds / odds.sum(axis=1, keepdims=True)) * np.exp(emissions @ counts[view])
        weights = weights * table[paths[:, view], paths[:, view + 1]]
        states = integrity.doubted(states, ASTRAY, carries[view])
        states = integrity.weigh(states, counts[view], rays[view], switching, emissions)

    expected = np.bincount(paths[:, -1], weights) / weights.sum()
    assert states == pytest.approx(expected, rel=1e-5, abs=1e-9)
    recognised = expected[:UNRECOGNISED].sum()
    assert integrity.recognition(states) == pytest.approx(recognised / (1 - recognised), rel=1e-4)
    right = recognised + expected[UNRECOGNISED]
    assert integrity.odds(states) == pytest.approx(right / (1 - right), rel=1e-4)


def test_no_evidence_rules_a_state_out_for_good():
    counts = np.full(len(KINDS), 1e6)
    for emissions in np.eye(STATES, len(KINDS)), -np.eye(STATES, len(KINDS)):
        states = integrity.weigh(RATES.found, counts, 1e6, RATES.switching, emissions)
        assert (np.delete(states, UNRECOGNISED) > 0).all()
        assert states.sum() == pytest.approx(1)


def test_a_new_leader_inherits_misfit_but_no_credit():
    found = np.array([0.1, 0.05, 0.05, 0, 0.4, 0.4])
    trusted, refuted = np.array([[0.9, 0.1, 0, 0, 1e-9, 1e-9], [1e-9, 1e-9, 0, 0, 0.1, 0.9]])
    assert integrity.inherited(trusted, found, 0.01) == pytest.approx(found)
    heir = integrity.inherited(refuted, found, 0.01)
    assert heir[:LOOK_ALIKE].sum() == pytest.approx(0.01 * 0.2, rel=1e-3)


def test_the_fitted_rates_have_the_shape_of_the_model():
    assert (RATES.hinted.sum(), RATES.found.sum()) == pytest.approx((1, 1), abs=1e-3)
    assert RATES.emissions.shape == (STATES, len(KINDS))
    assert (RATES.switching >= 0).all()


def test_driving_never_turns_a_wrong_pose_into_a_right_one_or_back():
    assert not RATES.switching[LOOK_ALIKE:, :LOOK_ALIKE].any()
    assert not RATES.switching[:LOOK_ALIKE, LOOK_ALIKE:].any()


@pytest.mark.parametrize("kind", sorted({*KINDS} - {"near hit", "far hit", "pinning", "detail"}))
def test_only_hits_can_make_a_robot_sure(kind):
    states, counts = RATES.found, 5.0 * (np.array(KINDS) == kind)
    for _ in range(200):
        states = integrity.weigh(states, counts, 5.0, RATES.switching, RATES.emissions)
        assert integrity.odds(states) < integrity.STILL_SURE

"""The integrity model against an enumeration of its paths, on rates drawn at random."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm

from hpomdp_localizer.grid.verifying import KINDS
from hpomdp_localizer.robot import integrity
from hpomdp_localizer.robot.integrity import ASTRAY, CHANGED, FITTING, LOOK_ALIKE, RATES

PARTNERS = {FITTING: CHANGED, CHANGED: FITTING, LOOK_ALIKE: ASTRAY, ASTRAY: LOOK_ALIKE}


@pytest.mark.parametrize("seed", range(5))
def test_the_forward_pass_equals_the_sum_over_all_paths(seed):
    rng, views = np.random.default_rng(seed), 5
    start, switching = rng.dirichlet(np.ones(4)), rng.uniform(0.001, 0.2, 4)
    emissions, counts = (
        rng.normal(0, 0.4, (4, len(KINDS))),
        rng.exponential(0.5, (views, len(KINDS))),
    )
    rays, carries = rng.uniform(0.5, 15, views), rng.choice([0, 1e-3, 0.5], views)

    generator = np.diag(-switching)
    for state, partner in PARTNERS.items():
        generator[state, partner] = switching[state]
    paths = np.array(list(product(range(4), repeat=views + 1)))
    weights, states = start[paths[:, 0]], start
    for view in range(views):
        carry = (np.eye(4) + carries[view] * np.eye(4)[ASTRAY]) / (1 + carries[view])
        table = carry @ expm(generator * rays[view]) * np.exp(emissions @ counts[view])
        weights = weights * table[paths[:, view], paths[:, view + 1]]
        states = integrity.doubted(states, ASTRAY, carries[view])
        states = integrity.weigh(states, counts[view], rays[view], switching, emissions)

    expected = np.bincount(paths[:, -1], weights) / weights.sum()
    assert states == pytest.approx(expected, rel=1e-5, abs=1e-9)
    right = expected[FITTING] + expected[CHANGED]
    assert integrity.odds(states) == pytest.approx(right / (1 - right), rel=1e-4)


def test_no_evidence_rules_a_state_out_for_good():
    counts = np.full(len(KINDS), 1e6)
    for emissions in np.eye(4, len(KINDS)), -np.eye(4, len(KINDS)):
        states = integrity.weigh(RATES.found, counts, 1e6, RATES.switching, emissions)
        assert (states > 0).all()
        assert states.sum() == pytest.approx(1)


def test_a_new_leader_inherits_misfit_but_no_credit():
    found = np.array([0.1, 0.1, 0.4, 0.4])
    trusted, refuted = np.array([0.9, 0.1, 1e-9, 1e-9]), np.array([1e-9, 1e-9, 0.1, 0.9])
    assert integrity.inherited(trusted, found, 0.01) == pytest.approx(found)
    heir = integrity.inherited(refuted, found, 0.01)
    assert heir[FITTING] + heir[CHANGED] == pytest.approx(0.01 * 0.2, rel=1e-3)


def test_the_fitted_rates_have_the_shape_of_the_model():
    assert (RATES.hinted.sum(), RATES.found.sum()) == pytest.approx((1, 1), abs=1e-3)
    assert RATES.emissions.shape == (4, len(KINDS))
    assert (RATES.switching >= 0).all()
    assert (RATES.switching.reshape(2, 2).sum(axis=1) > 0).all()

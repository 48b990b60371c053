"""The integrity model against an enumeration of its paths, on rates drawn at random."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm

from hpomdp_localizer.grid.verifying import KINDS
from hpomdp_localizer.robot import integrity
from hpomdp_localizer.robot.integrity import (
    ASTRAY,
    CHANGED,
    FITTING,
    LOOK_ALIKE,
    RATES,
    STATES,
    UNRECOGNISED,
)

PARTNERS = {FITTING: CHANGED, CHANGED: FITTING, LOOK_ALIKE: ASTRAY, ASTRAY: LOOK_ALIKE}


def with_recognition(table, rays):
    """The transitions between the pairs, with the ways into and out of UNRECOGNISED."""
    leaving, staying = integrity.ESTRANGING * rays, np.exp(-integrity.RECOGNISING * rays)
    table[[FITTING, CHANGED]] *= 1 - leaving
    table[[FITTING, CHANGED], UNRECOGNISED] = leaving
    table[UNRECOGNISED, [CHANGED, UNRECOGNISED]] = 1 - staying, staying
    assert table.sum(axis=1) == pytest.approx(np.ones(STATES))
    return table


@pytest.mark.parametrize("seed", range(5))
def test_the_forward_pass_equals_the_sum_over_all_paths(seed):
    rng, views = np.random.default_rng(seed), 5
    start, switching = rng.dirichlet(np.ones(STATES)), rng.uniform(0.001, 0.2, 4)
    emissions, counts = (
        rng.normal(0, 0.4, (4, len(KINDS))),
        rng.exponential(0.5, (views, len(KINDS))),
    )
    rays, carries = rng.uniform(0.5, 15, views), rng.choice([0, 1e-3, 0.5], views)

    generator = np.diag([*-switching, 0.0])
    for state, partner in PARTNERS.items():
        generator[state, partner] = switching[state]
    paths = np.array(list(product(range(STATES), repeat=views + 1)))
    weights, states = start[paths[:, 0]], start
    for view in range(views):
        carry = (np.eye(STATES) + carries[view] * np.eye(STATES)[ASTRAY]) / (1 + carries[view])
        nats = emissions[[FITTING, CHANGED, LOOK_ALIKE, ASTRAY, ASTRAY]] @ counts[view]
        table = carry @ with_recognition(expm(generator * rays[view]), rays[view]) * np.exp(nats)
        weights = weights * table[paths[:, view], paths[:, view + 1]]
        states = integrity.doubted(states, ASTRAY, carries[view])
        states = integrity.weigh(states, counts[view], rays[view], switching, emissions)

    expected = np.bincount(paths[:, -1], weights) / weights.sum()
    assert states == pytest.approx(expected, rel=1e-5, abs=1e-9)
    recognised = expected[FITTING] + expected[CHANGED]
    assert integrity.recognition(states) == pytest.approx(recognised / (1 - recognised), rel=1e-4)
    right = recognised + expected[UNRECOGNISED]
    assert integrity.odds(states) == pytest.approx(right / (1 - right), rel=1e-4)


def test_no_evidence_rules_a_state_out_for_good():
    counts = np.full(len(KINDS), 1e6)
    for emissions in np.eye(4, len(KINDS)), -np.eye(4, len(KINDS)):
        states = integrity.weigh(RATES.found, counts, 1e6, RATES.switching, emissions)
        assert (states[:UNRECOGNISED] > 0).all()
        assert states.sum() == pytest.approx(1)


def test_a_new_leader_inherits_misfit_but_no_credit():
    found = np.array([0.1, 0.1, 0.4, 0.4, 0.0])
    trusted, refuted = np.array([0.9, 0.1, 1e-9, 1e-9, 0]), np.array([1e-9, 1e-9, 0.1, 0.9, 0])
    assert integrity.inherited(trusted, found, 0.01) == pytest.approx(found)
    heir = integrity.inherited(refuted, found, 0.01)
    assert heir[FITTING] + heir[CHANGED] == pytest.approx(0.01 * 0.2, rel=1e-3)


def test_the_fitted_rates_have_the_shape_of_the_model():
    assert (RATES.hinted.sum(), RATES.found.sum()) == pytest.approx((1, 1), abs=1e-3)
    assert RATES.emissions.shape == (4, len(KINDS))
    assert (RATES.switching >= 0).all()
    assert (RATES.switching.reshape(2, 2).sum(axis=1) > 0).all()

"""The global search against a plain sweep of every leaf, and floors that share their tables."""

from dataclasses import replace

import numpy as np
import pytest
from support.worlds import identical_floors as two_floors
from support.worlds import office, two_rooms

from hpomdp_localizer.grid import evidence, global_search, screening
from hpomdp_localizer.grid.compiling import identical_floors
from hpomdp_localizer.grid.global_search import Prior, best_leaves, cutoff
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.sim.simulator import Lidar, Simulator


def view_in(model, seed, **lidar):
    return whole_view(rays_of(Simulator(model.building, seed=seed, lidar=Lidar(**lidar)).scan()))


def swept_costs(model, view):
    """(cells, HEADINGS) the rough cost of every leaf, a ray at a time."""
    cells = np.arange(len(model.lattice.sites))
    ranges = model.lookup.ranges[cells - model.lookup.offsets[model.lattice.sites[:, 0]]]
    costs = np.zeros((len(cells), HEADINGS), np.uint8)
    tests = screening.new_screener(*view).tests[..., 0].reshape(-1, 6)
    for direction, at_most, at_least, miss, excuse, mask in tests:
        shortest, longest = np.roll(ranges, -int(direction), axis=2).swapaxes(0, 1)
        wide = np.digitize(longest - shortest, (screening.WIDE, screening.VERY_WIDE))
        within = np.where(longest % 2, 1, wide).astype(np.uint8) & mask
        outside = (shortest > at_most) | (longest < at_least)
        costs += np.where(outside, miss - (longest & excuse), within)
    return costs


@pytest.mark.parametrize("most", [300, 10**7])
@pytest.mark.parametrize(("world", "beams"), [(office, 360), (office, 11), (two_floors, 360)])
def test_it_finds_just_what_a_sweep_of_all_leaves_does(world, beams, most):
    model, rng = world(), np.random.default_rng(beams)
    view, count = view_in(model, most, beams=beams), len(model.lattice.sites)
    cells = rng.choice(count, 60, replace=False).astype(np.int32)
    rows = (rng.random((60, HEADINGS)) ** 40).astype(np.float32)
    levels, factors = rng.random(len(model.hierarchy.paths)) ** 4, rng.random(count)
    slots = np.full(count, -1, np.int32)
    found = best_leaves(model, Prior(cells, rows, slots, levels, factors), view, 1e-6, most)

    priors = np.repeat(levels[model.lattice.places] * factors, HEADINGS).reshape(count, HEADINGS)
    priors[cells] += rows
    costs = swept_costs(model, view).ravel()
    scores = priors.ravel() * np.exp(-screening.NATS_PER_COST * view.weight * costs)
    within = scores >= 1e-6 * scores.max()
    assert min(most / 5, within.sum()) <= len(found.leaves) <= min(most, within.sum())
    best = np.argsort(-scores)[: len(found.leaves)]
    np.testing.assert_array_equal(np.sort(found.leaves), np.sort(best))
    np.testing.assert_array_equal(found.costs, costs[found.leaves])
    np.testing.assert_allclose(found.priors, priors.ravel()[found.leaves])
    assert (slots == -1).all()


def test_the_bound_rules_out_whole_rooms_for_a_view_down_a_corridor():
    model = office()
    view = whole_view(rays_of(Simulator(model.building, (11.0, 5.0, 0.0)).scan()))
    screener, limit = screening.new_screener(*view), 30
    scratch = np.empty((3, 3), np.int64), np.empty((len(model.lattice.sites), 2), np.int32)
    roots = model.tree.roots[model.tree.roots[:, 1] >= 0, 1]
    visited = [
        global_search._descend(root, limit, model.tree, screener, *scratch) for root in roots
    ]
    assert 0 < sum(visited) < len(model.lattice.sites) / 5
    assert visited.count(0) > len(roots) / 2


def test_few_visits_still_reach_the_best_leaf():
    model = office()
    view, slots = view_in(model, 1), np.full(len(model.lattice.sites), -1, np.int32)
    listed = np.empty(0, np.int32), np.empty((0, HEADINGS), np.float32), slots
    prior = Prior(*listed, np.ones(len(model.hierarchy.paths)), np.empty(0))
    few, every = (best_leaves(model, prior, view, 0.0, 10**7, visits) for visits in (300, 10**5))
    assert len(few.leaves) < len(every.leaves) / 10
    assert few.costs.min() == every.costs.min()


def test_a_cutoff_keeps_the_best_and_never_splits_a_tie():
    scores = np.repeat([1.0, 0.5, 0.1], [3, 4, 5])
    passing = [np.count_nonzero(scores >= cutoff(scores, most)) for most in (1, 6, 7, 11, 12)]
    assert passing == [3, 3, 7, 7, 12]


def waking_belief(model, view, exact):
    block = GridOperator(model, exact).push(None, [Step(view=view)])
    leaves, probabilities, _ = block.beliefs[0]
    size = HEADINGS * len(model.lattice.sites)
    return np.bincount(leaves, probabilities, size), block.log_evidence[0]


@pytest.mark.parametrize("seed", range(3))
def test_waking_gives_the_belief_of_a_full_sweep(seed):
    model = two_floors()
    view = view_in(model, seed)
    (found, _), (exact, _) = (waking_belief(model, view, exact) for exact in (False, True))
    assert np.abs(found - exact).sum() / 2 < 1e-3


def test_leaves_that_are_not_matched_keep_their_share_of_the_evidence(monkeypatch):
    model = two_floors()
    view = view_in(model, 0, beams=4)
    log_evidence = []
    for matches in ((30, 30), (10**6, 10**6)):
        monkeypatch.setattr(evidence, "MATCHES", matches)
        log_evidence.append(waking_belief(model, view, False)[1])
    assert log_evidence[0] == pytest.approx(log_evidence[1], abs=0.7)


def test_floors_of_one_map_share_their_tables():
    ground, other = two_rooms().building.floors[0], office().building.floors[0]
    copied = replace(ground, map=replace(ground.map, pixels=ground.map.pixels.copy()), name="c")
    building = Building((ground, replace(other, name="b"), copied))
    model = GridModel(building)
    for table in ("ranges", "distances"):
        sizes = [getattr(each.lookup, table).size for each in (model, two_rooms(), office())]
        assert sizes[0] == sizes[1] + sizes[2]
    assert identical_floors(building) == [["ground", "c"]]
    [belief] = GridOperator(model).push(None, [Step(view=view_in(model, 0))]).beliefs
    floors = np.bincount(model.lattice.sites[belief.leaves // HEADINGS, 0], belief.probabilities)
    assert floors[0] == pytest.approx(floors[2]) and floors[0] > 0.45

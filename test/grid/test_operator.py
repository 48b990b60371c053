"""The grid operator against the same model written out as tables, and against itself unpruned."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.worlds import building_of, steps_of, two_rooms

from hpomdp_localizer import Localizer, Pose
from hpomdp_localizer.grid import ties
from hpomdp_localizer.grid.evidence import weigh
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion import Move
from hpomdp_localizer.grid.operator import CARRIED_OFF, GridOperator
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.grid.transitions import Transitions
from hpomdp_localizer.grid.view import View
from hpomdp_localizer.inference.filtering import log_likelihood
from hpomdp_localizer.inference.smoothing import smooth
from hpomdp_localizer.inference.viterbi import most_likely_path
from hpomdp_localizer.maps.building import Building, Doorway, Floor, Link, Stop
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.sim.plan import Box, enclosure, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator
from hpomdp_localizer.tables.model import Model


@cache
def tiny_grid():
    """Two floors of three cells, two places on each, a stiff door and a lift that turns."""
    pixels = np.pad(np.zeros((5, 15), np.int8), 5, constant_values=100)
    labels = np.pad(np.repeat([[0, 1, 1]], 5, axis=0).repeat(5, axis=1), 5, constant_values=-1)
    door = Doorway((0, 1), 0.5, 0.375, 0.25)
    ground = Floor("ground", OccupancyMap(pixels, 0.05, Pose()), ("a", "b"), labels, (door,))
    stops = Stop(0, Pose(0.375, 0.375, 0)), Stop(1, Pose(0.875, 0.375, np.pi / 2))
    building = Building((ground, replace(ground, name="first")), (Link("l", "lift", stops, 0.1),))
    return GridModel(building).replace(doorways=np.array([0.3, 0.8]))


def tiny_steps(seed):
    rng, steps = np.random.default_rng(seed), []
    for number in range(5):
        view = View(rays_of(Scan(rng.uniform(0.1, 0.5, 3), -2.0, 2.0, 0.0, 5.0)), 0.7)
        motion = Move(*rng.normal(0, [0.2, 0.05, 0.5]), 0.05, 0.06)
        steps.append(Step(motion if number in (1, 2, 4) else None, view, waited=number == 2))
    cue = Step(cue=tiny_grid().hierarchy.cue_likelihoods({"first/b": 0.8}))
    return [*steps[:3], cue, *steps[3:]]


def dense(model, belief):
    size = HEADINGS * len(model.lattice.sites)
    values = np.bincount(belief.leaves, belief.probabilities, size)
    if belief.spread is not None:
        places = model.lattice.places.repeat(HEADINGS)
        values += belief.spread[places] / np.bincount(places)[places]
    return values


def matrix_of(model, step, best=False):
    """The step's transitions, a leaf at a time, without being carried off."""
    size, transitions = HEADINGS * len(model.lattice.sites), Transitions(model)
    matrix = np.zeros((size, size // HEADINGS, HEADINGS))
    for leaf in range(size):
        cells, rows, _ = transitions.forward(
            GridBelief(np.int32([leaf]), np.ones(1)), step, 0.0, best
        )
        matrix[leaf, cells] = rows
    return matrix.reshape(size, size)


def log_likelihoods_of(model, step):
    leaves = np.arange(HEADINGS * len(model.lattice.sites), dtype=np.int32)
    everywhere = Transitions(model).forward(
        GridBelief(leaves, np.ones(len(leaves))), Step(), 0.0, False
    )
    weighed = weigh(model, everywhere, None, step, exact=True)
    return weighed.log_likelihoods[np.argsort(weighed.leaves)]


@pytest.mark.parametrize("seed", range(2))
def test_a_tiny_grid_equals_its_own_tables(seed):
    model, steps = tiny_grid(), tiny_steps(seed)
    size = HEADINGS * len(model.lattice.sites)
    tables = np.zeros((len(steps) - 1, size + 1, size + 1))  # the last state is inside a wall
    for table, step in zip(tables, steps[1:], strict=True):
        table[:size, :size] = (matrix_of(model, step) + CARRIED_OFF / size) / (1 + CARRIED_OFF)
        table /= np.maximum(table.sum(axis=1, keepdims=True), 1)  # single precision's rounding
        table[:, size] = np.maximum(1 - table.sum(axis=1), 0)
    likelihoods = np.pad(
        np.exp([log_likelihoods_of(model, step) for step in steps]), ((0, 0), (0, 1))
    )
    written = Model.flat(tables, None, start=np.append(np.full(size, 1 / size), 0))
    evidence = {"actions": range(len(tables)), "likelihoods": likelihoods}

    operator = GridOperator(model, exact=True)
    filtered = [dense(model, belief) for belief in operator.push(None, steps).beliefs]
    [(_, posteriors, _)] = smooth(operator, steps)
    smoothed = [dense(model, posterior) for posterior in posteriors]
    expected = written.filter(None, **evidence).leaves[:, :size]
    np.testing.assert_allclose(filtered, expected, 1e-4, 1e-12)
    expected = written.smooth(None, **evidence).leaves[:, :size]
    for step, found, wanted in zip(steps, smoothed, expected, strict=True):
        # After a cue, the part that has been carried off is held by place and not by leaf.
        parts = np.arange(size) if step.view else model.lattice.places.repeat(HEADINGS)
        np.testing.assert_allclose(
            np.bincount(parts, found), np.bincount(parts, wanted), 1e-4, 1e-12
        )
    assert log_likelihood(operator, steps) == pytest.approx(
        written.log_likelihood(None, **evidence), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(2))
def test_the_most_likely_path_is_as_likely_as_any(seed):
    model, steps = tiny_grid(), [step for step in tiny_steps(seed) if step.view]
    size = HEADINGS * len(model.lattice.sites)
    path = most_likely_path(GridOperator(model, exact=True), steps).leaves
    best = log_likelihoods_of(model, steps[0])
    found = best[path[0]]
    for step, before, leaf in zip(steps[1:], path[:-1], path[1:], strict=True):
        arcs = np.log(np.maximum(matrix_of(model, step, best=True), CARRIED_OFF / size))
        arcs += log_likelihoods_of(model, step)
        best, found = (best[:, None] + arcs).max(axis=0), found + arcs[before, leaf]
    assert found == pytest.approx(best.max(), abs=1e-4)


def test_motion_smaller_than_a_cell_or_a_heading_is_not_lost():
    model = two_rooms()
    cell = model.lattice.at(0, np.array([[4.0, 2.0]]))
    start, step = (
        GridBelief(cell * HEADINGS, np.ones(1)),
        Step(Move(0.06, -0.03, 0.01, 0.017, 0.015)),
    )
    cells, rows, _ = Transitions(model).forward(start, step, 0.0, False)
    shift = rows.sum(axis=1) @ model.lattice.centres(cells) - model.lattice.centres(cell)[0]
    assert shift == pytest.approx([0.06, -0.03], rel=0.02)  # a few steps are reversed
    assert np.angle(np.fft.ifft(rows.sum(axis=0))[1]) == pytest.approx(0.01, abs=1e-4)


@cache
def three_rooms():
    """Large enough for its first view to go through the global search."""
    walls = *enclosure(10, 6), *wall(4, 0, 4, 6, 1.5), *wall(4, 3, 10, 3, 8)
    return GridModel(building_of(*walls, Box(0, 5, 1.5, 6), Box(9.2, 0, 10, 1), Box(6, 5.4, 7, 6)))


# A world, the lidar's beams, and the bound of docs/model.md on the total variation.
PRUNED = (
    (two_rooms, 360, 0.003),
    (two_rooms, 30, 0.02),
    (two_rooms, 8, 0.02),
    (three_rooms, 360, 0.003),
)


@pytest.mark.parametrize("seed", range(20))
def test_pruning_stays_within_its_bound(seed, monkeypatch):
    monkeypatch.setattr(ties, "INDIFFERENCE", 0.0)
    world, beams, bound = PRUNED[seed % len(PRUNED)]
    model = world()
    simulator = Simulator(model.building, seed=seed, lidar=Lidar(beams=beams), period=0.2)
    steps = [step._replace(carried=0.0) for step in steps_of(model, simulator.wander(2))[:6]]
    pruned, exact = (
        GridOperator(model, exact).push(None, steps).beliefs for exact in (False, True)
    )
    for kept, whole in zip(pruned, exact, strict=True):
        assert np.abs(dense(model, kept) - dense(model, whole)).sum() / 2 <= bound
    assert len(pruned[-1].leaves) < len(exact[-1].leaves) / 3


def test_a_doorway_lets_through_its_share_of_what_crosses_it():
    stiff, step = tiny_grid(), Step(Move(0.25, 0.0, 0.0, 0.05, 0.05))
    free = matrix_of(stiff.replace(doorways=np.ones(2)), step)
    places, floors = (
        part.repeat(HEADINGS) for part in (stiff.lattice.places, stiff.lattice.sites[:, 0])
    )
    shares = np.where(places[:, None] != places, stiff.doorways[floors], 1.0)
    leaves = np.flatnonzero(np.arange(len(places)) // HEADINGS % 3 == 1)  # in neither lift
    assert (free * (shares < 1))[leaves].sum() > 10
    np.testing.assert_allclose(matrix_of(stiff, step)[leaves], (free * shares)[leaves], 1e-5, 1e-9)


def test_smoothing_in_blocks_equals_smoothing_at_once_across_a_kidnap():
    model = two_rooms()
    simulator = Simulator(model.building, (4.0, 1.0, 2.0), period=0.2)
    shots = list(simulator.go_to(3, 2))
    simulator.carry((0.8, 0.7, -1.0))
    steps = steps_of(model, [*shots, *simulator.go_to(1.2, 2)])
    operator = GridOperator(model)
    [(_, whole, _)] = smooth(operator, steps)
    operator.block_size = 2
    parts = [
        posterior for part in reversed([*smooth(operator, steps)]) for posterior in part.posteriors
    ]
    for one, other in zip(whole, parts, strict=True):
        np.testing.assert_allclose(dense(model, one), dense(model, other), atol=1e-9)
    rooms = model.lattice.places[most_likely_path(operator, steps).leaves // HEADINGS]
    localizer = Localizer(model)
    assert model.hierarchy.paths[rooms[0]] == localizer.place_at(4, 1)
    assert (
        model.hierarchy.paths[rooms[-1]] == localizer.place_at(1.2, 2) != localizer.place_at(4, 1)
    )

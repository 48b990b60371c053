"""The paper's F on a map: against every pair of leaves, and on a drive through a door."""

import numpy as np
import pytest
from support.worlds import identical_floors, steps_of, two_rooms

from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.inference.smoothing import expected_counts, smooth
from hpomdp_localizer.sim.simulator import Simulator


def state_at(model, x, y):
    return model.hierarchy.index[f"ground/{model.building.floors[0].place_at(x, y)}"]


@pytest.fixture(scope="module")
def there_and_back():
    robot = Simulator(two_rooms().building, (3.5, 1.0, 3.0), period=0.2)
    return steps_of(two_rooms(), [*robot.go_to(0.8, 1), *robot.go_to(3.5, 1), *robot.go_to(0.8, 1)])


def test_each_way_through_a_door_is_counted(there_and_back):
    model = two_rooms()
    traffic, _ = expected_counts(GridOperator(model), there_and_back)
    east, west = state_at(model, 3.5, 1), state_at(model, 0.8, 1)
    assert traffic == pytest.approx({(east, west): 2, (west, east): 1}, abs=0.1)


def test_the_filter_and_the_smoother_agree_on_when_a_place_is_left(there_and_back):
    operator = GridOperator(two_rooms())
    [(_, posteriors, _)] = smooth(operator, there_and_back)
    blocks = Filter(operator).run(there_and_back, block_size=1)
    filtered = np.hstack([operator.pull(None, block)[0].crossings for block in blocks])
    assert posteriors.crossings.sum(axis=1) == pytest.approx([0, 0, 3], abs=0.1)
    np.testing.assert_allclose(filtered, posteriors.crossings, atol=0.3)


def test_crossings_are_those_of_every_pair_of_leaves(there_and_back):
    model = identical_floors()
    operator, places = GridOperator(model, exact=True), model.lattice.places
    origin = model.building.floors[0].map.origin.inverse()
    cells = model.lattice.at(0, origin.apply(np.array([[1.1, 1.0], [1.9, 1.0], [2.2, 1.0]])))
    before = GridBelief((cells * HEADINGS).astype(np.int32), np.array([0.5, 0.3, 0.2]))
    step = Step(there_and_back[2].motion, waited=True)
    expected = np.zeros(3)  # staying, changing floors, changing places
    for leaf, probability in zip(*before[:2], strict=True):
        one = GridBelief(leaf[None], probability[None])
        reached, rows, _ = operator.transitions.forward(one, step, 0.0, False)
        left = places[reached] != places[leaf // HEADINGS]
        expected += np.bincount(left * (2 - model.lattice.sites[reached, 0]), rows.sum(axis=1), 3)
    restart, *crossings = operator.pull(None, operator.push(before, [step]))[0].crossings[:, 0]
    assert min(expected) > 0.01
    assert crossings == pytest.approx(expected[1:] / expected.sum(), rel=1e-3)
    assert restart == pytest.approx(1e-4 / expected.sum(), rel=0.02)

"""A right pose is kept where the map is poor, the building has changed or the view is blocked."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.worlds import (
    assert_never_sure_and_wrong,
    assert_tracked,
    bare_corridor,
    building_of,
    follow,
    metres_off,
    office,
    parked,
    robot,
    started,
    two_rooms,
    with_ranges,
)

from hpomdp_localizer import HpomdpError, Localizer, Pose
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, UNKNOWN
from hpomdp_localizer.sim.changes import Mirror, refurnished, stretched
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator

CORRIDOR = 4.0, 5.0, 0.0


def office_map():
    return office().building.floors[0].map


def to_the_laboratory(simulator):
    return [*simulator.go_to(18, 5), *simulator.go_to(18, 11), *simulator.go_to(21, 11)]


def patches(shape, share, pixels):
    """A mask of squares that cover about `share` of an image."""
    squares = np.random.default_rng(0).random(np.add(shape, pixels) // pixels) < share
    return squares.repeat(pixels, 0).repeat(pixels, 1)[: shape[0], : shape[1]]


def grey_rims(drawn):
    """The face of each wall is grey, and the black lies behind it."""
    return np.where(ndimage.binary_dilation(drawn.free) & ~drawn.free, UNKNOWN, drawn.pixels)


def thick_walls(drawn):
    return np.where(ndimage.binary_dilation(drawn.occupied), OCCUPIED, drawn.pixels)


def solid_walls(drawn):
    return np.where(drawn.free, FREE, OCCUPIED)


def unknown_floor(drawn):
    return np.where(drawn.free & patches(drawn.pixels.shape, 0.15, 8), UNKNOWN, drawn.pixels)


def unknown_walls(drawn):
    return np.where(drawn.occupied & patches(drawn.pixels.shape, 0.6, 20), UNKNOWN, drawn.pixels)


@pytest.mark.parametrize(
    "flaw", [grey_rims, thick_walls, solid_walls, unknown_floor, unknown_walls]
)
def test_a_map_as_slam_or_a_draughtsman_leaves_it_tracks_and_finds_the_robot(flaw):
    drawn = two_rooms().building.floors[0].map
    model = GridModel(building_from_map(replace(drawn, pixels=flaw(drawn).astype(np.int8))))
    simulator = Simulator(drawn, (4.0, 1.0, 2.0), period=0.2)
    localizer, shots = started(simulator, model), list(simulator.wander(10))
    assert_tracked(follow(localizer, shots))
    woken = follow(Localizer(model), shots)
    assert_never_sure_and_wrong(woken)
    assert_tracked(woken[-10:])


@pytest.mark.parametrize("seed", range(2))
def test_things_gone_and_things_new_leave_the_robot_localized(seed):
    simulator = Simulator(refurnished(office_map(), 0.5, seed), CORRIDOR, period=0.2)
    assert_tracked(follow(started(simulator), to_the_laboratory(simulator))[10:], 0.45)


def test_mirrors_leave_the_robot_localized():
    mirrors = Mirror((7, 4.05), (12, 4.05)), Mirror((10.5, 5.95), (17, 5.95))
    simulator = robot(CORRIDOR, mirrors=mirrors)
    assert_tracked(follow(started(simulator), to_the_laboratory(simulator)))


@pytest.mark.parametrize("scale", [0.97, 1.03])
def test_a_stretched_map_is_followed_in_its_own_lengths(scale):
    simulator = Simulator(stretched(office_map(), scale), (4 * scale, 5 * scale, 0), period=0.2)
    localizer = Localizer(office())
    localizer.reset(CORRIDOR)
    shots = [*simulator.go_to(18 * scale, 5 * scale), *simulator.go_to(21 * scale, 11 * scale)]
    on_map = (s._replace(pose=Pose(s.pose.x / scale, s.pose.y / scale, s.pose.yaw)) for s in shots)
    assert_tracked(follow(localizer, on_map), 0.45)


def test_a_robot_drives_through_a_room_that_was_never_mapped_and_back():
    mapped = *enclosure(8, 3), Box(0, 0, 1, 1), Box(6.5, 2.4, 8, 3)
    annex = *wall(0, 3, 8, 3, 4.0), Box(1, 6, 2.5, 7), Box(6, 4.5, 6.6, 5.1)
    world = Plan((*enclosure(8, 8), *mapped[4:], *annex)).draw()
    simulator = Simulator(world, (2.0, 1.5, 0.0), period=0.2)
    localizer = started(simulator, GridModel(building_of(*mapped)))
    goals = (6, 1.2), (4, 6.5), (2, 4.5), (2, 1.8)
    assert_tracked(follow(localizer, (s for goal in goals for s in simulator.go_to(*goal))), 0.15)


def behind(shot, share, metres):
    """With something round the rear of the robot, which goes where it goes."""
    hidden = np.abs(np.linspace(-1, 1, len(shot.scan.ranges))) > 1 - share
    return with_ranges(
        shot, np.where(hidden, np.minimum(metres, shot.scan.ranges), shot.scan.ranges)
    )


def test_a_cart_that_hides_four_fifths_of_the_view_leaves_the_robot_localized():
    simulator = robot(CORRIDOR)
    localizer = started(simulator)
    free = follow(localizer, simulator.go_to(6, 5))
    hidden = follow(localizer, (behind(shot, 0.8, 0.5) for shot in to_the_laboratory(simulator)))
    assert_tracked(free + hidden + follow(localizer, simulator.go_to(23, 11)), 0.2)


def test_a_crowd_leaves_the_robot_localized_whether_it_drives_or_stands():
    simulator = robot((21.0, 8.0, 0.5), people=12)
    assert_tracked(follow(started(simulator), [*simulator.wander(6), *parked(simulator, 60)]))


@pytest.mark.parametrize("seed", range(2))
def test_a_robot_whose_own_body_fills_half_of_its_view_is_found(seed):
    run = follow(Localizer(office()), (behind(s, 0.5, 0.2) for s in robot(seed=seed).wander(8)))
    assert_never_sure_and_wrong(run)
    assert_tracked(run[len(run) // 2 :])


def down_the_corridor(seed=0, **options):
    lidar, model = Lidar(beams=120, range_max=3), bare_corridor()
    simulator = Simulator(model.building, (1.5, 1.0, 0.0), lidar=lidar, period=0.4, seed=seed)
    return follow(started(simulator, model, **options), simulator.go_to(29, 1))


def deviation(estimate):
    return np.sqrt(np.linalg.eigvalsh(estimate.covariance[:2, :2]).max())


@pytest.mark.parametrize("seed", range(3))
def test_a_robot_coasts_down_a_bare_corridor_with_a_covariance_that_covers_its_error(seed):
    run = down_the_corridor(seed)
    assert_tracked(run, 0.6)
    assert all(metres_off(shot, estimate) < 3 * deviation(estimate) for shot, estimate in run)
    middle = [estimate for shot, estimate in run if 10 < shot.pose.x < 23]
    assert {estimate.status for estimate in middle} == {"coasting"}
    assert 1.3 * deviation(middle[0]) < deviation(middle[-1]) < 1
    assert middle[-1].covariance[1, 1] < 0.05**2
    assert middle[-1].confidence < middle[0].confidence
    assert (run[-1][1].status, metres_off(*run[-1]) < 0.05) == ("tracking", True)


def test_coasting_is_localized_up_to_the_deviation_that_is_allowed():
    run = down_the_corridor(max_deviation=0.2)
    assert all(deviation(estimate) <= 0.2 for _, estimate in run if estimate.localized)
    assert max(deviation(estimate) for _, estimate in run if estimate.localized) > 0.15
    assert not any(estimate.localized for shot, estimate in run if 22 < shot.pose.x < 24)
    assert_tracked(run[-1:])


@pytest.mark.parametrize("metres", [0, -1, float("nan")])
def test_the_allowed_deviation_is_over_zero(metres):
    with pytest.raises(HpomdpError, match="max_deviation"):
        Localizer(two_rooms(), metres)

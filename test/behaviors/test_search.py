import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.worlds import building_of, identical_floors, metres_off, office

from hpomdp_localizer import HpomdpError, Localizer, Pose, Scan, Search
from hpomdp_localizer.behaviors.active_localization import plan_move
from hpomdp_localizer.behaviors.search import PATIENCE, Velocity
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps import history
from hpomdp_localizer.maps.building import Link, Stop
from hpomdp_localizer.robot.estimate import Hypothesis
from hpomdp_localizer.robot.opening import open_localizer
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator

RADIUS = 0.25
NOTHING, HERE = np.empty((0, 2)), np.zeros((1, 2))
# Two like corridors. Only their west ends differ: the lower one's opens into a hall.
TWINS = (
    *enclosure(14, 7),
    Box(4, 1.95, 14, 5.05),
    Box(0, 4.95, 4.05, 7),
    *(Box(12.8, y, 14, y + 1.2) for y in (0, 5)),
)


@cache
def twins():
    return GridModel(building_of(*TWINS))


def plan(model, *poses, obstacles=NOTHING, inspected=HERE):
    """The route in the map frame, if the first of `poses` is true, and the gain."""
    hypotheses = [Hypothesis(Pose(*pose), np.eye(3), "ground/any", 0.5) for pose in poses]
    route, gain = plan_move(model, hypotheses, RADIUS, 3.0, obstacles, inspected)
    return Pose(*poses[0]).apply(route), gain


def test_the_plan_leads_to_where_the_hypotheses_differ_whichever_way_the_robot_faces():
    for yaw in (0.0, 2.0):
        route, gain = plan(twins(), (11, 1, yaw), (11, 6, yaw))
        assert 4.2 < route[-1, 0] < 7 and gain > 0.9 * math.log(2)


def test_a_route_is_clear_under_every_hypothesis_and_of_what_the_scan_shows():
    model = GridModel(building_of(*TWINS, Box(8, 5, 8.3, 6.2)))
    seen = np.array([[9.8 - 11, y - 1] for y in np.arange(0.9, 2, 0.05)])
    inspected = np.mgrid[-4:1:0.2, -1:1.1:0.2].reshape(2, -1).T
    route, _ = plan(model, (11, 1, 0), (11, 6, 0), obstacles=seen, inspected=inspected)
    assert route[-1, 0] < 7  # what differs nearer has been looked at already
    assert (route[np.abs(route[:, 0] - 8.15) < 0.2, 1] > 1.2 + RADIUS - 0.05).all()
    assert (route[np.abs(route[:, 0] - 9.8) < 0.15, 1] < 0.9 - RADIUS + 0.05).all()


def test_a_route_keeps_off_stairs_that_any_hypothesis_has():
    ground = twins().building.floors[0]
    stairs = Link("s", "stairs", (Stop(0, Pose(9, 6, 0)), Stop(1, Pose(9, 6, 0))), 1.2)
    building = replace(
        twins().building, floors=(ground, replace(ground, name="up")), links=(stairs,)
    )
    route, gain = plan(GridModel(building), (12, 1, 0), (12, 6, 0))
    assert route[:, 0].min() > 9.5 and gain == 0


def test_a_route_does_not_cross_a_line_that_the_lidar_has_learned_to_see_through():
    lined = building_of(*TWINS, *wall(9, 0, 9, 2), *wall(9, 5, 9, 7))
    grid, plain = lined.floors[0].map, twins().building.floors[0]
    seen = history.unfolded(plain.map, history.NO_HISTORY)
    building = replace(lined, floors=(replace(plain, map=grid),))
    route, gain = plan(GridModel(building, [history.folded(grid, seen)]), (12, 1, 0), (12, 6, 0))
    assert route[:, 0].min() > 9 + RADIUS and gain == 0


def test_there_is_no_plan_for_a_robot_that_is_hemmed_in_or_too_wide():
    hypotheses = [Hypothesis(Pose(9, y, 0), np.eye(3), "ground/any", 0.5) for y in (1, 6)]
    ring = 0.4 * np.array([(math.cos(at), math.sin(at)) for at in np.arange(0, math.tau, 0.1)])
    assert plan_move(twins(), hypotheses, RADIUS, 3.0, ring, NOTHING) is None
    assert plan_move(twins(), hypotheses, 5.0, 3.0, NOTHING, HERE) is None


def search_until_still(localizer, robot, seconds=150):
    search, now, path = Search(localizer, RADIUS), robot.frame(), []
    while now.time < seconds and not search.failure:
        estimate = localizer.update(now.odometry, now.scan)
        velocity = search.command(now.time, now.odometry, now.scan)
        path.append(now.pose[:2])
        if estimate.localized:
            assert velocity == (0, 0) and metres_off(now, estimate) < 0.3
            break
        now = robot.step(*velocity)
    assert min(robot.terrain.clearance(*point) for point in path) > RADIUS
    return search, estimate, np.hypot(*np.diff(path, axis=0).T).sum()


@pytest.mark.parametrize(
    ("start", "lidar"),
    [
        ((11.5, 6.2, 0.3), Lidar(range_max=4)),
        ((11.5, 0.7, 1.5), Lidar(180, math.pi, 4, mount=Pose(0.15, 0, 0))),
    ],
)
def test_it_finds_the_robot_and_swerves_round_a_box_that_the_map_lacks(start, lidar):
    world = Plan((*TWINS, Box(9.4, 0.6, 9.8, 1.1), Box(9.4, 5.9, 9.8, 6.4))).draw()
    robot = Simulator(world, start, lidar=lidar, period=0.4)
    _, estimate, metres = search_until_still(Localizer(twins()), robot)
    assert estimate.localized and 2 < metres < 18


def test_it_does_not_roam_when_only_the_floor_is_in_doubt():
    robot = Simulator(identical_floors().building, (3.5, 1.0, 0.0), period=0.4)
    search, _, metres = search_until_still(Localizer(identical_floors()), robot)
    assert "floor" in search.failure and metres < 3


def test_on_a_wrong_map_it_gets_about_and_touches_nothing():
    world = Plan((*enclosure(7, 5), *wall(3, 0, 3, 5, 2), Box(5, 2, 5.4, 2.5))).draw()
    robot = Simulator(world, (1.5, 3.5, 0.0), lidar=Lidar(beams=120), period=0.5)
    assert search_until_still(Localizer(twins()), robot, seconds=40)[2] > 1.5


def commands(*ranges, steps=20, **options):
    """What a search asks of a lost robot that turns as told, and whose lidars see `ranges`."""
    scans = [Scan(each, -math.pi, math.tau / len(each), 0.1, 10.0) for each in ranges]
    localizer = Localizer(office())
    localizer.update((0, 0, 0), None)
    search, yaw, asked = Search(localizer, RADIUS, **options), 0.0, []
    for time in range(steps):
        asked.append(search.command(time, (0, 0, yaw), scans))
        yaw += asked[-1].turn_rate
    return asked


def test_it_waits_then_looks_round_unless_it_sees_all_round():
    forward = np.where(np.abs(np.arange(360) - 180) < 90, 5.0, math.nan)
    for ranges, turn in ((forward, math.tau), (np.full(360, 5.0), 0)):
        asked = commands(ranges)
        assert not any(map(any, asked[: int(PATIENCE)]))
        first_creep = next(step for step, command in enumerate(asked) if command.speed)
        turned = sum(command.turn_rate for command in asked[:first_creep])
        assert turned == pytest.approx(turn, abs=0.5)


@pytest.mark.parametrize("reading", [math.nan, 0.0, -math.inf, 0.2])
def test_a_robot_that_is_blind_or_boxed_in_stands_still(reading):
    assert set(commands(np.full(360, reading))) == {Velocity()}


def test_it_does_not_creep_where_the_sensors_do_not_look():
    blind_ahead = np.full(360, 5.0)
    blind_ahead[150:210] = math.nan
    for ranges in (blind_ahead, np.full(8, 5.0)):
        assert not any(command.speed for command in commands(ranges))


def test_a_second_lidar_stops_it_too():
    low = np.where(np.arange(360) == 180, 0.4, math.nan)
    assert not any(command.speed for command in commands(np.full(360, 5.0), low))


def test_it_gives_up_in_the_end():
    *_, before, after = commands(np.full(360, 5.0), steps=12, time_limit=10)
    assert before.speed and after == Velocity()


def test_bad_input_is_refused():
    localizer = Localizer(office())
    with pytest.raises(HpomdpError, match="with a map"):
        Search(open_localizer(shipped("murphy_corridors.yaml")), RADIUS)
    for radius in (0, math.nan, "wide"):
        with pytest.raises(HpomdpError, match="robot_radius"):
            Search(localizer, radius)
    for arguments in ((math.nan, (0, 0, 0), None), (0, (0, 0), None), (0, (0, 0, 0), "scan")):
        with pytest.raises(HpomdpError):
            Search(localizer, RADIUS).command(*arguments)

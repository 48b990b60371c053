import math
from dataclasses import replace

import numpy as np
import pytest

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.robot.search import PATIENCE, TIME_LIMIT, Search, Velocity
from hpomdp_localizer.sim.example import OFFICE
from hpomdp_localizer.sim.simulator import Lidar, Simulator

RADIUS = 0.25


@pytest.fixture(scope="module")
def office():
    return OFFICE.draw()


def commands(ranges, steps=30):
    """What a search asks of a robot that turns as told and always sees `ranges`."""
    scan = Scan(ranges, -math.pi, math.tau / len(ranges), 0.1, 10.0)
    search, yaw, asked = Search(RADIUS), 0.0, []
    for time in range(steps):
        asked.append(search.step(time, Pose(yaw=yaw), [scan]))
        yaw += asked[-1].turn_rate
    return asked


@pytest.mark.parametrize(
    ("seed", "lidar"),
    [
        (0, Lidar()),
        (1, Lidar(beams=180, field_of_view=math.pi, mount=Pose(0.15, 0, 0))),
        (2, Lidar(mount=Pose(-0.1, 0.05, 2.0), upside_down=True)),
    ],
)
def test_the_search_gets_about_and_touches_nothing(office, seed, lidar):
    robot, search = Simulator(office, seed=seed, lidar=lidar, period=0.2), Search(RADIUS)
    now, path = robot.frame(), []
    while now.time < 150:
        now = robot.step(*search.step(now.time, now.odometry, [now.scan]))
        path.append(now.pose[:2])
    assert min(robot.terrain.clearance(*point) for point in path) > RADIUS
    assert np.hypot(*np.diff(path, axis=0).T).sum() > 8


def test_it_waits_then_looks_round_then_creeps():
    asked = commands(np.full(360, 5.0))
    assert not any(map(any, asked[: int(PATIENCE)]))
    first_creep = next(step for step, command in enumerate(asked) if command.speed)
    assert sum(command.turn_rate for command in asked[:first_creep]) >= math.tau


@pytest.mark.parametrize("reading", [math.nan, 0.0, -math.inf, 0.2])
def test_a_robot_that_is_blind_or_boxed_in_stands_still(reading):
    assert set(commands(np.full(360, reading))) == {Velocity()}


def test_it_does_not_creep_where_the_sensors_do_not_look():
    blind_ahead = np.full(360, 5.0)
    blind_ahead[150:210] = math.nan
    for ranges in (blind_ahead, np.full(8, 5.0)):
        assert not any(command.speed for command in commands(ranges))


def test_a_second_lidar_stops_it_too():
    clear = Scan(np.full(360, 5.0), -math.pi, math.tau / 360, 0.1, 10.0)
    low = replace(clear, ranges=[0.2], angle_min=0.0, mount=Pose(0.2, 0, 0))
    search = Search(RADIUS)
    assert not any(search.step(t, Pose(yaw=t), [clear, low]).speed for t in range(30))


def test_it_gives_up_in_the_end():
    *_, before, after = commands(np.full(360, 5.0), steps=int(TIME_LIMIT) + 2)
    assert before.speed and after == Velocity()

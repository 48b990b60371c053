"""Simulated drives to learn from, and how a model then does on others."""

import math

import numpy as np
from scipy.spatial import KDTree
from support.bags import as_frame, write_bag

from hpomdp_localizer import Localizer
from hpomdp_localizer.files.archive import load_archive
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.sim.example import OFFICE
from hpomdp_localizer.sim.plan import Box, Plan, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels

OFFICE_MAP = shipped("office/map.yaml")
WIFI = Wiring(reading_topics={"wifi": "wifi"})
RING = (4, 11), (18, 11), (18, 5), (24, 5), (2, 5), (4, 5)  # along all the office's corridors


def office_with_moved_wall(metres):
    """The south corridor's north wall, from x = 5 to 17, stands that far north of the map's."""
    old, new = wall(5, 6, 17, 6, 9.8), wall(5, 6 + metres, 17, 6 + metres, 9.8)
    return Plan((*(box for box in OFFICE.boxes if box not in old), *new)).draw()


PARTITION = wall(19, 8, 22.5, 8)
ANNEX = *wall(26, 2, 31, 2), *wall(31, 2, 31, 8), *wall(26, 8, 31, 8)  # beyond the map's edge
TROLLEY = Box(10, 4.1, 11.2, 4.7)


def rebuilt_office(day):
    """With a PARTITION, a door to an ANNEX, a TROLLEY that stays, and stock that changes daily."""
    east, rng = wall(26, 0, 26, 16), np.random.default_rng(day)
    slots = [(19.2 + 0.9 * at + rng.uniform(0, 0.1), 6.2) for at in range(4) if rng.random() < 0.6]
    stock = [Box(x, y, x + 0.8, y + rng.uniform(0.6, 0.9)) for x, y in slots]
    kept = [box for box in OFFICE.boxes if box not in east]
    return Plan((*kept, *wall(26, 0, 26, 16, 5), *PARTITION, *ANNEX, TROLLEY, *stock)).draw()


def visit(path, day, **options):
    """A bag of 45 m through `rebuilt_office`, among people."""
    robot = robot_in(rebuilt_office(day), (7, 5.2, 0), seed=day, people=3, **options)
    robot.time = 86_400.0 * day
    stops = (28, 5), (29.5, 6.5), (29, 3.5), (24.2, 5), (23.5, 7.3), (23.6, 10), (20.5, 9.2)
    return write_bag(path, [snapshot for stop in stops for snapshot in robot.go_to(*stop)])


def surface_points(grid):
    """(n, 2) the occupied pixels in the map frame."""
    return grid.to_map(np.argwhere(grid.occupied)[:, ::-1] + 0.5)


def metres_from(points, others):
    """From each of `points` to the nearest of `others`."""
    return KDTree(others).query(points)[0]


def middle_lines(boxes):
    """(n, 2) points along walls."""
    ends = [
        ((a, (b + d) / 2), (c, (b + d) / 2))
        if c - a > d - b
        else (((a + c) / 2, b), ((a + c) / 2, d))
        for a, b, c, d, _ in boxes
    ]
    return np.concatenate([np.linspace(*pair, 50)[4:-4] for pair in ends])


def robot_in(world, pose=(4, 5, 0), **options):
    return Simulator(world, pose, **{"lidar": Lidar(beams=90), "period": 0.4, **options})


def laps(robot, count=1):
    """Snapshots of rounds of 76 m."""
    for point in RING * count:
        yield from robot.go_to(*point)


def short_bag(path, seed=0, **options):
    """14 m along the office's south corridor, with odometry that overstates by a tenth."""
    robot = robot_in(office_with_moved_wall(0), seed=seed, wheels=Wheels(scale=1.1), **options)
    return write_bag(path, robot.go_to(18, 5))


def assert_same_model(one, other, rounding=0.0):
    """Of two model files. The motion models may differ by the share `rounding`."""
    (_, header, arrays), (_, other_header, other_arrays) = load_archive(one), load_archive(other)
    motions = ([*each.pop("motion").values()] for each in (header, other_header))
    np.testing.assert_allclose(*motions, rtol=rounding)
    assert header == other_header
    np.testing.assert_equal(arrays, other_arrays)


def with_wifi(robot, snapshots):
    """As frames, with signal strengths on the topic `wifi`."""
    return [as_frame(snapshot, readings={"wifi": robot.fingerprint()}) for snapshot in snapshots]


def error_along_moved_wall(model, world, **options):
    """The mean error in metres of tracking a robot that drives past the wall."""
    robot, localizer = robot_in(world, seed=7, **options), Localizer(model)
    localizer.reset(robot.pose)
    errors = [
        math.dist(localizer.update(snapshot.odometry, snapshot.scan).pose[:2], snapshot.pose[:2])
        for snapshot in robot.go_to(17, 5)
    ]
    return np.mean(errors)


def share_of_places_right(model, robot, snapshots):
    """For a robot that wakes with nothing but odometry and signal strengths."""
    localizer, right = Localizer(model), []
    for snapshot in snapshots:
        estimate = localizer.update(snapshot.odometry, None, {"wifi": robot.fingerprint()})
        right.append(estimate.place == localizer.place_at(*snapshot.pose[:2]))
    return np.mean(right)

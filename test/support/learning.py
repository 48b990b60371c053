"""Simulated drives to learn from, and how a model then does on others."""

import math

import numpy as np
from support.bags import as_frame, write_bag

from hpomdp_localizer import Localizer
from hpomdp_localizer.files.archive import load_archive
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.sim.example import OFFICE
from hpomdp_localizer.sim.plan import Plan, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels

OFFICE_MAP = shipped("office/map.yaml")
WIFI = Wiring(reading_topics={"wifi": "wifi"})
RING = (4, 11), (18, 11), (18, 5), (24, 5), (2, 5), (4, 5)  # along all the office's corridors


def office_with_moved_wall(metres):
    """The south corridor's north wall, from x = 5 to 17, stands that far north of the map's."""
    old, new = wall(5, 6, 17, 6, 9.8), wall(5, 6 + metres, 17, 6 + metres, 9.8)
    return Plan((*(box for box in OFFICE.boxes if box not in old), *new)).draw()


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


def assert_same_model(one, other):
    """Of two model files."""
    (_, header, arrays), (_, other_header, other_arrays) = load_archive(one), load_archive(other)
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

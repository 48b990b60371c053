"""Small buildings, each with one difficulty, and a way to drive a localiser through them."""

import math
from dataclasses import replace
from functools import cache

from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.building import Building, Link, Stop
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.robot.localizer import Localizer
from hpomdp_localizer.robot.update_policy import UpdatePolicy
from hpomdp_localizer.sim.example import example_building
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Simulator

LIFT = Pose(1.0, 1.0, 0.0)


def building_of(*boxes):
    return building_from_map(Plan(boxes).draw())


@cache
def office():
    return GridModel(example_building())


@cache
def two_rooms():
    """5 x 3 m, with a door in the wall between."""
    boxes = *enclosure(5, 3), *wall(2, 0, 2, 3, 1.0), Box(4.2, 2.2, 5, 3), Box(0, 2.5, 0.6, 3)
    return GridModel(building_of(*boxes))


@cache
def twin_corridors(apart):
    """Two corridors, alike to the pixel, with a solid block between them."""

    def corridor(y):
        niches = Box(3, y, 4, y + 0.5), Box(7, y + 1.6, 7.6, y + 2), Box(11, y, 11.4, y + 0.7)
        return Box(0, y, 0.6, y + 0.8), *niches

    between = Box(0, 1.95, 16, apart + 0.05)
    edges = Box(0, -0.3, 16, 0), Box(0, apart + 2, 16, apart + 2.3)
    return GridModel(
        building_of(*enclosure(16, apart + 2), between, *edges, *corridor(0), *corridor(apart))
    )


@cache
def bare_corridor():
    """30 m long, with something to see at each end."""
    return GridModel(building_of(*enclosure(30, 2), Box(2, 0, 2.5, 0.4), Box(27, 1.6, 28, 2)))


@cache
def identical_floors(ride=LIFT):
    """`two_rooms` twice, with a lift in the smaller room. It arrives upstairs at `ride`."""
    ground = two_rooms().building.floors[0]
    floors = ground, replace(ground, name="first", elevation=3.0)
    lift = Link("lift", "lift", (Stop(0, LIFT), Stop(1, ride)), radius=0.7)
    return GridModel(Building(floors, (lift,)))


def follow(localizer, snapshots):
    """Each snapshot with the localiser's estimate at it."""
    return [(shot, localizer.update(shot.odometry, shot.scan)) for shot in snapshots]


def parked(simulator, scans):
    return (simulator.step(0, 0) for _ in range(scans))


def started(simulator, model=None, **options):
    """A localiser that has been told where the robot is."""
    localizer = Localizer(model or office(), **options)
    localizer.reset(simulator.pose)
    return localizer


def robot(pose=None, **options):
    """In the office."""
    return Simulator(office().building, pose, **{"period": 0.2, **options})


def with_ranges(shot, ranges):
    return shot._replace(scan=replace(shot.scan, ranges=ranges))


def assert_tracked(run, within=0.1):
    """Localized and right at every scan."""
    assert run
    assert [at for at, (_, estimate) in enumerate(run) if not estimate.localized] == []
    assert max(metres_off(*pair) for pair in run) < within


def assert_never_sure_and_wrong(run, within=0.3):
    wrong = [metres_off(*pair) > within or radians_off(*pair) > 0.25 for pair in run]
    assert [at for at, (_, estimate) in enumerate(run) if estimate.localized and wrong[at]] == []


def steps_of(model, snapshots):
    policy = UpdatePolicy(model)
    ticks = (policy.tick(shot.odometry, (shot.scan,), {}) for shot in snapshots)
    return [tick.step for tick in ticks if tick.step]


def metres_off(shot, estimate):
    return math.dist(shot.pose[:2], estimate.pose[:2])


def radians_off(shot, estimate):
    return abs(wrap(shot.pose.yaw - estimate.pose.yaw))

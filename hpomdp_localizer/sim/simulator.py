"""A robot in a building, with its true pose and what its sensors report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Building, Link
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.sim.changes import Mirror, reflected
from hpomdp_localizer.sim.people import Crowd
from hpomdp_localizer.sim.sensors import Lidar, Radio, Wheels
from hpomdp_localizer.sim.terrain import ROBOT_RADIUS, Terrain, terrain_of

__all__ = ["Lidar", "Simulator", "Snapshot", "Wheels"]

_SPEED, _TURN_RATE = 0.5, 1.0  # metres and radians a second, when the robot drives itself
_LOOK_AHEAD, _ARRIVED = 0.35, 0.05  # metres
_STRAIGHT_ENOUGH = 0.5  # radians; with its aim further aside, the robot turns on the spot
_CARRIED = 10.0  # metres at least, where the floor allows
_RIDE = 10.0  # seconds


class Snapshot(NamedTuple):
    """What the robot reports, and the truth, at the time of a scan's first beam."""

    time: float  # seconds since the start
    odometry: Pose
    scan: Scan
    pose: Pose  # true, in the map frame
    floor: int  # true; its position in `Building.floors`


class Simulator:
    """One robot. The same seed gives the same drive, whichever sensors are read on the way."""

    def __init__(
        self,
        world: Building | OccupancyMap,
        pose: Sequence[float] | None = None,
        *,
        floor: int = 0,
        seed: int = 0,
        lidar: Lidar = Lidar(),  # noqa: B008
        wheels: Wheels = Wheels(),  # noqa: B008
        people: int = 0,
        period: float = 0.1,
        mirrors: Sequence[Mirror] = (),
    ) -> None:
        """Start at `pose`, or at a random one. Each step takes `period` seconds."""
        self._maps = [f.map for f in world.floors] if isinstance(world, Building) else [world]
        self._links = world.links if isinstance(world, Building) else ()
        streams = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(4))
        self._choices, self._slip, self._noise, walkers = streams
        self._crowd = Crowd(people, walkers)
        self.lidar, self.wheels, self.period, self.mirrors = lidar, wheels, period, mirrors
        self.time, self.odometry, self.floor = 0.0, Pose(), floor
        self.carry(self._random_pose(self.terrain.open_points) if pose is None else pose)

    @property
    def terrain(self) -> Terrain:
        """The floor that the robot is on."""
        return terrain_of(self._maps[self.floor])

    @property
    def people(self) -> Floats:
        """(people, 2) where they stand, in the map frame."""
        return self._crowd.positions.copy()

    def scan(self, lidar: Lidar | None = None) -> Scan:
        """The reading that the robot's lidar, or another one that it carries, has just finished."""
        lidar = lidar or self.lidar
        if not 0 <= lidar.duration <= self.period:
            raise HpomdpError(f"a simulated scan takes 0 to {self.period} s, not {lidar.duration}")
        first = self._earlier(self.pose, self._driven, lidar.duration)
        scan = lidar.measure(first, self.pose, self._ranges_from, self._noise)
        return replace(scan, scan_time=self.period)

    def fingerprint(self) -> Floats:
        """(access points,) signal strengths in dBm."""
        return self._radio.measure(self.pose, self.floor, self._noise)

    def frame(self) -> Snapshot:
        """A fresh scan. It ends now and, as a driver stamps it, dates from its first beam."""
        scan, seconds = self.scan(), self.lidar.duration
        odometry = self._earlier(self.odometry, self._reported, seconds)
        pose = self._earlier(self.pose, self._driven, seconds)
        return Snapshot(self.time - seconds, odometry, scan, pose, self.floor)

    def step(self, speed: float, turn_rate: float, sideways: float = 0.0) -> Snapshot:
        """Drive for one period, in metres and radians a second. At a wall the robot only turns."""
        half_turn = Pose(yaw=turn_rate * self.period / 2)
        shift = Pose(speed * self.period, sideways * self.period)
        if self._blocked(self.pose.compose(half_turn).compose(shift)):
            shift = Pose()
        self._driven: Pose = half_turn.compose(shift).compose(half_turn)
        self._reported: Pose = self.wheels.measure(self._driven, self._slip)
        self.pose: Pose = self.pose.compose(self._driven)
        self.odometry = self.odometry.compose(self._reported)
        self.time += self.period
        self._crowd.walk(self.terrain, np.array(self.pose[:2]), self.period)
        return self.frame()

    def go_to(self, x: float, y: float) -> Iterator[Snapshot]:
        """Plan a route to a point of this floor, and follow it."""
        route = self.terrain.route(np.array(self.pose[:2]), np.array([x, y], float))
        aim = 0
        while math.dist(self.pose[:2], (x, y)) > _ARRIVED:
            while aim < len(route) - 1 and math.dist(self.pose[:2], route[aim]) < _LOOK_AHEAD:
                aim += 1
            speed, turn_rate = self._steer(Pose(*route[aim].tolist()))
            before = self.pose
            snapshot = self.step(speed, turn_rate)
            after = self.pose
            if speed and after[:2] == before[:2]:
                raise HpomdpError(f"the simulated robot is stuck at {before.x:.2f}, {before.y:.2f}")
            yield snapshot
            if self.pose is not after:  # the caller has moved it meanwhile
                return

    def wander(self, metres: float = math.inf) -> Iterator[Snapshot]:
        """Drive from one random spot to the next until `metres` are covered."""
        while metres > 0:
            before = self.pose
            goals = self._points_beyond(2.0, self.terrain.destinations(*before[:2]))
            for snapshot in self.go_to(*self._random_point(goals)):
                metres -= math.dist(before[:2], self.pose[:2])
                before = self.pose
                yield snapshot
                if metres <= 0:
                    return

    def carry(self, pose: Sequence[float] | None = None, floor: int | None = None) -> None:
        """Put the robot down at `pose`, or somewhere far away, with no trace in its odometry."""
        if floor is not None:
            self.floor = floor
        if pose is None:
            pose = self._random_pose(self._points_beyond(_CARRIED, self.terrain.open_points))
        self.pose, self._driven, self._reported = Pose(*map(float, pose)), Pose(), Pose()
        self._crowd.walk(self.terrain, np.array(self.pose[:2]), 0.0)

    def ride(self, floor: int) -> None:
        """Move to `floor` at once, by the lift or the stairs at which the robot stands."""
        link, here, there = self._nearest_link(floor, ("lift", "stairs"))
        if math.dist(self.pose[:2], here[:2]) > link.radius:
            raise HpomdpError(f"the simulated robot is not at {link.name}")
        self.carry(there.compose(here.to(self.pose)), floor)

    def take_lift(self, floor: int) -> Iterator[Snapshot]:
        """Drive into the nearest lift that serves `floor`, and stand still while it goes there."""
        _, here, _ = self._nearest_link(floor, ("lift",))
        yield from self.go_to(here.x, here.y)
        half = max(round(_RIDE / 2 / self.period), 1)
        yield from (self.step(0, 0) for _ in range(half))
        self.ride(floor)
        yield from (self.step(0, 0) for _ in range(half))

    @cached_property
    def _radio(self) -> Radio:
        return Radio([terrain_of(occupancy) for occupancy in self._maps])

    def _earlier(self, pose: Pose, last_step: Pose, seconds: float) -> Pose:
        """Where a frame was `seconds` ago, if its last step has taken it to `pose`."""
        if not seconds:
            return pose
        return pose.compose(Pose(*(seconds / self.period * way for way in last_step.inverse())))

    def _ranges_from(self, starts: Floats, bearings: Floats, reach: float) -> Floats:
        mirrors = [mirror for mirror in self.mirrors if mirror.floor == self.floor]
        walls = reflected(self.terrain, mirrors, starts, bearings, reach)
        return np.minimum(walls, self._crowd.ranges(starts, bearings))

    def _steer(self, aim: Pose) -> tuple[float, float]:
        """The speed and turn rate that head for a point, and do not overshoot it."""
        ahead, left, _ = self.pose.to(aim)
        bearing = math.atan2(left, ahead)
        turn_rate = min(max(bearing / max(self.period, 0.3), -_TURN_RATE), _TURN_RATE)
        if abs(bearing) > _STRAIGHT_ENOUGH:
            return 0.0, turn_rate
        return min(_SPEED, ahead / self.period), turn_rate

    def _blocked(self, target: Pose) -> bool:
        """Whether the way to `target` comes too near to something. Backing away is allowed."""
        terrain = self.terrain
        least = min(terrain.clearance(*self.pose[:2]), ROBOT_RADIUS)
        checks = int(math.dist(self.pose[:2], target[:2]) / ROBOT_RADIUS) + 2
        way = np.linspace(self.pose[:2], target[:2], checks)[1:].tolist()
        return any(terrain.clearance(x, y) < least for x, y in way)

    def _points_beyond(self, metres: float, points: Floats) -> Floats:
        distances = np.hypot(*(points - self.pose[:2]).T)
        return points[distances >= min(metres, 0.9 * distances.max())]

    def _random_point(self, points: Floats) -> tuple[float, float]:
        x, y = points[self._choices.choice(len(points))].tolist()
        return x, y

    def _random_pose(self, points: Floats) -> Pose:
        return Pose(*self._random_point(points), self._choices.uniform(-math.pi, math.pi))

    def _nearest_link(self, floor: int, kinds: Sequence[str]) -> tuple[Link, Pose, Pose]:
        """A link from this floor to `floor`, with its stops on the two."""
        ways = [
            (link, stops[self.floor], stops[floor])
            for link in self._links
            if link.kind in kinds and {self.floor, floor} <= (stops := dict(link.stops)).keys()
        ]
        if not ways:
            raise HpomdpError(f"no {' or '.join(kinds)} from floor {self.floor} to floor {floor}")
        return min(ways, key=lambda way: math.dist(self.pose[:2], way[1][:2]))

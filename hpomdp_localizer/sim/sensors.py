"""The simulated robot's sensors, and their errors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.sim.terrain import Terrain

# From each beam's start and bearing in the map frame, and a reach: the metres to what it meets.
RangesFrom = Callable[[Floats, Floats, float], Floats]


@dataclass(frozen=True)
class Wheels:
    """Wheel odometry."""

    scale: float = 1.0  # reported over true distance
    veer: float = 0.0  # radians that the reported heading gains in each true metre
    noise: float = 0.02  # standard deviation, in metres and radians, after one metre or radian

    def measure(self, motion: Pose, random: np.random.Generator) -> Pose:
        """The step that odometry reports for a true step."""
        distance = math.hypot(motion.x, motion.y)
        spread = self.noise * np.sqrt([distance, distance / 4, distance + abs(motion.yaw)])
        forward, sideways, turn = random.normal(0, spread).tolist()
        return Pose(
            self.scale * motion.x + forward,
            self.scale * motion.y + sideways,
            motion.yaw + self.veer * distance + turn,
        )


@dataclass(frozen=True)
class Lidar:
    """A planar range sensor whose beams are spread evenly about its x axis."""

    beams: int = 360
    field_of_view: float = math.tau  # radians
    range_max: float = 12.0  # metres
    noise: float = 0.01  # standard deviation in metres
    mount: Pose = Pose()  # the sensor's frame in the robot's
    upside_down: bool = False
    range_min: float = 0.05
    duration: float = 0.0  # seconds from its first beam to its last
    backwards: bool = False  # its driver fills the ranges against the order of time

    def measure(
        self, first: Pose, last: Pose, ranges_from: RangesFrom, random: np.random.Generator
    ) -> Scan:
        """The scan of a robot that is truly at `first` for its first beam, and `last` for its last.

        A beam that meets nothing reads inf.
        """
        increment = self.field_of_view / self.beams
        angles = (np.arange(self.beams) - (self.beams - 1) / 2) * increment
        start, end = first.compose(self.mount), last.compose(self.mount)
        shares = np.linspace(0, 1, self.beams)[:: -1 if self.backwards else 1, None]
        poses = start + shares * (end.x - start.x, end.y - start.y, wrap(end.yaw - start.yaw))
        bearings = poses[:, 2] + (-angles if self.upside_down else angles)
        ranges = ranges_from(poses[:, :2], bearings, self.range_max)
        ranges += random.normal(0, self.noise, self.beams)
        ranges[ranges > self.range_max] = np.inf
        return Scan(
            ranges=ranges,
            angle_min=float(angles[0]),
            angle_increment=increment,
            range_min=self.range_min,
            range_max=self.range_max,
            mount=self.mount,
            upside_down=self.upside_down,
            time_increment=self.duration / max(self.beams - 1, 1),
        )


class Radio:
    """Signal strengths of fixed access points, as Wi-Fi gives them. No map predicts these."""

    PER_FLOOR = 8
    _AT_ONE_METRE, _PER_DECADE, _PER_STOREY = -35.0, -30.0, -15.0  # dBm, dB, dB
    _SHADOWING, _NOISE = 4.0, 2.0  # standard deviations in dB

    def __init__(self, terrains: Sequence[Terrain]) -> None:
        installer = np.random.default_rng(0)  # every drive meets the same access points
        spots = [installer.choice(terrain.open_points, self.PER_FLOOR) for terrain in terrains]
        self._positions = np.concatenate(spots)
        self._floors = np.repeat(np.arange(len(terrains)), self.PER_FLOOR)
        # Shadows are a few plane waves for each access point, some metres long.
        self._waves = installer.normal(0, 0.6, (len(self._positions), 8, 2))
        self._phases = installer.uniform(0, math.tau, self._waves.shape[:2])

    def measure(self, robot: Pose, floor: int, random: np.random.Generator) -> Floats:
        """(floors * PER_FLOOR,) dBm."""
        distances = np.hypot(*(self._positions - robot[:2]).T)
        waves = np.cos(self._waves @ robot[:2] + self._phases)
        return (
            self._AT_ONE_METRE
            + self._PER_DECADE * np.log10(np.maximum(distances, 1))
            + self._PER_STOREY * np.abs(self._floors - floor)
            + self._SHADOWING * waves.sum(axis=1) / math.sqrt(waves.shape[1] / 2)
            + random.normal(0, self._NOISE, len(distances))
        )

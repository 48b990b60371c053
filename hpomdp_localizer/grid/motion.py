"""How odometry relates to true motion: the one transition kernel, tied over all cells."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from hpomdp_localizer.geometry import Pose

# Odometry's errors have long tails: most steps have the usual noise, some have far more, and a
# few are reported forwards though driven backwards.
MISHAP_PROBABILITY = 0.05
MISHAP_NOISE = 3.0  # times the usual deviation
REVERSAL_PROBABILITY = 0.005


class Motion(NamedTuple):
    """What odometry reports between two steps."""

    change: Pose  # the new pose, seen from the old
    travelled: float  # metres along the way
    turned: float  # radians, left and right added up


class Move(NamedTuple):
    """The true motion to expect, seen from the old pose."""

    x: float
    y: float
    yaw: float
    position_deviation: float  # metres, the same in every direction
    heading_deviation: float  # radians


@dataclass(frozen=True)
class MotionModel:
    """A robot's odometry. Variances grow with the way driven, whatever the scan rate."""

    scale: float = 1.0  # reported over true distance
    veer: float = 0.0  # radians of false left turn for each true metre forwards
    position_per_metre: float = 0.06  # deviation in metres, after driving 1 m
    position_per_radian: float = 0.06  # deviation in metres, after turning 1 rad
    heading_per_metre: float = 0.05  # deviation in radians, after driving 1 m
    heading_per_radian: float = 0.08  # deviation in radians, after turning 1 rad

    def expect(self, motion: Motion) -> Move:
        """Correct `motion` for scale and veer, and say how far off it may still be."""
        (x, y, yaw), travelled, turned = motion
        x, y, travelled = x / self.scale, y / self.scale, travelled / self.scale
        false_turn = self.veer * x
        cos, sin = math.cos(false_turn / 2), math.sin(false_turn / 2)
        position = self.position_per_metre**2 * travelled + self.position_per_radian**2 * turned
        heading = self.heading_per_metre**2 * travelled + self.heading_per_radian**2 * turned
        x, y = cos * x + sin * y, cos * y - sin * x
        return Move(x, y, yaw - false_turn, math.sqrt(position), math.sqrt(heading))

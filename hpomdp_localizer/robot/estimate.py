"""What a localiser says of the robot."""

from __future__ import annotations

from typing import Literal, NamedTuple

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose

Status = Literal[
    "tracking",
    "coasting",
    "searching",
    "ambiguous",
    "ambiguous_floor",
    "bad_odometry",
    "frozen_lidar",
    "reversed_mount",
]


class Hypothesis(NamedTuple):
    """One mode of the belief."""

    pose: Pose  # the robot in the floor's map frame
    covariance: Floats  # (3, 3) of x, y and yaw
    place: str  # a path, such as "ground/corridor_188"
    probability: float


class Estimate(NamedTuple):
    """The leading hypothesis, and whether a robot may drive on it."""

    pose: Pose  # the robot in the floor's map frame
    covariance: Floats  # (3, 3) of x, y and yaw
    place: str  # a path, such as "ground/corridor_188"
    confidence: float  # the probability that `pose` is right
    localized: bool  # one pose holds the belief, and the readings fit there
    status: Status  # why it is, or is not, localized

    @property
    def floor(self) -> str:
        """The top level of `place`."""
        return self.place.partition("/")[0]

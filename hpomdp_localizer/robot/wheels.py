"""What the scans show of the wheel odometry while the robot drives: its noise and its direction."""

from __future__ import annotations

import math

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.least_squares import Triple
from hpomdp_localizer.grid.motion import Motion, MotionModel

LEAST_NOISE = 0.003  # metres or radians: the deviation of wheels that report no motion
MEMORY = 30  # legs over which estimates are averaged
PRIOR_LEGS = 2  # that the motion model's own values count for
SHORTEST_LEG = 0.1  # metres or radians, of a leg that says anything
_OUTLIER = 9.0  # times the present variance: the most that one leg's squared error counts for


class WheelMonitor:
    """Scales a motion model's variances by online EM, one leg between keyframes at a time."""

    def __init__(self, model: MotionModel):
        self._model = model
        self._scales = [1.0, 1.0, 1.0]  # ahead, aside and in heading
        self._legs = PRIOR_LEGS
        # Recent metres driven, each at the angle from the wheels' direction to that of the scans.
        self._direction = complex(PRIOR_LEGS * 0.35)

    @property
    def misaligned(self) -> bool:
        """Whether the scans have lately moved over 60 degrees off the way that the wheels went."""
        return self._direction.real < abs(self._direction) / 2

    def expect(self, reported: Pose) -> tuple[Triple, Triple]:
        """The true motion to expect from `reported`, and its variances ahead, aside and in yaw."""
        mean, position, heading = self._nominal(reported)
        (ahead, aside, turning), least = self._scales, LEAST_NOISE**2
        return mean, (ahead * position + least, aside * position + least, turning * heading + least)

    def learn(self, reported: Pose, pose: Triple, covariance: Floats) -> None:
        """Take in a leg, with its posterior. Along what the scans left open, nothing changes."""
        if math.hypot(*reported) < SHORTEST_LEG:
            return
        mean, position, heading = self._nominal(reported)
        self._legs = min(self._legs + 1, MEMORY)
        for axis, nominal in enumerate((position, position, heading)):
            scale = self._scales[axis]
            seen = ((pose[axis] - mean[axis]) ** 2 + covariance.item(axis, axis)) / nominal
            self._scales[axis] += (min(seen, _OUTLIER * min(scale, 3)) - scale) / self._legs
        product = complex(*pose[:2]) * complex(reported.x, -reported.y)
        if math.hypot(reported.x, reported.y) >= SHORTEST_LEG and abs(product) >= SHORTEST_LEG**2:
            self._direction += product / math.sqrt(abs(product)) - self._direction / MEMORY

    def _nominal(self, reported: Pose) -> tuple[Triple, float, float]:
        motion = Motion(reported, math.hypot(reported.x, reported.y), abs(reported.yaw))
        x, y, yaw, position, heading = self._model.expect(motion)
        return (x, y, yaw), position**2 + 1e-12, heading**2 + 1e-12

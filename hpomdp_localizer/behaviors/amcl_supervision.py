"""When to tell another localiser, such as AMCL, where the robot is."""

from __future__ import annotations

import math

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.estimate import Estimate

MAX_DISTANCE = 0.5  # metres, and
MAX_ANGLE = math.radians(20)  # heading: within these the other localiser converges by itself
PATIENCE = 1.0  # seconds that it must stay wrong
COOL_DOWN = 3.0  # seconds that it gets to act on a correction
SILENCE = 3.0  # seconds after which its last word no longer counts: it may have been restarted


class AmclSupervisor:
    """Compares our estimates with another localiser's. Times are the scans' stamps, in seconds."""

    def __init__(self) -> None:
        self._theirs: Pose | None = None
        self._now = self._heard = -math.inf
        self._due: float | None = None

    def hear(self, correction: Pose) -> None:
        """Note where the other localiser puts the odometry frame in the map frame."""
        self._theirs, self._heard = correction, self._now

    def should_correct(self, time: float, estimate: Estimate, odometry: Pose) -> bool:
        """Whether to send it `estimate`, made when the robot was at `odometry`."""
        if time < self._now:
            self._due, self._heard = None, time
        self._now = time
        if not estimate.localized or self._agrees(estimate.pose, odometry):
            self._due = None
            return False
        if self._due is None:
            self._due = time + PATIENCE
        if time < self._due:
            return False
        self._due = time + COOL_DOWN
        return True

    def _agrees(self, pose: Pose, odometry: Pose) -> bool:
        if self._theirs is None or self._now - self._heard > SILENCE:
            return False
        error = pose.to(self._theirs.compose(odometry))
        return math.hypot(error.x, error.y) <= MAX_DISTANCE and abs(error.yaw) <= MAX_ANGLE

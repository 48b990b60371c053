"""What the robot reported at one moment, aligned and ready for a localiser."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.pose_cue import PoseCue
from hpomdp_localizer.robot.scan import Scan

SECOND = 10**9  # stamps are whole nanoseconds, which a float of seconds cannot hold

Reading = Floats | str  # a vector or a symbol


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """One input to a localiser."""

    nanoseconds: int
    odometry: Pose | None  # the base in the odometry frame; None says nothing about motion
    scans: tuple[Scan, ...] = ()  # each with its mount as seen from `odometry`
    readings: Mapping[str, Reading] = field(default_factory=dict)  # by the sensor's name
    action: str | None = None  # a named action that the robot has just finished
    cue: Mapping[str, float] | None = None  # likelihoods of named places or floors
    restarted: bool = False  # the odometry jumped since the last frame: that was no motion
    floor: str | None = None  # what a lift says that the floor is
    pose_cue: PoseCue | None = None

    @property
    def stamp(self) -> float:
        """The time in seconds."""
        return self.nanoseconds / SECOND

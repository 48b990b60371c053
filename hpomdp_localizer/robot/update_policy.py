"""Deciding which scans are filter steps, and how much new evidence each holds.

Evidence grows with what the robot sees anew, not with the scan rate: a scan from where the last
was taken repeats its errors, and counting both would make the filter sure and wrong.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.geometry import Pose, checked_pose
from hpomdp_localizer.grid.least_squares import Triple, deviation
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion import Move
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.view import BEARING, NO_RAYS, RANGE, Rays
from hpomdp_localizer.robot.calibration import Calibrator
from hpomdp_localizer.robot.estimate import Status
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.integrity import SURE
from hpomdp_localizer.robot.novelty import Novelty
from hpomdp_localizer.robot.odometry import Displacement, Odometer
from hpomdp_localizer.robot.pose_cue import CueHistory, Fix, PoseCue
from hpomdp_localizer.robot.rays import listed
from hpomdp_localizer.robot.scan import Scan

STEP = 0.35  # metres or radians between steps
SECTORS = 64
FARTHER = 0.5  # metres by which a ray must outreach all before it in its direction to be new
REVEALED_SHARE = 0.2  # of a view that must be new to be a step without motion
WAIT_SCANS = 100  # a robot that goes on standing may have been taken on another ride
_STILL = 1e-3  # metres plus radians: a change of odometry under this is no motion
# Odometry that goes a long way without leaving a small reach is trembling, in the same units.
_TREMBLE_REACH, _TREMBLE_WAY = 0.03, 0.09


class Tick(NamedTuple):
    """What one scan, or one cue, amounts to."""

    step: Step | None  # the filter step that it completes, if any
    displacement: Displacement  # since the step before
    rays: Rays
    fault: Status | None = None
    floor: int | None = None  # what a lift says that it is
    fix: Fix | None = None

    @property
    def is_cue(self) -> bool:
        """Whether it is a word from outside, with no scan or odometry."""
        return self.displacement is IDLE.displacement


IDLE = Tick(None, Displacement(), NO_RAYS)


class _Stillness:
    """Tells a robot that stands from one that moves, though its odometry may tremble."""

    def __init__(self) -> None:
        self._offset = Pose()  # from where the odometry came within its present reach
        self._way = 0.0  # how far it has gone since

    def holds_after(self, change: Pose) -> bool:
        size = _size(change)
        if size < _STILL:
            return True
        self._offset, self._way = self._offset.compose(change), self._way + size
        if _size(self._offset) > _TREMBLE_REACH:
            self._offset, self._way = Pose(), 0.0
        return self._way > _TREMBLE_WAY


def _size(change: Pose) -> float:
    return math.hypot(change.x, change.y) + abs(change.yaw)


class UpdatePolicy:
    """Turns odometry poses, scans and readings, at any rate, into ticks."""

    def __init__(self, model: GridModel, odometer: Odometer | None = None):
        self.odometer = odometer or Odometer(model.motion)
        self._model, self._at_step = model, self.odometer.pose
        self._calibrator = Calibrator(model.calibrations) if model.calibrations else None
        self._lifts = bool(model.building.links)
        self._stillness = _Stillness()
        self._standing = 0  # calls since the robot last moved
        self._carried = 0.0  # the greatest odds of it since the last step
        self._readings: dict[str, Floats] = {}  # the latest of each sensor, held for the next step
        self._heard: set[str] = set()
        self._due = False
        self._forget()

    def restart(self) -> None:
        """The next odometry pose says nothing of motion."""
        self.odometer.restart()
        if self._calibrator:
            self._calibrator.history.clear()

    def refresh(self) -> None:
        """Make the next scan a step, even if the robot has not moved."""
        self._due = True

    def cue(self, likelihoods: Mapping[str, float]) -> Tick:
        """A cue is a step of its own. It also puts off the next possible lift ride."""
        step = Step(cue=self._model.hierarchy.cue_likelihoods(likelihoods))
        self._standing = min(self._standing, 2)
        return IDLE._replace(step=step)

    def floor(self, name: str) -> Tick:
        """The word of a lift is a step of its own."""
        return IDLE._replace(step=Step(), floor=self._model.building.floor_index(name))

    def pose_cue(self, cue: PoseCue) -> Tick:
        """So is a pose cue, if it says anything new."""
        fix = self._history.fix(cue, self._at_step)
        return IDLE._replace(step=Step(), fix=fix) if fix else IDLE

    def ticks(self, frame: Frame, readings: Mapping[str, Floats]) -> Iterator[Tick]:
        """Take all that a frame holds, with `readings` in place of its own, which are unchecked."""
        if frame.restarted:
            self.restart()
        if frame.cue is not None:
            yield self.cue(frame.cue)
        if frame.floor is not None:
            yield self.floor(frame.floor)
        if frame.pose_cue is not None:
            yield self.pose_cue(frame.pose_cue)
        if frame.odometry is not None or frame.scans:
            odometry = frame.odometry and checked_pose(frame.odometry, "odometry")
            yield self.tick(odometry, listed(frame.scans), readings, frame.stamp)

    def tick(
        self,
        odometry: Pose | None,
        scans: tuple[Scan, ...],
        readings: Mapping[str, Floats],
        seconds: float = 0.0,
    ) -> Tick:
        """Take the scans and readings of one moment. Bad ones raise, and change nothing."""
        odometer = self.odometer
        if self._calibrator:
            scans = self._calibrator.corrected(odometry, scans, seconds)
        rays, displacement, change, carried = odometer.update(odometry, scans, seconds)
        self._readings.update(readings)
        self._carried = max(self._carried, carried)
        broke_off = carried > 1 / SURE  # if the robot was carried, all that it sees is new
        if broke_off:
            self._forget()
        self._history.note(seconds, odometer.pose)
        waited = self._lifts and self._has_waited(change)
        (x, y, yaw), heading = displacement.pose, odometer.pose.yaw
        travelled = math.hypot(x, y)
        moved, in_place = max(travelled, abs(yaw)) >= STEP, travelled < STEP / 4
        revealed = in_place and _revealed(rays, heading, self._longest, False) >= REVEALED_SHARE
        revealed = revealed or broke_off
        unheard = not self._heard.issuperset(self._readings)
        covariance = displacement.covariance
        adrift = odometer.slipping and deviation(covariance) >= STEP  # it may have moved, unseen
        if not (moved or adrift or revealed or unheard or waited or self._due):
            return Tick(None, displacement, rays, odometer.fault)

        if not in_place:
            self._longest[:] = -math.inf
        _revealed(rays, heading, self._longest, True)
        way = max(travelled, STEP / 4) if moved or not in_place else 0.0
        view = self._novelty.view(rays, odometer.pose[:], way) if way or revealed else None
        move = Move(x, y, yaw, deviation(covariance), math.sqrt(covariance[2, 2]))
        motion = move if adrift or travelled + abs(yaw) > _TREMBLE_REACH else None
        step = Step(motion, view, self._readings or None, None, waited, self._carried)
        odometer.commit(self._carried < 1)
        self._heard.update(self._readings)
        self._at_step = odometer.pose
        self._readings, self._carried, self._due = {}, 0.0, False
        return Tick(step, displacement, rays, odometer.fault)

    def _forget(self) -> None:
        self._heard.clear()
        self._novelty, self._history = Novelty(), CueHistory(self._model)
        self._longest = np.full(SECTORS, -math.inf)  # range in each direction, from about here

    def _has_waited(self, change: Triple) -> bool:
        self._standing = self._standing + 1 if self._stillness.holds_after(Pose(*change)) else 0
        return self._standing % WAIT_SCANS == 2


@kernel(fastmath=True)
def _revealed(rays: Rays, yaw: float, longest: Floats, note: bool) -> float:
    """The share of rays that outreach the `longest` in their direction, which may `note` them."""
    new = 0
    for ray in range(len(rays)):
        sector = int((yaw + rays[ray, BEARING]) / math.tau * SECTORS + 2 * SECTORS) % SECTORS
        new += rays[ray, RANGE] > longest[sector] + FARTHER
        if note:
            longest[sector] = max(longest[sector], rays[ray, RANGE])
    return new / max(len(rays), 1)

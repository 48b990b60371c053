"""Pose cues: what a tag, a reflector, UWB or GNSS says of the robot's pose.

A cue is Gaussian round the pose that the robot had at its stamp or, with the probability FALSE,
lies anywhere in the building. Its errors persist, as a misplaced tag's do, so a cue that repeats
the last one counts by how far the robot has driven since.
"""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose, checked_covariance, checked_pose, wrap
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS, LEAF_COVARIANCE
from hpomdp_localizer.grid.least_squares import turned
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.starts import start_near
from hpomdp_localizer.grid.steps import GridBelief
from hpomdp_localizer.robot.tracking import MAP_ERROR, Track

FALSE = 0.1  # the probability that a cue is false
FRESH = 1.0  # metres of driving after which a cue's error is a new one
NO_HEADING = 2.0  # square radians of variance, from which a cue is of the position alone
MEMORY = 1000  # scans: a cue that is older is refused


class PoseCue(NamedTuple):
    """A measurement of the robot's pose in the map frame."""

    pose: Pose
    covariance: ArrayLike  # (3, 3) of x, y and yaw; the yaw's variance may be infinite
    floor: str | None = None  # None: it does not say
    stamp: float | None = None  # seconds, on the frames' clock; None: that of the last scan


class Fix(NamedTuple):
    """A pose cue, as evidence of the pose at the filter's last step."""

    poses: dict[int, Pose]  # in the grid frame of each floor that it may be on
    covariances: dict[int, Floats]  # likewise; (2, 2) if it has no heading
    offset: Pose  # the robot at the cue's stamp, as seen from that step
    weight: float  # the power to which its likelihood is raised
    chance: float  # the density of a cue that lies anywhere

    def ratio(self, track: Track) -> float:
        """p(cue | the track is right) over p(cue | the robot is anywhere)."""
        return float((FALSE + self._if_true(track)) ** self.weight)

    def corrected(self, track: Track) -> Track:
        """Kalman's correction, unless the cue is likelier false than true."""
        if self._if_true(track) < FALSE:
            return track
        innovation, jacobian, noise = self._linearised(track)
        cross = track.covariance @ jacobian.T
        gain = cross @ np.linalg.inv(jacobian @ cross + noise / self.weight)
        kept = np.eye(3) - gain @ jacobian
        x, y, yaw = (track.pose + gain @ innovation).tolist()
        east, north, turn = (kept @ track.unchecked).tolist()
        covariance = kept @ track.covariance
        return Track(track.floor, (x, y, yaw), covariance, (east, north, turn), track.scale)

    def weighed(
        self, model: GridModel, belief: GridBelief, anywhere: GridBelief, missed: float
    ) -> GridBelief:
        """Bayes' rule on a search's belief, which lacks the true leaf at the odds `missed`."""
        values = belief.probabilities * self._leaf_ratios(model, belief.leaves)
        spread = None if belief.spread is None else belief.spread * FALSE**self.weight
        unlisted = missed + (0.0 if belief.spread is None else belief.spread.sum())
        near = self._on_lattice(model, anywhere)
        leaves = np.append(belief.leaves, near.leaves)
        values = np.append(values, near.probabilities * unlisted * (1 - FALSE**self.weight))
        leaves, slots = np.unique(leaves, return_inverse=True)
        total = values.sum() + (0.0 if spread is None else spread.sum())
        probabilities = np.bincount(slots, values, len(leaves)) / total
        return GridBelief(leaves, probabilities, None if spread is None else spread / total)

    def _if_true(self, track: Track) -> float:
        if track.floor not in self.poses:
            return 0.0
        innovation, jacobian, noise = self._linearised(track)
        spread = jacobian @ track.covariance @ jacobian.T + noise
        return (1 - FALSE) * float(_normal(innovation, spread)) / self.chance

    def _linearised(self, track: Track) -> tuple[Floats, Floats, Floats]:
        """The innovation, its Jacobian by the track's pose, and the cue's covariance."""
        noise, expected = self.covariances[track.floor], Pose(*track.pose).compose(self.offset)
        x, y, yaw = np.subtract(self.poses[track.floor], expected)
        jacobian = np.eye(3)
        jacobian[:2, 2] = track.pose[1] - expected.y, expected.x - track.pose[0]
        return np.array([x, y, wrap(yaw)])[: len(noise)], jacobian[: len(noise)], noise

    def _leaf_ratios(self, model: GridModel, leaves: Ints) -> Floats:
        cells, yaws = leaves // HEADINGS, leaves % HEADINGS * HEADING_STEP
        ends = model.lattice.centres(cells) @ [1, 1j] + np.exp(1j * yaws) * complex(
            *self.offset[:2]
        )
        expected = np.column_stack([ends.real, ends.imag, yaws + self.offset.yaw])
        densities = np.zeros(len(leaves))
        for floor, pose in self.poses.items():
            on_it, size = model.lattice.sites[cells, 0] == floor, len(self.covariances[floor])
            off = pose - expected[on_it]
            off[:, 2] = (off[:, 2] + math.pi) % math.tau - math.pi
            densities[on_it] = _normal(
                off[:, :size], self.covariances[floor] + LEAF_COVARIANCE[:size, :size]
            )
        return (FALSE + (1 - FALSE) * densities / self.chance) ** self.weight

    def _on_lattice(self, model: GridModel, anywhere: GridBelief) -> GridBelief:
        """Where the robot was at the last step if the cue is true, with its shape dropped."""
        noise, back = next(iter(self.covariances.values())), self.offset.inverse()
        turning, back = (noise[2, 2], back) if len(noise) == 3 else (math.tau**2, Pose())
        variance = (
            max(noise[0, 0], noise[1, 1]) + min(turning, 0.5) * math.hypot(*self.offset[:2]) ** 2
        )
        poses = {floor: pose.compose(back)[:] for floor, pose in self.poses.items()}
        return start_near(model, anywhere, poses, np.diag([variance, variance, turning]), 1.0)


class CueHistory:
    """Keeps the robot's recent odometry, by which a late cue is dated and a repeated one known."""

    def __init__(self, model: GridModel):
        self._model = model
        self._trail: deque[tuple[float, Pose]] = deque(maxlen=MEMORY)
        self._last: tuple[Pose, Pose, Floats] | None = None  # odometry, pose and noise of a cue

    def note(self, seconds: float, odometry: Pose) -> None:
        """Take the odometry pose of a scan."""
        self._trail.append((seconds, odometry))

    def fix(self, cue: PoseCue, at_step: Pose) -> Fix | None:
        """`at_step` is the odometry pose of the last step. None if the cue says nothing new."""
        pose, noise = checked_pose(cue.pose, "a pose cue"), _checked_noise(cue.covariance)
        building = self._model.building
        floors = (
            range(len(building.floors)) if cue.floor is None else [building.floor_index(cue.floor)]
        )
        then = self._odometry_at(cue.stamp, at_step)
        weight = self._novelty(then, pose, noise)
        if weight < 0.01:
            return None
        self._last, size = (then, pose, noise), 3 if noise[2, 2] < NO_HEADING else 2
        origins = {floor: building.floors[floor].map.origin for floor in floors}
        area = len(self._model.lattice.sites) * CELL_SIZE**2 * len(floors) / len(building.floors)
        return Fix(
            {floor: origin.to(pose) for floor, origin in origins.items()},
            {floor: turned(noise, -float(at.yaw))[:size, :size] for floor, at in origins.items()},
            at_step.to(then),
            weight,
            1 / area / (math.tau if size == 3 else 1),
        )

    def _odometry_at(self, seconds: float | None, at_step: Pose) -> Pose:
        later_time, later = self._trail[-1] if self._trail else (-math.inf, at_step)
        if seconds is None or seconds >= later_time:
            return later
        for time, pose in reversed(self._trail):
            if time <= seconds:
                share = (seconds - time) / (later_time - time)
                return pose.compose(Pose(*(share * part for part in pose.to(later))))
            later_time, later = time, pose
        raise HpomdpError("a pose cue is older than the robot's known motion")

    def _novelty(self, then: Pose, pose: Pose, noise: Floats) -> float:
        """1 for a cue that contradicts the last. Else it grows with the way, and with precision."""
        if self._last is None:
            return 1.0
        last_then, last_pose, last_noise = self._last
        way, variances = math.dist(then[:2], last_then[:2]), (noise + last_noise).diagonal()
        if (math.dist(pose[:2], last_pose[:2]) - way) ** 2 > 9 * variances[:2].sum():
            return 1.0
        gained = 1 - np.trace(noise[:2, :2]) / np.trace(last_noise[:2, :2])
        return min(way / FRESH + max(float(gained), 0.0), 1.0)


def _checked_noise(values: ArrayLike) -> Floats:
    """A cue's covariance, with the map's own error."""
    noise = checked_covariance(values, heading_optional=True)
    scale = np.sqrt(np.outer(noise.diagonal(), noise.diagonal())) + 1e-12
    if abs((noise - noise.T) / scale).max() > 1e-3 or np.linalg.eigvalsh(noise / scale)[0] < -1e-6:
        raise HpomdpError("a pose cue's covariance must be symmetric and positive semi-definite")
    if not noise[:2, :2].any():
        raise HpomdpError("a pose cue's covariance is zero: give the variances of x, y and yaw")
    return noise + MAP_ERROR


def _normal(off: Floats, covariance: Floats) -> Floats:
    """The density of a zero-mean Gaussian at `off`, (..., n)."""
    squares = (off @ np.linalg.inv(covariance) * off).sum(axis=-1)
    return np.exp(-squares / 2) / math.sqrt(np.linalg.det(math.tau * covariance))

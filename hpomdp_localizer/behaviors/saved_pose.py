"""The robot's floor, and the pose at which it last stood still, kept on disk for its next start."""

from __future__ import annotations

import json
import logging
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.geometry import Pose, checked_pose
from hpomdp_localizer.grid.view import NO_RAYS, thin
from hpomdp_localizer.robot.rays import checked_rays

STILL = 0.05  # metres or radians: poses closer than this are the same
STALE = 1.0  # metres or radians: a saved pose further off than this would mislead
KEPT_RAYS = 720

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Location:
    """What is known of where the robot is."""

    floor: str
    map: str  # tells this floor's map from others of the same name
    pose: Pose | None = None  # in the floor's map frame
    given: bool = False  # the floor is the lift's word, and that still holds
    view: Floats = field(default_factory=NO_RAYS.copy, compare=False)  # the rays seen from `pose`

    def is_near(self, other: Location | None, limit: float) -> bool:
        """Whether `other` says the same, to within `limit` metres and radians."""
        if other is None or replace(other, pose=self.pose) != self:
            return False
        if self.pose is None or other.pose is None:
            return self.pose == other.pose
        return math.hypot(*self.pose.to(other.pose)) <= limit


class SavedPose:
    """A file that holds the floor, and the pose and the view too while the robot is at rest.

    A power cut therefore leaves the right pose or none. Trouble with the file costs one warning,
    and a file that holds anything else is left alone.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_ours, self._warned = True, False
        self._previous: Location | None = None
        self.location = self._read()

    def follow(self, now: Location, keep_floor: bool) -> None:
        """Take in a trusted pose, about once a second. On the way, at most the floor is kept."""
        if now.is_near(self._previous, STILL):
            self.save(now)
        elif not now.is_near(self.location, STALE):
            self.save(replace(now, pose=None) if keep_floor else None)
        self._previous = now

    def save(self, now: Location | None, within: float = STILL) -> None:
        """Keep `now`, unless the file says so already, to `within`. None removes the file."""
        known = now.is_near(self.location, within) if now else self.location is None
        if known or not self._is_ours:
            return
        try:
            self._write(now)
            self.location = now
        except (HpomdpError, OSError) as error:
            self._warn(error)
            with suppress(OSError):  # what it holds is out of date
                self._write(None)
                self.location = None

    def _write(self, location: Location | None) -> None:
        if location is None:
            self._path.unlink(missing_ok=True)
            return
        stored: dict[str, object] = {"floor": location.floor, "map": location.map}
        stored["floor_given"] = location.given
        if location.pose is not None:
            view = np.round(thin(location.view, KEPT_RAYS).astype(float), 5).tolist()
            stored |= {**location.pose._asdict(), "view": view}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._path) as scratch:
            scratch.write_text(json.dumps(stored) + "\n", "utf-8")

    def _read(self) -> Location | None:
        try:
            stored = json.loads(self._path.read_bytes())
            floor, map_ = str(stored["floor"]), str(stored["map"])
            pose = checked_pose([stored[n] for n in Pose._fields], "it") if "x" in stored else None
            view = checked_rays(stored.get("view", ()))
            return Location(floor, map_, pose, stored.get("floor_given") is True, view)
        except FileNotFoundError:
            return None
        except OSError as error:
            self._warn(error.strerror)
        except (HpomdpError, KeyError, TypeError, ValueError):
            self._warn("it holds something other than a saved pose")
        self._is_ours = False
        return None

    def _warn(self, cause: object) -> None:
        if not self._warned:
            self._warned = True
            logger.warning("the pose is not saved to %s: %s", self._path, cause)

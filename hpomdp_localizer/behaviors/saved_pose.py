"""The pose at which the robot last stood still, kept on disk for its next start."""

from __future__ import annotations

import json
import logging
import math
from pathlib import Path
from typing import NamedTuple

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.geometry import Pose

STILL = 0.05  # metres or radians: poses closer than this are the same
STALE = 1.0  # metres or radians: a saved pose further off than this would mislead

logger = logging.getLogger(__name__)


class Parked(NamedTuple):
    """Where the robot stands."""

    pose: Pose  # in the floor's map frame
    floor: str
    map: str  # tells this floor's map from others of the same name

    def is_near(self, other: Parked | None, limit: float) -> bool:
        """Whether `other` is on the same map, within `limit` metres and radians."""
        if other is None or (self.floor, self.map) != (other.floor, other.map):
            return False
        return math.hypot(*self.pose.to(other.pose)) <= limit


class SavedPose:
    """A file that is written when the robot comes to rest and removed when it drives off.

    A power cut therefore leaves the right pose or none. Trouble with the file costs one warning,
    and a file that holds anything else is left alone.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._usable = True
        self._previous: Parked | None = None
        self.parked = self._read()

    def follow(self, now: Parked) -> None:
        """Take in a trusted pose. Call this about once a second."""
        if now.is_near(self._previous, STILL):
            self.save(now)
        elif not now.is_near(self.parked, STALE):
            self.forget()
        self._previous = now

    def save(self, now: Parked) -> None:
        """Keep `now`, unless the file says so already."""
        if not now.is_near(self.parked, STILL):
            self._store(now)

    def forget(self) -> None:
        """Remove the pose, if there is one."""
        if self.parked:
            self._store(None)

    def _read(self) -> Parked | None:
        try:
            stored = json.loads(self._path.read_bytes())
            pose = Pose(*(float(stored[field]) for field in Pose._fields))
            if not all(map(math.isfinite, pose)):
                raise ValueError("not finite")
            return Parked(pose, str(stored["floor"]), str(stored["map"]))
        except FileNotFoundError:
            pass
        except OSError as error:
            self._give_up(error.strerror)
        except (KeyError, TypeError, ValueError):
            self._give_up("it holds something other than a saved pose")
        return None

    def _store(self, parked: Parked | None) -> None:
        if not self._usable:
            return
        try:
            if parked is None:
                self._path.unlink(missing_ok=True)
            else:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                fields = {**parked.pose._asdict(), "floor": parked.floor, "map": parked.map}
                with replacing(self._path) as scratch:
                    scratch.write_text(json.dumps(fields) + "\n", "utf-8")
            self.parked = parked
        except (HpomdpError, OSError) as error:
            self._give_up(error)

    def _give_up(self, cause: object) -> None:
        self._usable = False
        logger.warning("the pose is not saved to %s: %s", self._path, cause)

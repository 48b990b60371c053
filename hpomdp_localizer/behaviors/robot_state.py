"""What a running robot knows of itself, across changes of map and model."""

from __future__ import annotations

import math
import zlib
from typing import NamedTuple

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.behaviors.saved_pose import Location, SavedPose
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Building, Floor
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.opening import AnyLocalizer

PRIOR_TRUST = 0.5  # in a pose from another run or model: the robot or the map may have moved
CABIN_STEP = 0.25  # metres or radians between the poses that are saved in a lift


class Hint(NamedTuple):
    """Where someone says that the robot is."""

    pose: Pose
    covariance: Floats | None = None
    floor: str | None = None


class _Cabin(NamedTuple):
    floor: str
    centre: Pose
    radius: float

    def holds(self, floor: str | None, pose: Pose) -> bool:
        return floor == self.floor and math.dist(pose[:2], self.centre[:2]) <= self.radius


class RobotState:
    """Holds the localiser in use, and what may be trusted of its estimates.

    `correction` and `floor` follow trusted estimates only, and `floor` the lift's word too. They
    are unknown before the first, and are held while the robot is lost.
    """

    def __init__(self, saved: SavedPose | None = None) -> None:
        self.localizer: AnyLocalizer | None = None
        self.floors: dict[str, Floor] = {}  # empty for a written model, which has no metric map
        self.estimate: Estimate | None = None
        self.correction: Pose | None = None  # the odometry frame in the map frame
        self.floor: str | None = None
        self._odometry = self._odometry_origin = Pose()
        self._likely_floor = ""
        self._lifts: list[_Cabin] = []
        self._saved = saved
        self._map_keys: dict[str, str] = {}
        self._hint: Hint | None = None  # given before there was a localiser

    @property
    def localized(self) -> bool:
        """Whether the latest estimate may be driven on."""
        return self.estimate is not None and self.estimate.localized

    @property
    def status(self) -> str:
        """That of the latest estimate."""
        return self.estimate.status if self.estimate else "searching"

    @property
    def shown_floor(self) -> Floor | None:
        """Whose map to serve: `floor` or, until that is known, the first that may be right."""
        return self.floors.get(self.floor or self._likely_floor) or next(
            iter(self.floors.values()), None
        )

    @property
    def in_a_lift(self) -> bool:
        """Whether the best guess, or the last trusted pose and the odometry since, is in a lift.

        The guess alone would not do: closed doors hide the view that the map expects.
        """
        poses: list[tuple[str | None, Pose]] = []
        if self.estimate:
            poses.append((self.estimate.floor, self.estimate.pose))
        if self.correction is not None:
            poses.append((self.floor, self.correction.compose(self._odometry)))
        return any(cabin.holds(floor, pose) for cabin in self._lifts for floor, pose in poses)

    @property
    def scan_odometry(self) -> Pose:
        """The robot's pose by its own scans, in a frame that does not jump with a new model."""
        return self._odometry_origin.compose(self.localizer.odometry if self.localizer else Pose())

    @property
    def given_floor(self) -> str | None:
        """The lift's word, for as long as it holds."""
        return self.localizer.given_floor if self.localizer else None

    def adopt(self, localizer: AnyLocalizer) -> None:
        """Switch to `localizer`, and start it from the best that is known."""
        before, floors = self._location(), localizer.building.floors
        self._odometry_origin = self.scan_odometry.compose(localizer.odometry.inverse())
        self._lifts = _cabins(localizer.building)
        self.localizer, self.estimate = localizer, None
        self.floors = {floor.name: floor for floor in floors}
        self._map_keys = {floor.name: _map_key(floor) for floor in floors}
        if self.floor not in self.floors:
            self.correction = None
            self.floor = floors[0].name if len(floors) == 1 else None
        prior = before or self._saved_on_this_map()
        if prior and prior.floor in self.floors:
            if prior.pose is not None:
                localizer.reset(prior.pose, floor=prior.floor, trust=PRIOR_TRUST, view=prior.view)
            if prior.given or prior.pose is None:
                localizer.set_floor(prior.floor)
                self.floor = prior.floor
        if self._hint:
            hint, self._hint = self._hint, None
            self.relocate(hint)

    def relocate(self, hint: Hint | None) -> None:
        """Start again from `hint`, or from anywhere. The lift's word outlasts a hint."""
        if self.localizer is None:
            self._hint = hint
        elif hint is None:
            self.localizer.reset()
        else:
            given = self.given_floor
            self.localizer.reset(hint.pose, covariance=hint.covariance, floor=hint.floor or given)
            if given and hint.floor in (None, given):
                self.localizer.set_floor(given)
        self.estimate = None

    def note_floor(self) -> None:
        """Follow the floor that the localiser has just been given, and save it at once."""
        if (given := self.given_floor) is None:
            return
        self.floor = given
        if self.estimate and self.estimate.floor != given:
            self.estimate = None
        saved = self._saved_on_this_map()
        if self._saved and not (saved and saved.given and saved.floor == given):
            self._saved.save(self._location())

    def record(self, frame: Frame, estimate: Estimate) -> None:
        """Take in the `estimate` that the localiser made from `frame`."""
        self.estimate = estimate
        if estimate.localized:
            self.floor = estimate.floor
        elif estimate.status == "ambiguous_floor":
            self._likely_floor = self._likely_floor or estimate.floor
        if frame.odometry is None or not self.floors:
            return
        if estimate.localized:
            self.correction = estimate.pose.compose(frame.odometry.inverse())
        elif frame.restarted and self.correction is not None:  # the robot must not jump along
            held = self.correction.compose(self._odometry)
            self.correction = held.compose(frame.odometry.inverse())
        self._odometry = frame.odometry

    def interrupt(self) -> None:
        """Stop trusting the latest estimate: from now on the robot may move unseen."""
        self.estimate = None

    def keep_pose(self, *, stopping: bool = False) -> None:
        """Bring the saved pose up to date.

        Call this about once a second, at each estimate in a lift, and when `stopping`.
        """
        if self._saved is None or self.estimate is None:
            return
        location = self._location()
        if self.correction is None:
            return  # not yet found, so the saved one may still be right
        if location is None or stopping:
            self._saved.save(location)
        elif self.in_a_lift:  # where no search could find the pose again
            self._saved.save(location, within=CABIN_STEP)
        else:
            self._saved.follow(location, keep_floor=len(self.floors) > 1)

    def _location(self) -> Location | None:
        """None if the robot may have been carried off, or may be riding a lift."""
        given, estimate = self.given_floor, self.estimate
        if not (self.localizer and self.floors) or (self.in_a_lift and not given):
            return None
        if estimate and estimate.localized:
            floor, view = estimate.floor, self.localizer.view
            return Location(floor, self._map_keys[floor], estimate.pose, floor == given, view)
        return Location(given, self._map_keys[given], given=True) if given else None

    def _saved_on_this_map(self) -> Location | None:
        saved = self._saved.location if self._saved else None
        return saved if saved and self._map_keys.get(saved.floor) == saved.map else None


def _cabins(building: Building) -> list[_Cabin]:
    return [
        _Cabin(building.floors[floor].name, centre, link.radius)
        for link in building.links
        if link.kind == "lift"
        for floor, centre in link.stops
    ]


def _map_key(floor: Floor) -> str:
    """The same for a map from a file, from a topic and within a learned model."""
    frame = ",".join(f"{value:.3f}" for value in (floor.map.resolution, *floor.map.origin))
    return f"{zlib.crc32(floor.map.occupied.tobytes()):08x},{frame}"

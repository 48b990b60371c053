"""A building: floors divided into places, and the lifts and stairs between them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.turned import pose_without_yaw, squared, without_yaw

MAX_AREA = 250_000  # square metres of free space, over all floors
CABIN_DEPTH = 3.0  # metres by which a stop may lie off the floor, behind doors that were shut
MAX_PLACES = 32_767  # on one floor, so that labels fit int16


class NamedPlace(NamedTuple):
    """The user's name for the place around one point, or for the floor within a polygon."""

    name: str
    outline: tuple[tuple[float, float], ...]  # (x, y) in the map frame


class Doorway(NamedTuple):
    """An opening between two places of one floor."""

    places: tuple[int, int]  # positions in `Floor.places`, the lower first
    x: float  # its middle, in the map frame
    y: float
    width: float  # metres


@dataclass(frozen=True, eq=False)
class Floor:
    """One map and its places."""

    name: str
    map: OccupancyMap
    places: tuple[str, ...]  # names within this floor, such as "corridor_2"
    labels: Ints  # (rows, columns) each pixel's position in `places`, or -1 for none
    doorways: tuple[Doorway, ...] = ()
    elevation: float = 0.0  # metres
    # (rows, columns) on how many visits, up to `history.LASTING`, the robot's path has shown each
    # pixel to be passable. One that the map ever had as free has them all. None before learning.
    traversals: Bytes | None = None

    def place_at(self, x: float, y: float) -> str | None:
        """The name of the place at a point of the map frame, if there is one."""
        pixel = self.map.pixel_at(x, y)
        label = -1 if pixel is None else self.labels[pixel]
        return None if label < 0 else self.places[label]

    def reaches(self, x: float, y: float, metres: float) -> bool:
        """Whether any place comes within so many metres of a point of the map frame, each way."""
        reach = metres / self.map.resolution
        columns, rows = (
            slice(int(max(at - reach, 0)), int(max(at + reach + 1, 0)))
            for at in self.map.to_pixels(np.array([x, y]))
        )
        return bool((self.labels[rows, columns] >= 0).any())

    def without_yaw(self) -> Floor:
        """The floor with the yaw of its map's origin ignored. Doorways keep to their pixels."""
        doorways = []
        for doorway in self.doorways:
            x, y, _ = pose_without_yaw(Pose(doorway.x, doorway.y), self.map)
            doorways.append(doorway._replace(x=x, y=y))
        return replace(self, map=without_yaw(self.map), doorways=tuple(doorways))

    @cached_property
    def square_map(self) -> OccupancyMap:
        """The map as it is served to Nav2, which ignores the yaw of an origin."""
        return squared(self.map)

    @cached_property
    def centres(self) -> Floats:
        """(places, 2) each place's pixel nearest its centre of area, in the map frame."""
        rows, columns = np.nonzero(self.labels >= 0)
        labels, pixels = self.labels[rows, columns], np.column_stack([columns, rows]) + 0.5
        sizes = np.bincount(labels)
        means = np.column_stack([np.bincount(labels, axis) / sizes for axis in pixels.T])
        by_distance = np.lexsort((np.hypot(*(pixels - means[labels]).T), labels))
        return self.map.to_map(pixels[by_distance[np.cumsum(sizes) - sizes]])


class Stop(NamedTuple):
    """Where a lift or a stair meets a floor."""

    floor: int  # position in `Building.floors`
    pose: Pose  # in that floor's map frame; a robot keeps its pose relative to this on a ride


@dataclass(frozen=True)
class Link:
    """A way between floors. A lift moves a robot that stands still; stairs, one that drives."""

    name: str
    kind: Literal["lift", "stairs"]
    stops: tuple[Stop, ...]
    radius: float = 1.0  # metres around each stop


@dataclass(frozen=True, eq=False)
class Building:
    """Everything that is known of a building before a robot has driven in it."""

    floors: tuple[Floor, ...]
    links: tuple[Link, ...] = ()

    def without_yaw(self) -> Building:
        """The building with the yaws of its maps' origins ignored. Stops keep to their pixels."""

        def moved(stop: Stop) -> Stop:
            return stop._replace(pose=pose_without_yaw(stop.pose, self.floors[stop.floor].map))

        links = tuple(replace(link, stops=tuple(map(moved, link.stops))) for link in self.links)
        return replace(self, floors=tuple(f.without_yaw() for f in self.floors), links=links)

    def floor_index(self, name: str) -> int:
        """The position in `floors` of the floor of that name."""
        names = [floor.name for floor in self.floors]
        if name not in names:
            raise HpomdpError(unknown("floor", name, names))
        return names.index(name)

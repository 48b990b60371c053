"""A building: floors divided into places, and the lifts and stairs between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.occupancy import OccupancyMap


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

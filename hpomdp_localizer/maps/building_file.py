"""The building file: which floors there are, what joins them, and what the user calls places."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Literal, NamedTuple

from hpomdp_localizer.errors import unknown
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Link, NamedPlace

MAX_FLOORS = 200
_STOREY = 3.0  # metres from a floor to the next, where no elevation is given


class FloorEntry(NamedTuple):
    """One floor as the file gives it."""

    name: str
    path: Path  # of its Nav2 map or its written model
    elevation: float
    named: tuple[NamedPlace, ...]
    width: float | None  # metres across a written model's corridors, when it is drawn
    field: Field


class StopEntry(NamedTuple):
    """Where a lift or a stair meets one floor."""

    floor: int
    where: Pose | str  # a pose in that floor's map frame, or the name of a place
    field: Field


class LinkEntry(NamedTuple):
    """One lift or stair as the file gives it."""

    name: str
    kind: Literal["lift", "stairs"]
    stops: tuple[StopEntry, ...]
    radius: float
    action: str | None  # of a written model, that takes it
    field: Field


class BuildingFile(NamedTuple):
    """A building file that is sound in itself. The files that it names are not yet read."""

    floors: tuple[FloorEntry, ...]
    links: tuple[LinkEntry, ...]
    field: Field


def is_building_file(document: Field) -> bool:
    """Whether a YAML document means to be a building file."""
    return "image" not in document and any(key in document for key in ("floors", "lifts", "stairs"))


def parse_building_file(document: Field) -> BuildingFile:
    """Check a building file and return its content."""
    document.allow("floors", "lifts", "stairs")
    listed = document.get("floors")
    if not 0 < len(listed.entries()) <= MAX_FLOORS:
        raise listed.error(f"a building has 1 to {MAX_FLOORS} floors")
    floors: list[FloorEntry] = []
    for name, field in _named(listed).items():
        floors.append(_floor(name, field, floors[-1].elevation + _STOREY if floors else 0.0))
    names = [floor.name for floor in floors]
    lifts, stairs = (_named(document.get(key, {})).items() for key in ("lifts", "stairs"))
    links = [_link(name, "lift", field, names) for name, field in lifts]
    links += [_link(name, "stairs", field, names) for name, field in stairs]
    return BuildingFile(tuple(floors), tuple(links), document)


def _named(field: Field) -> dict[str, Field]:
    entries = field.entries()
    for name in entries:
        if "/" in name or not name.strip() or not name.isprintable():
            raise field.error(f"{name!r} cannot be a name: use printable characters other than '/'")
    return entries


def _floor(name: str, field: Field, elevation: float) -> FloorEntry:
    if isinstance(field.value, str):
        return FloorEntry(name, field.path(), elevation, (), None, field)
    field.allow("map", "elevation", "places", "corridor_width")
    places = _named(field.get("places", {}))
    named = tuple(NamedPlace(place, _outline(where)) for place, where in places.items())
    elevation = field.get("elevation", elevation).number()
    width = field.get("corridor_width").number(0.3, 20) if "corridor_width" in field else None
    return FloorEntry(name, field.get("map").path(), elevation, named, width, field)


def _outline(field: Field) -> tuple[tuple[float, float], ...]:
    items = field.items()
    corners = items if items and isinstance(items[0].value, list) else [field]
    if len(corners) == 2:
        raise field.error("give one point [x, y], or a polygon of three or more")
    return tuple((x, y) for x, y in (corner.numbers("x", "y") for corner in corners))


def _link(name: str, kind: Literal["lift", "stairs"], field: Field, floors: list[str]) -> LinkEntry:
    field.allow("stops", "radius", "action")
    stops = []
    for floor, stop in field.get("stops").entries().items():
        if floor not in floors:
            raise stop.error(unknown("floor", floor, floors))
        where = _pose(stop) if isinstance(stop.value, list) else stop.text()
        stops.append(StopEntry(floors.index(floor), where, stop))
    if len(stops) < 2:
        raise field.error("it needs stops on at least two floors")
    radius = field.get("radius", Link.radius).number(0.25, 20)
    action = field.get("action").text() if "action" in field else None
    return LinkEntry(name, kind, tuple(stops), radius, action, field)


def _pose(field: Field) -> Pose:
    pose = Pose(*field.numbers("x", "y", "yaw", optional=1))
    if abs(pose.yaw) > math.tau + 0.1:
        raise field.error(f"the yaw is in radians, so it cannot be {pose.yaw:g}")
    return pose

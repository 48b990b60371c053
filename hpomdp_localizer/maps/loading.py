"""Opening whatever stands for a map."""

from __future__ import annotations

from pathlib import Path

from hpomdp_localizer.errors import unknown
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Building, Floor, Link, Stop
from hpomdp_localizer.maps.building_file import (
    FloorEntry,
    LinkEntry,
    StopEntry,
    is_building_file,
    parse_building_file,
)
from hpomdp_localizer.maps.nav2 import parse_map, read_map
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.places.floor import divide_floor

ONLY_FLOOR = "ground"


def building_from_map(occupancy: OccupancyMap) -> Building:
    """A building of one floor, named `ground`."""
    return Building((divide_floor(ONLY_FLOOR, occupancy),))


def load_building(path: str | Path) -> Building:
    """Read a Nav2 map or a building file, and find the places in it."""
    document = Field.read(path)
    if not is_building_file(document):
        occupancy = parse_map(document)
        with document.blamed():
            return building_from_map(occupancy)
    entries = parse_building_file(document)
    floors = tuple(_floor(entry) for entry in entries.floors)
    return Building(floors, tuple(_link(entry, floors) for entry in entries.links))


def source_files(path: str | Path) -> list[Path]:
    """The file, and every file that it names."""
    return [Path(path), Field.read(path).get("image").path()]


def _floor(entry: FloorEntry) -> Floor:
    with entry.field.blamed():
        return divide_floor(entry.name, read_map(entry.path), entry.named, entry.elevation)


def _link(entry: LinkEntry, floors: tuple[Floor, ...]) -> Link:
    stops = tuple(Stop(stop.floor, _stop_pose(stop, floors[stop.floor])) for stop in entry.stops)
    return Link(entry.name, entry.kind, stops, entry.radius)


def _stop_pose(stop: StopEntry, floor: Floor) -> Pose:
    if isinstance(stop.where, Pose):
        if floor.place_at(stop.where.x, stop.where.y) is None:
            raise stop.field.error(f"{list(stop.where[:2])} is off the floor")
        return stop.where
    if stop.where not in floor.places:
        raise stop.field.error(unknown("place", stop.where, floor.places))
    return Pose(*floor.centres[floor.places.index(stop.where)].tolist())

"""Opening whatever stands for a map.

Written models are imported only where one is met, so that a plain map does not wait for them.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.files.archive import archive_kind, is_archive, load_archive
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import CABIN_DEPTH, MAX_AREA, Building, Floor, Link, Stop
from hpomdp_localizer.maps.building_file import (
    FloorEntry,
    LinkEntry,
    StopEntry,
    is_building_file,
    parse_building_file,
)
from hpomdp_localizer.maps.nav2 import parse_map, read_map
from hpomdp_localizer.maps.occupancy import MAX_PIXELS, OccupancyMap
from hpomdp_localizer.maps.places.floor import divide_floor
from hpomdp_localizer.maps.stored import unpack_building

if TYPE_CHECKING:
    from hpomdp_localizer.tables.model import Model

ONLY_FLOOR = "ground"
MAX_BUILDING_PIXELS = 4 * MAX_PIXELS
_MAP_KEYS = ("image", "resolution", "origin")
_IMAGE_SUFFIXES = (".pgm", ".png", ".bmp", ".jpg", ".jpeg", ".gif", ".tif", ".tiff")


def building_from_map(occupancy: OccupancyMap) -> Building:
    """A building of one floor, named `ground`."""
    return Building((divide_floor(ONLY_FLOOR, occupancy),))


def load_building(path: str | Path) -> Building:
    """Read a Nav2 map or a building file, and find the places in it."""
    document = _read(path)
    if is_building_file(document):
        entries = parse_building_file(document)
        floors = _floors(entries.floors)
        links = tuple(_link(entry, entries.floors, floors) for entry in entries.links)
        return Building(floors, links)
    if _is_model(document):
        raise document.error("this is a written model, not a map; open it with load_model")
    if isinstance(document.value, dict) and not any(key in document for key in _MAP_KEYS):
        raise document.error(
            "neither a Nav2 map ('image' is missing), a building file ('floors') nor a model"
        )
    occupancy = parse_map(document)
    with document.blamed():
        return building_from_map(occupancy)


def learned_floors(path: str | Path) -> dict[int, tuple[Path, int]]:
    """For each floor of a building file whose map is a model file: that, and which floor of it."""
    if not is_building_file(document := _read(path)):
        return {}
    return {
        number: (entry.path, _stored_floor(entry)[0])
        for number, entry in enumerate(parse_building_file(document).floors)
        if is_archive(entry.path) and not _is_written_floor(entry)
    }


def is_written(path: str | Path) -> bool:
    """Whether the file holds a model of tables, or a building whose floors all do."""
    if is_archive(path):
        return archive_kind(path) == "tables"
    document = _read(path)
    if is_building_file(document):
        return all(map(_is_written_floor, parse_building_file(document).floors))
    return _is_model(document)


def load_written(path: str | Path) -> Model:
    """Open a written model, a building file of written floors, or what `Model.save` wrote."""
    from hpomdp_localizer.maps.table_floors import stack_models
    from hpomdp_localizer.tables.loading import load_model

    if not is_archive(path) and is_building_file(document := _read(path)):
        return stack_models(parse_building_file(document))
    return load_model(path)


def source_files(path: str | Path) -> list[Path]:
    """The file, and every map, image and model that it names."""
    paths = [Path(path)]
    if not is_archive(path) and is_building_file(document := _read(path)):
        for floor in parse_building_file(document).floors:
            with floor.field.blamed():
                paths += [floor.path, *_image_of(floor.path)]
    return paths + _image_of(path)


def _read(path: str | Path) -> Field:
    if Path(path).suffix.lower() in _IMAGE_SUFFIXES:
        raise HpomdpError(f"{path}: this is an image; give the map's YAML file, which names it")
    return Field.read(path)


def _image_of(path: str | Path) -> list[Path]:
    if not is_archive(path) and "image" in (document := _read(path)):
        return [document.get("image").path()]
    return []


def _is_model(document: Field) -> bool:
    if "image" in document or not isinstance(document.value, dict):
        return False
    from hpomdp_localizer.tables.loading import is_written_model

    return is_written_model(document.value)


def _is_written_floor(entry: FloorEntry) -> bool:
    with entry.field.blamed():
        if is_archive(entry.path):
            written = (archive_kind(entry.path) or load_archive(entry.path).kind) == "tables"
            whole = False
        else:
            document = _read(entry.path)
            written, whole = _is_model(document), is_building_file(document)
    if whole and not written:
        raise entry.field.error(f"{entry.path} is a whole building, not the map of one floor")
    if written and entry.named:
        raise entry.field.error("`places` is for Nav2 maps: a written model names its own")
    if not written and entry.width:
        raise entry.field.error("`corridor_width` is for written models")
    return written


def _floors(entries: tuple[FloorEntry, ...]) -> tuple[Floor, ...]:
    """Floors of the same file and names share their arrays."""
    maps, floors = _maps_of(entries), []
    divided: dict[tuple, Floor] = {}
    for entry in entries:
        key = entry.path.resolve(), entry.named
        if key[0] not in maps or key not in divided:
            divided[key] = _floor(entry, maps.get(key[0]))
        floors.append(replace(divided[key], name=entry.name, elevation=entry.elevation))
    return tuple(floors)


def _maps_of(entries: tuple[FloorEntry, ...]) -> dict[Path, OccupancyMap]:
    """The floors' Nav2 maps, by file. Too large a building is refused on the way."""
    maps: dict[Path, OccupancyMap] = {}
    area = 0.0
    for entry in entries:
        if _is_written_floor(entry) or is_archive(entry.path):
            continue
        if (file := entry.path.resolve()) not in maps:
            with entry.field.blamed():
                maps[file] = read_map(entry.path)
        area += np.count_nonzero(maps[file].free) * maps[file].resolution ** 2
        if area > MAX_AREA or sum(m.pixels.size for m in maps.values()) > MAX_BUILDING_PIXELS:
            limits = f"{MAX_AREA:,} m2 of free space or {MAX_BUILDING_PIXELS:,} pixels"
            raise entry.field.error(f"with this floor, the building is past the limit of {limits}")
    return maps


def _floor(entry: FloorEntry, occupancy: OccupancyMap | None) -> Floor:
    if occupancy is None and not _is_written_floor(entry):
        from hpomdp_localizer.maps.places.growing import with_names

        _, floor = _stored_floor(entry)
        with entry.field.blamed():
            return with_names(floor, entry.named)
    with entry.field.blamed():
        if occupancy is not None:
            return divide_floor(entry.name, occupancy, entry.named, entry.elevation)
        from hpomdp_localizer.maps.drawing import draw_model

        return draw_model(entry.name, load_written(entry.path), entry.width, entry.elevation)


def _stored_floor(entry: FloorEntry) -> tuple[int, Floor]:
    """The only floor of a model file, or else that of the entry's name, with its number there."""
    with entry.field.blamed():
        _, header, arrays = load_archive(entry.path)
        building = unpack_building(header.get("building", {}), arrays)
        number = building.floor_index(entry.name) if len(building.floors) > 1 else 0
    return number, building.floors[number]


def _link(link: LinkEntry, entries: tuple[FloorEntry, ...], floors: tuple[Floor, ...]) -> Link:
    if link.action:
        raise link.field.error("`action` is for buildings whose floors are all written models")
    stops = (Stop(s.floor, _stop_pose(s, entries[s.floor], floors[s.floor])) for s in link.stops)
    return Link(link.name, link.kind, tuple(stops), link.radius)


def _stop_pose(stop: StopEntry, entry: FloorEntry, floor: Floor) -> Pose:
    if isinstance(stop.where, Pose):
        if not floor.reaches(stop.where.x, stop.where.y, CABIN_DEPTH):
            raise stop.field.error(
                f"{list(stop.where[:2])} is over {CABIN_DEPTH:g} m off the floor"
            )
        return stop.where
    if stop.where in floor.places:
        return Pose(*floor.centres[floor.places.index(stop.where)].tolist())
    if not _is_written_floor(entry):
        raise stop.field.error(unknown("place", stop.where, floor.places))
    from hpomdp_localizer.maps.table_floors import stop_pose

    return stop_pose(stop, entry)

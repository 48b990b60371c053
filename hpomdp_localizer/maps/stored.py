"""A building as the JSON header and arrays of a model file."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Building, Doorway, Floor, Link, Stop
from hpomdp_localizer.maps.occupancy import OccupancyMap


def pack_building(building: Building) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The whole building as (header, arrays). The arrays' names start with `building/`."""
    arrays: dict[str, np.ndarray] = {}
    for number, floor in enumerate(building.floors):
        arrays[f"building/{number}/pixels"] = floor.map.pixels
        arrays[f"building/{number}/labels"] = floor.labels
        if floor.traversals is not None:
            arrays[f"building/{number}/traversals"] = floor.traversals
    header = {
        "floors": [_pack_floor(floor) for floor in building.floors],
        "links": [_pack_link(link) for link in building.links],
    }
    return header, arrays


def unpack_building(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Building:
    """The inverse of `pack_building`, checked so that no index in it is out of range."""
    distinct: list[np.ndarray] = []

    def shared(name: str) -> np.ndarray:
        """Floors of one map share its arrays."""
        for other in distinct:
            if other.dtype == arrays[name].dtype and np.array_equal(other, arrays[name]):
                return other
        distinct.append(arrays[name])
        return arrays[name]

    try:
        floors = tuple(
            _unpack_floor(
                entry,
                shared(f"building/{n}/pixels"),
                shared(f"building/{n}/labels"),
                arrays.get(f"building/{n}/traversals"),
            )
            for n, entry in enumerate(header["floors"])
        )
        _require(0 < len(floors) == len({floor.name for floor in floors}), "floors")
        return Building(floors, tuple(_unpack_link(link, len(floors)) for link in header["links"]))
    except (LookupError, TypeError, ValueError) as error:
        raise HpomdpError(f"the model file's building is damaged ({error})") from error


def _pack_floor(floor: Floor) -> dict[str, Any]:
    return {
        "name": floor.name,
        "elevation": float(floor.elevation),
        "resolution": float(floor.map.resolution),
        "origin": _numbers(*floor.map.origin),
        "places": list(floor.places),
        "doorways": [[*map(int, places), *_numbers(*rest)] for places, *rest in floor.doorways],
    }


def _unpack_floor(
    entry: Mapping[str, Any], pixels: np.ndarray, labels: np.ndarray, traversals: np.ndarray | None
) -> Floor:
    places = tuple(map(str, entry["places"]))
    _require(0 < len(places) == len(set(places)), "places")
    _require(pixels.dtype == np.int8 and pixels.ndim == 2, "pixels")
    _require(labels.dtype.kind == "i" and labels.shape == pixels.shape, "labels")
    if traversals is not None:
        _require(traversals.dtype == np.uint8 and traversals.shape == pixels.shape, "traversals")
    used = np.bincount(np.minimum(labels[labels != -1], len(places)))
    _require(len(used) == len(places) and used.all(), "labels")
    doorways = tuple(
        Doorway((int(low), int(high)), *_numbers(*rest)) for low, high, *rest in entry["doorways"]
    )
    _require(all(0 <= low < high < len(places) for (low, high), *_ in doorways), "doorways")
    resolution, elevation = _numbers(entry["resolution"], entry["elevation"])
    occupancy = OccupancyMap(pixels, resolution, Pose(*_numbers(*entry["origin"])))
    return Floor(str(entry["name"]), occupancy, places, labels, doorways, elevation, traversals)


def _pack_link(link: Link) -> dict[str, Any]:
    stops = [[int(stop.floor), *_numbers(*stop.pose)] for stop in link.stops]
    return {"name": link.name, "kind": link.kind, "radius": float(link.radius), "stops": stops}


def _unpack_link(entry: Mapping[str, Any], floors: int) -> Link:
    stops = tuple(Stop(int(floor), Pose(*_numbers(*pose))) for floor, *pose in entry["stops"])
    (radius,) = _numbers(entry["radius"])
    _require(entry["kind"] in ("lift", "stairs") and radius > 0, "links")
    _require(len(stops) > 1 and all(0 <= stop.floor < floors for stop in stops), "stops")
    return Link(str(entry["name"]), entry["kind"], stops, radius)


def _numbers(*values: Any) -> list[float]:
    _require(all(map(math.isfinite, values)), "numbers")
    return [float(value) for value in values]


def _require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"bad {part}")

"""A grid model's parameters as the header and arrays of a model file.

They are given by place, doorway, pixel and metre, never by cell, so that a file does not depend
on how cells are laid out. docs/learning.md describes the format.
"""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.files.archive import Archive, checked_numbers
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.grid.sensors import SENSORS
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.occupancy import OCCUPIED, UNKNOWN
from hpomdp_localizer.maps.stored import pack_building

if TYPE_CHECKING:
    from hpomdp_localizer.grid.model import GridModel

_MOTION_LIMITS = {"scale": (0.1, 10.0), "veer": (-10.0, 10.0)}  # the others are deviations


def pack_model(model: GridModel) -> Archive:
    """Everything but what compiling derives."""
    building, arrays = pack_building(model.building)
    arrays["doorways"] = model.doorways
    arrays |= {f"changes/{floor}": changes for floor, changes in enumerate(model.changes)}
    arrays |= {f"rides/{link}": table for link, table in enumerate(model.rides)}
    archive = Archive("grid", {"building": building, "motion": asdict(model.motion)}, arrays)
    for sensor in SENSORS:
        sensor.pack(model, archive)
    return archive


def unpack_changes(archive: Archive, building: Building) -> list[Ints]:
    """Each floor's changed pixels, which must be known before the maps are compiled."""
    changes: list[Ints] = []
    for number, floor in enumerate(building.floors):
        rows, columns = floor.map.pixels.shape
        limits = (0, 0, UNKNOWN), (rows - 1, columns - 1, OCCUPIED)
        changes.append(archive.numbers(f"changes/{number}", (None, 3), *limits).astype(np.int32))
    return changes


def unpack_parameters(archive: Archive, model: GridModel) -> dict[str, Any]:
    """The other parameters, as `model.replace` takes them. Raises ValueError if any is unsound."""
    rides = [
        archive.numbers(f"rides/{link}", table.shape, 0, 1)
        for link, table in enumerate(model.rides)
    ]
    if not all(np.allclose(table.sum(axis=1), 1) for table in rides):
        raise ValueError("a row of rides does not sum to 1")
    parameters = {
        "motion": _motion(archive.header["motion"]),
        "doorways": archive.numbers("doorways", model.doorways.shape, 1e-6, 1),
        "rides": tuple(rides),
    }
    for sensor in SENSORS:
        parameters |= sensor.unpack(model, archive)
    return parameters


def _motion(entry: dict[str, Any]) -> MotionModel:
    values = {
        name: float(checked_numbers(value, name, (), *_MOTION_LIMITS.get(name, (0, 10))))
        for name, value in entry.items()
    }
    return MotionModel(**values)

"""Opening a map, a building file or a model file as a grid model."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import Archive, checked_numbers, is_archive, load_archive
from hpomdp_localizer.grid.model import SENSORS, GridModel
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.grid.sensors.sensor import Source
from hpomdp_localizer.maps import history
from hpomdp_localizer.maps.loading import learned_floors, load_building
from hpomdp_localizer.maps.occupancy import OCCUPIED, UNKNOWN, OccupancyMap
from hpomdp_localizer.maps.stored import unpack_building

_MOTION_LIMITS = {"scale": (0.1, 10.0), "veer": (-10.0, 10.0)}  # the others are deviations


def load_grid_model(path: str | Path) -> GridModel:
    """The model of a Nav2 map, a building file or a file that `GridModel.save` wrote."""
    if not is_archive(path):
        return _from_maps(path)
    archive = load_archive(path)
    if archive.kind != "grid":
        raise HpomdpError(f"{path}: this model has no map; open it with load_model")
    try:
        building = unpack_building(archive.header["building"], archive.arrays)
        histories = [_history(archive, at, floor.map) for at, floor in enumerate(building.floors)]
        model = GridModel(building, histories)
        return model.replace(**_parameters(archive, model))
    except HpomdpError as error:
        raise HpomdpError(f"{path}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise HpomdpError(f"{path}: the model file is damaged ({error})") from error


def _from_maps(path: str | Path) -> GridModel:
    """A floor whose map is a learned model keeps all that was learned of it."""
    building, learned = load_building(path), learned_floors(path)
    models = {file: load_grid_model(file) for file in {file for file, _ in learned.values()}}
    sources = {number: Source(models[file], floor) for number, (file, floor) in learned.items()}
    histories = [history.NO_HISTORY] * len(building.floors)
    for number, (source, floor) in sources.items():
        histories[number] = source.histories[floor]
    model = GridModel(building, histories)
    return model.inheriting(sources) if sources else model


def _history(archive: Archive, floor: int, grid: OccupancyMap) -> history.History:
    """Format 1 has only `changes`, the pixels' new values, which count as one visit."""
    corner = [size - 1 for size in grid.pixels.shape]
    if f"history/{floor}" in archive.arrays:
        limits = 0, (*corner, 4**history.VISITS - 1)
        listed = archive.numbers(f"history/{floor}", (None, 3), *limits).astype(np.int32)
        if (history.visits(listed[:, 2]) > history.SOLID).any():
            raise ValueError(f"history/{floor} is out of range")
        return listed
    changes = archive.numbers(f"changes/{floor}", (None, 3), (0, 0, UNKNOWN), (*corner, OCCUPIED))
    rows, columns, values = changes.astype(int).T
    seen = np.full(grid.pixels.shape, UNKNOWN, np.int8)
    seen[rows, columns] = values
    states = history.states(OccupancyMap(seen, grid.resolution, grid.origin))
    before = history.unfolded(grid, history.NO_HISTORY)
    return history.folded(grid, history.after_visit(before, states))


def _parameters(archive: Archive, model: GridModel) -> dict[str, Any]:
    """As `model.replace` takes them. Raises ValueError if any is unsound."""
    rides = [
        archive.numbers(f"rides/{link}", table.shape, 0, 1)
        for link, table in enumerate(model.rides)
    ]
    if not all(np.allclose(table.sum(axis=1), 1) for table in rides):
        raise ValueError("a row of rides does not sum to 1")
    motion = {
        name: float(checked_numbers(value, name, (), *_MOTION_LIMITS.get(name, (0, 10))))
        for name, value in archive.header["motion"].items()
    }
    parameters = {
        "motion": MotionModel(**motion),
        "doorways": archive.numbers("doorways", model.doorways.shape, 1e-6, 1),
        "rides": tuple(rides),
    }
    for sensor in SENSORS:
        parameters |= sensor.unpack(model, archive)
    return parameters

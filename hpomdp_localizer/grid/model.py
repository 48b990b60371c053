"""A building, and all that can be learned about it and its robot."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.archive import save_archive
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.compiling import compile_building
from hpomdp_localizer.grid.doorways import entrances
from hpomdp_localizer.grid.lattice import CELL_SIZE
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.grid.rides import default_rides
from hpomdp_localizer.grid.sensors.fingerprint import Fingerprint
from hpomdp_localizer.grid.sensors.lidar import CLUTTER, default_range_noise
from hpomdp_localizer.grid.storage import pack_model
from hpomdp_localizer.maps.building import Building, Floor


class GridModel:
    """The hierarchical POMDP of a building: floors, places, cells and headings."""

    def __init__(self, building: Building, changes: Sequence[Ints] = ()):
        """`changes`: for each floor, (pixels, 3) the row, column and occupancy where it differs."""
        self.building = building  # with its maps as they were given
        self.changes = tuple(changes) or (np.empty((0, 3), np.int32),) * len(building.floors)
        self.hierarchy, self.lattice, self.lookup, self.tree = compile_building(
            self.revised_building()
        )
        self.motion = MotionModel()
        # For each state of the hierarchy. A floor has the value that all places share.
        self.range_noise: Floats = np.full(len(self.hierarchy.paths), default_range_noise(building))
        self.clutter: Floats = np.full(len(self.hierarchy.paths), CLUTTER)
        # For each doorway, floor after floor: the probability that it lets the robot through.
        self.doorways: Floats = np.ones(sum(len(floor.doorways) for floor in building.floors))
        self.rides = tuple(default_rides(link) for link in building.links)
        self.fingerprints: Mapping[str, Fingerprint] = {}

    @cached_property
    def passable(self) -> Floats:
        """(cells,) the probability that the doorway by which a cell is entered lets a robot in."""
        cells = np.arange(len(self.lattice.sites))
        if (self.doorways == 1).all():
            return np.ones(len(cells))
        return np.append(self.doorways, 1.0)[entrances(self.building, self.lattice, cells)]

    def place_near(self, floor: int, pose: Pose) -> str:
        """The path of the place at, or else nearest to, a pose of a floor's map frame."""
        found = self.building.floors[floor]
        if place := found.place_at(pose.x, pose.y):
            return f"{found.name}/{place}"
        x, y, _ = found.map.origin.to(pose)
        radius = CELL_SIZE
        while not len(cells := self.lattice.near(floor, x, y, radius)):
            radius *= 2
        nearest = cells[np.hypot(*(self.lattice.centres(cells) - (x, y)).T).argmin()]
        return self.hierarchy.paths[self.lattice.places[nearest]]

    def revised_building(self) -> Building:
        """The building with its maps as the robot has found them. The places are the same."""
        floors = tuple(map(_revised, self.building.floors, self.changes))
        return dataclasses.replace(self.building, floors=floors)

    def replace(self, **parameters: Any) -> GridModel:
        """This model with other values for some parameters. Only new `changes` compile again."""
        model = copy.copy(self)
        if "doorways" in parameters:
            vars(model).pop("passable", None)
        vars(model).update(parameters)
        if not all(map(np.array_equal, model.changes, self.changes)):
            _, _, model.lookup, model.tree = compile_building(model.revised_building())
        return model

    def save(self, path: str | Path) -> None:
        """Write a model file. What compiling derives is left out, and compiled on loading."""
        save_archive(path, pack_model(self))


def _revised(floor: Floor, changes: Ints) -> Floor:
    if not len(changes):
        return floor
    pixels = floor.map.pixels.copy()
    pixels[changes[:, 0], changes[:, 1]] = changes[:, 2]
    return dataclasses.replace(floor, map=dataclasses.replace(floor.map, pixels=pixels))

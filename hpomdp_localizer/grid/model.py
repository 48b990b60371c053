"""A building, and all that can be learned about it and its robot."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.archive import Archive, save_archive
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.compiling import compile_building
from hpomdp_localizer.grid.doorways import entrances
from hpomdp_localizer.grid.lattice import CELL_SIZE
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.grid.rides import default_rides
from hpomdp_localizer.grid.sensors import fingerprint, lidar
from hpomdp_localizer.grid.sensors.fingerprint import Fingerprint
from hpomdp_localizer.grid.sensors.lidar import CLUTTER, Calibration, default_range_noise
from hpomdp_localizer.grid.sensors.sensor import Sensor, Source
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.history import NO_HISTORY, History, as_last_seen
from hpomdp_localizer.maps.stored import pack_building

SENSORS: tuple[Sensor, ...] = (lidar, fingerprint)


class GridModel:
    """The hierarchical POMDP of a building: floors, places, cells and headings."""

    def __init__(self, building: Building, histories: Sequence[History] = ()):
        """`histories`: for each floor, where the robot's last visits have differed from its map."""
        self.building = building  # the maps as they were given, with lasting changes drawn in
        self.histories = tuple(histories) or (NO_HISTORY,) * len(building.floors)
        compiled = compile_building(self.revised_building())
        self.hierarchy, self.lattice, self.lookup, self.tree = compiled
        self.motion = MotionModel()
        # For each state of the hierarchy. A floor has the value that all places share.
        self.range_noise: Floats = np.full(len(self.hierarchy.paths), default_range_noise(building))
        self.clutter: Floats = np.full(len(self.hierarchy.paths), CLUTTER)
        # For each doorway, floor after floor: the probability that it lets the robot through.
        self.doorways: Floats = np.ones(sum(len(floor.doorways) for floor in building.floors))
        self.rides = tuple(default_rides(link) for link in building.links)
        self.fingerprints: Mapping[str, Fingerprint] = {}
        self.calibrations: Mapping[str, Calibration] = {}  # by the range sensor's frame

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
        """The building with its maps as the robot last saw them. The places are the same."""
        floors = tuple(
            dataclasses.replace(floor, map=as_last_seen(floor.map, listed))
            if len(listed)
            else floor
            for floor, listed in zip(self.building.floors, self.histories, strict=True)
        )
        return dataclasses.replace(self.building, floors=floors)

    def replace(self, **parameters: Any) -> GridModel:
        """This model with other values for some parameters, on the same compiled maps."""
        model = copy.copy(self)
        if "doorways" in parameters:
            vars(model).pop("passable", None)
        vars(model).update(parameters)
        return model

    def as_sources(self) -> dict[int, Source]:
        """Its floors, for a later model of the same building to inherit."""
        return {number: Source(self, number) for number in range(len(self.building.floors))}

    def inheriting(self, sources: Mapping[int, Source]) -> GridModel:
        """This model with what other models have learned of its robot and of some of its floors."""
        first = next(iter(sources.values())).model
        passable: dict[tuple, float] = {}
        for number, (source, floor) in sources.items():
            known = zip(_doorways(source.building), source.doorways, strict=True)
            passable |= {(number, *at): value for (on, *at), value in known if on == floor}
        doorways = np.array([passable.get(where, 1.0) for where in _doorways(self.building)])
        parameters = {"motion": first.motion, "doorways": doorways}
        if first.building.links == self.building.links:
            parameters["rides"] = first.rides
        for sensor in SENSORS:
            parameters |= sensor.inherit(self, sources)
        return self.replace(**parameters)

    def save(self, path: str | Path) -> None:
        """Write a model file, as docs/learning.md describes it. It names no cell."""
        building, arrays = pack_building(self.building)
        arrays["doorways"] = self.doorways
        arrays |= {f"history/{floor}": listed for floor, listed in enumerate(self.histories)}
        arrays |= {f"rides/{link}": table for link, table in enumerate(self.rides)}
        header = {"building": building, "motion": dataclasses.asdict(self.motion)}
        archive = Archive("grid", header, arrays)
        for sensor in SENSORS:
            sensor.pack(self, archive)
        save_archive(path, archive)


def _doorways(building: Building) -> list[tuple[int, float, float]]:
    """The floor of each doorway, and its x and y to a decimetre."""
    return [
        (number, round(doorway.x, 1), round(doorway.y, 1))
        for number, floor in enumerate(building.floors)
        for doorway in floor.doorways
    ]

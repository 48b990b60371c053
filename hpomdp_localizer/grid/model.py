"""A building, and all that can be learned about it and its robot."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.archive import Archive, save_archive
from hpomdp_localizer.grid.compiling import compile_building
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.grid.rides import default_rides
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.stored import pack_building

RANGE_NOISE = 0.05  # metres: the scale of a ray's miss, the map's own error included
CLUTTER = 0.15  # the share of rays cut short by things that the map lacks


class Fingerprint(Protocol):
    """The emission of a sensor that has no map."""

    @property
    def zones(self) -> Ints:
        """(cells,) the patch of floor, with a density of its own, that each cell lies in."""

    def log_likelihoods(self, reading: Floats) -> Floats:
        """(zones,) log p(reading | zone)."""


class GridModel:
    """The hierarchical POMDP of a building: floors, places, cells and headings."""

    def __init__(self, building: Building):
        self.building = building
        self.hierarchy, self.lattice, self.sight = compile_building(building)
        states = len(self.hierarchy.paths)
        self.motion = MotionModel()
        self.range_noise: Floats = np.full(states, RANGE_NOISE)  # for each state of the hierarchy
        self.clutter: Floats = np.full(states, CLUTTER)
        # (cells,) the probability that the doorway by which a cell is entered lets the robot in
        self.passable: Floats = np.ones(len(self.lattice.sites))
        self.rides = tuple(default_rides(link) for link in building.links)
        self.fingerprints: Mapping[str, Fingerprint] = {}

    def replace(self, **parameters: Any) -> GridModel:
        """This model with other values for some parameters; the compiled map is shared."""
        model = copy.copy(self)
        vars(model).update(parameters)
        return model

    def save(self, path: str | Path) -> None:
        """Write a model file. What compiling derives is left out, and compiled on loading."""
        building, arrays = pack_building(self.building)
        header = {"building": building, "motion": asdict(self.motion)}
        save_archive(path, Archive("grid", header, arrays))

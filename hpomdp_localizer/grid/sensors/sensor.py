"""The protocol that each sensor of a grid model meets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.archive import Archive
from hpomdp_localizer.grid.compiling import RangeLookup
from hpomdp_localizer.grid.lattice import Lattice
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.model.hierarchy import Hierarchy

Parameters = dict[str, Any]  # attributes of the model, by name


class Model(Protocol):
    """What the sensors see of a `GridModel`: its compiled building, and their own parameters."""

    building: Building
    hierarchy: Hierarchy
    lattice: Lattice
    lookup: RangeLookup
    range_noise: Floats
    clutter: Floats
    calibrations: Mapping[str, Any]
    fingerprints: Mapping[str, Any]


class Source(NamedTuple):
    """One floor of another model, in the same map frame, whose parameters a floor takes over."""

    model: Any  # a `GridModel`
    floor: int


class Sensor(Protocol):
    """A sensor's likelihood, counts, M-step and storage. A module of such functions is one."""

    def log_likelihoods(self, model: Model, path: Trajectory) -> Floats:
        """(steps,) of its readings at the found poses, less that for a robot with no map."""

    def count(self, tally: Tally, model: Model, path: Trajectory) -> None:
        """Add the sufficient statistics of the trusted steps."""

    def maximize(self, start: Model, tally: Tally) -> Parameters:
        """The most probable parameters, with those of `start` for a prior."""

    def inherit(self, model: Model, sources: Mapping[int, Source]) -> Parameters:
        """Those of the `sources` of some floors, laid on the places and pixels of `model`."""

    def pack(self, model: Model, archive: Archive) -> None:
        """Add its parameters to the header and the arrays of a model file."""

    def unpack(self, model: Model, archive: Archive) -> Parameters:
        """The inverse of `pack`. Raises ValueError if a value is unsound."""

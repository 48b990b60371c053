"""The sensors of a grid model. Each is one module that meets `Sensor`, and one entry of SENSORS."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from hpomdp_localizer.grid.sensors import fingerprint, lidar

if TYPE_CHECKING:
    from hpomdp_localizer.arrays import Floats
    from hpomdp_localizer.files.archive import Archive
    from hpomdp_localizer.grid.model import GridModel
    from hpomdp_localizer.grid.trajectory import Trajectory
    from hpomdp_localizer.inference.tally import Tally


class Sensor(Protocol):
    """A sensor's likelihood, counts, M-step and storage.

    Its parameters are attributes of the `GridModel`, and are returned by name.
    """

    def log_likelihoods(self, model: GridModel, path: Trajectory) -> Floats:
        """(steps,) of its readings at the found poses, less that for a robot with no map."""

    def count(self, tally: Tally, model: GridModel, path: Trajectory) -> None:
        """Add the sufficient statistics of the trusted steps."""

    def maximize(self, start: GridModel, tally: Tally) -> dict[str, Any]:
        """The most probable parameters, with those of `start` for a prior."""

    def pack(self, model: GridModel, archive: Archive) -> None:
        """Add its parameters to the header and the arrays of a model file."""

    def unpack(self, model: GridModel, archive: Archive) -> dict[str, Any]:
        """The inverse of `pack`. Raises ValueError if a value is unsound."""


SENSORS: tuple[Sensor, ...] = (lidar, fingerprint)

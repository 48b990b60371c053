"""One instant of the demo."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Floor
from hpomdp_localizer.sim.simulator import Snapshot

LIKELY, DECADES = 0.1, 4  # cells fade out over these decades of probability below LIKELY


class Moment(NamedTuple):
    """The truth, and what the localiser made of it."""

    caption: str
    truth: Snapshot
    pose: Pose  # the best guess, in the map frame
    localized: bool
    places: dict[str, float]  # by path, likeliest first
    cells: Floats  # (n, 4) x, y, z and probability

    @property
    def error(self) -> float:
        """Metres between the best guess and the truth."""
        return math.dist(self.pose[:2], self.truth.pose[:2])

    @property
    def status(self) -> str:
        """What the localiser says of itself."""
        return "localized" if self.localized else "searching"

    def places_on(self, floor: Floor) -> dict[str, float]:
        """By name, likeliest first."""
        split = ((*path.partition("/")[::2], share) for path, share in self.places.items())
        return {name: share for top, name, share in split if top == floor.name and name}

    def cells_on(self, floor: Floor) -> tuple[Floats, Floats]:
        """Those worth drawing, faintest first: (n, 2) where, and (n,) how strongly, from 0 to 1."""
        cells = self.cells[np.isclose(self.cells[:, 2], floor.elevation) & (self.cells[:, 3] > 0)]
        cells = cells[np.argsort(cells[:, 3])]
        strengths = np.minimum(1 + np.log10(cells[:, 3] / LIKELY) / DECADES, 1)
        return cells[strengths > 0, :2], strengths[strengths > 0]

"""Expected counts of a grid model: the E-step's last part."""

from __future__ import annotations

from collections.abc import Sequence

from hpomdp_localizer.grid.learning.odometry import count_legs
from hpomdp_localizer.grid.learning.passages import count_doorways, count_rides
from hpomdp_localizer.grid.learning.path import SmoothedPath, smoothed_path
from hpomdp_localizer.grid.learning.ranges import count_views
from hpomdp_localizer.grid.learning.signals import count_readings
from hpomdp_localizer.grid.learning.surfaces import count_rays
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.steps import GridBelief
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.model.operator import Block


class GridCounts:
    """What the smoothed posteriors of some driving say of the model's parameters."""

    def __init__(self, model: GridModel):
        self.tally = Tally()
        self._model = model

    def add(self, block: Block, posteriors: Sequence[GridBelief]) -> None:
        """Count a block of steps."""
        self.add_path(smoothed_path(self._model, block.steps, posteriors))

    def add_path(self, path: SmoothedPath) -> None:
        """Count the steps of a path, each by its weight."""
        count_legs(self.tally, path)
        for count in (count_views, count_rays, count_doorways, count_rides, count_readings):
            count(self.tally, self._model, path)

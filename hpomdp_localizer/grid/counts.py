"""Expected counts of a grid model."""

from __future__ import annotations

from collections.abc import Sequence

from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.steps import GridBelief
from hpomdp_localizer.model.operator import Block


class GridCounts:
    """What the smoothed posteriors of some driving say of the model's parameters."""

    def __init__(self, model: GridModel):
        self.steps = 0

    def add(self, block: Block, posteriors: Sequence[GridBelief]) -> None:
        """Count a block of steps. Blocks come last first."""
        self.steps += len(posteriors)

"""Where the robot was at each step of a recorded drive: all that the sensors learn from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.grid.steps import Step


class Trajectory(NamedTuple):
    """Smoothed poses, each in the grid frame of its floor."""

    steps: Sequence[Step]
    floors: Ints  # (steps,)
    poses: Floats  # (steps, 3)
    covariances: Floats  # (steps, 3, 3)
    cells: Ints  # (steps,) under each pose, or -1
    places: Ints  # (steps,) each cell's state of the hierarchy; off the lattice, 0
    found: Mask  # (steps,) the pose is right, or is that of an identical place
    trusted: Mask  # (steps,) the pose is right

    def only(self, chosen: Mask) -> Trajectory:
        """The same poses, of which only the `chosen` are found or trusted."""
        return self._replace(found=self.found & chosen, trusted=self.trusted & chosen)

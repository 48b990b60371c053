"""What the filter is told at each step, and what it then believes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.motion import Move
from hpomdp_localizer.grid.view import View


class Step(NamedTuple):
    """An action, then evidence. A list of these is the grid operator's `Steps`."""

    motion: Move | None = None  # None: the robot has not moved
    view: View | None = None
    readings: Mapping[str, Floats] | None = None  # by the name of a fingerprint sensor
    cue: Floats | None = None  # (states,) a likelihood for each state of the hierarchy
    waited: bool = False  # it has been standing, as it does while a lift takes it elsewhere
    carried: float = 0.0  # the odds that it has been carried off, if they are worth a sweep
    floor_known: bool = False  # the lift has named the floor, and the robot is still in its cabin

    @property
    def may_ride(self) -> bool:
        """Whether a robot in a lift or on stairs may have changed floors."""
        return (self.waited or self.motion is not None) and not self.floor_known


class GridBelief(NamedTuple):
    """A distribution over leaves that lists only the live ones, so a dead place costs nothing."""

    leaves: Ints
    probabilities: Floats
    # (states,) probability that lies evenly over each place, until evidence tells its leaves apart
    spread: Floats | None = None

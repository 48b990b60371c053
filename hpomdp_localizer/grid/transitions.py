"""One step's transitions between leaves: a ride, a shift and a turn, forwards or backwards."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion import Move
from hpomdp_localizer.grid.motion_kernels import shift, turn
from hpomdp_localizer.grid.rides import Rides
from hpomdp_localizer.grid.steps import GridBelief, Step


class Rows(NamedTuple):
    """Values on some leaves, laid out by cell."""

    cells: Ints
    values: Floats  # (cells, HEADINGS) float32
    slots: Ints  # scratch with which kernels find a cell's row: -1 for every cell of the lattice

    def at(self, leaves: Ints) -> Floats:
        """The value of each of `leaves`, or 0."""
        self.slots[self.cells] = np.arange(len(self.cells))
        slots = self.slots[leaves // HEADINGS]
        self.slots[self.cells] = -1
        values = np.zeros(len(leaves))
        values[slots >= 0] = self.values[slots[slots >= 0], leaves[slots >= 0] % HEADINGS]
        return values


class Transitions:
    """The transition matrix of each step, applied without being built."""

    def __init__(self, model: GridModel):
        self._model = model
        self.rides = Rides(model.building, model.lattice, model.rides)
        self._slots = np.full(len(model.lattice.sites), -1, np.int32)

    def forward(self, belief: GridBelief, step: Step, negligible: float, best: bool) -> Rows:
        """The live leaves after the step's action, but for `negligible` shares of the belief."""
        leaves, values = belief.leaves, belief.probabilities
        if self._may_ride(leaves, step):
            origins, leaves, probabilities = self.rides.arcs(leaves, step.waited)
            values = values[origins] * probabilities
        if step.motion is None:
            return self._as_rows(leaves, values, best)
        move = step.motion
        rows = self._shift(leaves, values, move, negligible, backwards=False, best=best)
        turn(rows.values, move.yaw, move.heading_deviation, False, best)
        return rows

    def backward(
        self, leaves: Ints, values: Floats, step: Step, earlier: Ints, best: bool
    ) -> Floats:
        """For each of the `earlier` leaves, the expected value of the leaf that it leads to."""
        scale = values.max(initial=0.0) or 1.0  # the kernels work in single precision
        rows = self._as_rows(leaves, values / scale, best)
        if (move := step.motion) is not None:
            turn(rows.values, move.yaw, move.heading_deviation, True, best)
            at, headings = np.nonzero(rows.values)
            leaves = (rows.cells[at] * HEADINGS + headings).astype(np.int32)
            turned = rows.values[at, headings].astype(float)
            rows = self._shift(leaves, turned, move, 0.0, backwards=True, best=best)
        if not self._may_ride(earlier, step):
            return scale * rows.at(earlier)
        origins, arrivals, probabilities = self.rides.arcs(earlier, step.waited)
        expected = np.zeros(len(earlier))
        (np.maximum if best else np.add).at(expected, origins, probabilities * rows.at(arrivals))
        return scale * expected

    def _may_ride(self, leaves: Ints, step: Step) -> bool:
        return step.may_ride and self.rides.possible(leaves)

    def _shift(
        self,
        leaves: Ints,
        values: Floats,
        move: Move,
        negligible: float,
        backwards: bool,
        best: bool,
    ) -> Rows:
        way = move.x, move.y, move.position_deviation
        ground = self._model.lattice, self._model.passable, self._slots
        return Rows(*shift(leaves, values, *way, *ground, negligible, backwards, best), self._slots)

    def _as_rows(self, leaves: Ints, values: Floats, best: bool) -> Rows:
        cells, slots = np.unique(leaves // HEADINGS, return_inverse=True)
        rows = np.zeros((len(cells), HEADINGS), np.float32)
        combine = np.maximum if best else np.add  # leaves may repeat
        combine.at(rows, (slots, leaves % HEADINGS), values.astype(np.float32))
        return Rows(cells, rows, self._slots)

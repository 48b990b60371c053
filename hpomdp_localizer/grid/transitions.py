"""One step's transitions between leaves: a ride, a shift and a turn, forwards or backwards."""

from __future__ import annotations

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion_kernels import shift, turn
from hpomdp_localizer.grid.rides import Rides
from hpomdp_localizer.grid.steps import GridBelief, Step

Rows = tuple[Ints, Floats]  # some cells, and a value for each heading in each: (cells, HEADINGS)


class Transitions:
    """The transition matrix of each step, applied without being built."""

    def __init__(self, model: GridModel):
        self._model = model
        self._rides = Rides(model.building, model.lattice, model.rides)
        self._slots = np.full(len(model.lattice.sites), -1, np.int32)

    def forward(self, belief: GridBelief, step: Step, negligible: float, best: bool) -> Rows:
        """The live leaves after the step's action, but for `negligible` shares of the belief."""
        leaves, values = belief.leaves, belief.probabilities
        if self._may_ride(leaves, step):
            origins, leaves, probabilities = self._rides.arcs(leaves, step.waited)
            values = values[origins] * probabilities
        if step.motion is None:
            return as_rows(leaves, values, best)
        x, y, yaw, position_deviation, heading_deviation = self._model.motion.expect(step.motion)
        cells, rows = shift(
            leaves, values, x, y, position_deviation, *self._ground(), negligible, False, best
        )
        turn(rows, yaw, heading_deviation, False, best)
        return cells, rows

    def backward(
        self, leaves: Ints, values: Floats, step: Step, earlier: Ints, best: bool
    ) -> Floats:
        """For each of the `earlier` leaves, the expected value of the leaf that it leads to."""
        scale = values.max(initial=0.0) or 1.0  # the kernels work in single precision
        cells, rows = as_rows(leaves, values / scale, best)
        if step.motion is not None:
            x, y, yaw, position_deviation, heading_deviation = self._model.motion.expect(
                step.motion
            )
            turn(rows, yaw, heading_deviation, True, best)
            at, headings = np.nonzero(rows)
            leaves, values = cells[at] * HEADINGS + headings, rows[at, headings].astype(float)
            cells, rows = shift(
                leaves.astype(np.int32),
                values,
                x,
                y,
                position_deviation,
                *self._ground(),
                0.0,
                True,
                best,
            )
        if not self._may_ride(earlier, step):
            return scale * self._look_up(cells, rows, earlier)
        origins, arrivals, probabilities = self._rides.arcs(earlier, step.waited)
        expected = np.zeros(len(earlier))
        ahead = probabilities * self._look_up(cells, rows, arrivals)
        (np.maximum if best else np.add).at(expected, origins, ahead)
        return scale * expected

    def _may_ride(self, leaves: Ints, step: Step) -> bool:
        return (step.waited or step.motion is not None) and self._rides.possible(leaves)

    def _ground(self) -> tuple:
        return self._model.lattice, self._model.passable, self._slots

    def _look_up(self, cells: Ints, rows: Floats, leaves: Ints) -> Floats:
        self._slots[cells] = np.arange(len(cells))
        slots = self._slots[leaves // HEADINGS]
        self._slots[cells] = -1
        values = np.zeros(len(leaves))
        values[slots >= 0] = rows[slots[slots >= 0], leaves[slots >= 0] % HEADINGS]
        return values


def as_rows(leaves: Ints, values: Floats, best: bool = False) -> Rows:
    """Values on leaves, which may repeat, laid out by cell."""
    cells, slots = np.unique(leaves // HEADINGS, return_inverse=True)
    rows = np.zeros((len(cells), HEADINGS), np.float32)
    (np.maximum if best else np.add).at(rows, (slots, leaves % HEADINGS), values.astype(np.float32))
    return cells, rows

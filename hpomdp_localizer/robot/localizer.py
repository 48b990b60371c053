"""The localiser for maps: call it with every scan."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.geometry import checked_pose
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import Mode, leading_modes
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.starts import start_near, start_on
from hpomdp_localizer.grid.steps import GridBelief
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.model.hierarchy import Hierarchy
from hpomdp_localizer.robot.estimate import Estimate, Hypothesis
from hpomdp_localizer.robot.estimating import Estimator
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.pacing import IDLE, Pacer, Tick
from hpomdp_localizer.robot.rays import Scans
from hpomdp_localizer.robot.smoothing import compact, smoothed_estimates

logger = logging.getLogger(__name__)


class Localizer:
    """Finds a robot in a building from its odometry and range scans."""

    def __init__(self, model: GridModel):
        self.model = model
        self._operator = GridOperator(model)
        self.reset()

    @classmethod
    def from_map(cls, path: str | Path) -> Localizer:
        """Open a Nav2 map, a building file or a learned model."""
        return cls(load_grid_model(path))

    @property
    def hierarchy(self) -> Hierarchy:
        """The floors and places."""
        return self.model.hierarchy

    @property
    def sensors(self) -> tuple[str, ...]:
        """The names of the sensors whose fingerprints have been learned."""
        return tuple(self.model.fingerprints)

    def reset(
        self,
        pose: Sequence[float] | None = None,
        *,
        covariance: ArrayLike | None = None,
        floor: str | None = None,
        trust: float = 1.0,
    ) -> None:
        """Forget everything. The robot is near `pose` with probability `trust`, else anywhere.

        With no `floor`, the pose is tried on each. With no `pose`, all of `floor` stands for it.
        """
        if not 0 <= trust <= 1:
            raise HpomdpError(f"trust is a probability, not {trust}")
        belief = self._operator.start
        if pose is not None:
            centre = checked_pose(pose, "the pose")
            belief = start_near(self.model, belief, centre, covariance, floor, trust)
        elif floor is not None:
            belief = start_on(self.model, belief, floor, trust)
        self._filter = Filter(self._operator, belief)
        self._pacer = Pacer(self.model)
        self._estimator = Estimator(self.model, self._leader())

    def update(
        self,
        odometry: Sequence[float],
        scan: Scans,
        readings: Mapping[str, ArrayLike] | None = None,
    ) -> Estimate:
        """Take a scan, and the odometry pose (x, y, yaw) at which it was made.

        `scan` may be several, from sensors with different mounts, or None. `readings` are from
        sensors whose fingerprints have been learned. Bad input raises, and changes nothing.
        """
        return self._take(self._pacer.pace(odometry, scan, self._checked(readings or {})))

    def cue(self, likelihoods: Mapping[str, float]) -> None:
        """Take a hint, such as a tag seen: how likely it is in each named place or floor."""
        self._take(self._pacer.cue(likelihoods))

    def advance(self, frame: Frame) -> Estimate | None:
        """Take all that a frame holds. One with no odometry gives no estimate."""
        estimates = [self._take(tick) for tick in self._ticks(frame)]
        return None if frame.odometry is None else estimates[-1]

    def smooth(self, frames: Iterable[Frame]) -> list[Estimate]:
        """The estimate at each frame, given them all, from the present belief. Ends with a reset.

        A frame that is refused adds nothing.
        """
        ticks, ends = [IDLE], []
        refused: Counter[str] = Counter()
        for frame in frames:
            try:
                ticks += map(compact, self._ticks(frame))
            except HpomdpError as error:
                refused[str(error)] += 1
            ends.append(len(ticks) - 1)
        for cause, count in refused.most_common(3):
            logger.warning("skipped %d frame(s): %s", count, cause)
        estimates = smoothed_estimates(self._operator, self._belief, ticks)
        self.reset()
        return [estimates[end] for end in ends]

    def restart_odometry(self) -> None:
        """Do not take the jump to the next odometry pose for motion."""
        self._pacer.restart_odometry()

    def refresh(self) -> None:
        """Weigh the next scan even if the robot has not moved."""
        self._pacer.refresh()

    def place_at(self, x: float, y: float, floor: str | None = None) -> str | None:
        """The path of the place at a point of a floor's map, by default the robot's floor."""
        building = self.model.building
        number = self._estimator.floor if floor is None else building.floor_index(floor)
        found = building.floors[number]
        place = found.place_at(x, y)
        return place and f"{found.name}/{place}"

    def place_belief(self) -> dict[str, float]:
        """The probability of each floor and place that has any, likeliest first."""
        belief = self._belief
        totals = self.hierarchy.marginals(belief.probabilities, belief.leaves // HEADINGS)
        if belief.spread is not None:
            totals += self.hierarchy.totals(belief.spread)
        order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        return {self.hierarchy.paths[state]: float(totals[state]) for state in order}

    def cell_belief(self) -> Floats:
        """(cells, 4) x, y and z in the map frame, and probability, of each live cell."""
        belief, lattice = self._belief, self.model.lattice
        cells, slots = np.unique(belief.leaves // HEADINGS, return_inverse=True)
        points = np.empty((len(cells), 4))
        points[:, 3] = np.bincount(slots, belief.probabilities)
        for number in np.unique(lattice.sites[cells, 0]):
            floor, on_it = self.model.building.floors[number], lattice.sites[cells, 0] == number
            points[on_it, :2] = floor.map.origin.apply(lattice.centres(cells[on_it]))
            points[on_it, 2] = floor.elevation
        return points

    def hypotheses(self, count: int = 5) -> list[Hypothesis]:
        """The leading modes of the belief, likeliest first."""
        modes = leading_modes(self._belief, self.model.lattice, count)
        return self._estimator.hypotheses(modes)

    @property
    def _belief(self) -> GridBelief:
        return self._filter.belief or self._operator.start

    def _ticks(self, frame: Frame) -> Iterator[Tick]:
        vectors = {name: v for name, v in frame.readings.items() if not isinstance(v, str)}
        return self._pacer.ticks(frame, self._checked(vectors))

    def _checked(self, readings: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        fingerprints = self.model.fingerprints
        for name in readings.keys() - fingerprints.keys():
            raise HpomdpError(unknown("sensor", name, fingerprints))
        return {name: fingerprints[name].check(reading) for name, reading in readings.items()}

    def _take(self, tick: Tick) -> Estimate:
        if tick.step is None:
            estimate = self._estimator.update(tick)
            if tick.glance and self._estimator.should_weigh(tick.glance):
                self.refresh()
            return estimate
        if tick.step.view and self._estimator.should_start_anew():
            self._filter.belief = self._operator.start
        self._filter.advance([tick.step])
        belief = self._belief
        if tick.step.cue is not None and belief.spread is not None and belief.spread.sum() > 0.5:
            self.refresh()  # cues have outweighed the scans: look again, even if parked
        return self._estimator.update(tick, self._leader())

    def _leader(self) -> Mode:
        return leading_modes(self._belief, self.model.lattice, 1)[0]

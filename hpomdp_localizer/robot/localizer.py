"""The localiser for maps: call it with every scan."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import leading_modes
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.starts import start_near
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.model.hierarchy import Hierarchy
from hpomdp_localizer.robot.estimate import Estimate, Hypothesis
from hpomdp_localizer.robot.pacing import Pacer
from hpomdp_localizer.robot.rays import Scans, rays_of
from hpomdp_localizer.robot.tracking import Track

SURE = 0.99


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
        """Forget everything. The robot is near `pose` with probability `trust`, else anywhere."""
        belief = self._operator.anywhere()
        if pose is not None:
            belief = start_near(
                self.model, belief, _pose(pose, "the pose"), covariance, floor, trust
            )
        self._filter = Filter(self._operator, belief)
        self._pacer = Pacer(lifts=bool(self.model.building.links))
        self._follow_leader()

    def update(
        self,
        odometry: Sequence[float],
        scan: Scans,
        readings: Mapping[str, ArrayLike] | None = None,
    ) -> Estimate:
        """Take a scan and the odometry pose (x, y, yaw) at which it was made."""
        rays = rays_of(scan)
        step = self._pacer.pace(_pose(odometry, "odometry"), rays, readings)
        if step is not None:
            self._take(step)
        pose, covariance, place = self._track.follow(self._pacer.motion, self._pacer.change, rays)
        confidence = self._track.mode.probability
        return Estimate(pose, covariance, place, confidence, confidence >= SURE)

    def cue(self, likelihoods: Mapping[str, float]) -> None:
        """Take a hint: how likely it is in each named place or floor."""
        self._take(Step(cue=self.hierarchy.cue_likelihoods(likelihoods)))
        self._pacer.wait_again()

    def restart_odometry(self) -> None:
        """Do not take the jump to the next odometry pose for motion."""
        self._pacer.restart_odometry()

    def refresh(self) -> None:
        """Weigh the next scan even if the robot has not moved."""
        self._pacer.refresh()

    def place_at(self, x: float, y: float, floor: str | None = None) -> str | None:
        """The path of the place at a point of a floor's map, by default the robot's floor."""
        building = self.model.building
        found = building.floors[self._track.floor if floor is None else building.floor_index(floor)]
        place = found.place_at(x, y)
        return place and f"{found.name}/{place}"

    def place_belief(self) -> dict[str, float]:
        """The probability of each floor and place that has any, likeliest first."""
        belief = self._filter.belief
        totals = self.hierarchy.marginals(belief.probabilities, belief.leaves // HEADINGS)
        order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        return {self.hierarchy.paths[state]: float(totals[state]) for state in order}

    def cell_belief(self) -> Floats:
        """(cells, 4) x, y and z in the map frame, and probability, of each live cell."""
        belief, lattice = self._filter.belief, self.model.lattice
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
        return [
            Hypothesis(
                *Track(self.model, mode).follow(
                    self._pacer.motion, self._pacer.motion.change, rays_of(None)
                ),
                mode.probability,
            )
            for mode in leading_modes(self._filter.belief, self.model.lattice, count)
        ]

    def _take(self, step: Step) -> None:
        self._filter.advance([step])
        self._follow_leader()

    def _follow_leader(self) -> None:
        self._track = Track(
            self.model, leading_modes(self._filter.belief, self.model.lattice, 1)[0]
        )


def _pose(values: Sequence[float], what: str) -> Pose:
    try:
        x, y, yaw = map(float, values)
    except (TypeError, ValueError) as error:
        raise HpomdpError(f"{what} must be three numbers: x, y and yaw") from error
    if not math.isfinite(x + y + yaw):
        raise HpomdpError(f"{what} is not finite: {x}, {y}, {yaw}")
    return Pose(x, y, yaw)

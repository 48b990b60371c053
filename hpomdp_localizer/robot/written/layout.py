"""Where a written model's leaves lie, and what a belief over them says of the robot's pose."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose, checked_covariance
from hpomdp_localizer.robot.estimate import Hypothesis
from hpomdp_localizer.robot.written.moves import Residual
from hpomdp_localizer.tables.model import Model

_USUAL_SPREAD = 0.3  # metres, as in a cell a metre long
_NOWHERE = 1000.0  # metres: the spread of a cell that has no position
_ANY_HEADING, _ONE_HEADING = math.pi**2 / 3, 0.2**2  # variances
_ROW_SPACING = 2.0


class Leader(NamedTuple):
    """The likeliest leaf on known ground."""

    leaf: int
    probability: float
    is_elsewhere: bool  # the robot is more likely than not on unknown ground


class Layout:
    """The leaves' positions. Cells that have none are set out in a row for each place.

    Those of the place `elsewhere`, which stands for unknown ground, are all at one point.
    """

    def __init__(self, model: Model, elsewhere: str = "") -> None:
        self._model, self._elsewhere, hierarchy = model, elsewhere, model.hierarchy
        self.known = self.on_floor(elsewhere) == 0 if elsewhere else np.ones(model.n_states, bool)
        self.placed = np.isfinite(model.poses[:, 0])
        places = hierarchy.parents[hierarchy.owners]
        _, firsts, rows = np.unique(places, return_index=True, return_inverse=True)
        chart = np.column_stack([hierarchy.owners - hierarchy.owners[firsts][rows], -rows])
        positions = np.where(self.placed[:, None], model.poses[:, :2], chart * (1, _ROW_SPACING))
        positions[~self.known] = positions[self.known].min(axis=0) - _ROW_SPACING
        self.points = np.column_stack([positions, model.elevations])  # (leaves, 3)
        spreads = np.nan_to_num(model.spreads, nan=_USUAL_SPREAD)
        self._variances = np.where(self.placed, spreads, _NOWHERE) ** 2

    def place(self, leaf: int) -> str:
        """The path of the corridor or room that holds a leaf; its own, if it stands alone."""
        path = self._model.states[leaf]
        innermost = path.count("/") == len(self._model.levels) - 1
        return (path.rpartition("/")[0] or path) if innermost else path

    def leader(self, belief: Floats) -> Leader:
        """The leader of a (leaves,) belief."""
        leaf = int(np.where(self.known, belief, -1).argmax())
        return Leader(leaf, float(belief[leaf]), bool(belief[~self.known].sum() > 0.5))

    def best_guess(self, leader: Leader, residual: Residual) -> Hypothesis:
        """The leader's hypothesis, whose place and covariance say if the robot is elsewhere."""
        guess = self.hypothesis(leader.leaf, leader.probability, residual)
        if not leader.is_elsewhere:
            return guess
        covariance = np.diag([_NOWHERE**2, _NOWHERE**2, _ANY_HEADING])
        return guess._replace(place=self._elsewhere, covariance=covariance)

    def hypothesis(self, leaf: int, probability: float, residual: Residual) -> Hypothesis:
        """The robot at a leaf, moved on by the motion that is not yet a whole move."""
        x, y = self.points[leaf, :2].tolist()
        yaw, yaw_variance = float(self._model.poses[leaf, 2]), _ONE_HEADING
        if math.isnan(yaw):
            yaw, yaw_variance = 0.0, _ANY_HEADING
        pose = Pose(x + residual.x, y + residual.y, yaw).compose(residual.own)
        covariance = np.diag([self._variances[leaf], self._variances[leaf], yaw_variance])
        return Hypothesis(pose, covariance, self.place(leaf), float(probability))

    def on_floor(self, floor: str | None) -> Floats:
        """(leaves,) 1 within the state named `floor`, or everywhere if there is none; else 0."""
        weights = np.full(self._model.n_states, 1.0 if floor is None else 0.0)
        for state in () if floor is None else self._model.hierarchy.find(floor):
            weights[self._model.tree.leaves_within(state)] = 1
        return weights

    def near(self, pose: Pose, covariance: ArrayLike | None, floor: str | None) -> Floats:
        """(leaves,) a belief that the robot is near `pose`."""
        costs = self.distances(pose, covariance, floor)
        weights = np.exp((costs.min() - costs) / 2)
        return weights / weights.sum()

    def distances(self, pose: Pose, covariance: ArrayLike | None, floor: str | None) -> Floats:
        """(leaves,) squared Mahalanobis distances from `pose`; infinite off `floor`."""
        allowed = self.placed & (self.on_floor(floor) > 0)
        if not allowed.any():
            raise HpomdpError("the model's cells have no positions, so a pose says nothing")
        given = np.zeros(3)
        if covariance is not None:
            given = np.diag(checked_covariance(covariance, heading_optional=True))
        variances = self._variances[:, None] + given[:2] + 1e-6
        misses = (self.points[:, :2] - pose[:2]) ** 2 / variances
        turns = np.nan_to_num(2 - 2 * np.cos(self._model.poses[:, 2] - pose.yaw))
        return np.where(allowed, misses.sum(axis=1) + turns / (_ONE_HEADING + given[2]), np.inf)

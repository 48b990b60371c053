"""A pose that the robot may have, followed on the map together with its integrity."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.grid.lattice import cell_under
from hpomdp_localizer.grid.least_squares import Triple, compose, turned
from hpomdp_localizer.grid.matching import compare, log_density
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import ARC, RADIUS, Mode
from hpomdp_localizer.grid.verifying import agreement
from hpomdp_localizer.grid.view import Rays, View, scaled
from hpomdp_localizer.robot import integrity
from hpomdp_localizer.robot.integrity import RATES
from hpomdp_localizer.robot.odometry import Displacement
from hpomdp_localizer.robot.tracking import Track, correct, predict

# Added to a mode's covariance, which is zero if it is a single leaf.
_WITHIN_LEAF = np.diag([0.05, 0.05, 0.025]) ** 2


class Candidate(NamedTuple):
    """A track, and how far it may be trusted."""

    track: Track
    states: Floats  # the probabilities of the states of `integrity`
    pose: Triple  # the track's, sharpened
    share: float = 1.0  # of the belief of the search that it leads, or among floors
    ridge: Floats | None = None  # what the rest of that belief's place adds to its covariance

    @classmethod
    def of(cls, model: GridModel, mode: Mode, states: Floats) -> Candidate:
        """From a mode of a belief."""
        floor, (x, y, yaw) = int(model.lattice.sites[mode.cell, 0]), mode.pose.tolist()
        track = Track(floor, (x, y, yaw), mode.covariance + _WITHIN_LEAF)
        return cls(track, states, track.pose, mode.probability, mode.ridge)

    @property
    def odds(self) -> float:
        """That it is the robot's pose: its views bear it out, and no rival is the true one."""
        return 1 / (1 / integrity.odds(self.states) + self.rival_odds)

    @property
    def rival_odds(self) -> float:
        """That another mode of its search is the true one."""
        return max(1 - self.share, 0.0) / max(self.share, 1e-12)

    def moved(self, displacement: Displacement) -> Candidate:
        """Kalman's prediction."""
        (floor, pose, covariance, unchecked, scale), ((x, y, yaw), noise, _) = (
            self.track,
            displacement,
        )
        moved = predict(pose, covariance, unchecked, (scale * x, scale * y, yaw), noise)
        track = Track(floor, *moved, scale)
        return Candidate(track, self.states, track.pose, self.share, self.ridge)

    def fitted(self, model: GridModel, rays: Rays, thorough: bool = False) -> Candidate:
        """Kalman's correction; see `tracking.correct`."""
        floor, pose, covariance, unchecked, scale = self.track
        sensed = scaled(rays, scale), self._noise(model), model.lookup
        pose, covariance, unchecked, sharper = correct(
            pose, covariance, unchecked, *sensed, floor, thorough
        )
        track = Track(floor, pose, covariance, unchecked, scale)
        return Candidate(track, self.states, sharper, self.share, self.ridge)

    def checked(self, model: GridModel, view: View | None) -> Candidate:
        """With its integrity weighed by a view."""
        if view is None:
            return self
        counts, rays = self.evidence(model, view), view.worth
        states = integrity.weigh(self.states, counts, rays, RATES.switching, RATES.emissions)
        return self.with_states(states)

    def evidence(self, model: GridModel, view: View) -> Floats:
        """How a view from its pose agrees with the map; see `verifying.agreement`."""
        rays, floor, noise = (
            scaled(view.rays, self.track.scale),
            self.track.floor,
            self._noise(model),
        )
        return agreement(rays, view.weight, noise, model.lattice, model.lookup, floor, self.pose)

    def log_likelihood(self, model: GridModel, view: View) -> float:
        """log p(view | its pose)."""
        rays = scaled(view.rays, self.track.scale)
        compared = compare(rays, model.lattice, model.lookup, self.track.floor, self.pose)
        clutter = model.clutter.item(self._state(model))
        return view.weight * log_density(rays, *compared, self._noise(model), clutter)

    def on_floor(self, floor: int, motion: Pose) -> Candidate:
        """After a ride, whose rigid `motion` leads from its floor's grid frame to the other's."""
        _, pose, covariance, unchecked, _ = self.track
        swung = compose((0.0, 0.0, motion.yaw), unchecked)
        unchecked = swung[0], swung[1], unchecked[2]
        track = Track(floor, compose(motion[:], pose), turned(covariance, motion.yaw), unchecked)
        return Candidate(track, self.states, compose(motion[:], self.pose), self.share)

    def with_states(self, states: Floats) -> Candidate:
        """The same pose, with another integrity."""
        return Candidate(self.track, states, *self[2:])

    def cell(self, model: GridModel) -> int:
        """The cell of the lattice under it, or -1."""
        return cell_under(model.lattice.cell_at, self.track.floor, *self.pose[:2])

    def in_map_frame(self, model: GridModel) -> Pose:
        """Its pose in the map frame of its floor."""
        return model.building.floors[self.track.floor].map.origin.compose(Pose(*self.pose))

    def place(self, model: GridModel) -> str:
        """The path of the place that it is in, or nearest to."""
        return model.place_near(self.track.floor, self.in_map_frame(model))

    def is_near(self, other: Candidate, leeway: float = 0.0) -> bool:
        """Whether the two would be one mode of a belief, give or take `leeway` metres."""
        turned = abs(wrap(self.pose[2] - other.pose[2]))
        apart = math.dist(self.pose[:2], other.pose[:2]) - leeway
        return self.track.floor == other.track.floor and apart < RADIUS and turned < ARC

    def _state(self, model: GridModel) -> int:
        cell = self.cell(model)
        return model.lattice.places.item(cell) if cell >= 0 else 0

    def _noise(self, model: GridModel) -> float:
        return model.range_noise.item(self._state(model))

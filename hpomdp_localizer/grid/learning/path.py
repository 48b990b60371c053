"""From smoothed posteriors to metric poses, and whether the robot was really found at them.

Cells are too coarse to measure odometry or walls by, so each posterior's leading mode is refined
by fitting the step's view to the map.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, WINDOW
from hpomdp_localizer.grid.learning.finding import found_steps
from hpomdp_localizer.grid.learning.likeness import surfaces_met, unlike_map
from hpomdp_localizer.grid.matching import compare, fit
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import leading_modes
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.grid.verifying import fit_log_odds
from hpomdp_localizer.grid.view import NO_RAYS, Rays

SURE = 0.9  # the probability of a pose from which it teaches
INDEPENDENT_RAYS = 30  # what a view's rays are worth to a fit, however many it has
ITERATIONS = 8  # of the fit of a view
JUMP = 1.0  # metres by which a step may differ from its odometry, and still be one
_LEAF = np.diag(np.square([CELL_SIZE, CELL_SIZE, HEADING_STEP])) * WINDOW**2


class Fitted(NamedTuple):
    """One step's rays, and how they differ from the map; see `matching.compare`."""

    rays: Rays
    misses: Floats
    overshoots: Floats


class SmoothedPath(NamedTuple):
    """Where the robot was at each step, in the grid frame of its floor."""

    steps: Sequence[Step]
    cells: Ints  # (steps,)
    floors: Ints
    poses: Floats  # (steps, 3)
    covariances: Floats  # (steps, 3, 3)
    views: Sequence[Fitted]
    found: Mask  # (steps,) the robot is on the map, and the belief is on the robot
    tracked: Mask  # (steps,) found and not held out; even at a twin pose, this teaches odometry
    weights: Floats  # (steps,) the probability of this very pose; 0 where that is not SURE

    def only(self, chosen: Mask) -> SmoothedPath:
        """The same path, on which no step but the `chosen` teaches."""
        return self._replace(tracked=self.tracked & chosen, weights=self.weights * chosen)

    def changes(self) -> Floats:
        """(steps - 1, 3) each pose, as seen from the one before."""
        return _changes(self.poses)


def smoothed_path(
    model: GridModel, steps: Sequence[Step], posteriors: Sequence[GridBelief]
) -> SmoothedPath:
    """Refine the leading mode of each posterior."""
    modes = [leading_modes(posterior, model.lattice, 1)[0] for posterior in posteriors]
    cells = np.array([mode.cell for mode in modes])
    floors, poses = model.lattice.sites[cells, 0], np.array([mode.pose for mode in modes])
    priors = np.linalg.inv([mode.covariance + mode.ridge + _LEAF for mode in modes])
    information = np.zeros_like(priors)
    views = [
        _fit_view(model, step, int(cells[at]), poses[at], priors[at], information[at])
        for at, step in enumerate(steps)
    ]
    odds = [_log_odds(model, *each) for each in zip(steps, cells, views, strict=True)]
    found = found_steps(np.array(odds), _jumps(model, steps, poses, floors), poses[:, :2])
    found &= ~_on_another_floor(views, poses, floors, found)
    weights = found * [mode.probability for mode in modes]
    covariances = np.linalg.inv(priors + information)
    weights[weights < SURE] = 0.0
    return SmoothedPath(steps, cells, floors, poses, covariances, views, found, found, weights)


def _fit_view(
    model: GridModel, step: Step, cell: int, pose: Floats, prior: Floats, information: Floats
) -> Fitted:
    """Move `pose` to the best fit, and fill `information` with what the rays say of it."""
    rays = step.view.rays if step.view else NO_RAYS
    floor, noise = int(model.lattice.sites[cell, 0]), model.range_noise[model.lattice.places[cell]]
    weight = min(INDEPENDENT_RAYS / max(len(rays), 1), 1.0)
    fit(rays, weight, noise, model.sight, floor, pose, pose.copy(), prior, ITERATIONS, information)
    view = Fitted(rays, np.empty(len(rays)), np.empty(len(rays)))
    compare(rays, model.sight, floor, cell, pose, view.misses, view.overshoots)
    return view


def _log_odds(model: GridModel, step: Step, cell: int, view: Fitted) -> float:
    if not step.view:
        return 0.0
    noise = model.range_noise[model.lattice.places[cell]]
    return step.view.weight * fit_log_odds(view.rays, view.misses, view.overshoots, noise, True)


def _on_another_floor(views: Sequence[Fitted], poses: Floats, floors: Ints, found: Mask) -> Mask:
    """(steps,) those that seem `found`, but on a floor that is too unlike its map."""
    elsewhere = np.zeros_like(found)
    for floor in np.unique(floors[found]):
        here = np.flatnonzero(found & (floors == floor)).tolist()
        surfaces = np.concatenate([surfaces_met(*views[at], poses[at]) for at in here])
        elsewhere[here] = unlike_map(surfaces, float(found.mean()))
    return elsewhere


def _changes(poses: Floats) -> Floats:
    x, y, yaw = np.diff(poses, axis=0).T
    shifts = (x + 1j * y) * np.exp(-1j * poses[:-1, 2])
    return np.column_stack([shifts.real, shifts.imag, np.angle(np.exp(1j * yaw))])


def _jumps(model: GridModel, steps: Sequence[Step], poses: Floats, floors: Ints) -> Mask:
    """(steps,) where the path is not the continuation of what came before."""
    moves = [model.motion.expect(step.motion)[:2] if step.motion else (0, 0) for step in steps]
    lengths = np.hypot(*np.array(moves[1:]).reshape(-1, 2).T)
    misfits = np.abs(np.hypot(*_changes(poses)[:, :2].T) - lengths)
    return np.append(True, (misfits > JUMP) | (np.diff(floors) != 0))

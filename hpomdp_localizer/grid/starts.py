"""Start distributions for a robot whose pose or floor is roughly known."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.geometry import Pose, checked_covariance
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS, WINDOW
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.steps import GridBelief

VARIANCES = (0.1**2, 0.1**2, 0.05**2)  # in x, y and yaw, of a pose that is given with no covariance
WIDEST = 5.0  # metres of deviation; a vaguer pose is cut down to this
TAILS = 4.0  # deviations


def start_on(model: GridModel, anywhere: GridBelief, floor: str, trust: float) -> GridBelief:
    """Every leaf of one floor evenly, with `1 - trust` of the probability `anywhere`."""
    assert anywhere.spread is not None
    model.building.floor_index(floor)  # refuses an unknown name
    on_it = anywhere.spread * (model.hierarchy.parents == model.hierarchy.index[floor])
    return anywhere._replace(spread=trust * on_it / on_it.sum() + (1 - trust) * anywhere.spread)


def start_near(
    model: GridModel,
    anywhere: GridBelief,
    pose: Pose,
    covariance: ArrayLike | None,
    floor: str | None,
    trust: float,
) -> GridBelief:
    """A Gaussian round `pose`, in the map frame, with `1 - trust` of the probability `anywhere`.

    With no `floor`, the pose is taken on every floor. One that lies on no floor says nothing.
    """
    xx, yy, tt = VARIANCES if covariance is None else checked_covariance(covariance).diagonal()
    metres = min(math.sqrt(max(xx, yy) + (WINDOW * CELL_SIZE) ** 2), WIDEST)
    radians = math.sqrt(tt + (WINDOW * HEADING_STEP) ** 2)

    building, lattice = model.building, model.lattice
    leaves, weights = [], []
    for number in range(len(building.floors)) if floor is None else [building.floor_index(floor)]:
        x, y, yaw = building.floors[number].map.origin.to(pose)
        cells = lattice.near(number, x, y, TAILS * metres)
        away = np.hypot(*(lattice.centres(cells) - (x, y)).T) / metres
        turned = (np.arange(HEADINGS) * HEADING_STEP - yaw + math.pi) % math.tau - math.pi
        squares = away[:, None] ** 2 + (turned / radians) ** 2
        at, headings = np.nonzero(squares < TAILS**2)
        leaves.append(cells[at] * HEADINGS + headings)
        weights.append(np.exp(-0.5 * squares[at, headings]))
    probabilities = np.concatenate(weights)
    if not len(probabilities) or trust == 0:
        return anywhere
    return anywhere._replace(
        leaves=np.concatenate(leaves, dtype=np.int32),
        probabilities=probabilities * trust / probabilities.sum(),
        spread=None if trust == 1 or anywhere.spread is None else anywhere.spread * (1 - trust),
    )

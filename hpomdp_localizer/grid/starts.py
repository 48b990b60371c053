"""Start distributions for a robot whose pose or floor is roughly known."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS, LEAF_COVARIANCE
from hpomdp_localizer.grid.least_squares import Triple, deviation
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.steps import GridBelief

WIDEST = 5.0  # metres of deviation; a vaguer pose is cut down to this
TAILS = 4.0  # deviations


def start_on(model: GridModel, anywhere: GridBelief, floor: str, trust: float) -> GridBelief:
    """Every leaf of one floor evenly, with `1 - trust` of the probability `anywhere`."""
    assert anywhere.spread is not None
    model.building.floor_index(floor)  # refuses an unknown name
    on_it = anywhere.spread * (model.hierarchy.parents == model.hierarchy.index[floor])
    return anywhere._replace(spread=trust * on_it / on_it.sum() + (1 - trust) * anywhere.spread)


def is_on_floor(model: GridModel, floor: int, pose: Triple, covariance: Floats) -> bool:
    """Whether a Gaussian round `pose` reaches any floor space."""
    metres = min(deviation(covariance + LEAF_COVARIANCE), WIDEST)
    return len(model.lattice.near(floor, *pose[:2], TAILS * metres)) > 0


def start_near(
    model: GridModel,
    anywhere: GridBelief,
    poses: Mapping[int, Triple],
    covariance: Floats,
    trust: float,
) -> GridBelief:
    """A Gaussian round a pose on each of some floors, and `anywhere` with `1 - trust`.

    `poses`, by the number of their floor, are in its grid frame. One that lies on no floor space
    says nothing.
    """
    spread, lattice = covariance + LEAF_COVARIANCE, model.lattice
    metres = deviation(spread)
    information = np.linalg.inv(spread[:2, :2] * min(WIDEST / metres, 1) ** 2)
    leaves, weights = [], []
    for floor, (x, y, yaw) in poses.items():
        cells = lattice.near(floor, x, y, TAILS * min(metres, WIDEST))
        off = lattice.centres(cells) - (x, y)
        turned = (np.arange(HEADINGS) * HEADING_STEP - yaw + math.pi) % math.tau - math.pi
        squares = (off @ information * off).sum(axis=1)[:, None] + turned**2 / spread[2, 2]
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

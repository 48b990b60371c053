"""The emission of a sensor that has no map, such as Wi-Fi strengths or a magnetometer.

What is kept is the moments of the readings taken in each square patch of floor. A patch's density
pools its neighbours' readings with its own, so it reaches a little beyond the driven path.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.lattice import Lattice
from hpomdp_localizer.model.gaussian import MAX_READING, Gaussian

PATCH_SIZE = 1.0  # metres
MAX_CHANNELS = 1024
BLUR = 0.7  # patches: the deviation of the kernel that pools neighbours
REACH = 2  # patches
IMAGINED = 0.05  # readings like those from anywhere, added to each patch
STRAY = 0.01  # the probability of a reading that says nothing of the place
WEIGHT = 0.5  # what a reading counts for: its errors are much those of the one before
NARROWEST = 1e-3  # of a channel's variance over the whole building
_SIDE = 1 << 21  # patches: more than any floor has along one side


class Fingerprint:
    """One Gaussian for each patch that has readings near it, and a broad one for all the rest."""

    def __init__(
        self, lattice: Lattice, patches: Ints, moments: Floats, patch_size: float = PATCH_SIZE
    ):
        """`patches`, (n, 3), are a floor, a row and a column of the grid frame.

        `moments`, (n, 3, channels), are their readings' number, sum and sum of squares.
        """
        self.patches, self.moments, self.patch_size = patches, moments, patch_size
        keys, pooled = _pool(patches, moments)
        self._densities = _densities(pooled, moments.sum(axis=0))
        centres = lattice.centres(np.arange(len(lattice.sites)))
        wanted = _keys(patches_at(lattice.sites[:, 0], centres, patch_size))
        # (cells,) each cell's density. The last is that of floor where nothing was heard.
        self.zones: Ints = np.where(np.isin(wanted, keys), np.searchsorted(keys, wanted), len(keys))

    @property
    def channels(self) -> int:
        """The length of a reading."""
        return self.moments.shape[2]

    def check(self, reading: ArrayLike) -> Floats:
        """`reading` as (channels,) numbers, NaN where one is missing."""
        try:
            values = np.asarray(reading, float).reshape(self.channels)
        except (TypeError, ValueError) as error:
            raise HpomdpError(f"a reading must be {self.channels} number(s)") from error
        return np.where(np.abs(values) < MAX_READING, values, np.nan)

    def log_likelihoods(self, reading: ArrayLike) -> Floats:
        """(zones,) log p(reading | zone), less the same for floor where nothing was heard."""
        values = np.where(self.moments[:, 0].any(axis=0), self.check(reading), np.nan)
        logs = self._densities.log_likelihoods(values[None])[0]
        return WEIGHT * np.logaddexp(math.log1p(-STRAY) + logs - logs[-1], math.log(STRAY))


def patches_at(floors: Ints, points: Floats, patch_size: float) -> Ints:
    """(n, 3) the patch that holds each of `points`, (n, 2) in the grid frame of its floor."""
    return np.column_stack([floors, np.maximum(points[:, ::-1] // patch_size, 0)]).astype(np.int64)


def _keys(patches: Ints) -> Ints:
    return (patches + REACH) @ (_SIDE**2, _SIDE, 1)


def _pool(patches: Ints, moments: Floats) -> tuple[Ints, Floats]:
    """The sorted keys of all patches within reach of `patches`, and their blurred moments."""
    offsets = np.mgrid[:1, -REACH : REACH + 1, -REACH : REACH + 1].reshape(3, -1).T
    offsets = offsets[np.hypot(*offsets[:, 1:].T) < REACH + 0.5]
    keys = np.unique(_keys(patches[:, None] + offsets))
    pooled = np.zeros((len(keys), *moments.shape[1:]))
    for offset in offsets:
        share = math.exp(-0.5 * (offset @ offset) / BLUR**2)
        pooled[np.searchsorted(keys, _keys(patches + offset))] += share * moments
    return keys, pooled


def _densities(pooled: Floats, overall: Floats) -> Gaussian:
    """No patch is taken to be steadier than the usual one: a few readings may agree by chance."""
    overall = overall / np.maximum(overall[0], 1e-9)
    overall[0] = 1.0
    counts, sums, squares = np.concatenate([pooled + IMAGINED * overall, [overall]]).swapaxes(0, 1)
    means = sums / counts
    variances = np.maximum(squares / counts - means**2, 0)
    usual = np.average(variances, axis=0, weights=counts)
    constant = variances[-1] <= 1e-13 * means[-1] ** 2  # but for rounding
    means[:, constant], variances[:, constant], usual[constant] = means[-1, constant], 1.0, 1.0
    return Gaussian(means, np.maximum(variances, np.maximum(usual, NARROWEST * variances[-1])))

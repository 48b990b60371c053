"""Dividing floor space at its doors."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.maps.places.space import FloorSpace


def find_rooms(space: FloorSpace, clearance: Floats) -> Ints:
    """(rows, columns) each square's region, or -1."""
    seeds, count = ndimage.label(clearance > 0.55)
    regions = watershed(-clearance, seeds, mask=space.inside)
    rest, _ = ndimage.label(space.inside & (regions == 0))
    return np.where(rest > 0, rest + count, regions) - 1

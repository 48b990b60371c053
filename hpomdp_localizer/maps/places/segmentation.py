"""The steps from a map to labelled places."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.places.space import find_floor_space


def segment(occupancy: OccupancyMap) -> tuple[Ints, list[str]]:
    """Each pixel's place, or -1, and the places' names."""
    space = find_floor_space(occupancy)
    clearance = space.clearance()
    seeds, count = ndimage.label(clearance > 0.55)
    regions = watershed(-clearance, seeds, mask=space.inside)
    rest, more = ndimage.label(space.inside & (regions == 0))
    regions = np.where(rest > 0, rest + count, regions)
    labels = space.to_pixels(regions - 1)
    used = np.flatnonzero(np.bincount(labels[labels >= 0]))
    lookup = np.full(count + more + 1, -1, np.int16)
    lookup[used] = np.arange(len(used))
    return lookup[labels], [f"room_{n + 1}" for n in range(len(used))]

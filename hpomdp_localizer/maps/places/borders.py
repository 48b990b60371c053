"""Where the regions of a label image touch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Ints


class Borders(NamedTuple):
    """Every two pixels that share a side and lie in different regions."""

    regions: Ints  # (sides, 2) the two regions, the lower first
    pixels: Ints  # (sides, 2) the two pixels, as positions in the flattened image


def find_borders(labels: Ints) -> Borders:
    """The borders within (rows, columns) `labels`, where a negative label is no region."""
    flat, width = labels.ravel(), labels.shape[1]
    found = []
    for step in (1, width):
        first = np.flatnonzero(flat[:-step] != flat[step:])
        if step < width:
            first = first[first % width < width - 1]
        first = first[(flat[first] >= 0) & (flat[first + step] >= 0)]
        found.append(np.column_stack([first, first + step]))
    pixels = np.concatenate(found)
    return Borders(np.sort(flat[pixels].astype(np.int64), axis=1), pixels)

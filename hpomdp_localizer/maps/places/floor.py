"""From a map to a floor with named places, through the cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpomdp_localizer.files.cache import cached
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Doorway, Floor, NamedPlace
from hpomdp_localizer.maps.occupancy import OccupancyMap


def divide_floor(
    name: str, occupancy: OccupancyMap, named: Sequence[NamedPlace] = (), elevation: float = 0.0
) -> Floor:
    """Find the places of a map and the doorways between them, and apply the user's names."""
    origin = Pose(*map(float, occupancy.origin))
    found = cached(_places, occupancy.pixels, occupancy.resolution, origin, tuple(named))
    labels = np.repeat(found["run_labels"], found["run_lengths"]).reshape(occupancy.pixels.shape)
    doorways = tuple(
        Doorway((int(low), int(high)), *rest) for low, high, *rest in found["doorways"].tolist()
    )
    return Floor(name, occupancy, tuple(found["names"].tolist()), labels, doorways, elevation)


def _places(
    pixels: np.ndarray, resolution: float, origin: Pose, named: Sequence[NamedPlace]
) -> dict[str, Any]:
    # This brings SciPy and scikit-image, which a start from the cache does without.
    from hpomdp_localizer.maps.places.segmentation import segment

    labels, names, doorways = segment(OccupancyMap(pixels, resolution, origin), named)
    flat = labels.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return {
        "names": names,
        "run_labels": flat[starts],
        "run_lengths": np.diff(starts, append=flat.size),
        "doorways": np.array([(*places, *rest) for places, *rest in doorways]),
    }

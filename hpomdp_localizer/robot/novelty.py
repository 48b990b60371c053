"""Choosing the rays of a view, by how much of the building each shows anew.

A map's errors persist: a rack that has moved is one surprise, however many rays meet it and however
often. So a ray counts by the length of surface that it stands for, and for less the more that its
patch of the building has counted already.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.least_squares import Triple
from hpomdp_localizer.grid.view import BEARING, COLUMNS, RANGE, RETURNED, Rays, View, X, Y

VIEW_RAYS = 64
PATCH = 0.7  # metres along the side of a patch, and of driving after which a viewpoint is new
SURFACE = 0.4  # metres of surface that count as one independent ray
PATCH_RAYS = 0.5  # independent rays after which a patch's further ones count for half
MOST_RAYS = 30.0  # that a view is worth, however much it shows: its rays share errors
FARTHEST = 10.0  # metres beyond which a ray stands for no more surface
FADING = 10.0  # metres of driving in which what a patch has counted fades by a factor of e
_SIDE = 64  # patches along each side of a grid that wraps round


class Novelty:
    """How much each patch round the robot has counted, in the frame of its odometry."""

    def __init__(self) -> None:
        self._counted = np.zeros(_SIDE * _SIDE, np.float32)

    def view(self, rays: Rays, pose: Triple, way: float) -> View | None:
        """The view of `rays`, seen from `pose` after `way` metres. None if nothing in it is new."""
        chosen, weight = _resample(rays, pose, way, self._counted)
        return View(chosen, weight / (1 + weight * len(chosen) / MOST_RAYS)) if weight > 0 else None


def whole_view(rays: Rays) -> View | None:
    """The view of `rays` for someone who has seen nothing yet."""
    return Novelty().view(rays, (0.0, 0.0, 0.0), 0.0)


@kernel(fastmath=True, error_model="numpy")
def _resample(rays: Rays, pose: Triple, way: float, counted: Floats) -> tuple[Rays, float]:
    """Draw rays systematically, in proportion to their worth. Returns them, and that of each."""
    cos, sin, count = math.cos(pose[2]) / PATCH, math.sin(pose[2]) / PATCH, len(rays)
    worths, patches = np.empty(count), np.empty(count, np.int64)
    added, fading = np.zeros(len(counted), np.float32), np.float32(math.exp(-way / FADING))
    for patch in range(len(counted)):
        counted[patch] *= fading * (counted[patch] > 1e-3)
    for ray in range(count):
        x, y, length = rays[ray, X], rays[ray, Y], min(rays[ray, RANGE], FARTHEST)
        before = rays[ray, BEARING] - rays[ray - 1, BEARING]
        after = rays[ray + 1 if ray + 1 < count else 0, BEARING] - rays[ray, BEARING]
        gap = min(before + math.tau * (before <= 0), after + math.tau * (after <= 0))
        if not rays[ray, RETURNED]:  # it stands for a little surface, part of the way along it
            x, y, length = x * length / rays[ray, RANGE], y * length / rays[ray, RANGE], 2.0
        row = math.floor(pose[1] / PATCH + sin * x + cos * y) & (_SIDE - 1)
        patch = row * _SIDE + (math.floor(pose[0] / PATCH + cos * x - sin * y) & (_SIDE - 1))
        fresh = min(way / PATCH, 1.0) if counted[patch] else 1.0
        worths[ray], patches[ray] = fresh * min(gap * length / SURFACE, 1.0), patch
        added[patch] += worths[ray]
    total, share = 0.0, 0.0
    for ray in range(count):
        patch = patches[ray]
        if added[patch] and (ray == 0 or patch != patches[ray - 1]):
            share = (
                PATCH_RAYS * math.log1p(added[patch] / (PATCH_RAYS + counted[patch])) / added[patch]
            )
        total += worths[ray] * share
        worths[ray] = total
    for patch in range(len(counted)):
        counted[patch] += added[patch]
    chosen, ray = np.empty((min(VIEW_RAYS, count), COLUMNS), np.float32), 0
    for draw in range(len(chosen)):
        while ray < count - 1 and worths[ray] < (draw + 0.5) * total / len(chosen):
            ray += 1
        for column in range(COLUMNS):
            chosen[draw, column] = rays[ray, column]
    return chosen, total / max(len(chosen), 1)

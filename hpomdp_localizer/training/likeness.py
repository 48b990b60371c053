"""Telling a map that is out of date from the map of another floor with the same corridors.

Both fit most scans. But a building changes in a few places, while another floor has its doors and
partitions elsewhere all along the way. Only rays that pass through a mapped surface are evidence
of this, since people can stop a ray anywhere.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.grid.likelihood_field import MISS
from hpomdp_localizer.grid.matching import compare
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.grid.view import RANGE, RETURNED, Rays, X, Y

HIT = 0.15  # metres from a surface within which a ray has ended on it
THROUGH = 0.4  # metres beyond a surface: more than any lidar's noise
SQUARE = 1.0  # metres along the side of a square of the map
LEAST_RAYS = 3  # for a square to count as seen, or as open
OPEN_SHARE = 0.15  # of the rays that meet a square's surface; if more pass, it has an opening
USUAL_OPENINGS, OPENINGS_PER_SQUARE = 2, 0.025  # what a map of the right floor may lack


def on_another_floor(model: GridModel, path: Trajectory, scans: Sequence[Rays]) -> Mask:
    """(steps,) those that seem found, but on a floor that is too unlike its map."""
    elsewhere = np.zeros_like(path.found)
    for floor in np.unique(path.floors[path.found]).tolist():
        here, surfaces = np.flatnonzero(path.found & (path.floors == floor)), []
        for at in here.tolist():
            rays, pose = scans[at], path.poses[at]
            probe, overshoots = compare(rays, model.lattice, model.lookup, floor, tuple(pose))
            surfaces.append(surfaces_met(rays, probe[MISS, : len(rays)], overshoots, pose))
        elsewhere[here] = unlike_map(np.concatenate(surfaces), float(path.found.mean()))
    return elsewhere


def surfaces_met(rays: Rays, misses: Floats, overshoots: Floats, pose: Floats) -> Floats:
    """(n, 3) x and y where each ray from `pose` met a mapped surface, and 1 if it went through."""
    through = (overshoots > THROUGH) & (misses > HIT)
    met = (rays[:, RETURNED] > 0) & (through | (misses <= HIT))
    rays, overshoots, through = rays[met], overshoots[met], through[met]
    reach = 1 - through * overshoots / np.maximum(rays[:, RANGE], THROUGH)
    points = complex(*pose[:2]) + np.exp(1j * pose[2]) * reach * (rays[:, X] + 1j * rays[:, Y])
    return np.column_stack([points.real, points.imag, through])


def unlike_map(surfaces: Floats, share_found: float) -> bool:
    """Whether the `surfaces_met` on one floor have more openings than a change or two explain.

    The less of the drive was found, the less is put down to change.
    """
    from scipy.ndimage import label

    if not len(surfaces):
        return False
    squares = (surfaces[:, :2] // SQUARE).astype(int)
    squares -= squares.min(axis=0)
    met, passed = np.zeros((2, *(squares.max(axis=0) + 1)))
    np.add.at(met, tuple(squares.T), 1)
    np.add.at(passed, tuple(squares.T), surfaces[:, 2])
    is_open = (passed >= LEAST_RAYS) & (passed > OPEN_SHARE * met)
    _, openings = label(is_open, np.ones((3, 3)))  # a moved wall is one, however long
    allowed = USUAL_OPENINGS + OPENINGS_PER_SQUARE * np.count_nonzero(met >= LEAST_RAYS)
    return bool(openings > allowed * share_found**2)

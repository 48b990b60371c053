"""Learning fingerprints: what the sensors that have no map read where the scans put the robot."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.fingerprints import PATCH_SIZE, Fingerprint, patches_at
from hpomdp_localizer.grid.learning.path import SmoothedPath
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.model.gaussian import MAX_READING

REMEMBERED = 5.0  # readings: the most that a patch's old ones count for, once it has new ones


def count_readings(tally: Tally, model: GridModel, path: SmoothedPath) -> None:
    """For each sensor and patch, the moments that `Fingerprint` takes."""
    for at in np.flatnonzero(path.weights).tolist():
        for name, reading in (path.steps[at].readings or {}).items():
            where = path.floors[at : at + 1], path.poses[at : at + 1, :2]
            (patch,) = patches_at(*where, _patch_size(model, name)).tolist()
            heard = np.abs(reading) < MAX_READING
            values = np.where(heard, reading, 0.0)
            moments = path.weights[at] * np.array([heard, values, values**2])
            tally.add(("readings", name, *patch), moments)


def best_fingerprints(start: GridModel, tally: Tally) -> dict[str, Fingerprint]:
    """Those of `start` with the new readings added. A patch that has none stays as it was."""
    heard: dict[str, dict[tuple, Floats]] = defaultdict(dict)
    for (name, *where), moments in tally.of_kind("readings"):
        heard[name][tuple(where)] = moments
    fingerprints = dict(start.fingerprints)
    for name, patches in heard.items():
        if old := start.fingerprints.get(name):
            for patch, moments in zip(map(tuple, old.patches.tolist()), old.moments, strict=True):
                faded = moments * REMEMBERED / np.maximum(moments[0], REMEMBERED)
                patches[patch] = patches[patch] + faded if patch in patches else moments
        order = sorted(patches)
        moments = np.array([patches[patch] for patch in order])
        size = _patch_size(start, name)
        fingerprints[name] = Fingerprint(start.lattice, np.array(order), moments, size)
    return fingerprints


def _patch_size(model: GridModel, name: str) -> float:
    return model.fingerprints[name].patch_size if name in model.fingerprints else PATCH_SIZE

"""The emission of a sensor that has no map, such as Wi-Fi strengths or a magnetometer.

What is kept is the moments of the readings taken in each square patch of floor. A patch's density
pools its neighbours' readings with its own, so it reaches a little beyond the driven path.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import Archive, checked_numbers
from hpomdp_localizer.grid.lattice import Lattice
from hpomdp_localizer.grid.sensors.sensor import Model, Parameters, Source
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.inference.tally import Tally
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

REMEMBERED = 5.0  # readings: the most that a patch's old ones count for, once it has new ones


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


def log_likelihoods(model: Model, path: Trajectory) -> Floats:
    """See `Sensor`. Off the lattice a reading says nothing."""
    logs = np.zeros(len(path.steps))
    for at in np.flatnonzero(path.found & (path.cells >= 0)).tolist():
        for name, reading in (path.steps[at].readings or {}).items():
            if known := model.fingerprints.get(name):
                logs[at] += known.log_likelihoods(reading)[known.zones[path.cells[at]]]
    return logs


def count(tally: Tally, model: Model, path: Trajectory) -> None:
    """For each sensor and patch, the moments that `Fingerprint` takes."""
    for at in np.flatnonzero(path.trusted).tolist():
        for name, reading in (path.steps[at].readings or {}).items():
            where = path.floors[at : at + 1], path.poses[at : at + 1, :2]
            (patch,) = patches_at(*where, _patch_size(model, name)).tolist()
            heard = np.abs(reading) < MAX_READING
            values = np.where(heard, reading, 0.0)
            moments = np.array([heard, values, values**2])
            tally.add(("readings", name, *patch), moments)


def maximize(start: Model, tally: Tally) -> Parameters:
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
    return {"fingerprints": fingerprints}


def inherit(model: Model, sources: Mapping[int, Source]) -> Parameters:
    """Each source's patches on its floor, shifted as far as the map's origin has moved."""
    parts = defaultdict(list)
    for number, (source, floor) in sources.items():
        old, new = source.building.floors[floor].map, model.building.floors[number].map
        x, y, _ = new.origin.to(old.origin)
        for name, known in source.fingerprints.items():
            here = known.patches[:, 0] == floor
            shift = number - floor, round(y / known.patch_size), round(x / known.patch_size)
            parts[name].append((known.patches[here] + shift, known.moments[here], known.patch_size))
    fingerprints = {}
    for name, each in parts.items():
        patches, moments, sizes = zip(*each, strict=True)
        if len({(part.shape[2], size) for _, part, size in each}) > 1:
            raise HpomdpError(f"the floors' readings of the sensor {name!r} differ in length")
        if sum(map(len, patches)):
            joined = np.concatenate(patches), np.concatenate(moments)
            fingerprints[name] = Fingerprint(model.lattice, *joined, sizes[0])
    return {"fingerprints": fingerprints}


def pack(model: Model, archive: Archive) -> None:
    """See `Sensor`."""
    entries = archive.header["fingerprints"] = []
    for number, (name, fingerprint) in enumerate(model.fingerprints.items()):
        entries.append({"name": name, "patch_size": fingerprint.patch_size})
        archive.arrays[f"fingerprints/{number}/patches"] = fingerprint.patches
        archive.arrays[f"fingerprints/{number}/moments"] = fingerprint.moments


def unpack(model: Model, archive: Archive) -> Parameters:
    """See `Sensor`."""
    fingerprints = {}
    for number, entry in enumerate(archive.header["fingerprints"]):
        size = float(checked_numbers(entry["patch_size"], "patch_size", (), 0.1, 100))
        patches = archive.numbers(f"fingerprints/{number}/patches", (None, 3), 0, _SIDE // 2)
        name = f"fingerprints/{number}/moments"
        moments = archive.numbers(name, (len(patches), 3, None), [[0], [-1e250], [0]], 1e250)
        if not (len(patches) and 0 < moments.shape[2] <= MAX_CHANNELS):
            raise ValueError(f"{name} is empty or too wide")
        patches = patches.astype(np.int64)
        fingerprints[str(entry["name"])] = Fingerprint(model.lattice, patches, moments, size)
    return {"fingerprints": fingerprints}


def _patch_size(model: Model, name: str) -> float:
    return model.fingerprints[name].patch_size if name in model.fingerprints else PATCH_SIZE

"""A grid model's parameters as the header and arrays of a model file.

They are given by place, doorway, pixel and metre, never by cell, so that a file does not depend
on how cells are laid out. docs/learning.md describes the format.
"""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.archive import Archive
from hpomdp_localizer.grid.fingerprints import MAX_CHANNELS, Fingerprint
from hpomdp_localizer.grid.lattice import Lattice
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.occupancy import OCCUPIED, UNKNOWN
from hpomdp_localizer.maps.stored import pack_building

if TYPE_CHECKING:
    from hpomdp_localizer.grid.model import GridModel

_MOTION_LIMITS = {"scale": (0.1, 10.0), "veer": (-10.0, 10.0)}  # the others are deviations
_MAX_PATCH = 10**6


def pack_model(model: GridModel) -> Archive:
    """Everything but what compiling derives."""
    building, arrays = pack_building(model.building)
    arrays |= {"range_noise": model.range_noise, "clutter": model.clutter}
    arrays["doorways"] = model.doorways
    arrays |= {f"changes/{floor}": changes for floor, changes in enumerate(model.changes)}
    arrays |= {f"rides/{link}": table for link, table in enumerate(model.rides)}
    sensors = []
    for number, (name, fingerprint) in enumerate(model.fingerprints.items()):
        sensors.append({"name": name, "patch_size": fingerprint.patch_size})
        arrays[f"fingerprints/{number}/patches"] = fingerprint.patches
        arrays[f"fingerprints/{number}/moments"] = fingerprint.moments
    header = {"building": building, "motion": asdict(model.motion), "fingerprints": sensors}
    return Archive("grid", header, arrays)


def unpack_changes(archive: Archive, building: Building) -> list[Ints]:
    """Each floor's changed pixels, which must be known before the maps are compiled."""
    changes: list[Ints] = []
    for number, floor in enumerate(building.floors):
        rows, columns = floor.map.pixels.shape
        limits = (0, 0, UNKNOWN), (rows - 1, columns - 1, OCCUPIED)
        changes.append(_array(archive, f"changes/{number}", (None, 3), *limits).astype(np.int32))
    return changes


def unpack_parameters(archive: Archive, model: GridModel) -> dict[str, Any]:
    """The other parameters, as `model.replace` takes them. Raises ValueError if any is unsound."""
    rides = [
        _array(archive, f"rides/{link}", table.shape, 0, 1)
        for link, table in enumerate(model.rides)
    ]
    if not all(np.allclose(table.sum(axis=1), 1) for table in rides):
        raise ValueError("a row of rides does not sum to 1")
    return {
        "motion": _motion(archive.header["motion"]),
        "range_noise": _array(archive, "range_noise", model.range_noise.shape, 1e-3, 10),
        "clutter": _array(archive, "clutter", model.clutter.shape, 1e-6, 0.99),
        "doorways": _array(archive, "doorways", model.doorways.shape, 1e-6, 1),
        "rides": tuple(rides),
        "fingerprints": {
            str(entry["name"]): _fingerprint(archive, number, entry, model.lattice)
            for number, entry in enumerate(archive.header["fingerprints"])
        },
    }


def _motion(entry: dict[str, Any]) -> MotionModel:
    values = {
        name: float(_checked(value, name, (), *_MOTION_LIMITS.get(name, (0, 10))))
        for name, value in entry.items()
    }
    return MotionModel(**values)


def _fingerprint(
    archive: Archive, number: int, entry: dict[str, Any], lattice: Lattice
) -> Fingerprint:
    size = float(_checked(entry["patch_size"], "patch_size", (), 0.1, 100))
    patches = _array(archive, f"fingerprints/{number}/patches", (None, 3), 0, _MAX_PATCH)
    name = f"fingerprints/{number}/moments"
    moments = _array(archive, name, (len(patches), 3, None), [[0], [-1e250], [0]], 1e250)
    if not (len(patches) and 0 < moments.shape[2] <= MAX_CHANNELS):
        raise ValueError(f"{name} is empty or too wide")
    return Fingerprint(lattice, patches.astype(np.int64), moments, size)


def _array(archive: Archive, name: str, shape: tuple, lowest: Any, highest: Any) -> Floats:
    return _checked(archive.arrays[name], name, shape, lowest, highest)


def _checked(values: Any, name: str, shape: tuple, lowest: Any, highest: Any) -> Floats:
    """`values` as floats within limits. None in `shape` stands for any length."""
    array = np.array(values, float)
    fits = all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not fits:
        raise ValueError(f"{name} has the wrong shape")
    if not ((array >= lowest) & (array <= highest)).all():
        raise ValueError(f"{name} is out of range")
    return array

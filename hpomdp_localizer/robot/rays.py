"""From scans, however mounted and however slow, to rays from the robot's centre."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.least_squares import Triple
from hpomdp_localizer.grid.view import BEARING, COLUMNS, NO_RAYS, Rays, cast
from hpomdp_localizer.robot.scan import Scan

Scans = Scan | Sequence[Scan] | None
_FARTHEST = 1000.0  # metres; stands in for a `range_max` of infinity
_STILL = (0.0, 0.0, 0.0)


def listed(scans: Scans) -> tuple[Scan, ...]:
    """One scan, several or none, as a tuple."""
    each = tuple(scans) if isinstance(scans, Iterable) else () if scans is None else (scans,)
    for scan in each:
        if not isinstance(scan, Scan):
            raise HpomdpError(f"expected a Scan, a list of them or None, not {type(scan).__name__}")
    return each


def checked_rays(values: ArrayLike) -> Rays:
    """Rays that were kept, as in a file."""
    try:
        rays = np.array(values, np.float32).reshape(-1, COLUMNS)
    except (TypeError, ValueError) as error:
        raise HpomdpError(f"a view is rows of {COLUMNS} numbers") from error
    if not ((np.abs(rays) <= 2 * _FARTHEST).all() and (np.abs(rays[:, BEARING]) < 3.1416).all()):
        raise HpomdpError("a view's numbers are out of range")
    return rays


def rays_of(scans: Scans, change: Triple = _STILL, backwards: bool = False) -> Rays:
    """Every usable beam of the scans, de-skewed to the time of their stamps.

    `change` is the robot's motion over the last `scan_time`, for a scan that has no `sweep`.
    With `backwards`, each driver is taken to have filled its ranges against the order of time.
    """
    parts = [_rays_of_one(scan, change, backwards) for scan in listed(scans)]
    return parts[0] if len(parts) == 1 else np.concatenate([NO_RAYS, *parts])


def swept_turn(scans: tuple[Scan, ...], change: Triple) -> float:
    """The most radians by which `rays_of` turns a beam to de-skew it."""
    return max([abs(_sweep(scan, np.size(scan.ranges), change)[2]) for scan in scans], default=0.0)


def _rays_of_one(scan: Scan, change: Triple, backwards: bool) -> Rays:
    ranges, way = scan.checked_ranges(), -1.0 if scan.upside_down else 1.0
    x, y, yaw = map(float, scan.mount)
    first, increment = yaw + way * float(scan.angle_min), way * float(scan.angle_increment)
    # The limits are rounded as the ranges were, so that a range at a limit still equals it.
    nearest = float(np.float32(scan.range_min))
    farthest = float(np.float32(min(scan.range_max, _FARTHEST)))
    shifts = _STILL, _sweep(scan, len(ranges), change)
    if backwards != (scan.time_increment < 0):
        shifts = shifts[1], shifts[0]
    return cast(ranges, first, increment, nearest, farthest, (x, y), *shifts)


def _sweep(scan: Scan, beams: int, change: Triple) -> Triple:
    if scan.sweep is not None:
        x, y, yaw = map(float, scan.sweep)
        return x, y, yaw
    if not scan.time_increment or scan.scan_time <= 0:
        return _STILL
    share = min(abs(float(scan.time_increment)) * (beams - 1) / float(scan.scan_time), 1.0)
    return share * change[0], share * change[1], share * change[2]

"""From scans, however mounted, to rays from the robot's centre."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.view import NO_RAYS, Rays, cast
from hpomdp_localizer.robot.scan import Scan

Scans = Scan | Sequence[Scan] | None
_FARTHEST = 1000.0  # metres; stands in for a `range_max` of infinity


def rays_of(scans: Scans) -> Rays:
    """Every usable beam of one scan, of several taken together, or of none."""
    if isinstance(scans, Iterable):
        return np.concatenate([NO_RAYS, *map(_rays_of_one, scans)])
    return NO_RAYS if scans is None else _rays_of_one(scans)


def _rays_of_one(scan: Scan) -> Rays:
    if not isinstance(scan, Scan):
        raise HpomdpError(f"expected a Scan, a list of them or None, not {type(scan).__name__}")
    ranges, way = scan.checked_ranges(), -1.0 if scan.upside_down else 1.0
    x, y, yaw = map(float, scan.mount)
    first, increment = yaw + way * float(scan.angle_min), way * float(scan.angle_increment)
    # The limits are rounded as the ranges were, so that a range at a limit still equals it.
    nearest = float(np.float32(scan.range_min))
    farthest = float(np.float32(min(scan.range_max, _FARTHEST)))
    return cast(ranges, first, increment, nearest, farthest, x, y)

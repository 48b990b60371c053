"""From scans, however mounted, to rays from the robot's centre."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hpomdp_localizer.grid.view import NO_RAYS, Rays, cast
from hpomdp_localizer.robot.scan import Scan

Scans = Scan | Sequence[Scan] | None
_FARTHEST = 1000.0  # metres; stands in for a `range_max` of infinity


def rays_of(scans: Scans) -> Rays:
    """Every usable beam of one scan, of several taken together, or of none."""
    if not isinstance(scans, Scan):
        return np.concatenate([NO_RAYS, *map(rays_of, scans or ())])
    ranges, way = scans.checked_ranges(), -1.0 if scans.upside_down else 1.0
    x, y, yaw = scans.mount
    return cast(
        ranges,
        yaw + way * float(scans.angle_min),
        way * float(scans.angle_increment),
        float(np.float32(scans.range_min)),
        float(np.float32(min(scans.range_max, _FARTHEST))),
        float(x),
        float(y),
    )

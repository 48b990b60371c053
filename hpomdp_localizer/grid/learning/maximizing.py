"""The M-step of a grid model."""

from __future__ import annotations

from hpomdp_localizer.grid.learning.odometry import best_motion
from hpomdp_localizer.grid.learning.passages import best_doorways, best_rides
from hpomdp_localizer.grid.learning.ranges import best_ranges
from hpomdp_localizer.grid.learning.signals import best_fingerprints
from hpomdp_localizer.grid.learning.surfaces import best_changes
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.inference.tally import Tally


def maximize(start: GridModel, present: GridModel, tally: Tally) -> GridModel:
    """The model that best explains what `present` has counted, with `start` for a prior."""
    range_noise, clutter = best_ranges(start, tally)
    return present.replace(
        motion=best_motion(start.motion, tally),
        range_noise=range_noise,
        clutter=clutter,
        changes=best_changes(start, present, tally, range_noise[0]),
        doorways=best_doorways(start, tally),
        rides=best_rides(start, tally),
        fingerprints=best_fingerprints(start, tally),
    )

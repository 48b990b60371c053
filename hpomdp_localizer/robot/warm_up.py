"""Paying for numba's compiling before a robot depends on the answers."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.robot.localizer import Localizer
from hpomdp_localizer.robot.opening import AnyLocalizer
from hpomdp_localizer.robot.scan import Scan


def warmed_up(localizer: AnyLocalizer) -> AnyLocalizer:
    """`localizer`, which must be new, with its first belief and every kernel ready to run."""
    if not isinstance(localizer, Localizer):
        localizer.warm_up()
        return localizer
    # Made-up scans, first to search the building and then to track a pose.
    scan = Scan(np.full(360, 2.0, np.float32), -math.pi, math.tau / 360, 0.1, 10.0)
    for x in (0.0, 0.5):
        estimate = localizer.update((x, 0.0, x), (scan,))
    localizer.reset(estimate.pose, floor=estimate.floor)
    for x in (0.0, 0.5):
        localizer.update((x, 0.0, x), (scan,))
    localizer.hypotheses()
    localizer.cell_belief()
    localizer.reset()
    return localizer

"""Paying for numba's compiling before a robot depends on the answers."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.robot.localizer import Localizer
from hpomdp_localizer.robot.opening import AnyLocalizer
from hpomdp_localizer.robot.scan import Scan


def warmed_up(localizer: AnyLocalizer) -> AnyLocalizer:
    """`localizer`, reset after a few made-up steps have run its kernels."""
    if isinstance(localizer, Localizer):
        scan = Scan(np.full(360, 2.0, np.float32), -math.pi, math.tau / 360, 0.1, 10.0)
        for x in (0.0, 0.5):
            localizer.update((x, 0.0, x), (scan,))
        localizer.restart_odometry()
    localizer.place_belief()
    localizer.cell_belief()
    localizer.reset()
    return localizer

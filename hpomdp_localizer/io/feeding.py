"""Handing frames to a localiser of either kind."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame

if TYPE_CHECKING:
    from hpomdp_localizer.robot.opening import AnyLocalizer


def feed(localizer: AnyLocalizer, frame: Frame, skip: Callable[[str], object]) -> Estimate | None:
    """Give `frame` to the localiser, and return its estimate if it makes one.

    If the localiser refuses the frame, its belief is as it was and `skip` is told why.
    """
    try:
        if hasattr(localizer, "advance"):  # a written model's, which takes frames as they are
            return localizer.advance(frame)
        if frame.cue is not None:
            localizer.cue(frame.cue)
        if frame.restarted:
            localizer.restart_odometry()
        if frame.odometry is None:
            return None
        vectors = {name: v for name, v in frame.readings.items() if not isinstance(v, str)}
        return localizer.update(frame.odometry, frame.scans or None, vectors or None)
    except HpomdpError as error:
        skip(f"a message: {error}")
        return None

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
        return localizer.advance(frame)
    except HpomdpError as error:
        skip(f"a message: {error}")
        return None

"""Running a localiser over frames: one at a time, or a whole bag."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.pose_files import Row
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame

if TYPE_CHECKING:
    from hpomdp_localizer.io.bag_frames import BagFrames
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


def filtered(localizer: AnyLocalizer, frames: BagFrames) -> Iterator[Row]:
    """What the live node would have said at each scan."""
    for frame in frames:
        estimate = feed(localizer, frame, frames.path.skip)
        if estimate and _has_row(frame, frames):
            yield _row(frame.nanoseconds, estimate)


def smoothed(localizer: AnyLocalizer, frames: BagFrames) -> Iterator[Row]:
    """The estimate at each scan, given the whole bag."""
    stamps: list[int | None] = []

    def noted() -> Iterator[Frame]:
        for frame in frames:
            stamps.append(frame.nanoseconds if _has_row(frame, frames) else None)
            yield frame

    for estimate, stamp in zip(localizer.smooth(noted()), stamps, strict=True):
        if stamp is not None:
            yield _row(stamp, estimate)


def _has_row(frame: Frame, frames: BagFrames) -> bool:
    """Each scan has a row or, on a robot without any, each reading and odometry pose."""
    if frames.path.wiring.has_range_sensors:
        return bool(frame.scans)
    return bool(frame.readings) or frame.odometry is not None


def _row(nanoseconds: int, estimate: Estimate) -> Row:
    return Row(nanoseconds, estimate.pose, *estimate[2:])

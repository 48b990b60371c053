"""Telling a late message from a clock that has jumped back."""

from __future__ import annotations

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.robot.frame import SECOND

_CLOCK_JUMP = SECOND  # a stream that steps back by less is only out of order


class StampOrder:
    """Watches the stamps of one stream of messages.

    One old stamp is a late message. Only a second one that carries on from it shows that the clock
    has jumped back, as it does when a bag loops or a simulation restarts.
    """

    def __init__(self) -> None:
        self._newest = -(2**63)
        self._suspect: int | None = None

    def restarts_at(self, stamp: int) -> bool:
        """Whether time starts anew at `stamp`. Raises HpomdpError if the message is late."""
        restarts = stamp < self._newest
        if restarts:
            far_back = stamp < self._newest - _CLOCK_JUMP
            if not (far_back and self._suspect is not None and stamp > self._suspect):
                self._suspect = stamp if far_back else None
                raise HpomdpError("it is older than the one before it")
        self._newest, self._suspect = stamp, None
        return restarts

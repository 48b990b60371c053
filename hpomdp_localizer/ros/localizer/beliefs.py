"""The belief over places and cells."""

from __future__ import annotations

import math
import time
from itertools import islice

from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import Classification

from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.conversions import cells_message, places_message
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LATCHED

PERIOD = 0.2  # seconds between beliefs, at least
MAX_PLACES = 2000  # the likeliest: each costs microseconds to send


class Beliefs(Part):
    """Sends the newest belief a few times a second, and only where someone listens."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._places = self.publisher(Classification, "~/belief/places", LATCHED)
        self._cells = self.publisher(PointCloud2, "~/belief/cells", LATCHED)
        self._stamp = 0
        self._sent_at = -math.inf
        self._places_due = self._cells_due = False
        self.every(PERIOD, self._send)

    def on_model(self) -> None:
        self.on_belief()

    def on_belief(self) -> None:
        self._changed(self.now())

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        # Sent now if it is time, when the next scan is furthest off; the timer sends what is left.
        self._changed(frame.nanoseconds)
        self._send()

    def _changed(self, nanoseconds: int) -> None:
        self._stamp = nanoseconds
        self._places_due = self._cells_due = True

    def _send(self) -> None:
        localizer, now = self.state.localizer, time.monotonic()
        if localizer is None or now - self._sent_at < PERIOD:
            return
        if self._places_due and self._places.get_subscription_count():
            places = islice(localizer.place_belief().items(), MAX_PLACES)
            self._places.publish(places_message(self.map_header(self._stamp), places))
            self._places_due, self._sent_at = False, now
        if self._cells_due and self._cells.get_subscription_count():
            self._cells.publish(
                cells_message(self.map_header(self._stamp), localizer.cell_belief())
            )
            self._cells_due, self._sent_at = False, now

"""A heartbeat that goes on through a long step of the node, and stops if the node hangs."""

from __future__ import annotations

import threading
import time
from typing import Any

from rclpy.qos import QoSProfile

from hpomdp_localizer.ros.localizer.part import Part

LONGEST_SILENCE = 0.22  # seconds, after which the last message is repeated
STALE = 1.0  # seconds for which it holds; the timeout of the lock in config/twist_mux.yaml
HUNG = 4.0  # seconds, after which nothing is sent


class Heartbeat:
    """A publisher with a thread that fills the gaps between its owner's messages.

    The node's one executor may be busy for most of a second, as it searches a large building or
    sends its map. Once the last message is `STALE`, the thread sends `when_stale` in its place.
    """

    def __init__(
        self, owner: Part, kind: type, topic: str, qos: QoSProfile, when_stale: Any = None
    ) -> None:
        self._publisher, self._when_stale = owner.publisher(kind, topic, qos), when_stale
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._message: Any = None
        self._given_at = self._sent_at = time.monotonic()
        thread = threading.Thread(target=self._fill_gaps, daemon=True)
        thread.start()
        owner.scope.callback(thread.join)
        owner.scope.callback(self._closed.set)

    def publish(self, message: Any) -> None:
        """Send `message`, which must not be changed afterwards."""
        with self._lock:
            self._message = message
            self._given_at = self._sent_at = time.monotonic()
            self._publisher.publish(message)

    def _fill_gaps(self) -> None:
        while not self._closed.wait(self._sent_at + LONGEST_SILENCE - time.monotonic()):
            with self._lock:
                now = time.monotonic()
                if now < self._sent_at + LONGEST_SILENCE:
                    continue
                self._sent_at, age = now, now - self._given_at
                if self._message is not None and age < HUNG:
                    stale = age > STALE and self._when_stale is not None
                    self._publisher.publish(self._when_stale if stale else self._message)

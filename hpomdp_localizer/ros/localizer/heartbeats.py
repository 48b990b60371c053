"""Heartbeats that go on through a long step of the node, and stop if the node hangs."""

from __future__ import annotations

import threading
import time
import uuid
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile

from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LAST_WORD, NEWEST

LONGEST_SILENCE = 0.22  # seconds, after which the last message is repeated
STALE = 1.0  # seconds for which it holds; the timeout of the lock in config/twist_mux.yaml
HUNG = 4.0  # seconds, after which nothing is sent
HEARTBEAT_PERIOD = 0.1  # seconds, as in Nav2's own nodes
HEARTBEAT_TIMEOUT = 4.0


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
        owner.scope.callback(self._publisher.wait_for_all_acked, LAST_WORD)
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


class Bond(Part):
    """Our half of a bond under the node's name, for as long as the node is active.

    It only speaks. Like Nav2's servers, the node has nothing to do when the manager falls silent.
    bondpy would stop beating then, and also when other servers' beats crowd out the manager's.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        try:
            from bond.msg import Status
        except ImportError:
            self.log.warning(
                "no package bond: install it, or set the lifecycle manager's bond_timeout to 0"
            )
            return
        self._status = partial(
            Status,
            id=self.node.get_name(),
            instance_id=str(uuid.uuid4()),
            heartbeat_period=HEARTBEAT_PERIOD,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
        )
        self._publisher = Heartbeat(self, Status, "bond", NEWEST)
        self.every(HEARTBEAT_PERIOD, self._beat)
        self.scope.callback(self._beat, active=False)

    def _beat(self, active: bool = True) -> None:
        self._publisher.publish(self._status(header=header(time.monotonic_ns(), ""), active=active))

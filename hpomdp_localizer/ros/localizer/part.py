"""The base of the node's parts: endpoints that close together, with guarded callbacks."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from std_msgs.msg import Header

from hpomdp_localizer.behaviors.robot_state import RobotState
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.health import Skips
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.parameters import Settings

COMPLAINT_PERIOD = 5.0  # seconds between tracebacks in the log


class Context(NamedTuple):
    """What all parts share."""

    node: Node
    settings: Settings
    state: RobotState
    parts: list[Part]  # the active ones, in the order in which they hear news
    scope: ExitStack  # closing it removes the endpoints of the parts that were made with it


class Part:
    """Some of the node's topics, services and timers. Subclasses override the hooks they need."""

    def __init__(self, context: Context) -> None:
        self.node, self.settings, self.state, self.parts, self.scope = context
        self.log = self.node.get_logger()
        self.map_frame: str = self.settings["global_frame_id"].lstrip("/")
        self._closed = False
        self.scope.callback(setattr, self, "_closed", True)
        self._skips = Skips(self.log.warning)

    def on_model(self) -> None:
        """There is a new localiser, or there was one before this part was made."""

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        """The localiser has made `estimate` from `frame`, and the robot state follows it."""

    def on_transforms(self) -> None:
        """A message on /tf has been taken in."""

    def on_belief(self) -> None:
        """The belief has changed with no new estimate, as after a cue or a reset."""

    def now(self) -> int:
        """Nanoseconds on the node's clock, which may be simulated."""
        return self.node.get_clock().now().nanoseconds

    def map_header(self, nanoseconds: int) -> Header:
        """A header in the map frame."""
        return header(nanoseconds, self.map_frame)

    def publisher(self, kind: type, topic: str, qos: QoSProfile) -> Publisher:
        """A publisher that lasts as long as this part."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.scope.callback(self.node.destroy_publisher, publisher)
        return publisher

    def subscribe(
        self, kind: type, topic: str, qos: QoSProfile, callback: Callable[[Any], None]
    ) -> None:
        """Call `callback` with each message on `topic`."""
        subscription = self.node.create_subscription(
            kind, topic, lambda message: self._guarded(topic, callback, message), qos
        )
        self.scope.callback(self.node.destroy_subscription, subscription)

    def serve(self, kind: type, name: str, callback: Callable[[], None]) -> None:
        """Offer a service that takes nothing and answers nothing."""
        self.serve_request(kind, name, lambda _: callback())

    def serve_request(self, kind: type, name: str, callback: Callable[[Any], None]) -> Any:
        """Offer a service whose `callback` gets the request and answers nothing, and return it."""

        def handle(request: Any, response: Any) -> Any:
            self._guarded(name, callback, request)
            return response

        service = self.node.create_service(kind, name, handle)
        self.scope.callback(self.node.destroy_service, service)
        return service

    def serve_later(self, kind: type, name: str, callback: Callable[..., None]) -> None:
        """Offer a service whose `callback` gets the request, and a function to answer with later.

        Jazzy's events executor cannot await a service, so its own answer is held back instead.
        """
        requests: list[Any] = []
        service = self.serve_request(kind, name, requests.append)
        send = service.send_response

        def hold_back(_: Any, caller: Any) -> None:
            if requests:
                self._guarded(name, callback, requests.pop(), lambda answer: send(answer, caller))

        service.send_response = hold_back

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        """Call `callback` regularly, also while simulated time stands still."""
        timer = self.node.create_timer(
            seconds,
            lambda: self._guarded(type(self).__name__, callback),
            clock=Clock(clock_type=ClockType.STEADY_TIME),
        )
        self.scope.callback(self.node.destroy_timer, timer)

    def _guarded(self, origin: str, callback: Callable[..., None], *arguments: Any) -> None:
        if self._closed:  # the executor had this queued
            return
        try:
            callback(*arguments)
        except HpomdpError as error:
            self._skips.add(f"a message on {origin}: {error}")
        except Exception:  # a fault of ours, which must not take the robot's localiser down
            fault = f"{origin}: {traceback.format_exc()}"
            self.log.error(fault, throttle_duration_sec=COMPLAINT_PERIOD)

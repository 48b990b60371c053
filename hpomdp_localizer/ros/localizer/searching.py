"""Sending the search's commands to the base, and the services that start and stop it."""

from __future__ import annotations

import time
from collections.abc import Callable

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.publisher import Publisher
from std_srvs.srv import Trigger

from hpomdp_localizer.behaviors.search import Search, Velocity
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.opening import has_map
from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import RELIABLE

BLIND_LIMIT = 0.5  # seconds with no scan after which the robot is stopped
CALLER_LIMIT = 10.0  # seconds with no scan after which a call of the service fails


class Searching(Part):
    """Drives a lost robot while `search` is set, or a call of `~/search` waits.

    It ends with one stop, and is otherwise silent.
    """

    def __init__(self, context: Context, inputs: Inputs) -> None:
        super().__init__(context)
        self._inputs = inputs
        self._search: Search | None = None
        self._callers: list[Callable[[Trigger.Response], None]] = []
        self._publisher: Publisher | None = None
        self._stamped = self._moving = False
        self._stopped = False  # by `~/stop_search`, until the robot is found or a search is called
        self._commanded_at = self._scanned_at = 0.0
        self.every(BLIND_LIMIT / 2, self._watch)
        self.serve_later(Trigger, "~/search", self._on_call)
        self.serve_later(Trigger, "~/stop_search", self._on_stop)
        self.scope.callback(self._answer, False, "the node was deactivated")

    def on_model(self) -> None:
        self._search = None

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        self._scanned_at = time.monotonic()
        self._stopped = self._stopped and not estimate.localized
        localizer, asked = self.state.localizer, self.settings["search"] or self._callers
        if estimate.localized:
            self._end(True, f"found in {estimate.place}")
        elif self._stopped or not asked or frame.odometry is None:
            self._end(False, "the robot has no odometry")  # only in that case can a call be waiting
        elif localizer is None or not has_map(localizer):
            self._end(False, "a written model has no map to search on")
        elif self.state.in_a_lift and not (self._search and self._search.has_set_off):
            # A ride leaves the floor in doubt, and is no time to set off. A search that has itself
            # wandered into a lift goes on, or the robot would be stranded there.
            self._end(False, "the robot is in a lift")
        else:
            search = self._search = self._search or Search(localizer, self.settings["robot_radius"])
            if not search.failure:
                self._command(search.command(frame.stamp, frame.odometry, frame.scans))
                if search.failure:
                    self.log.error(search.failure)
                    self._answer(False, search.failure)

    def _on_call(self, _: Trigger.Request, send: Callable[[Trigger.Response], None]) -> None:
        self._callers.append(send)
        self._stopped, self._scanned_at = False, time.monotonic()
        if self._search and self._search.failure:
            self._search = None
        if self._publisher is None:
            self._connect()
        if self._publisher is None and not self.state.localized:
            self._answer(False, f"nothing takes Twist commands on {self.settings['search_topic']}")

    def _on_stop(self, _: Trigger.Request, send: Callable[[Trigger.Response], None]) -> None:
        self._stopped = True
        self._end(False, "the search was stopped")
        send(Trigger.Response(success=True, message="stopped"))

    def _end(self, success: bool, message: str) -> None:
        self._search = None
        self._command(Velocity())
        self._answer(success, message)

    def _answer(self, success: bool, message: str) -> None:
        while self._callers:
            self._callers.pop()(Trigger.Response(success=success, message=message))

    def _halt(self) -> None:
        if self._moving and self._publisher:
            self._command(Velocity())
            self._publisher.wait_for_all_acked(Duration(seconds=1))

    def _watch(self) -> None:
        if self.settings["search"] and self._publisher is None:
            self._connect()
        if time.monotonic() - self._commanded_at > BLIND_LIMIT:
            self._command(Velocity())
        if self._callers and time.monotonic() - self._scanned_at > CALLER_LIMIT:
            self._end(False, f"no scan for {CALLER_LIMIT:.0f} s")

    def _connect(self) -> None:
        """Speak the type that the base listens for: Twist on Jazzy, TwistStamped from Kilted on."""
        topic = self.node.resolve_topic_name(self.settings["search_topic"])
        heard = {end.topic_type for end in self.node.get_subscriptions_info_by_topic(topic)}
        for kind in (TwistStamped, Twist):
            if f"geometry_msgs/msg/{kind.__name__}" in heard:
                self._publisher = self.publisher(kind, topic, RELIABLE)
                self._stamped = kind is TwistStamped
                self.scope.callback(self._halt)
                return

    def _command(self, velocity: Velocity) -> None:
        if self._publisher is None or not (any(velocity) or self._moving):
            return
        self._moving, self._commanded_at = any(velocity), time.monotonic()
        message = Twist()
        message.linear.x, message.angular.z = velocity
        if self._stamped:
            head = header(self.now(), self._inputs.path.base_frame)
            message = TwistStamped(header=head, twist=message)
        self._publisher.publish(message)

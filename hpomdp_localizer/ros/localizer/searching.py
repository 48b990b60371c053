"""Sending the search's commands to the base."""

from __future__ import annotations

import time

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.publisher import Publisher

from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.search import TIME_LIMIT, Search, Velocity
from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import RELIABLE

BLIND_LIMIT = 0.5  # seconds with no scan after which the robot is stopped


class Searching(Part):
    """Drives a lost robot while `search` is set. It ends with one stop, and is otherwise silent."""

    def __init__(self, context: Context, inputs: Inputs) -> None:
        super().__init__(context)
        self._inputs = inputs
        self._search = Search(self.settings["robot_radius"])
        self._publisher: Publisher | None = None
        self._stamped = self._moving = False
        self._commanded_at = 0.0
        self.every(BLIND_LIMIT / 2, self._watch)

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        if frame.odometry is None or not self._is_wanted():
            self._search.restart()
            self._command(Velocity())
        elif not self._search.given_up:
            self._command(self._search.step(frame.stamp, frame.odometry, frame.scans))
            if self._search.given_up:
                self.log.error(f"not found in {TIME_LIMIT:.0f} s of searching: is the map right?")

    def _is_wanted(self) -> bool:
        if not self.settings["search"] or not self.state.floors or self.state.localized:
            return False
        # A ride leaves the floor in doubt, and is no time to set off. A search that has itself
        # wandered into a lift goes on, or the robot would be stranded there.
        return self._search.under_way or self._search.given_up or not self.state.in_a_lift

    def _halt(self) -> None:
        if self._moving and self._publisher:
            self._command(Velocity())
            self._publisher.wait_for_all_acked(Duration(seconds=1))

    def _watch(self) -> None:
        if self.settings["search"] and self._publisher is None:
            self._connect()
        if time.monotonic() - self._commanded_at > BLIND_LIMIT:
            self._command(Velocity())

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

"""AMCL's ways of telling the localiser to start again or to look again."""

from __future__ import annotations

import math
import time
from contextlib import suppress

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_srvs.srv import Empty

from hpomdp_localizer.behaviors.robot_state import Hint
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.ros.conversions import planar_covariance, planar_pose
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import RELIABLE

REPEAT_PERIOD = 3.0  # seconds within which the same initial pose is a repeat, not news


class Commands(Part):
    """Serves `initialpose`, global localisation and updates without motion."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._last = PoseWithCovarianceStamped()
        self._last_at = -math.inf
        prefix = "~/" if self.settings["companion"] else ""  # AMCL holds the plain names
        self.serve(Empty, f"{prefix}reinitialize_global_localization", self._reinitialize)
        self.serve(Empty, f"{prefix}request_nomotion_update", self._refresh)
        self.subscribe(PoseWithCovarianceStamped, "initialpose", RELIABLE, self._on_initial_pose)
        with suppress(ImportError):
            from nav2_msgs.srv import SetInitialPose

            name = f"{prefix}set_initial_pose"
            self.serve_request(SetInitialPose, name, lambda call: self._on_initial_pose(call.pose))

    def ignore(self, message: PoseWithCovarianceStamped) -> None:
        """Do not act on `message` if it comes in the next few seconds."""
        self._last, self._last_at = message, time.monotonic()

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        frame = message.header.frame_id.lstrip("/")
        if frame not in ("", self.map_frame):
            raise HpomdpError(f"its frame is {frame!r}, not {self.map_frame!r}")
        pose = planar_pose(message.pose.pose.position, message.pose.pose.orientation)
        # Nav2's commander repeats its pose until amcl_pose comes; a wrong one would block that.
        repeated = self._is_ignored(message)
        self.ignore(message)
        if repeated:
            return
        floor = self.state.floor or self.settings["initial_pose.floor"] or None
        self._relocate(Hint(pose, planar_covariance(message.pose), floor))
        self.log.info(f"starting from ({pose.x:.2f}, {pose.y:.2f}, {pose.yaw:.2f})")

    def _is_ignored(self, message: PoseWithCovarianceStamped) -> bool:
        return (
            message.header.stamp == self._last.header.stamp
            and message.pose.pose == self._last.pose.pose
            and time.monotonic() - self._last_at < REPEAT_PERIOD
        )

    def _reinitialize(self) -> None:
        self._relocate(None)
        self.log.info("starting from anywhere")

    def _refresh(self) -> None:
        if self.state.localizer:
            self.state.localizer.refresh()

    def _relocate(self, hint: Hint | None) -> None:
        self.state.relocate(hint)
        for part in self.parts:
            part.on_belief()

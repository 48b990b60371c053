"""Chores on timers: saving the pose for the next start, and giving back free memory."""

from __future__ import annotations

import ctypes
import gc
import math
import os
import sys
from pathlib import Path

from rclpy.node import Node

from hpomdp_localizer.behaviors.saved_pose import SavedPose
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.parameters import Settings

SAVING_PERIOD = 1.0  # seconds
TIDYING_PERIOD = 0.5  # seconds


def open_saved_pose(node: Node, settings: Settings) -> SavedPose | None:
    """This node's saved pose, unless it is to keep none."""
    if not settings["save_pose"]:
        return None
    home = Path(os.environ.get("ROS_HOME") or "~/.ros")
    default = home / f"hpomdp_localizer{node.get_fully_qualified_name()}.json"
    return SavedPose(Path(settings["saved_pose_file"] or default).expanduser())


class Parking(Part):
    """Saves the pose whenever the robot comes to rest, and when the node stops."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._kept_at = -math.inf  # a scan's stamp
        self._scans_flow = False
        self.every(SAVING_PERIOD, self._keep_while_silent)
        self.scope.callback(self.state.keep_pose, stopping=True)

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        self._scans_flow = True
        if abs(frame.stamp - self._kept_at) >= SAVING_PERIOD or self.state.in_a_lift:
            self._kept_at = frame.stamp
            self.state.keep_pose()

    def _keep_while_silent(self) -> None:
        if not self._scans_flow:
            self.state.keep_pose()
        self._scans_flow = False


class Tidying(Part):
    """Gives back what sweeping the building or sending its map has used."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.every(TIDYING_PERIOD, _release_free_memory)


def settle_memory(thorough: bool) -> None:
    """Give back what loading used, and keep the garbage collector off what stays.

    Walking numba's objects would now and then hold a scan up for a tenth of a second. A `thorough`
    collection walks them once, to free what earlier calls kept.
    """
    if thorough:
        gc.unfreeze()
    gc.collect()
    gc.freeze()
    _release_free_memory()


def _release_free_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

"""Saving the pose for the next start."""

from __future__ import annotations

import os
from pathlib import Path

from rclpy.node import Node

from hpomdp_localizer.robot.saved_pose import SavedPose
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.parameters import Settings

PERIOD = 1.0  # seconds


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
        self.every(PERIOD, self.whereabouts.keep_pose)
        self.scope.callback(self.whereabouts.keep_pose, stopping=True)

"""Running beside AMCL, and putting it right."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.behaviors.amcl_supervision import AmclSupervisor
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.conversions import planar_pose, pose_message
from hpomdp_localizer.ros.localizer.commands import Commands
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import MOTION, RELIABLE

SPREAD = np.diag([0.1, 0.1, 0.05]) ** 2  # added to our covariance, so that its particles differ


class Companion(Part):
    """Watches AMCL's transform, and sends `initialpose` while there is none or it is wrong."""

    def __init__(self, context: Context, inputs: Inputs, commands: Commands) -> None:
        super().__init__(context)
        self._inputs, self._commands = inputs, commands
        self._supervisor = AmclSupervisor()
        self._publisher = self.publisher(PoseWithCovarianceStamped, "initialpose", RELIABLE)
        self.subscribe(TFMessage, "/tf", MOTION, self._on_transforms)

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        if not self.state.floors or frame.odometry is None:
            return
        if self._supervisor.should_correct(frame.stamp, estimate, frame.odometry):
            head = self.map_header(frame.nanoseconds)
            message = pose_message(head, estimate.pose, estimate.covariance + SPREAD)
            self._commands.ignore(message)
            self._publisher.publish(message)
            self.log.info(f"told AMCL that the robot is in {estimate.place}")

    def _on_transforms(self, message: TFMessage) -> None:
        for each in message.transforms:
            frames = each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")
            if frames == (self.map_frame, self._inputs.path.odom_frame):
                self._supervisor.hear(
                    planar_pose(each.transform.translation, each.transform.rotation)
                )

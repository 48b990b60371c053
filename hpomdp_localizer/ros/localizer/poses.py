"""The pose and the transform from map to odometry."""

from __future__ import annotations

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_msgs.msg import Float32
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.conversions import pose_message, transform_message
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LATCHED, RELIABLE, TRANSFORMS


class BestGuess(Part):
    """Publishes every estimate, trusted or not, to those who ask."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pose = self.publisher(PoseWithCovarianceStamped, "~/pose", RELIABLE)
        self._confidence = self.publisher(Float32, "~/confidence", RELIABLE)

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        if self._pose.get_subscription_count():
            head = self.map_header(frame.nanoseconds)
            self._pose.publish(pose_message(head, estimate.pose, estimate.covariance))
        if self._confidence.get_subscription_count():
            self._confidence.publish(Float32(data=float(estimate.confidence)))


class TrustedPose(Part):
    """Stands in for AMCL's output, and sends only what a robot may drive on."""

    def __init__(self, context: Context, inputs: Inputs) -> None:
        super().__init__(context)
        self._inputs = inputs
        self._pose = self.publisher(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
        self._transforms = self.publisher(TFMessage, "/tf", TRANSFORMS)

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        if self.whereabouts.correction is None:
            return
        if estimate.localized:
            head = self.map_header(frame.nanoseconds)
            self._pose.publish(pose_message(head, estimate.pose, estimate.covariance))
        if self.settings["tf_broadcast"]:
            head = self.map_header(
                frame.nanoseconds + round(self.settings["transform_tolerance"] * 1e9)
            )
            transform = transform_message(
                head, self._inputs.path.odom_frame, self.whereabouts.correction
            )
            self._transforms.publish(TFMessage(transforms=[transform]))

"""The pose and the transform from map to odometry."""

from __future__ import annotations

from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from rclpy.qos import QoSProfile
from std_msgs.msg import Float32
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.ros.conversions import set_estimate, set_stamp, set_transform
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LATCHED, RELIABLE, TRANSFORMS


class BestGuess(Part):
    """Publishes every estimate, trusted or not, to those who ask."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pose = _PoseTopic(self, "~/pose", RELIABLE)
        self._confidence = self.publisher(Float32, "~/confidence", RELIABLE)

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        if self._pose.publisher.get_subscription_count():
            self._pose.send(frame.nanoseconds, estimate)
        if self._confidence.get_subscription_count():
            self._confidence.publish(Float32(data=float(estimate.confidence)))


class TrustedPose(Part):
    """Stands in for AMCL's output, and sends only what a robot may drive on."""

    def __init__(self, context: Context, inputs: Inputs) -> None:
        super().__init__(context)
        self._inputs = inputs
        self._pose = _PoseTopic(self, "amcl_pose", LATCHED)
        self._transforms = self.publisher(TFMessage, "/tf", TRANSFORMS)
        self._message = TFMessage(transforms=[TransformStamped(header=self.map_header(0))])

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        if self.state.correction is None:
            return
        if estimate.localized:
            self._pose.send(frame.nanoseconds, estimate)
        if self.settings["tf_broadcast"]:
            (stamped,) = self._message.transforms
            ahead = round(self.settings["transform_tolerance"] * SECOND)
            set_stamp(stamped.header, frame.nanoseconds + ahead)
            set_transform(stamped.transform, self.state.correction)
            stamped.child_frame_id = self._inputs.path.odom_frame
            self._transforms.publish(self._message)


class _PoseTopic:
    """Fills in the same message each time: making one takes longer than sending it."""

    def __init__(self, owner: Part, topic: str, qos: QoSProfile) -> None:
        self.publisher = owner.publisher(PoseWithCovarianceStamped, topic, qos)
        self._message = PoseWithCovarianceStamped(header=owner.map_header(0))

    def send(self, nanoseconds: int, estimate: Estimate) -> None:
        set_stamp(self._message.header, nanoseconds)
        set_estimate(self._message.pose, estimate.pose, estimate.covariance)
        self.publisher.publish(self._message)

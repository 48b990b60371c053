"""The pose, the transform from map to odometry, and odometry for a robot that has none."""

from __future__ import annotations

from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from std_msgs.msg import Float32
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.health import SILENCE
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.ros.conversions import (
    header,
    set_estimate,
    set_pose,
    set_stamp,
    set_transform,
)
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
    """Stands in for AMCL's output, and sends only what a robot may drive on.

    Where the odometry frame hangs below the base, the transform goes to the root of the robot's
    tree instead. That one moves with the robot, so it is sent with the odometry and not post-dated.
    """

    def __init__(self, context: Context, inputs: Inputs) -> None:
        super().__init__(context)
        self._inputs = inputs
        self._pose = _PoseTopic(self, "amcl_pose", LATCHED)
        self._transforms = _TransformTopic(self, inputs)
        self._root: tuple[str, Pose] | None = None
        self._scan_stamp = self._sent_stamp = 0

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        path, correction = self._inputs.path, self.state.correction
        if correction is None:
            return
        if estimate.localized:
            self._pose.send(frame.nanoseconds, estimate)
        self._root = None if path.wiring.motion == "scans" else path.kinematics.body_root()
        self._scan_stamp = frame.nanoseconds
        if self._root is None:
            stamp = frame.nanoseconds + round(self.settings["transform_tolerance"] * SECOND)
            self._transforms.send(stamp, self.map_frame, path.odom_frame, correction)
        self.on_transforms()

    def on_transforms(self) -> None:
        if self._root is None or self.state.correction is None:
            return
        fix = self._inputs.path.kinematics.latest_fix(self.now())
        if not (fix and fix.pose) or fix.stamp == self._sent_stamp:
            return
        if abs(fix.stamp - self._scan_stamp) <= SILENCE:
            self._sent_stamp, (root, offset) = fix.stamp, self._root
            pose = self.state.correction.compose(fix.pose).compose(offset)
            self._transforms.send(fix.stamp, self.map_frame, root, pose)


class ScanOdometry(Part):
    """For a robot that has no odometry: sends what the scans show, on TF and on `odom_topic`."""

    def __init__(self, context: Context, inputs: Inputs) -> None:
        super().__init__(context)
        self._inputs, self._transforms = inputs, _TransformTopic(self, inputs)
        topic = self.settings["odom_topic"]
        self._publisher = self.publisher(Odometry, topic, RELIABLE) if topic else None
        self._last: Frame | None = None

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        path, root = self._inputs.path, self._inputs.path.kinematics.body_root()
        if path.wiring.motion != "scans" or frame.odometry is None or root is None:
            return
        pose = frame.odometry.compose(root[1])
        self._transforms.send(frame.nanoseconds, path.odom_frame, root[0], pose)
        last, self._last = self._last, frame
        if self._publisher and last and last.odometry and frame.stamp > last.stamp:
            head = header(frame.nanoseconds, path.odom_frame)
            message = Odometry(header=head, child_frame_id=path.base_frame)
            set_pose(message.pose.pose, frame.odometry)
            rates = (
                float(x) / (frame.stamp - last.stamp) for x in last.odometry.to(frame.odometry)
            )
            twist = message.twist.twist
            twist.linear.x, twist.linear.y, twist.angular.z = rates
            self._publisher.publish(message)


class _TransformTopic:
    """Sends one transform at a time, while `tf_broadcast` is set."""

    def __init__(self, owner: Part, inputs: Inputs) -> None:
        self._settings, self._inputs = owner.settings, inputs
        self._publisher = owner.publisher(TFMessage, "/tf", TRANSFORMS)
        self._message = TFMessage(transforms=[TransformStamped()])

    def send(self, nanoseconds: int, parent: str, child: str, pose: Pose) -> None:
        if self._settings["tf_broadcast"]:
            (stamped,) = self._message.transforms
            stamped.header.frame_id, stamped.child_frame_id = parent, child
            set_stamp(stamped.header, nanoseconds)
            set_transform(stamped.transform, pose)
            self._inputs.path.rivals.sent(child, nanoseconds, stamped.transform.translation.x)
            self._publisher.publish(self._message)


class _PoseTopic:
    """Fills in the same message each time: making one takes longer than sending it."""

    def __init__(self, owner: Part, topic: str, qos: QoSProfile) -> None:
        self.publisher = owner.publisher(PoseWithCovarianceStamped, topic, qos)
        self._message = PoseWithCovarianceStamped(header=owner.map_header(0))

    def send(self, nanoseconds: int, estimate: Estimate) -> None:
        set_stamp(self._message.header, nanoseconds)
        set_estimate(self._message.pose, estimate.pose, estimate.covariance)
        self.publisher.publish(self._message)

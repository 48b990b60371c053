"""The localiser node under test, and a robot's drivers to feed it."""

import math
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, String
from support.ros import START_TIMEOUT, wait_until
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Classification, ObjectHypothesis

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.nav2 import read_map
from hpomdp_localizer.ros import conversions, qos
from hpomdp_localizer.ros.localizer.parameters import PARAMETERS
from hpomdp_localizer.ros.simulation.drivers import scan_message
from hpomdp_localizer.sim.plan import Plan
from hpomdp_localizer.sim.simulator import Simulator

NODE = "hpomdp_localizer.ros.localizer_node"
OFFICE = shipped("office/map.yaml")
EPOCH = 1000.0  # the stamp, in seconds, at which a simulation starts

START = Pose(21.0, 8.0, 0.5)  # in the office's laboratory


def simulator(pose=START, world=None, **options):
    """A robot that drives 0.15 m between scans."""
    return Simulator(world or _office(), pose, **{"period": 0.3} | options)


@cache
def _office():
    return read_map(OFFICE)


def pose_of(message):
    return conversions.planar_pose(message.pose.pose.position, message.pose.pose.orientation)


def correction_of(stamped):
    return conversions.planar_pose(stamped.transform.translation, stamped.transform.rotation)


def seconds(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def initial_pose(pose, frame="map"):
    """As RViz sends it."""
    return conversions.pose_message(conversions.header(0, frame), pose, np.diag([0.25, 0.25, 0.07]))


def map_of(*boxes):
    return Plan(boxes).draw()


def assert_near(pose, truth, metres=0.2, radians=0.1):
    error = truth.to(pose)
    assert math.hypot(error.x, error.y) < metres and abs(error.yaw) < radians, (pose, truth)


class LiveLocalizer:
    """A localiser process that is driven through its lifecycle, as Nav2's manager would."""

    name = "hpomdp_localizer"

    def __init__(self, graph):
        self.graph = graph
        self.process = graph.start(NODE, {"autostart": False})
        self._changed = {}
        self._cues = None
        self._log_start = 0

    def start(self, **parameters):
        """Configure and activate it: on the office, with no saved pose, unless told otherwise."""
        self.configure(**parameters)
        assert self.change("activate"), self.log()
        return self

    def configure(self, **parameters):
        defaults = {name: PARAMETERS[name].default for name in self._changed}
        self._changed = {"map": OFFICE, "save_pose": False} | parameters
        assert all(result.successful for result in self.set(**defaults | self._changed))
        assert self.change("configure"), self.log()

    def set(self, **parameters):
        request = SetParameters.Request()
        for name, value in parameters.items():
            self._changed.setdefault(name, value)
            plain = str(value) if isinstance(value, Path) else [""] if value == [] else value
            request.parameters.append(rclpy.Parameter(name, value=plain).to_parameter_msg())
        name = f"{self.name}/set_parameters"
        return self.graph.call(SetParameters, name, request, START_TIMEOUT).results

    def change(self, transition):
        """Ask for a transition, and say whether it succeeded.

        The probe then knows of it too: it does not take a closed endpoint for an open one.
        """
        number = getattr(Transition, f"TRANSITION_{transition.upper()}")
        request = ChangeState.Request(transition=Transition(id=number))
        name = f"{self.name}/change_state"
        success = self.graph.call(ChangeState, name, request, START_TIMEOUT).success
        if success and transition in ("activate", "deactivate"):
            count, wanted = self.graph.probe.count_publishers, int(transition == "activate")
            wait_until(lambda: count(f"/{self.name}/status") == wanted, f"news of {transition}")
        return success

    def state(self):
        """The node has one thread, so its answer also shows that it has finished its last step."""
        return self.graph.call(GetState, f"{self.name}/get_state").current_state.label

    def listen(self, kind, topic, profile=qos.RELIABLE):
        """A list that fills with all that the node sends on `topic` from now on."""
        heard = self.graph.listen(kind, topic.replace("~", self.name), profile)
        self.graph.meet(self.name)
        return heard

    def latched(self, kind, topic):
        """Likewise, beginning with what the topic holds now."""
        heard = self.graph.listen(kind, topic.replace("~", self.name), qos.LATCHED)
        return wait_until(lambda: heard, topic)

    def says(self, topic):
        """The text that a latched topic holds now."""
        return self.graph.latest(String, topic.replace("~", self.name)).data

    def publisher(self, kind, topic, profile=qos.RELIABLE):
        """A publisher that the node hears."""
        publisher = self.graph.publisher(kind, topic.replace("~", self.name), profile)
        wait_until(publisher.get_subscription_count, f"a subscriber to {topic}")
        self.graph.meet(self.name)
        return publisher

    def diagnosis(self, start, meanwhile=None):
        """The first status on /diagnostics, from now on, whose message starts so."""
        heard = self.graph.listen(DiagnosticArray, "/diagnostics")

        def matching():
            return [m.status[0] for m in list(heard) if m.status[0].message.startswith(start)]

        return wait_until(matching, f"the diagnosis {start!r}", meanwhile=meanwhile)[0]

    def places(self):
        """A function that gives the last probability heard of each place.

        The node sends a belief only while someone listens, and at most five a second. So the first
        that a test hears is current, and any later one must be waited for.
        """
        heard = self.latched(Classification, "~/belief/places")
        return lambda: defaultdict(float, {r.class_id: r.score for r in heard[-1].results})

    def cue(self, scores):
        results = [ObjectHypothesis(class_id=name, score=score) for name, score in scores.items()]
        self._cues = self._cues or self.publisher(Classification, "~/cue")  # one keeps the order
        self._cues.publish(Classification(results=results))

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log(), f"{text!r} in the log")

    def log(self):
        """What the node has logged during this test."""
        return self.process.log()[self._log_start :]

    def finish(self):
        """Leave the node unconfigured for the next test."""
        try:
            if self.state() == "active":
                assert self.change("deactivate")
            if self.state() == "inactive":
                assert self.change("cleanup")
        finally:
            log = self.log()
            print(log)
            self._log_start += len(log)
            self._cues = None
            self.graph.renew_probe()
        assert "Traceback" not in log
        lasting = {"/rosout", "/parameter_events", f"/{self.name}/transition_event"}
        topics = self.graph.probe.get_topic_names_and_types
        wait_until(lambda: dict(topics()).keys() <= lasting, "this test's topics to be gone")


class Drivers:
    """Publishes a simulator's snapshots, and collects what the localiser answers.

    A drive is the same however busy the machine is: each scan is sent once and is answered before
    the next, and waiting draws no random numbers.
    """

    def __init__(self, graph, simulator, *, node="hpomdp_localizer", odometry="both", prefix=""):
        """`odometry` is "tf", "topic" or "both". `prefix` is put before the frames' names."""
        self.graph, self.simulator, self.prefix = graph, simulator, prefix
        self.epoch, self.odometry = EPOCH, odometry
        self._node, self._space = node, node.rpartition("/")[0]
        self._transforms = graph.listen(TFMessage, f"{self._space}/tf", qos.TRANSFORMS)
        self.verdicts = graph.listen(Bool, f"{node}/localized", qos.LATCHED)
        self.poses = graph.listen(PoseWithCovarianceStamped, f"{node}/pose")
        self._mounts = {}
        self._publishers = {}
        self._publisher(TFMessage, "tf", qos.TRANSFORMS)
        self._readers = set()  # of the scans, at the last `connect`

    @property
    def pose(self):
        return pose_of(self.poses[-1])

    @property
    def localized(self):
        """The verdict on the last scan that was answered, which `verdicts` may yet lack."""
        return self.graph.latest(Bool, f"{self._node}/localized").data

    @property
    def transforms(self):
        """Those that have been heard so far."""
        return [each for message in list(self._transforms) for each in message.transforms]

    @property
    def corrections(self):
        """The transforms that were sent from the map frame."""
        return [each for each in self.transforms if each.header.frame_id == "map"]

    def transform(self, parent="map", lead=1.0):
        """The node's transform from `parent` for the last scan, dated `lead` seconds after it."""
        due = seconds(self.poses[-1]) + lead

        def answers():
            sent = (each for each in self.transforms if each.header.frame_id == parent)
            return [each for each in sent if abs(seconds(each) - due) < 1e-3]

        return wait_until(answers, f"the scan's transform from {parent}")[-1]

    def corrections_after(self, time):
        """All that are dated after `time`, up to that for the last scan."""
        self.transform()
        return [each for each in self.corrections if seconds(each) > time]

    def publish(self, message, topic, profile=qos.MOTION):
        self._publisher(type(message), topic, profile).publish(message)

    def _publisher(self, kind, topic, profile=qos.MOTION):
        if topic not in self._publishers:
            self._publishers[topic] = self.graph.publisher(kind, f"{self._space}/{topic}", profile)
        return self._publishers[topic]

    def header(self, time, frame):
        return conversions.header(round((self.epoch + time) * 1e9), self.prefix + frame)

    def mount(self, scan=None, frame="laser"):
        """Latch where a sensor sits: by default, the simulator's lidar."""
        scan = scan or self.simulator.lidar
        head = self.header(0, "base_link")
        stamped = conversions.transform_message(head, self.prefix + frame, scan.mount)
        if scan.upside_down:
            turn = stamped.transform.rotation
            turn.x, turn.y, turn.z, turn.w = turn.w, turn.z, 0.0, 0.0
        self._mounts[frame] = stamped
        message = TFMessage(transforms=list(self._mounts.values()))
        self.publish(message, "tf_static", qos.STATIC_TRANSFORMS)
        return self

    def odometry_message(self, snapshot):
        message = Odometry(header=self.header(snapshot.time, "odom"))
        message.child_frame_id = self.prefix + "base_link"
        conversions.set_pose(message.pose.pose, snapshot.odometry)
        return message

    def scan_message(self, snapshot, frame="laser"):
        message = scan_message(0, "", snapshot.scan)
        message.header = self.header(snapshot.time, frame)
        # As some drivers do, whichever way the scan turns.
        message.angle_max = message.angle_min + math.tau
        return message

    def send_odometry(self, snapshot):
        message = self.odometry_message(snapshot)
        if self.odometry != "topic":
            child = message.child_frame_id
            stamped = conversions.transform_message(message.header, child, snapshot.odometry)
            self.publish(TFMessage(transforms=[stamped]), "tf")
        if self.odometry != "tf":
            self.publish(message, "odom")

    def send(self, snapshot):
        self.send_odometry(snapshot)
        self.publish(self.scan_message(snapshot), "scan")

    def idler(self):
        """A function that sends the present view again, a period later, and awaits no answer."""
        view = self.simulator.frame()

        def idle():
            self.graph.assert_running()
            self.simulator.time += self.simulator.period
            self.send(view._replace(time=self.simulator.time))

        return idle

    def stand_until(self, condition, what="the condition", **options):
        """Send the present view, and wait for its pose, until `condition()` holds."""
        view = self.simulator.frame()

        def stand():
            self.simulator.time += self.simulator.period
            self.drive([view._replace(time=self.simulator.time)])

        return wait_until(condition, what, meanwhile=stand, **options)

    def meet(self, kind=LaserScan):
        """Wait until the node has subscribed anew, and each end has discovered the other.

        A node that was killed is listed for a while yet, so its subscription does not count.
        """
        self._publisher(Odometry, "odom")
        scans = self._publisher(kind, "scan")

        def new_readers():
            ends = self.graph.probe.get_subscriptions_info_by_topic(scans.topic_name)
            found = {tuple(e.endpoint_gid) for e in ends if e.topic_type.endswith(kind.__name__)}
            return scans.get_subscription_count() >= len(found) and found - self._readers

        running = self.graph.assert_running
        self._readers |= wait_until(
            new_readers, "a subscriber to the scans", START_TIMEOUT, running
        )
        self.graph.meet(self._node)
        return self

    def connect(self, kind=LaserScan):
        """Meet a node that has started or been activated, and stand for its first two scans."""
        return self.meet(kind).stand(2)

    def await_pose(self, snapshot):
        stamp = self.header(snapshot.time, "").stamp

        def answered():
            return self.poses and self.poses[-1].header.stamp == stamp

        wait_until(answered, "the scan's pose", meanwhile=self.graph.assert_running)

    def drive(self, snapshots):
        """Send each snapshot, and wait for its pose."""
        for snapshot in snapshots:
            self.send(snapshot)
            self.await_pose(snapshot)
        return self

    def stand(self, steps):
        return self.drive(self.simulator.step(0, 0) for _ in range(steps))

    def wander_until_found(self, metres=40):
        """Drive until the localiser is sure and right."""
        for snapshot in self.simulator.wander(metres):
            self.drive([snapshot])
            if math.dist(self.pose[:2], snapshot.pose[:2]) < 0.15 and self.localized:
                return self
        raise AssertionError(f"not found in {metres} m: {self.pose} for {self.simulator.pose}")

    def assert_tracking(self):
        assert self.localized
        assert_near(self.pose, self.simulator.pose)

import math
import time

import numpy as np
import pytest
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from support.live import assert_near
from support.ros import wait_until
from visualization_msgs.msg import Marker, MarkerArray

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.estimate import Hypothesis
from hpomdp_localizer.ros.conversions import planar_pose
from hpomdp_localizer.ros.localizer import displays
from hpomdp_localizer.ros.localizer.displays import PERIOD
from hpomdp_localizer.ros.qos import LATCHED
from hpomdp_localizer.views.scenery import Scenery

HEAD = Header(frame_id="map")


def scenery(labels):
    return Scenery(np.empty((0, 3)), np.empty((0, 3)), np.empty((0, 2, 3)), labels)


def group(message, name):
    return [marker for marker in message.markers if marker.ns == name]


def pose_of(marker):
    return planar_pose(marker.pose.position, marker.pose.orientation)


def test_a_late_rviz_gets_the_building_and_the_belief(live, found):
    outlines = live.listen(PointCloud2, "~/display/outline", LATCHED)
    doorways = live.listen(MarkerArray, "~/display/doorways", LATCHED)
    beliefs = live.listen(MarkerArray, "~/display/belief", LATCHED)
    wait_until(lambda: outlines and doorways and beliefs, "the displays")

    walls = np.frombuffer(outlines[0].data, "<f4").reshape(-1, 4)
    assert np.ptp(walls[:, :3], axis=0) == pytest.approx([26, 16, 0], abs=0.2)
    assert len(group(doorways[0], "doorways")[0].points) >= 15
    assert group(beliefs[0], "places")[0].text.endswith(" 100%")
    assert_near(pose_of(group(beliefs[0], "hypotheses")[0]), found.simulator.pose)


def test_displays_are_sent_at_their_own_pace_and_the_building_only_once(live, found):
    began = time.monotonic()
    outlines = live.listen(PointCloud2, "~/display/outline", LATCHED)
    beliefs = live.listen(MarkerArray, "~/display/belief", LATCHED)
    found.stand_until(lambda: len(beliefs) >= 3, "three displays")
    assert len(beliefs) <= (time.monotonic() - began) / PERIOD + 2
    assert len(wait_until(lambda: outlines, "the outline")) == 1


def test_the_ellipse_lies_along_the_uncertainty_on_the_floor_of_its_hypothesis():
    along = np.array([math.cos(0.5), math.sin(0.5), 0])
    covariance = 4 * np.outer(along, along) + 0.01 * np.eye(3)
    guess = Hypothesis(Pose(1, 2, -1), covariance, "first/hall/3", 0.5)
    upstairs = scenery({"first/hall": np.array([0, 0, 4.0])})
    message = displays.belief_markers(HEAD, upstairs, {}, [guess], False)

    (ellipse,), (arrow,) = group(message, "covariances"), group(message, "hypotheses")
    assert (ellipse.scale.x, ellipse.scale.y) == pytest.approx((8, 0.4), abs=0.02)
    assert math.tan(pose_of(ellipse).yaw) == pytest.approx(math.tan(0.5))
    assert pose_of(arrow) == pytest.approx(guess.pose)
    assert arrow.pose.position.z == pytest.approx(4, abs=0.3)


def test_only_the_likeliest_places_are_labelled_and_old_labels_go():
    places = {f"ground/room_{number}": 0.01 for number in range(100)}
    labels = dict.fromkeys(places, np.zeros(3))
    message = displays.belief_markers(HEAD, scenery(labels), {"ground": 1.0} | places, [], False)

    texts = [marker.text for marker in group(message, "places")]
    assert texts == [f"room_{number} 1%" for number in range(displays.MAX_LABELS)]
    assert message.markers[0].action == Marker.DELETEALL
    assert len({marker.id for marker in message.markers}) == len(message.markers)


def test_a_hypothesis_with_no_heading_gets_no_arrow():
    guess = Hypothesis(Pose(), np.diag([1, 1, math.pi**2 / 3]), "hall", 1.0)
    message = displays.belief_markers(HEAD, scenery({}), {}, [guess], True)
    assert [marker.ns for marker in message.markers[1:]] == ["covariances"]

"""A real robot's recorded messages, published to the live node byte for byte."""

import math

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rosbags.rosbag2 import Reader
from sensor_msgs.msg import LaserScan
from support.live import assert_near, pose_of
from support.ros import wait_until
from tf2_msgs.msg import TFMessage

from hpomdp_localizer import Localizer
from hpomdp_localizer.io.bag_frames import read_frames
from hpomdp_localizer.io.feeding import feed
from hpomdp_localizer.io.messages import stamp_of
from hpomdp_localizer.ros import qos


def test_the_turtlebot_bag_gives_the_poses_of_its_replay(live, real_data):
    bag = real_data / "bags/olin_macfirst_floor_take_2"
    (map_file,) = (real_data / "maps/olin_mac_1st_floor_9_23").glob("*.yaml")
    live.start(map=map_file)
    localizer = Localizer.from_map(map_file)
    replayed = {frame.nanoseconds: feed(localizer, frame, print) for frame in read_frames(bag)}

    poses = live.listen(PoseWithCovarianceStamped, "~/pose")
    publishers = {
        "/tf_static": live.publisher(TFMessage, "/tf_static", qos.STATIC_TRANSFORMS),
        "/tf": live.publisher(TFMessage, "/tf", qos.TRANSFORMS),
        "/odom": live.publisher(Odometry, "/odom", qos.SENSOR),
        "/scan": live.publisher(LaserScan, "/scan", qos.SENSOR),
    }
    scans = 0
    with Reader(bag) as reader:
        for connection, _, data in reader.messages():
            if connection.topic == "/scan":  # no more unanswered than the node's queue holds
                scans += 1
                wait_until(lambda sent=scans: sent - len(poses) <= qos.SENSOR.depth, "a pose")
            if connection.topic in publishers:
                publishers[connection.topic].publish(bytes(data))

    def last_pose_if_trusted():
        trusted = live.graph.latest(PoseWithCovarianceStamped, "amcl_pose")
        return trusted if trusted.header == poses[-1].header else None

    # The last scan may still wait for the odometry of its sweep, so poses are matched by stamp.
    wait_until(lambda: len(poses) >= len(replayed) - 1, "the poses")
    trusted = wait_until(last_pose_if_trusted, "the last pose to be a trusted one")
    *_, last = replayed.values()
    assert last.localized and math.dist(last.pose[:2], (8.15, -14.71)) < 0.3
    assert_near(pose_of(trusted), replayed[stamp_of(trusted)].pose, metres=0.01, radians=0.005)
    pairs = [(pose_of(each), replayed[stamp_of(each)].pose) for each in list(poses)]
    assert np.median([math.dist(ours[:2], theirs[:2]) for ours, theirs in pairs]) < 0.03

"""ROS messages and bags, made from simulated drives without ROS.

A recording is a list of (topic, nanoseconds of receipt, message), which a test may edit before it
writes it as a bag or sends it down the message path.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.bag_types import standard_types
from hpomdp_localizer.robot.frame import SECOND, Frame

TYPES = standard_types(Stores.ROS2_JAZZY)
EPOCH = 1_700_000_000 * SECOND


def message(kind, *fields):
    package, name = kind.split("/")
    return TYPES.types[f"{package}/msg/{name}"](*fields)


def header(stamp, frame):
    time = message("builtin_interfaces/Time", *divmod(stamp, SECOND))
    return message("std_msgs/Header", time, frame)


def vector3(x=0.0, y=0.0, z=0.0):
    return message("geometry_msgs/Vector3", float(x), float(y), float(z))


def quaternion(yaw, upside_down=False):
    cos, sin = math.cos(yaw / 2), math.sin(yaw / 2)
    parts = (cos, sin, 0.0, 0.0) if upside_down else (0.0, 0.0, sin, cos)
    return message("geometry_msgs/Quaternion", *parts)


def tf(stamp, parent, child, pose=Pose(), upside_down=False):
    rotation = quaternion(pose.yaw, upside_down)
    motion = message("geometry_msgs/Transform", vector3(pose.x, pose.y), rotation)
    stamped = message("geometry_msgs/TransformStamped", header(stamp, parent), child, motion)
    return message("tf2_msgs/TFMessage", [stamped])


def twist(speed=0.0, turn_rate=0.0, stamp=None):
    """A Twist or, given a stamp, a TwistStamped."""
    bare = message("geometry_msgs/Twist", vector3(speed), vector3(z=turn_rate))
    return bare if stamp is None else message("geometry_msgs/TwistStamped", header(stamp, ""), bare)


def odometry(stamp, pose, parent="odom", child="base_link"):
    point = message("geometry_msgs/Point", float(pose.x), float(pose.y), 0.0)
    where = message("geometry_msgs/Pose", point, quaternion(pose.yaw))
    return message(
        "nav_msgs/Odometry",
        header(stamp, parent),
        child,
        message("geometry_msgs/PoseWithCovariance", where, np.zeros(36)),
        message("geometry_msgs/TwistWithCovariance", twist(), np.zeros(36)),
    )


def laser_scan(stamp, scan, frame="laser"):
    ranges = np.array(scan.ranges, np.float32)
    last = scan.angle_min + scan.angle_increment * (len(ranges) - 1)
    angles = scan.angle_min, last, scan.angle_increment
    reach = scan.range_min, scan.range_max
    times = scan.time_increment, scan.scan_time
    fields = header(stamp, frame), *angles, *times, *reach, ranges, np.zeros(0, np.float32)
    return message("sensor_msgs/LaserScan", *fields)


def sonar(stamp, scan, frame):
    """A Range, from a scan of one beam."""
    reach = scan.range_min, scan.range_max
    fields = header(stamp, frame), 0, 0.3, *reach, float(scan.ranges[0]), 0.0
    return message("sensor_msgs/Range", *fields)


def string(text):
    return message("std_msgs/String", text)


def array(values):
    layout = message("std_msgs/MultiArrayLayout", [], 0)
    return message("std_msgs/Float64MultiArray", layout, np.array(values, float))


def cue(scores, stamp=0):
    results = [message("vision_msgs/ObjectHypothesis", *score) for score in scores.items()]
    return message("vision_msgs/Classification", header(stamp, ""), results)


def as_frame(snapshot, **changes):
    """A Frame from a simulator's Snapshot; a Frame stays as it is."""
    if not isinstance(snapshot, Frame):
        stamp = EPOCH + round(snapshot.time * SECOND)
        snapshot = Frame(stamp, snapshot.odometry, (snapshot.scan,))
    return replace(snapshot, **changes)


def recording(frames, namespace="", odometry_on=("tf", "odom")):
    """What a robot would publish for these Frames or Snapshots.

    The first lidar is on `scan` in frame `laser`, the next on `scan_1` in `laser_1`, and so on.
    Scans of one beam go out as Range on `sonar`. A reading's topic is its name.
    """
    records, mounted = [], set()
    for frame in map(as_frame, frames):
        stamp = frame.nanoseconds
        for topic, body in _messages(frame, odometry_on, mounted):
            records.append((f"{namespace}/{topic}", stamp, body))
    return records


def _messages(frame, odometry_on, mounted):
    stamp = frame.nanoseconds
    if frame.odometry is not None and "tf" in odometry_on:
        yield "tf", tf(stamp, "odom", "base_link", frame.odometry)
    if frame.odometry is not None and "odom" in odometry_on:
        yield "odom", odometry(stamp, frame.odometry)
    if frame.action is not None:
        yield "hpomdp_localizer/action", string(frame.action)
    if frame.cue is not None:
        yield "hpomdp_localizer/cue", cue(frame.cue, stamp)
    for name, reading in frame.readings.items():
        yield name, string(reading) if isinstance(reading, str) else array(reading)
    for number, scan in enumerate(frame.scans):
        suffix = f"_{number}" if number else ""
        sensor = f"laser{suffix}"
        if sensor not in mounted:
            mounted.add(sensor)
            yield "tf_static", tf(stamp, "base_link", sensor, scan.mount, scan.upside_down)
        if len(scan.ranges) == 1:
            yield "sonar", sonar(stamp, scan, sensor)
        else:
            yield f"scan{suffix}", laser_scan(stamp, scan, sensor)


def write_recording(path, records, storage="mcap", compression=None):
    """Storage is "mcap", "sqlite3" or "ros1"; compression "file", "message" or "storage"."""
    if storage == "ros1":
        writer = rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, received, body in records:
            kind = body.__msgtype__
            if topic not in connections:
                connections[topic] = _connect(writer, topic, kind)
            data = TYPES.serialize_cdr(body, kind)
            data = TYPES.cdr_to_ros1(data, kind) if storage == "ros1" else data
            writer.write(connections[topic], received, data)
    return Path(path)


def _connect(writer, topic, kind):
    if isinstance(writer, rosbag2.Writer):
        return writer.add_connection(topic, kind, typestore=TYPES)
    definition, digest = TYPES.generate_msgdef(kind, ros_version=1)
    definition = definition.replace("MSG: std_msgs/Header\n", "MSG: std_msgs/Header\nuint32 seq\n")
    return writer.add_connection(topic, kind, msgdef=definition, md5sum=digest)


def write_bag(path, frames, storage="mcap", **how):
    """Write Frames or a simulator's Snapshots as a bag; `how` goes to `recording`."""
    return write_recording(path, recording(frames, **how), storage)

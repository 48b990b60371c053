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


def point_layout(step, **fields):
    """A point of `step` bytes, with each field's type and offset."""
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": step}
    )


_XYZ = {"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8)}
VELODYNE = point_layout(22, **_XYZ, intensity=("f4", 12), ring=("u2", 16), time=("f4", 18))
OUSTER = point_layout(48, **_XYZ, intensity=("f4", 16), t=("u4", 20), ring=("u2", 26))
LIVOX = point_layout(26, **_XYZ, intensity=("f4", 12), line=("u1", 17), timestamp=("f8", 18))
REALSENSE = point_layout(20, **_XYZ, rgb=("f4", 16))


def point_cloud(stamp, points, layout=VELODYNE, frame="laser", padding=0, **others):
    """From (n, 3) or (height, width, 3) points. `padding` is the spare bytes after each row."""
    points = points[None] if points.ndim == 2 else points
    cloud = np.zeros(points.shape[:2], layout)
    for name, values in {
        **dict(zip("xyz", np.moveaxis(points, -1, 0), strict=True)),
        **others,
    }.items():
        cloud[name] = values
    codes = ["", "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]
    fields = [
        message("sensor_msgs/PointField", name, offset, codes.index(kind.str[1:]), 1)
        for name, (kind, offset) in layout.fields.items()
    ]
    rows = np.pad(cloud.view(np.uint8), ((0, 0), (0, padding)))
    shape = *cloud.shape, fields, layout["x"].str[0] == ">", layout.itemsize, rows.shape[1]
    return message("sensor_msgs/PointCloud2", header(stamp, frame), *shape, rows.ravel(), False)


def rings(scan, count=16, degrees=15, height=0.5, ceiling=2.6, noise=0.0, random=None):
    """(count, beams, 3) what a 3-D lidar sees of upright walls at a scan's ranges. NaN: nothing."""
    slopes = np.tan(np.radians(np.linspace(-degrees, degrees, count)))[:, None]
    flat = np.where(slopes < 0, -height, ceiling - height) / slopes
    ranges = np.minimum(scan.ranges, flat)
    ranges = np.where(ranges < scan.range_max, ranges, np.nan)
    ranges += random.normal(0, noise, ranges.shape) if noise else 0
    angles = scan.angle_min + scan.angle_increment * np.arange(ranges.shape[1])
    return np.stack([ranges * np.cos(angles), ranges * np.sin(angles), ranges * slopes], axis=-1)


def as_clouds(records, clouds, height=0.5):
    """A recording with the points of `clouds` in place of its scans, from a lidar at `height`."""
    clouds = iter(clouds)
    for topic, received, body in records:
        if topic == "/tf_static":
            body.transforms[0].transform.translation.z = height
        if topic == "/scan":
            topic, body = "/points", point_cloud(received, next(clouds))
        yield topic, received, body


def pose_cue(stamp, pose, variances, frame="map"):
    """`variances` are of x, y and yaw."""
    covariance = np.diag([*variances[:2], 0, 0, 0, variances[2]]).astype(float).ravel()
    where = message("geometry_msgs/PoseWithCovariance", odometry(0, pose).pose.pose, covariance)
    return message("geometry_msgs/PoseWithCovarianceStamped", header(stamp, frame), where)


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

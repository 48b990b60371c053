"""The live node on killian's map: 1,080-beam scans at 40 Hz, odometry at 100 Hz on a topic and TF.

Run it in a ROS environment: scripts/run python benchmarks/node.py
"""

import itertools
import struct
import sys
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from geometry_msgs.msg import PoseWithCovarianceStamped
from measuring import heading, options, row
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.serialization import serialize_message
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.live import NODE, OFFICE
from support.ros import RosGraph, wait_until

from hpomdp_localizer.io.messages import stamp_of
from hpomdp_localizer.maps.nav2 import read_map
from hpomdp_localizer.ros import conversions, qos
from hpomdp_localizer.ros.simulation.drivers import scan_message
from hpomdp_localizer.sim.simulator import Lidar, Simulator

TICK = 5_000_000  # nanoseconds; odometry comes every second tick and a scan every fifth
TICKS_A_SECOND = 10**9 // TICK
LIDAR = Lidar(beams=1080, field_of_view=1.5 * np.pi, range_max=30.0)


class Tick(NamedTuple):
    """Serialised messages, so that sending them takes little from the node's machine."""

    transform: bytes
    odometry: bytes
    scan: bytes


def record(world, seconds):
    """A drive through `world` at 0.5 m/s and back, which can be repeated without a jump."""
    robot, ticks = Simulator(world, lidar=Lidar(beams=1), period=TICK / 1e9), []
    for count, now in enumerate(itertools.islice(robot.wander(), seconds * TICKS_A_SECOND + 1)):
        odometry = Odometry(header=conversions.header(0, "odom"), child_frame_id="base_link")
        conversions.set_pose(odometry.pose.pose, now.odometry)
        base = conversions.transform_message(odometry.header, "base_link", now.odometry)
        scan = scan_message(0, "laser", robot.scan(LIDAR)) if count % 5 == 0 else None
        messages = TFMessage(transforms=[base]), odometry, scan
        ticks.append(Tick(*(message and serialize_message(message) for message in messages)))
    return itertools.cycle(ticks + ticks[-2:0:-1])


class Player:
    """Publishes ticks, and notes when each scan's pose reaches this process."""

    def __init__(self, graph):
        self._transforms = graph.publisher(TFMessage, "/tf", qos.TRANSFORMS)
        self._odometry = graph.publisher(Odometry, "odom", qos.SENSOR)
        self._scans = graph.publisher(LaserScan, "scan", qos.SENSOR)
        mount = conversions.transform_message(
            conversions.header(0, "base_link"), "laser", LIDAR.mount
        )
        graph.publisher(TFMessage, "/tf_static", qos.LATCHED).publish(TFMessage(transforms=[mount]))
        self._count = 0
        self._sent = deque()
        self.latencies = []
        self.lost = graph.listen(Bool, "hpomdp_localizer/lost")
        topic = "hpomdp_localizer/pose"  # sent after amcl_pose and the transform, and when lost too
        graph.probe.create_subscription(PoseWithCovarianceStamped, topic, self._hear, qos.RELIABLE)

    def _hear(self, message, info):
        answered = stamp_of(message)
        while self._sent and self._sent[0][0] <= answered:
            stamp, sent = self._sent.popleft()
            if stamp == answered:
                self.latencies.append((info["received_timestamp"] - sent) / 1e6)

    def play(self, ticks, seconds, fast=False):
        """In real time or, if `fast`, as quickly as the node answers."""
        self.latencies, start = [], time.monotonic()
        for count in range(seconds * TICKS_A_SECOND):
            if not fast:
                time.sleep(max(start + count / TICKS_A_SECOND - time.monotonic(), 0))
            elif len(self._sent) > 3:
                wait_until(lambda: len(self._sent) <= 1, "the node")
            self._send(next(ticks))

    def _send(self, tick):
        nanoseconds = self._count * TICK
        stamp = struct.pack("<iI", *divmod(nanoseconds, 10**9))
        if self._count % 2 == 0:
            self._transforms.publish(tick.transform[:8] + stamp + tick.transform[16:])
            self._odometry.publish(tick.odometry[:4] + stamp + tick.odometry[12:])
        if tick.scan:
            self._sent.append((nanoseconds, time.time_ns()))
            self._scans.publish(tick.scan[:4] + stamp + tick.scan[12:])
        self._count += 1


def measure(name, player, process, ticks, seconds):
    """Play in real time, and print a row."""
    player.lost.clear()
    before = sum(process.cpu_times()[:2])
    player.play(ticks, seconds)
    cpu = (sum(process.cpu_times()[:2]) - before) / seconds
    latencies = (f"{ms:.1f}" for ms in np.percentile(player.latencies, [50, 99, 100]))
    answered = len(player.latencies) / (40 * seconds)
    sure = np.mean([not beat.data for beat in player.lost])
    row(name, f"{sure:.0%}", f"{answered:.1%}", *latencies, f"{cpu:.1%}", round(megabytes(process)))


def megabytes(process):
    return process.memory_info().rss / 1e6


def main():
    """Print latency from scan to pose, CPU and memory."""
    parser = options(__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="replayed fast, to watch memory")
    arguments = parser.parse_args()
    killian = arguments.data / "buildings/killian/map.yaml"
    with RosGraph() as graph:
        drive, elsewhere = record(read_map(killian), 60), record(read_map(OFFICE), 20)
        del graph.environment["ROS_PYTHON_CHECK_FIELDS"]  # as on a robot
        node = graph.start(NODE, {"map": killian})
        node.wait_for_log("active")
        process, player = psutil.Process(node.process.pid), Player(graph)
        # Nav2 takes the map from the node, which then holds a copy for DDS.
        maps = graph.listen(OccupancyGrid, "hpomdp_localizer/floor_map", qos.LATCHED)
        wait_until(lambda: player.lost and maps, "the node")

        latencies = "Median, ms", "p99, ms", "Worst, ms"
        heading("", "Localized", "Scans answered", *latencies, "Of a core", "MB")
        measure("waking", player, process, drive, 20)
        measure("tracking", player, process, drive, 60)
        memory = [megabytes(process)]
        for _ in range(arguments.minutes // 10):
            player.play(drive, 600, fast=True)
            player.lost.clear()
            memory.append(megabytes(process))
        measure("searching on the wrong map", player, process, elsewhere, 30)
        print(f"\nMB after each ten minutes of messages: {', '.join(f'{mb:.1f}' for mb in memory)}")


if __name__ == "__main__":
    main()

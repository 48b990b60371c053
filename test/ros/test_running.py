"""Running a node on Humble's plain executor, and with a home that cannot be written."""

import subprocess
import sys

PROGRAM = """
import gc, os, signal, rclpy
from rclpy.executors import SingleThreadedExecutor
from hpomdp_localizer.ros import running

running.make_executor, running.SIGNAL_PERIOD = SingleThreadedExecutor, 0.0001
counts = []

def count():
    gc.collect()
    counts.append(len(gc.get_objects()))
    if len(counts) == 6:
        print(counts[-1] - counts[1])
        os.kill(os.getpid(), signal.SIGINT)

def make_node():
    node = rclpy.create_node("idle")
    node.create_timer(0.2, count)
    return node

running.run(make_node)
"""


def test_a_node_starts_where_ros_cannot_write_its_log_files(graph):
    (graph.home / "log").write_text("a file in the folder's place")
    graph.environment.pop("ROS_LOG_DIR", None)
    graph.start("hpomdp_localizer.ros.localizer_node").wait_for_log("]: active")


def test_the_plain_executor_does_not_grow(graph):
    growth = subprocess.check_output([sys.executable, "-c", PROGRAM], env=graph.environment)
    assert int(growth) < 100

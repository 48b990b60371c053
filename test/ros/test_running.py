"""Spinning a node on the plain executor, which is all that Humble has."""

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


def test_the_plain_executor_does_not_grow(graph):
    growth = subprocess.check_output([sys.executable, "-c", PROGRAM], env=graph.environment)
    assert int(growth) < 100

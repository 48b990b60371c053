"""Recording a bag where there is no `ros2 bag`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from rclpy.node import Node
from rosbags.interfaces import Connection
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from hpomdp_localizer.ros.qos import TRANSFORMS


@contextmanager
def recording(node: Node, topics: Mapping[str, type], path: Path) -> Iterator[None]:
    """Write what `node` hears on `topics`, given with their types, into a new bag."""
    types = get_typestore(Stores.ROS2_JAZZY)
    writer = Writer(path, version=8)

    def write(connection: Connection, message: bytes) -> None:
        writer.write(connection, node.get_clock().now().nanoseconds, message)

    writer.open()
    with ExitStack() as exits:
        exits.callback(writer.close)  # the bag of a run that fails is the one worth keeping
        for topic, kind in topics.items():
            name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
            connection = writer.add_connection(f"/{topic.lstrip('/')}", name, typestore=types)
            subscription = node.create_subscription(
                kind, topic, partial(write, connection), TRANSFORMS, raw=True
            )
            exits.callback(node.destroy_subscription, subscription)
        yield

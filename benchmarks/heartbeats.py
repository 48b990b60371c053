"""The longest silence on `~/lost` and on the bond while the node loads a large map.

Run it with scripts/run. The map is new to the node's cache, and scans flow all the while.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import heading, options, row

sys.path.append(str(Path(__file__).parents[1] / "test"))

from bond.msg import Status
from nav2_msgs.srv import LoadMap
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Bool
from support.live import OFFICE, Drivers, LiveLocalizer, simulator
from support.ros import RosGraph, wait_until

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.ros.conversions import header, map_message
from hpomdp_localizer.ros.qos import LATCHED, RELIABLE

SCAN_PERIOD = 0.1  # seconds
AFTERWARDS = 3.0  # seconds for which the new model is watched too


def offices(area: float, yaw: float) -> OccupancyMap:
    """The example office, side by side until one floor has `area` square metres."""
    office = read_map(OFFICE)
    side = int(np.ceil(np.sqrt(area / (office.free.sum() * office.resolution**2))))
    origin = Pose(office.origin.x, office.origin.y, yaw)
    return OccupancyMap(np.tile(office.pixels, (side, side)), office.resolution, origin)


def measure(large: OccupancyMap, way: str) -> tuple[str, ...]:
    """Seconds that the load takes, and the longest gap on each of the two topics."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        write_map(path := Path(folder, "large.yaml"), large)
        with RosGraph() as graph:
            live = LiveLocalizer(graph).start(map="" if way == "map topic" else OFFICE)
            server = graph.publisher(OccupancyGrid, "map", LATCHED)
            server.publish(map_message(header(0, "map"), read_map(OFFICE)))
            graph.probe.create_subscription(
                OccupancyGrid, f"{live.name}/floor_map", len, LATCHED, raw=True
            )
            idle = Drivers(graph, simulator()).mount().connect().wander_until_found().idler()
            message = map_message(header(0, "map"), large)
            client = graph.probe.create_client(LoadMap, f"{live.name}/load_map")
            wait_until(client.service_is_ready)
            lost, bond = arrivals(graph, Bool, f"{live.name}/lost"), arrivals(graph, Status, "bond")
            wait_until(lambda: lost and bond)

            start = time.monotonic()
            if way == "map topic":
                server.publish(message)
            else:
                client.call_async(LoadMap.Request(map_url=str(path)))
            while live.log().count("loaded ") < 2:
                idle()
                time.sleep(SCAN_PERIOD)
            seconds = time.monotonic() - start
            for _ in range(round(AFTERWARDS / SCAN_PERIOD)):
                idle()
                time.sleep(SCAN_PERIOD)
            gaps = [np.diff([*times, time.monotonic()]).max() for times in (lost, bond)]
    return f"{seconds:.0f} s", *(f"{gap:.2f} s" for gap in gaps)


def arrivals(graph: RosGraph, kind: type, topic: str) -> list[float]:
    """A list that fills with the times at which messages come."""
    times: list[float] = []
    graph.probe.create_subscription(kind, topic, lambda _: times.append(time.monotonic()), RELIABLE)
    return times


def main() -> None:
    parser = options(__doc__, needs_data=False)
    parser.add_argument("--area", type=float, default=50_000, help="square metres")
    area = parser.parse_args().area
    heading("By", "Yaw", "m2", "Loading", "Longest gap: ~/lost", "bond")
    for way, yaw in (("map topic", 0.0), ("load_map", 0.0), ("load_map", 0.1)):
        large = offices(area, yaw)
        row(way, yaw, f"{large.free.sum() * large.resolution**2:,.0f}", *measure(large, way))


if __name__ == "__main__":
    main()

import os
from importlib.util import find_spec

import pytest

if find_spec("rclpy") is None:
    if os.environ.get("HPOMDP_REQUIRE_ROS"):
        raise ModuleNotFoundError("HPOMDP_REQUIRE_ROS is set, but there is no rclpy")
    collect_ignore_glob = ["*"]


@pytest.fixture
def graph():
    """An empty ROS graph of this test's own."""
    from support.ros import RosGraph

    with RosGraph() as graph:
        yield graph


@pytest.fixture(scope="session")
def shared_localizer():
    from support.live import LiveLocalizer
    from support.ros import RosGraph

    with RosGraph() as graph:
        yield LiveLocalizer(graph)


@pytest.fixture
def live(shared_localizer):
    """The localiser node, unconfigured. All tests share its process, which is slow to start."""
    yield shared_localizer
    shared_localizer.finish()


@pytest.fixture
def robot(live):
    """Makes the drivers of a simulated robot, by default in the example office."""
    from support.live import Drivers, simulator

    def make(*arguments, odometry="both", prefix="", **options):
        return Drivers(
            live.graph, simulator(*arguments, **options), odometry=odometry, prefix=prefix
        )

    return make


@pytest.fixture
def found(live, robot):
    """A robot that the active node has found in the office."""
    live.start()
    return robot().mount().connect().wander_until_found()

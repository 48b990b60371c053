"""The localiser on a bag that `ros2 bag play` plays, to watch in RViz. It ends with the bag.

ros2 launch hpomdp_localizer replay.launch.py bag:=my_bag map:=map.yaml rviz:=true
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnProcessIO

from hpomdp_localizer.ros.launching.supervision import end_when_done, include, supervised

SHARE = get_package_share_path("hpomdp_localizer")
READY = b"]: active"  # what the node logs once it listens


def player(context):
    bag, rate = map(context.launch_configurations.get, ("bag", "rate"))
    command = ["ros2", "bag", "play", bag, "--clock", "100", "--rate", rate]
    waiting = [
        ExecuteProcess(cmd=[*command, "--delay", "1"], output="screen", on_exit=end_when_done)
    ]

    def play_once_ready(output):
        """A first start compiles for a while, and would miss the beginning of the bag."""
        return supervised(waiting.pop()) if waiting and READY in output.text else None

    return [RegisterEventHandler(OnProcessIO(on_stdout=play_once_ready, on_stderr=play_once_ready))]


def generate_launch_description():
    return supervised(
        DeclareLaunchArgument("bag", description="The bag to play"),
        DeclareLaunchArgument("rate", default_value="1.0", description="Times real time"),
        OpaqueFunction(function=player),
        include(SHARE / "launch/localization.launch.py", use_sim_time="true"),
    )

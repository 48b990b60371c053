"""The localiser on a bag that `ros2 bag play` plays, to watch in RViz. It ends with the bag.

ros2 launch hpomdp_localizer replay.launch.py bag:=my_bag map:=map.yaml rviz:=true
"""

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessIO
from launch.substitutions import LaunchConfiguration

SHARE = get_package_share_path("hpomdp_localizer")
READY = b"]: active"  # what the node logs once it listens


def generate_launch_description():
    bag, rate = LaunchConfiguration("bag"), LaunchConfiguration("rate")
    players = [
        ExecuteProcess(
            cmd=["ros2", "bag", "play", bag, "--clock", "100", "--rate", rate, "--delay", "1"],
            output="screen",
            on_exit=Shutdown(),
        )
    ]

    def play_once_ready(output):
        """A first start compiles for a while, and would miss the beginning of the bag."""
        return players.pop() if players and READY in output.text else None

    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag to play"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real time"),
            RegisterEventHandler(OnProcessIO(on_stdout=play_once_ready, on_stderr=play_once_ready)),
            IncludeLaunchDescription(
                str(SHARE / "launch/localization.launch.py"),
                launch_arguments={"use_sim_time": "true"}.items(),
            ),
        ]
    )

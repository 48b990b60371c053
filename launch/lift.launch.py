"""A simulated robot in the example tower takes the lift from the ground floor to the second.

ros2 launch hpomdp_localizer lift.launch.py rviz:=true
ros2 param set /simulator ride_to first
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument

from hpomdp_localizer.ros.launching.supervision import include, supervised

SHARE = get_package_share_path("hpomdp_localizer")


def generate_launch_description():
    return supervised(
        DeclareLaunchArgument(
            "map",
            default_value=str(SHARE / "config/tower/building.yaml"),
            description="Building file",
        ),
        DeclareLaunchArgument(
            "start",
            default_value="meeting_room",
            description="Where the robot starts: a place, or 'X Y YAW'",
        ),
        DeclareLaunchArgument(
            "ride_to", default_value="second", description="The floor that it goes to"
        ),
        include(SHARE / "launch/simulation.launch.py"),
    )

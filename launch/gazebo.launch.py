"""The localiser and a diff-drive lidar robot in Gazebo, in the example office. Needs ros_gz.

ros2 launch hpomdp_localizer gazebo.launch.py rviz:=true
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, ExecuteProcess
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from hpomdp_localizer.ros.launching.supervision import end_when_done, include, supervised

SHARE = get_package_share_path("hpomdp_localizer")


def generate_launch_description():
    world = str(SHARE / "config/gazebo/office.sdf")
    return supervised(
        DeclareLaunchArgument(
            "map",
            default_value=str(SHARE / "config/office/map.yaml"),
            description="The office's map, or a model learned on it",
        ),
        DeclareLaunchArgument(
            "search", default_value="true", description="Drive about until found"
        ),
        DeclareLaunchArgument("gui", default_value="true", description="Show Gazebo's window"),
        include(SHARE / "launch/localization.launch.py", use_sim_time="true", namespace=""),
        ExecuteProcess(
            cmd=["gz", "sim", "-s", "-r", "--headless-rendering", world],
            additional_env={"GZ_SIM_RESOURCE_PATH": str(SHARE / "config")},
            output="screen",
            on_exit=end_when_done,
        ),
        ExecuteProcess(cmd=["gz", "sim", "-g"], condition=IfCondition(LaunchConfiguration("gui"))),
        Node(
            package="ros_gz_bridge",
            executable="parameter_bridge",
            parameters=[{"config_file": str(SHARE / "config/gazebo/bridge.yaml")}],
            output="screen",
        ),
    )

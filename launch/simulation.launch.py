"""The localiser and a robot in our own 2-D simulator.

ros2 launch hpomdp_localizer simulation.launch.py rviz:=true
ros2 service call /simulator/carry std_srvs/srv/Trigger
"""

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

SHARE = get_package_share_path("hpomdp_localizer")


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "map",
                default_value=str(SHARE / "config/office/map.yaml"),
                description="Nav2 map, building file or learned model",
            ),
            DeclareLaunchArgument(
                "world",
                default_value=LaunchConfiguration("map"),
                description="Nav2 map or building file that the robot drives in",
            ),
            DeclareLaunchArgument(
                "wander", default_value="true", description="false: obey cmd_vel instead"
            ),
            DeclareLaunchArgument("people", default_value="0", description="People walking about"),
            DeclareLaunchArgument("seed", default_value="0", description="Picks start and route"),
            IncludeLaunchDescription(
                str(SHARE / "launch/localization.launch.py"),
                launch_arguments={"use_sim_time": "true"}.items(),
            ),
            Node(
                package="hpomdp_localizer",
                executable="simulator",
                namespace=LaunchConfiguration("namespace"),
                parameters=[
                    {
                        "world": ParameterValue(LaunchConfiguration("world"), value_type=str),
                        "wander": LaunchConfiguration("wander"),
                        "people": LaunchConfiguration("people"),
                        "seed": LaunchConfiguration("seed"),
                    }
                ],
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
                output="screen",
                on_exit=Shutdown(),
            ),
        ]
    )

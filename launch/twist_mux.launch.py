"""A twist_mux that holds Nav2's commands back while the robot is lost. Needs twist_mux.

ros2 launch hpomdp_localizer twist_mux.launch.py base_cmd_vel:=base/cmd_vel
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hpomdp_localizer.ros.launching import choices
from hpomdp_localizer.ros.launching.supervision import supervised

CONFIG = get_package_share_path("hpomdp_localizer") / "config"


def twist_mux(context):
    arguments = context.launch_configurations
    namespace, output = choices.full_namespace(arguments), arguments["base_cmd_vel"]
    if output in ("cmd_vel", f"{namespace}/cmd_vel"):
        raise RuntimeError("base_cmd_vel cannot be cmd_vel, where Nav2 would go past the lock")
    parameters = {
        "use_stamped": ParameterValue(LaunchConfiguration("stamped_cmd_vel"), value_type=bool),
        "use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool),
        "locks.lost.topic": f"{arguments['name']}/lost",
    }
    return [
        Node(
            package="twist_mux",
            executable="twist_mux",
            namespace=namespace,
            parameters=[str(CONFIG / "twist_mux.yaml"), parameters],
            remappings=[("cmd_vel_out", output)],
            output="screen",
        )
    ]


def generate_launch_description():
    return supervised(
        DeclareLaunchArgument(
            "base_cmd_vel", default_value="base/cmd_vel", description="Where the base listens"
        ),
        DeclareLaunchArgument(
            "stamped_cmd_vel",
            default_value=str(choices.stamps_commands({})),
            description="Commands are TwistStamped, as Nav2 sends from Kilted on",
        ),
        DeclareLaunchArgument(
            "name", default_value="hpomdp_localizer", description="The localiser's name"
        ),
        DeclareLaunchArgument("namespace", default_value="", description="The robot's namespace"),
        DeclareLaunchArgument(
            "use_sim_time", default_value="false", description="Take the time from /clock"
        ),
        OpaqueFunction(function=twist_mux),
    )

"""The localiser and a robot in our own 2-D simulator.

ros2 launch hpomdp_localizer simulation.launch.py rviz:=true
ros2 service call /simulator/carry std_srvs/srv/Trigger
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition, UnlessCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, SetRemap
from launch_ros.parameter_descriptions import ParameterValue

from hpomdp_localizer.ros.launching import choices
from hpomdp_localizer.ros.launching.supervision import end_when_done, include, supervised

SHARE = get_package_share_path("hpomdp_localizer")
# Arguments that, when given, are the simulator's parameter of the same name.
OVERRIDES = {
    "world": (str, "Nav2 map or building file that the robot drives in; without it, `map`"),
    "wander": (bool, "false: obey cmd_vel instead. True unless nav2 is"),
    "people": (int, "People walking about"),
    "seed": (int, "Picks start and route"),
    "floor": (str, "The floor on which the robot starts"),
    "start": (str, "Where it starts: a place, or 'X Y YAW'"),
    "ride_to": (str, "A floor to which it first takes the lift"),
}


def simulator(context):
    arguments = context.launch_configurations
    namespace = choices.full_namespace(arguments)
    nav2 = IfCondition(LaunchConfiguration("nav2")).evaluate(context)
    parameters = {
        "world": ParameterValue(LaunchConfiguration("map"), value_type=str),
        "wander": not nav2,
    }
    parameters |= {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in OVERRIDES.items()
        if arguments[name]
    }
    localizer = arguments.get("name", "amcl" if nav2 else "hpomdp_localizer")
    topics = [
        ("~/arrival", f"{localizer}/set_floor"),
        ("cmd_vel", arguments.get("base_cmd_vel") or "cmd_vel"),
    ]
    return [
        # Each simulation has its own time, which a second one would set back and forth.
        SetRemap("/clock", f"{namespace}/clock"),
        Node(
            package="hpomdp_localizer",
            executable="simulator",
            namespace=namespace,
            parameters=[parameters],
            remappings=choices.OWN_FRAMES + topics,
            output="screen",
            on_exit=end_when_done,
        ),
    ]


def generate_launch_description():
    nav2 = LaunchConfiguration("nav2")
    return supervised(
        DeclareLaunchArgument(
            "map",
            default_value=str(SHARE / "config/office/map.yaml"),
            description="Nav2 map, building file or learned model",
        ),
        *(
            DeclareLaunchArgument(name, default_value="", description=description)
            for name, (_, description) in OVERRIDES.items()
        ),
        DeclareLaunchArgument("nav2", default_value="false", description="Let Nav2 drive"),
        OpaqueFunction(function=simulator),
        include(
            SHARE / "launch/localization.launch.py", UnlessCondition(nav2), use_sim_time="true"
        ),
        include(SHARE / "launch/nav2.launch.py", IfCondition(nav2), use_sim_time="true"),
    )

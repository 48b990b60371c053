"""The localiser on a robot. The other launch files include this one, and so take its arguments.

ros2 launch hpomdp_localizer localization.launch.py map:=map.yaml
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hpomdp_localizer.ros.launching import choices
from hpomdp_localizer.ros.launching.supervision import end_when_done, supervised

CONFIG = get_package_share_path("hpomdp_localizer") / "config"
# Arguments that, when given, override the parameter of the same name in `params_file`.
OVERRIDES = {
    "map": (str, "Nav2 map, building file or model; without it, the `map` topic is used"),
    "use_sim_time": (bool, "Take the time from /clock"),
    "autostart": (bool, "false: wait for Nav2's lifecycle manager"),
    "companion": (bool, "Leave the transform to AMCL, and send it `initialpose`"),
    "search": (bool, "Drive about until found"),
    "search_topic": (str, "Where the search sends its commands"),
}
AS_MAP_SERVER = [("~/floor_map", "map"), ("~/load_map", "map_server/load_map")]
SHOWN = ("belief/cells", "display/outline", "display/doorways", "display/belief")


def nodes(context):
    arguments = context.launch_configurations
    given = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind).evaluate(context)
        for name, (kind, _) in OVERRIDES.items()
        if arguments[name]
    }
    parameters = {name: ParameterValue(value) for name, value in given.items()}
    path, name = arguments["params_file"], arguments["name"]
    namespace = choices.full_namespace(arguments)
    serves_map = choices.serves_map(given, choices.read_parameters(path))
    return [
        Node(
            package="hpomdp_localizer",
            executable="localizer",
            name=name,
            namespace=namespace,
            parameters=[*choices.parameter_files(path, name, namespace), parameters],
            remappings=choices.OWN_FRAMES + (AS_MAP_SERVER if serves_map else []),
            output="screen",
            on_exit=end_when_done,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace,
            arguments=["--display-config", str(CONFIG / "localizer.rviz")],
            parameters=[{"use_sim_time": given.get("use_sim_time", False)}],
            remappings=choices.OWN_FRAMES
            + [(f"hpomdp_localizer/{t}", f"{name}/{t}") for t in SHOWN],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


def generate_launch_description():
    return supervised(
        *(
            DeclareLaunchArgument(name, default_value="", description=description)
            for name, (_, description) in OVERRIDES.items()
        ),
        DeclareLaunchArgument(
            "params_file",
            default_value=str(CONFIG / "localizer.yaml"),
            description="Parameter file; with name:=amcl, your Nav2 one",
        ),
        DeclareLaunchArgument(
            "name", default_value="hpomdp_localizer", description="The node's name"
        ),
        DeclareLaunchArgument("namespace", default_value="", description="The robot's namespace"),
        DeclareLaunchArgument("rviz", default_value="false", description="Start RViz too"),
        OpaqueFunction(function=nodes),
    )

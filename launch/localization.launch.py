"""The localiser on a robot. The other launch files include this one, and so take its arguments.

ros2 launch hpomdp_localizer localization.launch.py map:=map.yaml
"""

from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = get_package_share_path("hpomdp_localizer") / "config"
# Arguments that, when given, override the parameter of the same name in `params_file`.
OVERRIDES = {
    "map": (str, "Nav2 map, building file or model; without it, the `map` topic is used"),
    "use_sim_time": (bool, "Take the time from /clock"),
    "autostart": (bool, "false: wait for Nav2's lifecycle manager"),
    "companion": (bool, "Leave the transform to AMCL, and send it `initialpose`"),
    "search": (bool, "Turn and creep until found"),
}
# As in Nav2's bringup, a robot in a namespace has its own frame tree.
OWN_FRAMES = [("/tf", "tf"), ("/tf_static", "tf_static")]
SHOWN = ("belief/cells", "display/outline", "display/doorways", "display/belief")


def params_files(path, sections, name, namespace):
    """A Nav2 file has its nodes at the top, where ROS does not look for one in a namespace."""
    if not namespace or name not in sections:
        return [path]
    with NamedTemporaryFile("w", prefix="launch_params_", delete=False) as file:
        yaml.safe_dump({"/**": sections[name]}, file)
    return [path, file.name]


def serves_map(given, sections):
    """Given a file, the node stands in for Nav2's map server too, unless AMCL's bringup has one."""
    return "map" in given and not given.get("companion", sets_companion(sections))


def sets_companion(section):
    """At any depth, since a parameter file may nest its nodes under their namespaces."""
    if not isinstance(section, dict):
        return False
    return section.get("companion") is True or any(map(sets_companion, section.values()))


def end_with_the_localiser(event, context):
    """After a plain shutdown `ros2 launch` exits with 0, and a supervisor would not restart it."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"the localiser ended with code {event.returncode}")
    return Shutdown()


def nodes(context):
    given = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind).evaluate(context)
        for name, (kind, _) in OVERRIDES.items()
        if context.launch_configurations[name]
    }
    parameters = {name: ParameterValue(value) for name, value in given.items()}
    path, name, namespace = map(
        context.launch_configurations.get, ("params_file", "name", "namespace")
    )
    sections = yaml.safe_load(Path(path).read_bytes()) or {}
    map_remappings = [("~/floor_map", "map")] if serves_map(given, sections) else []
    return [
        Node(
            package="hpomdp_localizer",
            executable="localizer",
            name=name,
            namespace=namespace,
            parameters=[*params_files(path, sections, name, namespace), parameters],
            remappings=OWN_FRAMES + map_remappings,
            output="screen",
            on_exit=end_with_the_localiser,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace,
            arguments=["--display-config", str(CONFIG / "localizer.rviz")],
            parameters=[{"use_sim_time": given.get("use_sim_time", False)}],
            remappings=OWN_FRAMES + [(f"hpomdp_localizer/{t}", f"{name}/{t}") for t in SHOWN],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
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
            DeclareLaunchArgument(
                "namespace", default_value="", description="The robot's namespace"
            ),
            DeclareLaunchArgument("rviz", default_value="false", description="Start RViz too"),
            OpaqueFunction(function=nodes),
        ]
    )

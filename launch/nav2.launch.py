"""Nav2, with the localiser in place of AMCL and the map server. Needs nav2_bringup.

ros2 launch hpomdp_localizer nav2.launch.py map:=map.yaml params_file:=nav2_params.yaml
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetLaunchConfiguration
from launch_ros.actions import PushRosNamespace, SetParameter, SetRemap

from hpomdp_localizer.ros.launching import choices
from hpomdp_localizer.ros.launching.supervision import include, supervised

SHARE = get_package_share_path("hpomdp_localizer")
# Seconds that Nav2's costmaps wait for the robot to be found. After their own 60, bringup aborts.
PATIENCE = 1_000_000_000.0


def parts(context):
    arguments = context.launch_configurations
    bringup = get_package_share_path("nav2_bringup")
    namespace = choices.full_namespace(arguments)
    path = arguments["params_file"] or str(bringup / "params/nav2_params.yaml")
    path = choices.with_namespace_filled_in(path, namespace)
    yield SetLaunchConfiguration("params_file", path)
    yield SetLaunchConfiguration("namespace", namespace)
    if arguments["base_cmd_vel"]:
        stamped = arguments.get(
            "stamped_cmd_vel", choices.stamps_commands(choices.read_parameters(path))
        )
        yield SetLaunchConfiguration("search_topic", "cmd_vel_search")
        yield include(SHARE / "launch/twist_mux.launch.py", stamped_cmd_vel=str(stamped))
    # `autostart` is Nav2's: its manager of the navigation servers does not know the localiser.
    yield include(SHARE / "launch/localization.launch.py", autostart="true")
    yield PushRosNamespace(namespace or "/")
    yield SetParameter("initial_transform_timeout", PATIENCE)
    yield from (SetRemap(*remapping) for remapping in choices.own_topics(namespace))
    # Nothing here starts a container, or the servers of filter masks.
    yield include(
        bringup / "launch/navigation_launch.py",
        use_composition="False",
        use_keepout_zones=arguments.get("use_keepout_zones", "False"),
        use_speed_zones=arguments.get("use_speed_zones", "False"),
    )


def generate_launch_description():
    return supervised(
        DeclareLaunchArgument(
            "map",
            default_value="",
            description="Nav2 map, building file or model; without it, the `map` topic is used",
        ),
        DeclareLaunchArgument(
            "params_file",
            default_value="",
            description="Nav2's parameters; without it, its stock ones",
        ),
        DeclareLaunchArgument(
            "base_cmd_vel",
            default_value="",
            description="Where the base listens, behind a twist_mux that stops a lost robot",
        ),
        DeclareLaunchArgument("name", default_value="amcl", description="The localiser's name"),
        DeclareLaunchArgument("namespace", default_value="", description="The robot's namespace"),
        DeclareLaunchArgument(
            "use_sim_time", default_value="false", description="Take the time from /clock"
        ),
        DeclareLaunchArgument("search", default_value="", description="Drive about until found"),
        DeclareLaunchArgument("rviz", default_value="false", description="Start RViz too"),
        OpaqueFunction(function=lambda context: list(parts(context))),
    )

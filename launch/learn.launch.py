"""Learn a model from bags or, with no map, discover one. It ends when the model is written.

ros2 launch hpomdp_localizer learn.launch.py bags:=monday,tuesday map:=map.yaml out:=model.npz
"""

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = get_package_share_path("hpomdp_localizer") / "config"
# Arguments that, when given, override the parameter of the same name in `params_file`.
OVERRIDES = {
    "bags": (list, "The bags, with commas between"),
    "map": (str, "Nav2 map, building file or model to start from; without it, one is discovered"),
    "out": (str, "The model file to write"),
}


def learner(context):
    given = {
        name: ParameterValue(text.split(",") if kind is list else text)
        for name, (kind, _) in OVERRIDES.items()
        if (text := context.launch_configurations[name])
    }
    return [
        Node(
            package="hpomdp_localizer",
            executable="learner",
            name="hpomdp_learner",
            parameters=[LaunchConfiguration("params_file"), given],
            output="screen",
            emulate_tty=True,
            on_exit=fail_with_the_learner,
        )
    ]


def fail_with_the_learner(event, context):
    """`ros2 launch` would exit with 0, and a script would go on with no new model."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError("no model was written")


def generate_launch_description():
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, (_, description) in OVERRIDES.items()
            ),
            DeclareLaunchArgument(
                "params_file",
                default_value=str(CONFIG / "learner.yaml"),
                description="Parameter file",
            ),
            OpaqueFunction(function=learner),
        ]
    )

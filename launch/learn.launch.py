"""Learn a model from bags or, with no map, discover one. It ends when the model is written.

ros2 launch hpomdp_localizer learn.launch.py bags:=monday,tuesday map:=map.yaml out:=model.npz
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hpomdp_localizer.ros.launching import choices
from hpomdp_localizer.ros.launching.supervision import supervised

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
    path = context.launch_configurations["params_file"]
    namespace = context.launch_configurations.get("ros_namespace", "")
    return [
        Node(
            package="hpomdp_localizer",
            executable="learner",
            name="hpomdp_learner",
            parameters=[*choices.parameter_files(path, "hpomdp_learner", namespace), given],
            output="screen",
            emulate_tty=True,
        )
    ]


def generate_launch_description():
    return supervised(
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
    )

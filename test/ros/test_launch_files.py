"""The launch, RViz and Gazebo files against the nodes' real parameters and topics.

`launch` has no wheel, so the launch files are read as syntax trees.
"""

import ast
import re
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from support.ros import wait_until

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.ros.localizer.parameters import PARAMETERS

ROOT = Path(__file__).parents[2]
FILES = {
    path.name.removesuffix(".launch.py"): ast.parse(path.read_text())
    for path in sorted((ROOT / "launch").glob("*.launch.py"))
}
RVIZ = yaml.safe_load(shipped("localizer.rviz").read_text())["Visualization Manager"]
BRIDGE = yaml.safe_load(shipped("gazebo/bridge.yaml").read_text())
DISPLAYED_TYPES = {
    "rviz_default_plugins/LaserScan": "sensor_msgs/msg/LaserScan",
    "rviz_default_plugins/Map": "nav_msgs/msg/OccupancyGrid",
    "rviz_default_plugins/MarkerArray": "visualization_msgs/msg/MarkerArray",
    "rviz_default_plugins/PointCloud2": "sensor_msgs/msg/PointCloud2",
}


def nodes_of(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def calls(tree, name):
    return [call for call in nodes_of(tree, ast.Call) if ast.unparse(call.func) == name]


def keywords(call):
    return {keyword.arg: keyword.value for keyword in call.keywords}


def constant(tree, name):
    return next(a.value for a in nodes_of(tree, ast.Assign) if ast.unparse(a.targets[0]) == name)


def overrides(tree):
    """The arguments that a file passes on as parameters of the same name, with their types."""
    if "OVERRIDES" not in ast.unparse(tree):
        return {}
    table = constant(tree, "OVERRIDES")
    return {key.value: row.elts[0].id for key, row in zip(table.keys, table.values, strict=True)}


def names_given_to(tree, function):
    return {c.args[0].value for c in calls(tree, function) if isinstance(c.args[0], ast.Constant)}


def arguments(tree):
    return names_given_to(tree, "DeclareLaunchArgument") | overrides(tree).keys()


@pytest.mark.parametrize("name", FILES)
def test_every_file_is_one_supervised_group(name):
    """Outside it, an argument would reach a parent's other includes, and a failure go unnoticed."""
    (main,) = (f for f in nodes_of(FILES[name], ast.FunctionDef) if f.name.startswith("generate"))
    assert [ast.unparse(each.value.func) for each in nodes_of(main, ast.Return)] == ["supervised"]


@pytest.mark.parametrize("name", FILES)
def test_our_nodes_exist_and_have_the_parameters_that_they_are_given(name):
    for call in calls(FILES[name], "Node"):
        given = keywords(call)
        if given["package"].value == "hpomdp_localizer":
            start = distribution("hpomdp_localizer").entry_points[given["executable"].value].load()
            table = import_module(f"hpomdp_localizer.{start.args[0]}").PARAMETERS
            kinds = {key: type(row.default).__name__ for key, row in table.items()}
            assert overrides(FILES[name]).items() <= (kinds | {"use_sim_time": "bool"}).items()


@pytest.mark.parametrize("name", FILES)
def test_every_argument_that_is_read_or_passed_on_is_declared(name):
    tree = FILES[name]
    read = {
        each.slice.value
        for each in nodes_of(tree, ast.Subscript)
        if ast.unparse(each.value) == "arguments" and isinstance(each.slice, ast.Constant)
    }
    assert read | names_given_to(tree, "LaunchConfiguration") <= arguments(tree)
    for call in calls(tree, "include"):
        if ours := re.match(r"SHARE / 'launch/(\w+)", ast.unparse(call.args[0])):
            assert keywords(call).keys() <= arguments(FILES[ours[1]])


def test_every_file_that_is_named_exists():
    source = "".join(map(ast.unparse, FILES.values())).replace("CONFIG / '", "SHARE / 'config/")
    named = re.findall(r"SHARE / '(.*?)'", source)
    world = ElementTree.parse(shipped("gazebo/office.sdf"))
    named += [f"config/{uri.text}" for uri in world.iter("uri")]
    assert len(named) > 8
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_bridge_carries_exactly_the_topics_of_the_gazebo_robot():
    robot = ElementTree.parse(shipped("gazebo/robot.sdf"))
    topics = {f"/{element.text}" for element in robot.iter() if element.tag.endswith("topic")}
    assert {entry["gz_topic_name"] for entry in BRIDGE} == topics | {"/clock"}


def test_rviz_follows_a_renamed_node():
    topics = {display["Topic"]["Value"] for display in RVIZ["Displays"]}
    ours = {topic.partition("/")[2] for topic in topics if topic.startswith("hpomdp_localizer/")}
    assert ours == set(ast.literal_eval(constant(FILES["localization"], "SHOWN")))


def test_rviz_and_the_bridge_fit_the_topics_of_the_running_node(live):
    live.start()
    probe = live.graph.probe

    def endpoint(topic):
        topic = "/hpomdp_localizer/floor_map" if topic == "map" else f"/{topic.lstrip('/')}"
        found = probe.get_publishers_info_by_topic, probe.get_subscriptions_info_by_topic
        return wait_until(lambda: [end for find in found for end in find(topic)], topic)[0]

    assert RVIZ["Global Options"]["Fixed Frame"] == PARAMETERS["global_frame_id"].default
    for display in RVIZ["Displays"]:
        wanted = display["Topic"]
        end = endpoint(wanted["Value"])
        assert end.topic_type == DISPLAYED_TYPES[display["Class"]]
        if wanted["Reliability Policy"] == "Reliable":
            assert end.qos_profile.reliability == ReliabilityPolicy.RELIABLE
        if wanted["Durability Policy"] == "Transient Local":
            assert end.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
    tool = next(tool for tool in RVIZ["Tools"] if tool["Class"].endswith("SetInitialPose"))
    assert endpoint(tool["Topic"]["Value"]).topic_type.endswith("PoseWithCovarianceStamped")
    types = {entry["ros_topic_name"]: entry["ros_type_name"] for entry in BRIDGE}
    for topic in (PARAMETERS["scan_topic"].default, PARAMETERS["odom_topic"].default, "/tf"):
        assert endpoint(topic).topic_type == types[topic]
    assert types[PARAMETERS["search_topic"].default] == "geometry_msgs/msg/Twist"

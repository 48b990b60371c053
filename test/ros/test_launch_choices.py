"""What the launch files decide."""

from pathlib import Path

import pytest
import yaml

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.ros.launching import choices


@pytest.mark.parametrize(
    ("given", "in_the_file", "served"),
    [
        ({"map": "map.yaml"}, False, True),
        ({}, False, False),
        ({"map": "map.yaml", "companion": True}, False, False),
        ({"map": "map.yaml"}, True, False),
        ({"map": "map.yaml", "companion": False}, True, True),
    ],
)
def test_a_companion_leaves_the_map_topic_to_nav2(given, in_the_file, served):
    sections = {"robot": {"hpomdp_localizer": {"ros__parameters": {"companion": in_the_file}}}}
    assert choices.serves_map(given, sections) == served


@pytest.mark.parametrize(
    ("pushed", "given", "full"),
    [
        (None, "", ""),
        (None, "r1", "/r1"),
        ("/", "", ""),
        ("/fleet", "r1", "/fleet/r1"),
        ("/fleet", "/r1", "/r1"),
    ],
)
def test_a_namespace_lies_under_the_parents_unless_it_is_absolute(pushed, given, full):
    assert choices.full_namespace({"ros_namespace": pushed, "namespace": given}) == full


@pytest.mark.parametrize(
    ("distribution", "stamped"),
    [("humble", False), ("jazzy", False), ("kilted", True), ("lyrical", True)],
)
def test_commands_have_the_type_that_nav2_sends(distribution, stamped, monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    assert choices.stamps_commands({}) == stamped
    contrary = {"controller_server": {"ros__parameters": {"enable_stamped_cmd_vel": not stamped}}}
    assert choices.stamps_commands(contrary) != stamped


def test_the_twist_mux_file_fits_any_namespace_and_states_the_type():
    parameters = choices.read_parameters(shipped("twist_mux.yaml"))["/**"]["ros__parameters"]
    inputs = [*parameters["topics"].values(), *parameters["locks"].values()]
    assert parameters["use_stamped"] is False
    assert not any(each["topic"].startswith("/") for each in inputs)


def test_nav2s_file_is_made_to_fit_a_namespace(tmp_path):
    path = tmp_path / "nav2.yaml"
    path.write_text("amcl:\n  ros__parameters:\n    scan_topic: <robot_namespace>/scan\n")
    filled = choices.with_namespace_filled_in(str(path), "/r1")
    *_, last = choices.parameter_files(filled, "amcl", "/r1")
    assert yaml.safe_load(Path(last).read_text()) == {
        "/**": {"ros__parameters": {"scan_topic": "/r1/scan"}}
    }


@pytest.mark.parametrize("text", [None, "a: [", "- a"])
def test_a_bad_parameter_file_is_one_line(text, tmp_path):
    if text:
        (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(HpomdpError, match=r"\Aparams_file .*p\.yaml: .*\Z"):
        choices.read_parameters(tmp_path / "p.yaml")

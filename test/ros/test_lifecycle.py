"""Starting, configuring, reloading and stopping the node."""

import re
import signal
import threading
from pathlib import Path

import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import DescribeParameters
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support.live import NODE, OFFICE, Drivers, simulator
from support.ros import START_TIMEOUT, wait_until

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.localizer.parameters import PARAMETERS

REFERENCE = Path(__file__).parents[2] / "docs/ros-reference.md"


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"map": "missing.yaml"}, "missing.yaml: No such file"),
        ({"transform_tolerance": -1}, "transform_tolerance must be from 0 to 3600, not -1"),
    ],
    ids=["map", "range"],
)
def test_a_bad_start_ends_with_one_line_that_names_the_cause(graph, parameters, cause):
    node = graph.start(NODE, parameters)
    assert node.wait() == 1
    complaints = [line for line in node.log().splitlines() if not line.startswith("[INFO]")]
    assert len(complaints) == 1 and cause in complaints[0]


def test_it_survives_every_transition_while_scans_flow(live, found):
    stop, idle = threading.Event(), found.idler()

    def flow():
        while not stop.wait(0.002):
            idle()

    thread = threading.Thread(target=flow)
    thread.start()
    try:
        for transition in [
            "deactivate",
            "activate",
            "deactivate",
            "cleanup",
            "configure",
            "activate",
        ] * 2:
            assert live.change(transition)
    finally:
        stop.set()
        thread.join()
    found.connect().wander_until_found()


def test_an_inactive_node_is_silent_and_keeps_its_belief(live, found):
    assert live.change("deactivate")
    wait_until(lambda: not live.graph.probe.count_publishers("/amcl_pose"), "silence")
    for snapshot in found.simulator.wander(0.5):
        found.send(snapshot)
    assert live.change("activate")
    found.connect().stand_until(lambda: found.localized)
    found.assert_tracking()


def test_a_failed_or_impossible_transition_is_refused_and_can_be_put_right(live):
    live.set(map="missing.yaml")
    assert not live.change("configure") and not live.change("activate")
    assert live.state() == "unconfigured" and "missing.yaml" in live.log()
    live.configure(scan_topic="no spaces")
    assert not live.change("activate") and live.change("cleanup")
    wait_until(lambda: not live.graph.probe.count_subscribers("/odom"), "nothing to be left")
    assert live.start().state() == "active"


def test_a_new_model_is_loaded_while_the_robot_stays_found(live, found, tmp_path):
    def reload(path):
        assert live.set(map=path)[0].successful
        return live.graph.call(Trigger, f"{live.name}/reload", timeout=START_TIMEOUT)

    model = tmp_path / "learned.npz"
    model.write_bytes(b"PK\x03\x04 cut short")
    refusal = reload(model)
    assert not refusal.success and "learned.npz" in refusal.message
    found.stand(1).assert_tracking()

    load_grid_model(OFFICE).save(model)
    assert reload(model).success
    found.stand(2).assert_tracking()
    values = live.diagnosis("localized", meanwhile=found.idler()).values
    assert {value.key: value.value for value in values}["model"] == str(model)


def test_parameters_are_described_and_changes_that_would_not_work_are_refused(live):
    live.start()
    request = DescribeParameters.Request(names=list(PARAMETERS))
    described = live.graph.call(DescribeParameters, f"{live.name}/describe_parameters", request)
    assert len(described.descriptors) == len(PARAMETERS)
    for descriptor in described.descriptors:
        is_number = isinstance(PARAMETERS[descriptor.name].default, float)
        assert descriptor.description and bool(descriptor.floating_point_range) == is_number
    results = live.set(transform_tolerance=-1.0, scan_topic="other", tf_broadcast=False)
    assert [result.successful for result in results] == [False, False, True]


def test_without_tf_broadcast_no_transform_is_sent(live, robot):
    live.start(tf_broadcast=False)
    assert not robot().mount().connect().wander_until_found().stand(5).corrections


def test_it_activates_itself_runs_on_simulated_time_and_exits_cleanly(graph):
    arguments = ["--params-file", shipped("localizer.yaml")]
    node = graph.start(NODE, {"map": OFFICE, "use_sim_time": True}, arguments)
    reports, clock = graph.listen(DiagnosticArray, "/diagnostics"), graph.publisher(Clock, "/clock")

    def report_at(seconds):
        now = header(seconds * 10**9, "").stamp
        tick = lambda: clock.publish(Clock(clock=now))  # noqa: E731
        wait_until(lambda: reports and reports[-1].header.stamp == now, "", START_TIMEOUT, tick)
        return reports[-1].status[0].message

    assert report_at(1000).startswith("no scans")
    Drivers(graph, simulator()).mount().connect().wander_until_found()
    assert report_at(1001) == "localized"
    assert report_at(1010).startswith("no scans")
    assert node.stop(signal.SIGINT) == 0
    assert not re.search("Traceback|ERROR|ignoring", node.log())


def test_the_shipped_file_and_the_reference_have_every_parameter():
    written = yaml.safe_load(shipped("localizer.yaml").read_text())["/**"]["ros__parameters"]
    written |= {f"initial_pose.{key}": value for key, value in written.pop("initial_pose").items()}
    assert written == {
        name: [""] if row.default == [] else row.default for name, row in PARAMETERS.items()
    }
    assert [name for name in PARAMETERS if f"`{name}`" not in REFERENCE.read_text()] == []


def test_the_reference_has_every_published_topic_with_its_type(live):
    section = REFERENCE.read_text().partition("## Published topics")[2].partition("##")[0]
    documented = {
        (topic.replace("~", live.name).lstrip("/"), kind)
        for topics, kind in re.findall(r"^\| (`.*?) \| (\S+) \|(?!.*Only with)", section, re.M)
        for topic in re.findall("`(.*?)`", topics)
    }
    live.start().diagnosis("no scans")
    wait_until(lambda: live.name in live.graph.probe.get_node_names(), "the node to be listed")

    def published():
        topics = live.graph.probe.get_publisher_names_and_types_by_node(live.name, "/")
        return {
            (topic.lstrip("/"), kind.replace("/msg/", "/"))
            for topic, (kind,) in topics
            if not kind.startswith(("rcl_interfaces", "lifecycle_msgs", "bond"))
        }

    wait_until(lambda: published() == documented, "the node's topics to be those of the reference")

"""What Nav2's servers expect: their services, a bond, and a map that is square to its frame."""

import math
from dataclasses import replace

import numpy as np
import pytest
from bond.msg import Status
from nav2_msgs.srv import LoadMap, SetInitialPose
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import GetParameters
from support.live import OFFICE, START, assert_near, initial_pose
from support.ros import START_TIMEOUT, wait_until

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.ros.conversions import header, map_message, occupancy_map
from hpomdp_localizer.ros.qos import LATCHED, TRANSFORMS

SQUARE = read_map(OFFICE)
TURNED = replace(SQUARE, origin=SQUARE.origin._replace(yaw=0.1))
TURNED_START = TURNED.origin.compose(SQUARE.origin.to(START))


@pytest.fixture
def turned_file(tmp_path):
    write_map(tmp_path / "turned.yaml", TURNED)
    return tmp_path / "turned.yaml"


def load_map(live, url):
    request = LoadMap.Request(map_url=str(url))
    return live.graph.call(LoadMap, f"{live.name}/load_map", request, START_TIMEOUT)


def test_set_initial_pose_is_served(live):
    live.start()
    request = SetInitialPose.Request(pose=initial_pose(Pose(8.0, 5.0, 1.0)))
    live.graph.call(SetInitialPose, "set_initial_pose", request)
    live.wait_for_log("starting from (8.00, 5.00, 1.00)")


def test_load_map_swaps_the_map_and_a_bad_file_changes_nothing(live, found, tmp_path):
    (tmp_path / "bad.yaml").write_text("image: none.png")
    codes = LoadMap.Response
    for missing in (tmp_path / "none.yaml", "", "package://no_such_package/map.yaml"):
        assert load_map(live, missing).result == codes.RESULT_MAP_DOES_NOT_EXIST
    assert load_map(live, tmp_path / "bad.yaml").result == codes.RESULT_INVALID_MAP_DATA
    found.stand(1).assert_tracking()

    served = live.listen(OccupancyGrid, "~/floor_map", LATCHED)
    first = shipped("tower/first.yaml")
    response = load_map(live, f"file://{first}")
    assert response.result == codes.RESULT_SUCCESS
    np.testing.assert_equal(occupancy_map(response.map).pixels, read_map(first).pixels)
    wait_until(lambda: served and served[-1].data == response.map.data, "the new map")
    request = GetParameters.Request(names=["map"])
    (value,) = live.graph.call(GetParameters, f"{live.name}/get_parameters", request).values
    assert value.string_value == str(first)


def test_the_bond_beats_among_other_servers_and_ends_with_the_node(live):
    heard = live.listen(Status, "bond", TRANSFORMS)
    others = live.graph.publisher(Status, "bond")
    live.start()

    def ours():
        return [status for status in list(heard) if status.id == live.name]

    # For longer than the timeout, with not one beat from the manager.
    def crowd():
        others.publish(Status(id="planner_server", instance_id="other", active=True))

    wait_until(lambda: len(ours()) > 45, "the heartbeats", meanwhile=crowd)
    assert {(s.active, s.instance_id, s.heartbeat_timeout) for s in ours()} == {
        (True, ours()[0].instance_id, 4.0)
    }
    assert live.change("deactivate")
    wait_until(lambda: not ours()[-1].active, "the bond to be broken")
    assert live.change("activate")
    wait_until(lambda: ours()[-1].active, "a new bond")
    assert ours()[-1].instance_id != ours()[0].instance_id


def test_a_turned_map_is_served_square_with_its_walls_where_the_lidar_sees_them(
    live, robot, turned_file
):
    live.start(map=turned_file, map_topic=f"{live.name}/floor_map")
    served = live.listen(OccupancyGrid, "~/floor_map", LATCHED)
    driver = robot(TURNED_START, TURNED).mount().connect().wander_until_found()
    costmap = occupancy_map(wait_until(lambda: served)[-1])
    assert costmap.origin.yaw == 0

    scan = driver.simulator.scan()
    angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    ends = (scan.ranges * np.array([np.cos(angles), np.sin(angles)])).T[np.isfinite(scan.ranges)]
    walls = costmap.to_map(np.argwhere(costmap.occupied)[:, ::-1] + 0.5)
    misses = [np.hypot(*(walls - end).T).min() for end in driver.pose.apply(ends)]
    assert np.quantile(misses, 0.9) < 0.1
    assert "ignoring the yaw" not in live.log()


@pytest.mark.parametrize("given_the_file", [False, True])
def test_where_a_map_server_serves_it_the_yaw_is_ignored_as_in_the_costmap(
    live, robot, turned_file, given_the_file
):
    live.start(map=turned_file if given_the_file else "")
    server = live.publisher(OccupancyGrid, "map", LATCHED)
    for _ in range(2):
        server.publish(map_message(header(0, "map"), TURNED))
    wait_until(lambda: live.log().count("loaded /") == 1 + given_the_file, timeout=START_TIMEOUT)
    driver = robot().mount().connect().wander_until_found()
    assert_near(driver.pose, driver.simulator.pose)
    assert math.dist(START[:2], TURNED_START[:2]) > 2
    assert live.log().count("ignoring the yaw") == 1

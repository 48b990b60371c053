"""A lift ride in a building whose floors are alike, and whose maps show the lift's doors shut."""

import math
import signal

import pytest
import yaml
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import String
from support.live import NODE, Drivers, LiveLocalizer, map_of, simulator
from support.ros import wait_until

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.maps.nav2 import write_map
from hpomdp_localizer.ros.qos import LATCHED
from hpomdp_localizer.sim.plan import Box, enclosure

FLOORS = ("first", "second", "third")
CABIN, LOBBY = (1.0, 1.0), Pose(5.0, 1.5, math.pi)
HALL = (*enclosure(9, 6), Box(0, 2, 2.1, 2.1), Box(7, 0, 9, 1), Box(4, 4, 4.6, 6))
OPEN, SHUT = 0, 1  # the simulator's floors, which stand for the doors of any real one


@pytest.fixture
def building(tmp_path):
    write_map(tmp_path / "floor.yaml", map_of(*HALL, Box(0, 0, 2.1, 2.1)))
    document = {
        "floors": {name: {"map": "floor.yaml"} for name in FLOORS},
        "lifts": {"lift": {"stops": {name: [*CABIN, 0] for name in FLOORS}}},
    }
    (tmp_path / "building.yaml").write_text(yaml.safe_dump(document))
    return tmp_path / "building.yaml"


def world():
    doors = (Box(2, 0, 2.1, 0.4), Box(2, 1.6, 2.1, 2)), (Box(2, 0, 2.1, 2),)
    return Building(tuple(building_from_map(map_of(*HALL, *door)).floors[0] for door in doors))


def test_the_lifts_word_outlasts_a_wait_a_turn_and_a_crash(graph, building):
    live = LiveLocalizer(graph).start(map=building, save_pose=True)
    floors = live.listen(String, "~/floor", LATCHED)
    lift = live.publisher(String, "~/set_floor")
    driver = Drivers(graph, simulator(LOBBY, world(), period=0.5)).mount().connect()
    robot = driver.simulator

    def name_the_floor(name):
        driver.stand_until(lambda: live.says("~/status") == "ambiguous_floor", "tied floors")
        assert not driver.localized
        lift.publish(String(data=name))
        wait_until(lambda: live.says("~/floor") == name, "the floor")
        driver.stand(1)

    def ride_to(name):
        driver.drive(robot.go_to(*CABIN))
        robot.floor = SHUT
        driver.stand(20)
        name_the_floor(name)

    def wait_and_turn():
        driver.stand(120).drive(robot.step(0, 0.5) for _ in range(12))

    def leave_on(name):
        robot.floor = OPEN
        driver.drive(robot.go_to(*LOBBY[:2])).assert_tracking()
        assert (live.says("~/floor"), live.says("~/status")) == (name, "tracking")

    def crash():
        live.state()  # the pose is saved after it is sent
        live.process.stop(signal.SIGKILL)
        live.process = graph.start(NODE, {"map": building})
        driver.connect()

    driver.drive(robot.go_to(6.5, 3.0)).drive(robot.go_to(*LOBBY[:2]))
    diagnosis = live.diagnosis("searching", meanwhile=driver.idler())
    assert "ambiguous_floor (first, second, third)" in diagnosis.message
    assert live.latched(OccupancyGrid, "~/floor_map") and not floors
    name_the_floor("first")

    ride_to("third")
    wait_and_turn()
    leave_on("third")

    ride_to("second")
    wait_and_turn()
    crash()
    driver.stand(20)
    leave_on("second")

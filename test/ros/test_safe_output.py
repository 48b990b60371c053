"""What a robot may drive on, and how it gets there from a cold start."""

import math

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from support.live import START, assert_near, correction_of, initial_pose, map_of, seconds
from support.ros import wait_until

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.nav2 import write_map
from hpomdp_localizer.ros.conversions import occupancy_map, pose_message
from hpomdp_localizer.ros.qos import LATCHED
from hpomdp_localizer.sim.example import example_tower
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar

# Two corridors that are alike but for a cupboard at the far end of the southern one.
TWINS = map_of(
    *enclosure(10, 6),
    Box(0, 2, 10, 4),
    *(Box(0, y, 0.8, y + 0.8) for y in (0, 4)),
    Box(9, 0, 10, 1.2),
)
IN_A_TWIN, SHORT_SIGHT = Pose(2.0, 1.0, 0.0), Lidar(range_max=4.0)


class Base:
    """Drives each step by the command that answers the scan before it."""

    def __init__(self, live, driver, kind=Twist):
        self._live, self._driver = live, driver
        self._take, self.heard = live.graph.inbox(kind, "cmd_vel"), []
        live.graph.meet(live.name)

    def receive(self):
        self._live.state()  # it answers after its command for the last scan
        new = [getattr(message, "twist", message) for message in self._take()]
        self.heard += new
        return new

    def step(self):
        # The node also stops the robot when scans are late, as they are on a busy machine.
        *_, twist = Twist(), *(each for each in self.receive() if each != Twist())
        robot = self._driver.simulator
        self._driver.drive([robot.step(twist.linear.x, twist.angular.z)])
        assert robot.terrain.clearance(*robot.pose[:2]) > 0.25 and robot.time < 300

    def search(self):
        while not self._driver.localized:
            self.step()
        self.await_stop()

    def await_stop(self):
        wait_until(lambda: self.heard[-1:] == [Twist()], "a stop", meanwhile=self.receive)


@pytest.fixture
def twins(tmp_path):
    write_map(tmp_path / "twins.yaml", TWINS)
    return tmp_path / "twins.yaml"


def test_a_robot_that_stands_still_is_found_if_its_view_is_unambiguous(live, robot):
    live.start()
    parked = robot().mount().connect()
    parked.stand_until(lambda: parked.localized)
    assert_near(correction_of(parked.transform()), START)


def test_twin_corridors_stay_even_and_give_no_transform(live, robot, twins):
    live.start(map=twins)
    trusted = live.listen(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
    driver = robot(IN_A_TWIN, TWINS, lidar=SHORT_SIGHT).mount().connect()
    driver.drive(driver.simulator.go_to(3.5, 1.0))
    places = live.places()
    shares = [share for path, share in places().items() if "/" in path]
    assert shares[:2] == pytest.approx([0.5, 0.5], abs=0.15)
    assert min(abs(driver.pose.y - y) for y in (1, 5)) < 0.2
    assert not (driver.localized or driver.corrections or trusted)
    assert "ambiguous: " in live.diagnosis("searching", meanwhile=driver.idler()).message

    cue = pose_message(
        driver.header(driver.simulator.time, "map"), Pose(3.5, 1.0), np.diag([0.1, 0.1, 0])
    )
    live.publisher(PoseWithCovarianceStamped, "~/pose_cue").publish(cue)
    wait_until(lambda: max(v for path, v in places().items() if "/" in path) > 0.9, "one place")
    driver.drive(driver.simulator.go_to(4.5, 1.0))
    assert_near(driver.pose, driver.simulator.pose)


def test_while_lost_it_holds_the_transform_and_locks_the_twist_mux(live, found):
    mux = yaml.safe_load(shipped("twist_mux.yaml").read_text())["/**"]["ros__parameters"]
    lock = live.listen(Bool, mux["locks"]["lost"]["topic"])
    found.stand_until(lambda: lock and not lock[-1].data, "an open lock")

    found.simulator.lidar = Lidar(noise=1.0)  # fits nowhere
    found.drive(found.simulator.wander(4))
    live.diagnosis("lost", meanwhile=found.idler())
    before = seconds(found.stand(1).transform())
    found.drive(found.simulator.wander(3))
    held = [correction_of(stamped) for stamped in found.corrections_after(before)]
    assert live.graph.latest(Bool, mux["locks"]["lost"]["topic"]).data and not found.localized
    found.stand_until(lambda: lock[-1].data, "the closed lock")
    assert len(held) > 10 and len(set(held)) == 1

    found.simulator.lidar = Lidar()
    found.simulator.carry(Pose(14.5, 8.0, 0.0))  # the kitchen
    found.wander_until_found()
    found.stand_until(lambda: not lock[-1].data, "the lock to open again")
    wait_until(lambda: lock[-1].data, "the lock to close when the scans stop")


def test_the_saved_pose_settles_a_tie_but_is_no_certainty(live, robot, twins, tmp_path):
    def restart():
        assert live.change("deactivate") and live.change("cleanup")
        live.start(**parameters)

    parameters = {"map": twins, "save_pose": True, "saved_pose_file": tmp_path / "pose.json"}
    live.start(**parameters)
    live.publisher(PoseWithCovarianceStamped, "initialpose").publish(initial_pose(IN_A_TWIN))
    live.wait_for_log("starting from")
    driver = robot(IN_A_TWIN, TWINS, lidar=SHORT_SIGHT).mount().connect()
    driver.stand_until(lambda: driver.localized)

    restart()
    driver.connect().stand_until(lambda: driver.localized)
    driver.assert_tracking()

    restart()
    driver.simulator.carry(Pose(7.5, 1.0, 0.0))
    driver.connect().drive(driver.simulator.go_to(8.5, 1.5)).drive(driver.simulator.go_to(5.0, 1.0))
    driver.assert_tracking()


@pytest.mark.parametrize("kind", [Twist, TwistStamped])
def test_the_search_drives_until_the_robot_is_found_and_then_stops(live, robot, twins, kind):
    live.start(map=twins, search=True)
    driver = robot(IN_A_TWIN, TWINS, lidar=SHORT_SIGHT, period=0.5).mount()
    base = Base(live, driver, kind)
    wait_until(lambda: live.graph.probe.count_publishers("/cmd_vel"), "the search")
    driver.connect()
    base.search()
    assert math.dist(driver.simulator.pose[:2], IN_A_TWIN[:2]) > 1
    driver.assert_tracking()


def test_a_call_of_the_service_searches_and_is_answered_when_it_ends(live, robot, twins):
    live.start(map=twins)
    driver = robot(IN_A_TWIN, TWINS, lidar=SHORT_SIGHT, period=0.5).mount().connect()
    search, stop = (f"/hpomdp_localizer/{name}" for name in ("search", "stop_search"))
    assert "nothing takes" in live.graph.call(Trigger, search).message
    client = live.graph.probe.create_client(Trigger, search)
    base = Base(live, driver)
    wait_until(client.service_is_ready, "the service")

    def set_off():
        base.heard.clear()
        call = client.call_async(Trigger.Request())
        live.state()
        wait_until(lambda: live.graph.probe.count_publishers("/cmd_vel"), "the search")
        wait_until(lambda: base.heard, "a command", meanwhile=base.step)
        return call

    call = set_off()
    assert live.graph.call(Trigger, stop).success
    base.await_stop()
    assert not wait_until(call.result, "the answer").success

    call = set_off()
    base.search()
    assert wait_until(call.result, "the answer").success
    driver.assert_tracking()


def test_the_search_is_off_until_asked_and_stops_when_the_scans_do(live, robot, twins):
    live.start(map=twins)
    heard = live.listen(Twist, "cmd_vel")
    driver = robot(IN_A_TWIN, TWINS, lidar=SHORT_SIGHT).mount().connect().stand(20)
    assert not live.graph.probe.count_publishers("/cmd_vel")
    assert live.set(search=True)[0].successful
    driver.stand_until(lambda: any(twist != Twist() for twist in list(heard)), "a move")
    wait_until(lambda: heard[-1] == Twist(), "a stop")


def test_the_search_does_not_set_off_in_a_lift(live, robot):
    live.start(map=shipped("tower/building.yaml"), search=True)
    live.listen(Twist, "cmd_vel")
    driver = robot(Pose(8.0, 5.0, math.pi), example_tower()).mount().connect().wander_until_found()
    wait_until(lambda: live.graph.probe.count_publishers("/cmd_vel"), "the search")
    driver.drive(driver.simulator.go_to(4.0, 5.0))
    heard = live.listen(Twist, "cmd_vel")

    driver.drive(driver.simulator.take_lift(2)).stand(30)
    assert not driver.localized and not heard
    driver.drive(driver.simulator.go_to(4.0, 5.0)).stand_until(lambda: heard, "the search")


def test_after_a_lift_ride_a_cue_settles_the_floor_and_its_map_is_published(live, robot):
    tower = example_tower()
    live.start(map=shipped("tower/building.yaml"))
    driver = robot(Pose(8.0, 5.0, math.pi), tower).mount().connect().wander_until_found()
    maps = live.latched(OccupancyGrid, "~/floor_map")
    assert live.says("~/floor") == "ground"

    places = live.places()
    driver.drive(driver.simulator.take_lift(2)).drive(driver.simulator.go_to(8.0, 5.0))
    wait_until(lambda: min(places()["first"], places()["second"]) > 0.2, "two likely floors")
    assert not driver.localized and live.says("~/floor") == "ground"

    live.cue({"second": 1.0})
    wait_until(lambda: places()["second"] > 0.99, "the cue to count")
    driver.wander_until_found()
    assert live.says("~/floor") == "second"
    wait_until(lambda: len(maps) == 2, "the new floor's map")
    assert (occupancy_map(maps[-1]).pixels == tower.floors[2].map.pixels).all()

"""The learner node, as a process of its own."""

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from std_srvs.srv import Trigger
from support.bags import recording, write_bag, write_recording
from support.learning import OFFICE_MAP, laps, office_with_moved_wall, robot_in, short_bag, visit
from support.ros import START_TIMEOUT, wait_until

from hpomdp_localizer import load_model
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.ros.conversions import occupancy_map
from hpomdp_localizer.ros.qos import LATCHED
from hpomdp_localizer.sim.simulator import Lidar, Wheels
from hpomdp_localizer.training.learn import learn

LEARNER = "hpomdp_localizer.ros.learner_node"


def test_it_writes_a_model_that_the_localiser_node_runs(graph, live, robot, tmp_path):
    bags = [str(short_bag(tmp_path / f"bag_{seed}", seed)) for seed in range(2)]
    out = tmp_path / "model.npz"
    learner = graph.start(LEARNER, {"bags": bags, "map": OFFICE_MAP, "out": out, "jobs": 2})
    assert learner.wait() == 0
    assert "iteration 1" in learner.log() and (tmp_path / "model_report.html").exists()
    assert load_grid_model(out).motion.scale == pytest.approx(1.1, abs=0.02)

    live.start(map=out)
    robot(wheels=Wheels(scale=1.1)).mount().connect().wander_until_found().assert_tracking()


def test_after_a_reload_the_localiser_node_serves_the_map_that_has_grown(live, tmp_path):
    bags = [visit(tmp_path / f"day_{day}", day) for day in range(3)]
    outcome = learn(bags, OFFICE_MAP, tmp_path / "model.npz", iterations=1)
    live.start()
    served = live.listen(OccupancyGrid, "~/floor_map", LATCHED)
    assert live.set(map=outcome.out)[0].successful
    assert live.graph.call(Trigger, f"{live.name}/reload", timeout=START_TIMEOUT).success
    wait_until(lambda: served and occupancy_map(served[-1]).pixel_at(30, 5), "the new room")
    learned = outcome.model.building.floors[0].map
    np.testing.assert_equal(occupancy_map(served[-1]).pixels, learned.pixels)


def test_mount_stands_in_for_a_missing_transform(graph, tmp_path):
    lidar = Lidar(beams=90, mount=Pose(0.2, 0.0, 1.5))
    robot = robot_in(office_with_moved_wall(0), lidar=lidar, wheels=Wheels(scale=1.1))
    records = [record for record in recording(robot.go_to(18, 5)) if "tf" not in record[0]]
    bag, out = write_recording(tmp_path / "bag", records), tmp_path / "model.npz"
    parameters = {"bags": bag, "map": OFFICE_MAP, "out": out, "mount": "0.2 0 1.5"}
    assert graph.start(LEARNER, parameters).wait() == 0
    assert load_grid_model(out).motion.scale == pytest.approx(1.1, abs=0.02)


def test_with_no_map_it_discovers_a_model(graph, tmp_path):
    bag = write_bag(tmp_path / "bag", laps(robot_in(office_with_moved_wall(0))))
    assert graph.start(LEARNER, {"bags": bag, "out": tmp_path / "model.npz"}).wait() == 0
    model = load_model(tmp_path / "model.npz")
    assert model.n_states > 1 and model.robot


def test_a_missing_bag_is_one_line_and_a_failure(graph, tmp_path):
    parameters = {"bags": tmp_path / "absent", "map": OFFICE_MAP, "out": tmp_path / "model.npz"}
    learner = graph.start(LEARNER, parameters)
    assert learner.wait() == 1
    assert "absent: no such bag" in learner.log() and "Traceback" not in learner.log()
    assert not list(tmp_path.iterdir())

"""What a compiled map learns from simulated drives."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from support.bags import as_frame, write_bag
from support.learning import (
    OFFICE_MAP,
    WIFI,
    error_along_moved_wall,
    laps,
    office_with_moved_wall,
    robot_in,
    share_of_places_right,
    short_bag,
    with_wifi,
)

from hpomdp_localizer import HpomdpError, Localizer
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.sim.example import example_tower
from hpomdp_localizer.sim.simulator import Lidar
from hpomdp_localizer.training.learn import learn


def changed_points(model):
    """Where surfaces have appeared or gone, in the map frame."""
    old, new = model.building.floors[0].map, model.revised_building().floors[0].map
    return old.to_map(np.argwhere(old.occupied != new.occupied)[:, ::-1] + 0.5)


def test_scale_and_veer_are_those_of_the_wheels(learned):
    assert learned.model.motion.scale == pytest.approx(1.15, abs=0.01)
    assert learned.model.motion.veer == pytest.approx(0.05, abs=0.007)


def test_the_file_holds_the_model_that_did_better_on_held_out_driving(learned):
    scores, chosen = learned.outcome.scores, learned.outcome.chosen
    assert learned.outcome.improved and scores[chosen].held_out > scores[0].held_out
    assert load_grid_model(learned.outcome.out).motion == learned.model.motion
    assert sorted(path.name for path in learned.bag.parent.iterdir()) == ["drive", "model.npz"]


def test_learning_a_moved_wall_cuts_the_tracking_error_there(learned):
    before, after = (
        error_along_moved_wall(model, learned.world, wheels=learned.wheels)
        for model in (learned.outcome.start.replace(motion=learned.model.motion), learned.model)
    )
    assert after < before / 2


def test_only_the_wall_changes_the_map_and_people_do_not(learned):
    x, y = changed_points(learned.model).T
    assert len(x) > 200
    assert ((x > 4.5) & (x < 17.5) & (y > 5.8) & (y < 6.6)).mean() > 0.98


def test_people_raise_the_clutter_and_a_worse_lidar_the_noise(learned, tmp_path):
    bag = short_bag(tmp_path / "bag", lidar=Lidar(beams=90, noise=0.12))
    noisy = learn([bag], OFFICE_MAP, tmp_path / "model.npz").model
    assert noisy.range_noise[0] > 1.15 * learned.model.range_noise[0]
    assert noisy.clutter[0] < learned.model.clutter[0]
    assert len(changed_points(noisy)) < 20


def test_fingerprints_and_odometry_tell_the_corridor_with_no_lidar(learned):
    robot = robot_in(learned.world, (18, 8, 1.5), seed=1, wheels=learned.wheels)
    assert share_of_places_right(learned.model, robot, laps(robot)) >= 0.9


def test_a_room_never_visited_shares_the_sensor_and_stays_findable(learned):
    robot, localizer = (
        robot_in(learned.world, (21, 8, 0), wheels=learned.wheels),
        Localizer(learned.model),
    )
    for snapshot in robot.go_to(24, 14.8):
        estimate = localizer.update(snapshot.odometry, snapshot.scan, {"wifi": robot.fingerprint()})
    assert estimate.localized and math.dist(estimate.pose[:2], robot.pose[:2]) < 0.1
    lab = learned.model.hierarchy.index[estimate.place]
    assert learned.model.range_noise[lab] == learned.model.range_noise[0]


def test_doorways_only_passed_by_become_less_likely_and_the_rest_keep_their_value(learned):
    floor = learned.model.building.floors[0]
    driven = {floor.place_at(x, y) for _, x, y, _ in learned.outcome.path}
    used = [all(floor.places[end] in driven for end in door.places) for door in floor.doorways]
    passable = learned.model.doorways
    assert any(used) and (passable[used] == 1).all()
    assert 0.3 <= passable.min() < 0.8


def test_learning_continues_from_a_model_and_keeps_what_is_not_seen_again(learned, tmp_path):
    robot = robot_in(learned.world, (21, 8, 0))  # its wheels have been mended
    bag = write_bag(tmp_path / "lab", with_wifi(robot, [*robot.go_to(24, 14), *robot.go_to(20, 9)]))
    model = learn([bag], learned.outcome.out, tmp_path / "again.npz").model
    assert model.motion.scale == pytest.approx(1.0, abs=0.03)
    assert len(changed_points(model)) == pytest.approx(len(changed_points(learned.model)), abs=10)
    assert len(model.fingerprints["wifi"].patches) > len(learned.model.fingerprints["wifi"].patches)


def test_a_wall_that_is_moved_back_is_unlearned(learned, tmp_path):
    robot = robot_in(world := office_with_moved_wall(0))
    bag = write_bag(tmp_path / "bag", laps(robot))
    model = learn([bag], learned.outcome.out, tmp_path / "again.npz").model
    assert error_along_moved_wall(model, world) < 0.02
    old_face = [(changed_points(each)[:, 1] < 5.97).sum() for each in (learned.model, model)]
    assert old_face[1] < old_face[0] / 4


def test_the_rides_that_a_lift_makes_become_likelier(tmp_path):
    robot = robot_in(example_tower(), (8, 5, math.pi))
    drive = [*robot.take_lift(2), *robot.go_to(21, 9), *robot.take_lift(0), *robot.go_to(12, 5)]
    outcome = learn(
        [write_bag(tmp_path / "bag", drive)], shipped("tower/building.yaml"), tmp_path / "m"
    )
    lift = [link.kind for link in outcome.model.building.links].index("lift")
    before, after = outcome.start.rides[lift], outcome.model.rides[lift]
    assert after[0, 2] > after[0, 1] > 0 and after[2, 0] > after[2, 1] > 0
    np.testing.assert_allclose(after[1], before[1])


def test_a_sensor_that_no_bag_has_is_named(tmp_path):
    with pytest.raises(HpomdpError, match="no bag has readings of the sensor 'wifi'"):
        learn([short_bag(tmp_path / "bag")], OFFICE_MAP, tmp_path / "model.npz", WIFI)


def test_readings_of_another_length_are_skipped_and_counted(tmp_path):
    snapshots = enumerate(robot_in(office_with_moved_wall(0)).go_to(14, 5))
    frames = [as_frame(s, readings={"field": [s.pose.x] * (2 + (n == 9))}) for n, s in snapshots]
    wiring = Wiring(reading_topics={"field": "field"})
    outcome = learn([write_bag(tmp_path / "bag", frames)], OFFICE_MAP, tmp_path / "m", wiring)
    assert outcome.model.fingerprints["field"].channels == 2
    assert "skipped 1 x a reading of field: it does not have 2 numbers" in outcome.remarks()[0]


def test_the_traffic_between_places_is_that_of_the_drive(learned):
    robot, model = robot_in(learned.world), learned.model
    states = [model.hierarchy.index[model.place_near(0, shot.pose)] for shot in laps(robot, 2)]
    crossed = Counter(pair for pair in pairwise(states) if pair[0] != pair[1])
    assert len(crossed) > 3
    for way, times in crossed.items():
        assert learned.outcome.traffic[way] == pytest.approx(times, abs=1)

"""Estimates for a recorded drive, from its later scans as well as its earlier ones."""

from dataclasses import replace

import numpy as np
import pytest
from support.worlds import (
    assert_never_sure_and_wrong,
    assert_tracked,
    bare_corridor,
    follow,
    identical_floors,
    office,
    parked,
    robot,
    started,
)

from hpomdp_localizer import Localizer, Pose
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.sim.example import FIRST_FLOOR
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels


def frames_of(shots):
    return [Frame(round(shot.time * SECOND), shot.odometry, (shot.scan,)) for shot in shots]


def smooth(localizer, shots):
    return list(zip(shots, localizer.smooth(frames_of(shots)), strict=True))


def test_a_drive_that_was_localized_throughout_keeps_its_poses():
    simulator = robot((21.0, 8.0, 0.5))
    localizers, shots = (started(simulator), started(simulator)), list(simulator.wander(5))
    live, smoothed = follow(localizers[0], shots), smooth(localizers[1], shots)
    assert_tracked(smoothed)
    poses = [[estimate.pose for _, estimate in run] for run in (live, smoothed)]
    np.testing.assert_allclose(*poses, atol=0.01)


def test_passes_that_have_drifted_apart_in_a_bare_corridor_do_not_refute_each_other():
    model, options = bare_corridor(), {"lidar": Lidar(range_max=3), "wheels": Wheels(scale=1.04)}
    simulator = Simulator(model.building, (1.5, 1.0, 0.0), period=0.4, **options)
    assert_tracked(smooth(started(simulator, model), list(simulator.go_to(29, 1))), 1.2)


@pytest.mark.parametrize("seed", range(3))
def test_the_scans_before_the_robot_was_found_are_localized_too(seed):
    shots = list(robot((10.0, 5.0, 0.0), lidar=Lidar(range_max=2.5), seed=seed).wander(20))
    assert not follow(Localizer(office()), shots[:1])[0][1].localized
    assert_tracked(smooth(Localizer(office()), shots), 0.3)


@pytest.mark.parametrize("to", [(10.0, 5.0, 0.0), (13.7, 5.0, 0.0), (23.0, 11.0, 2.0)])
def test_a_parked_carry_is_in_neither_pose_for_longer_than_the_robot_was(to):
    simulator = robot((4.0, 5.0, 0.0))
    localizer, shots = started(simulator), [*simulator.go_to(7, 5), *parked(simulator, 10)]
    simulator.carry(to)
    after = [*parked(simulator, 30), *simulator.wander(5)]
    run = smooth(localizer, shots + after)
    assert_never_sure_and_wrong(run)
    assert_tracked(run[: len(shots)] + run[len(shots) + 2 :])


def test_a_hint_that_later_scans_overthrow_was_never_localized():
    simulator, localizer = robot((10.0, 5.0, 0.0), lidar=Lidar(range_max=3)), Localizer(office())
    localizer.reset((10.0, 11.0, 0.0))  # the other corridor
    shots = [*simulator.go_to(24, 5), *simulator.go_to(22, 8)]
    assert_never_sure_and_wrong(smooth(localizer, shots))


def test_a_wrong_map_is_not_localized_with_hindsight():
    upstairs = Simulator(FIRST_FLOOR.draw(), (21.0, 12.0, 0.0), period=0.4)
    run = smooth(Localizer(office()), [*upstairs.go_to(24, 8), *upstairs.go_to(19, 14)])
    assert not any(estimate.localized for _, estimate in run)


def test_a_floor_hint_holds_back_to_the_lift_ride_and_no_further():
    model = identical_floors()
    simulator, localizer = Simulator(model.building, (3.0, 1.0, 3.0), period=0.2), Localizer(model)
    localizer.reset(simulator.pose, floor="ground")
    shots = [*simulator.take_lift(1), *simulator.go_to(4, 1)]
    frames = frames_of(shots)
    frames[-5] = replace(frames[-5], cue={"first": 1.0})
    for shot, estimate in zip(shots, localizer.smooth(frames), strict=True):
        if shot.pose.x > 2:
            assert (estimate.floor, estimate.localized) == (("ground", "first")[shot.floor], True)


def test_frames_that_are_refused_or_empty_get_an_estimate_and_cost_nothing(caplog):
    simulator = robot((21.0, 8.0, 0.5))
    localizer, shots = started(simulator), list(simulator.wander(2))
    frames = frames_of(shots)
    frames[5] = replace(frames[5], scans=(replace(shots[5].scan, ranges=[]),))
    frames[9] = Frame(frames[9].nanoseconds, None)
    assert_tracked(list(zip(shots, localizer.smooth(frames), strict=True)), 0.15)
    assert "skipped 1 frame" in caplog.text
    assert localizer.smooth([]) == []


def test_a_reversed_mount_is_trusted_at_no_scan_of_the_drive():
    simulator = robot((4.0, 5.0, 0.0), lidar=Lidar(mount=Pose(yaw=np.pi)))
    shots = [s._replace(scan=replace(s.scan, mount=Pose())) for s in simulator.go_to(12, 5)]
    assert any(estimate.localized for _, estimate in follow(Localizer(office()), shots))
    assert not any(estimate.localized for _, estimate in smooth(Localizer(office()), shots))

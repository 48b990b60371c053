"""The Kalman filter of a held pose, against sampling and against the truth."""

from dataclasses import replace

import numpy as np
import pytest
from support.worlds import building_of, two_rooms

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.tracking import SCALE_ERROR, WARP, correct, predict
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator

CHECKED = (0.0, 0.0, 0.0)


def random_covariance(rng, deviation):
    root = rng.normal(0, deviation, (3, 3))
    return root @ root.T


@pytest.mark.parametrize("seed", range(3))
def test_the_prediction_has_the_moments_of_sampled_drives(seed):
    rng, count = np.random.default_rng(seed), 40_000
    pose, covariance, unchecked = (
        (1.0, -2.0, rng.uniform(-3, 3)),
        random_covariance(rng, 0.01),
        CHECKED,
    )
    samples = rng.multivariate_normal(pose, covariance, count)
    scales = rng.normal(1, SCALE_ERROR, count)  # each lasts for its whole drive
    for _ in range(4):
        change = tuple(rng.normal((1.5, 0, 0), (0.3, 0.3, 0.5)).tolist())
        noise = random_covariance(rng, 0.01)
        pose, covariance, unchecked = predict(pose, covariance, unchecked, change, noise)
        x, y, yaw = rng.multivariate_normal(change, noise, count).T
        shift = scales * (x + 1j * y) * np.exp(1j * samples[:, 2])
        way = np.hypot(*change[:2]) + abs(change[2])
        samples += np.column_stack([shift.real, shift.imag, yaw])
        samples += rng.normal(0, WARP, (count, 3)) * np.sqrt(way)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    assert whiten @ (samples.mean(axis=0) - pose) == pytest.approx(np.zeros(3), abs=0.1)
    assert np.cov(whiten @ samples.T) == pytest.approx(np.eye(3), abs=0.04)


def test_the_scale_error_grows_with_the_square_of_the_way_that_was_not_checked():
    track = CHECKED, np.zeros((3, 3)), CHECKED
    for _ in range(100):
        track = predict(*track, (1.0, 0.0, 0.0), np.zeros((3, 3)))
    assert track[1][0, 0] == pytest.approx(100 * WARP[0] ** 2 + (100 * SCALE_ERROR) ** 2)


def corrected(model, truth, off, deviations, thorough=False, lidar=None):
    """The error, the covariance and what is unchecked, after a fit from `off` the truth."""
    scan = Simulator(model.building, truth, lidar=lidar or Lidar()).scan()
    truth = model.building.floors[0].map.origin.to(Pose(*truth))
    prior = tuple(np.add(truth, off).tolist()), np.diag(deviations) ** 2, (5.0, 0.0, 0.0)
    pose, covariance, unchecked, _ = correct(*prior, rays_of(scan), 0.05, model.lookup, 0, thorough)
    return np.subtract(pose, truth), covariance, unchecked


def test_a_scan_of_a_room_corrects_the_pose_in_every_direction():
    error, covariance, unchecked = corrected(
        two_rooms(), (3.5, 1.5, 1.0), (0.12, -0.1, 0.05), (0.15, 0.15, 0.06)
    )
    assert np.abs(error).max() < 0.02
    assert np.sqrt(covariance.diagonal()).max() < 0.03
    assert abs(unchecked[0]) < 0.2


def test_a_scan_of_a_bare_corridor_corrects_nothing_along_it():
    model, lidar = GridModel(building_of(*enclosure(14, 2))), Lidar(range_max=4, noise=0.03)
    error, covariance, unchecked = corrected(
        model, (7.0, 0.8, 0.3), (0.3, 0.1, 0.03), (0.5, 0.1, 0.05), lidar=lidar
    )
    assert error == pytest.approx((0.3, 0, 0), abs=0.02)
    assert covariance[0, 0] == pytest.approx(0.5**2, rel=0.05)
    assert covariance[1, 1] < 0.02**2
    assert unchecked[0] == pytest.approx(5, rel=0.05)


def test_a_vague_pose_is_fitted_from_beyond_the_reach_of_one_fit():
    vague = two_rooms(), (3.5, 1.5, 1.0), (-0.9, 0.8, 0.1), (0.7, 0.7, 0.1)
    assert np.abs(corrected(*vague, thorough=True)[0]).max() < 0.02
    assert np.abs(corrected(*vague)[0]).max() > 0.3


def test_people_who_stand_by_a_wall_do_not_draw_the_pose_along_it():
    model, truth = GridModel(building_of(*enclosure(40, 2))), (20.0, 1.0, 0.0)
    scan = Simulator(model.building, truth, lidar=Lidar(range_max=6, noise=0)).scan()
    bearings = abs(scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges)))
    ranges = np.where(abs(bearings - 0.8) < 0.2, np.minimum(scan.ranges, 1.25), scan.ranges)
    pose = model.building.floors[0].map.origin.to(Pose(*truth))[:]
    rays, prior = rays_of(replace(scan, ranges=ranges)), np.diag([0.1, 0.1, 0.02]) ** 2
    fitted = pose
    for _ in range(20):  # as they walk along with the robot
        fitted, *_ = correct(fitted, prior, CHECKED, rays, 0.05, model.lookup, 0, False)
    assert fitted == pytest.approx(pose, abs=0.02)


def test_a_few_rays_that_fit_better_elsewhere_do_not_outweigh_the_prior():
    """A cupboard on the map has gone, and there is a new one a metre along."""
    mapped, today = (
        GridModel(building_of(*enclosure(40, 2), Box(x, 0, x + 0.5, 0.4))) for x in (21.0, 22.0)
    )
    scan = Simulator(today.building, (20.0, 1.0, 0.0), lidar=Lidar(range_max=6)).scan()
    pose = mapped.building.floors[0].map.origin.to(Pose(20.0, 1.0, 0.0))[:]
    prior = np.diag([0.5, 0.05, 0.02]) ** 2
    fitted, *_ = correct(pose, prior, CHECKED, rays_of(scan), 0.05, mapped.lookup, 0, True)
    assert fitted == pytest.approx(pose, abs=0.2)

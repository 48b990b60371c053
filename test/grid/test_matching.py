"""The scan likelihood against the model of docs/model.md, worked out slowly in plain numpy."""

import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import ndimage, special, stats
from support.worlds import building_of, two_rooms

from hpomdp_localizer.grid import matching
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS, WINDOW
from hpomdp_localizer.grid.likelihood_field import BODY_RADIUS, DISTORTION_RANGE, MISS, UNKNOWN
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.view import BEARING, RANGE, RETURNED, X, Y
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator

NOISE, CLUTTER = 0.05, 0.15
CLEAR, CUT, GONE = range(3)
SHARES = np.array([1 - CLUTTER - matching.GONE, CLUTTER, matching.GONE])


def emissions(rays, misses, unknown, passed):
    """(..., rays, 3) the density of each ray in each of its hidden states."""
    ranges = rays[:, RANGE].astype(float)
    student = stats.t(3, scale=NOISE)
    hit = student.pdf(misses / np.hypot(1, ranges / DISTORTION_RANGE))
    short = stats.expon(scale=matching.CLUTTER_RANGE).pdf(ranges) + matching.STRAY_DENSITY
    of_building = np.broadcast_arrays(
        hit + unknown * matching.STRAY_DENSITY,
        np.where(passed, 0.0, short),
        np.where(passed, hit / 2 + matching.GONE_DENSITY, 0.0),
    )
    own_body = (1 / (1 + (ranges / BODY_RADIUS) ** 4))[:, None]
    returns = own_body * student.pdf(0) + (1 - own_body) * np.stack(of_building, axis=-1)
    silent = np.where(passed, matching.DROPOUT, 1.0), matching.DROPOUT, matching.GONE_UNSEEN
    return np.where(rays[:, [RETURNED]], returns, np.stack(np.broadcast_arrays(*silent), axis=-1))


def transitions(rays):
    """(rays - 1, 3, 3) from each ray's state to the next's."""
    same = np.exp(-np.diff(rays[:, BEARING].astype(float)) / matching.RUN_WIDTH)[:, None, None]
    return same * np.eye(3) + (1 - same) * SHARES


def by_enumeration(rays, densities):
    paths = np.array(list(product(range(3), repeat=len(rays))))
    at = np.arange(len(rays))
    priors = SHARES[paths[:, 0]] * transitions(rays)[at[:-1], paths[:, :-1], paths[:, 1:]].prod(1)
    return math.log(priors @ densities[at, paths].prod(axis=1))


def by_matrices(rays, densities):
    """The same for many poses and many rays."""
    weights = SHARES * densities[..., 0, :]
    for ray, table in enumerate(transitions(rays), 1):
        weights = weights @ table * densities[..., ray, :]
    return np.log(weights.sum(axis=-1))


def ends_of(rays, poses):
    """(..., rays, 2) for poses (..., 3)."""
    ends = (rays[:, X] + 1j * rays[:, Y]) * np.exp(1j * poses[..., [2]])
    return np.stack([ends.real + poses[..., [0]], ends.imag + poses[..., [1]]], axis=-1)


def seen_from(model, pose, lidar):
    """The rays from a pose of the grid frame."""
    origin = model.building.floors[0].map.origin
    x, y = origin.apply(np.array(pose[:2]))
    return rays_of(Simulator(model.building, (x, y, pose[2]), lidar=lidar).scan())


@cache
def corridor():
    return GridModel(building_of(*enclosure(8, 2)))


def centre_of(model, x, y):
    [cell] = model.lattice.at(0, np.array([[x, y]]))
    return cell, model.lattice.centres(np.array([cell]))[0]


@pytest.mark.parametrize("seed", range(12))
def test_the_density_of_a_scan_is_the_sum_over_every_hidden_state_of_its_rays(seed):
    model, rng = two_rooms(), np.random.default_rng(seed)
    pose = 4.0, 1.7, rng.uniform(-3, 3)
    lidar = Lidar(beams=8, field_of_view=rng.uniform(0.5, 5), range_max=rng.choice([1.5, 6.0]))
    true = seen_from(model, pose, lidar)
    ranges = true[:, RANGE] * rng.choice([1, 1, 1.03, 0.2, 0.6, 1.6, np.inf], 8)
    ranges[ranges > lidar.range_max] = np.inf
    increment = lidar.field_of_view / 8
    rays = rays_of(Scan(ranges, float(true[0, BEARING]), increment, 0.05, lidar.range_max))
    probe, overshoots = matching.compare(rays, model.lattice, model.lookup, 0, pose)
    densities = emissions(rays, probe[MISS, :8], probe[UNKNOWN, :8], overshoots > matching.PAST)
    expected = by_enumeration(rays, densities)
    assert matching.log_density(rays, probe, overshoots, NOISE, CLUTTER) == pytest.approx(
        expected, abs=1e-4
    )
    assert by_matrices(rays, densities) == pytest.approx(expected)


def test_a_miss_is_the_distance_to_the_nearest_wall_and_an_overshoot_is_the_way_past_it():
    model = GridModel(building_of(*enclosure(6, 4)))
    x, y, _ = model.building.floors[0].map.origin.inverse()
    pose, rng = (x + 2.5, y + 1.8, 0.4), np.random.default_rng(0)
    true = seen_from(model, pose, Lidar(beams=16, noise=0))
    for extra in -rng.uniform(0, 0.5, 16), np.full(16, 1.5):
        scan = Scan(true[:, RANGE] + extra, float(true[0, BEARING]), math.tau / 16, 0.05, 12)
        rays = rays_of(scan)
        probe, overshoots = matching.compare(rays, model.lattice, model.lookup, 0, pose)
        ends = ends_of(rays, np.array(pose)) - (x, y)
        inside = ((2.95, 1.95) - np.abs(ends - (3, 2))).min(axis=1)
        assert ((overshoots > matching.PAST) == (extra > 0)).all()
        assert (probe[UNKNOWN] == (extra > 0)).all()
        assert probe[MISS] == pytest.approx(np.where(inside > 0, inside, 0.6), abs=0.01)


def integrated(model, rays, weight, centre, heading, around):
    """log of the mean of density ** weight over a leaf's Gaussian window, by a fine grid."""
    occupancy = model.building.floors[0].map
    field = ndimage.distance_transform_edt(~occupancy.occupied) * occupancy.resolution
    deviations = WINDOW * np.array([CELL_SIZE, CELL_SIZE, HEADING_STEP])
    axes = np.array(around)[:, None] + np.linspace(-1, 1, 21) * deviations[:, None] * [
        [2],
        [2],
        [3],
    ]
    poses = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    columns, rows = np.moveaxis(ends_of(rays, poses) / occupancy.resolution - 0.5, -1, 0)
    misses = ndimage.map_coordinates(field, [rows, columns], order=1, mode="nearest")
    logs = weight * by_matrices(rays, emissions(rays, misses, 0.0, np.zeros(len(rays), bool)))
    logs += stats.norm((*centre, heading), deviations).logpdf(poses).sum(axis=-1)
    return special.logsumexp(logs) + np.log(axes[:, 1] - axes[:, 0]).sum()


@pytest.mark.parametrize("off", [(0.0, 0.0, 0.0), (0.08, -0.06, 0.02), (-0.1, 0.1, -0.03)])
@pytest.mark.parametrize("in_corridor", [False, True])
def test_a_leafs_likelihood_is_the_integral_over_its_window(in_corridor, off):
    """The peak alone is one to three nats higher than the integral."""
    model = corridor() if in_corridor else two_rooms()
    (cell, centre), heading, weight = centre_of(model, 4.0, 1.7), 20, 0.2
    pose = tuple(np.add((*centre, heading * HEADING_STEP), off).tolist())
    rays = seen_from(model, pose, Lidar(beams=24, range_max=3))
    [found] = matching.log_likelihoods(
        np.int32([cell * HEADINGS + heading]),
        np.uint8([heading]),
        rays,
        weight,
        np.full_like(model.range_noise, NOISE),
        np.full_like(model.clutter, CLUTTER),
        model.lattice,
        model.lookup,
    )
    expected = integrated(model, rays, weight, centre, heading * HEADING_STEP, pose)
    assert found == pytest.approx(expected, abs=0.5)


def test_a_ray_that_nears_a_wall_from_its_back_does_not_hit_it():
    model = GridModel(building_of(*enclosure(8, 2), Box(3, 0, 5, 2)))
    x, y, _ = model.building.floors[0].map.origin.inverse()
    rays = rays_of([Scan([metres], 0.0, 0.0, 0.05, 12) for metres in (2.2, 3.8)])
    probe, _ = matching.compare(rays, model.lattice, model.lookup, 0, (x + 1, y + 1, 0.0))
    assert probe[MISS, :2] == pytest.approx([0.15, 0.6], abs=0.02)

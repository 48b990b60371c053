"""Each way in which a ray can differ from the map is counted as its own kind."""

import math
from functools import cache

import pytest
from support.worlds import building_of

from hpomdp_localizer import Pose, Scan
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.verifying import KINDS, agreement
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.sim.plan import enclosure, wall

EAST, WEST = 0.0, math.pi


@cache
def hall():
    """From (7, 2), a thin wall is 1.45 m to the east and another 4.95 m; one is 6.95 m west."""
    return GridModel(building_of(*enclosure(12, 4), *wall(8.5, 0, 8.5, 4, 3.4)))


def counts_of(scan):
    model = hall()
    pose = model.building.floors[0].map.origin.to(Pose(7.0, 2.0, 0.0))[:]
    counts = agreement(rays_of(scan), 1.0, 0.05, model.lattice, model.lookup, 0, pose)
    return dict(zip(KINDS, counts, strict=True))


@pytest.mark.parametrize(
    ("bearing", "metres", "kind"),
    [
        (EAST, 1.45, "near hit"),
        (WEST, 6.95, "far hit"),
        (EAST, 1.3, "close"),
        (EAST, 4.95, "hit behind"),
        (EAST, 3.0, "through"),
        (WEST, 9.0, "outside"),
        (WEST, 1.5, "near short"),
        (WEST, 5.0, "far short"),
        (EAST, math.inf, "missing"),
    ],
)
def test_a_ray_is_mostly_of_one_kind(bearing, metres, kind):
    counts = counts_of(Scan([metres], bearing, 0.0, 0.05, 10.0))
    assert counts[kind] > 0.55 * sum(counts.values()) > 0.1
    assert sum(counts.values()) <= 1.001


def test_a_ray_through_a_wall_counts_for_that_wall_and_not_for_its_own_length():
    near, far = (counts_of(Scan([metres], EAST, 0.0, 0.05, 10.0)) for metres in (2.5, 4.0))
    assert far["through"] / near["through"] == pytest.approx(2.5 / 4.0, abs=0.02)


def test_no_return_is_open_where_the_wall_is_out_of_reach():
    assert counts_of(Scan([math.inf], WEST, 0.0, 0.05, 4.0))["open"] == 1


def test_a_return_from_the_robots_own_body_counts_for_nothing():
    assert sum(counts_of(Scan([0.2], WEST, 0.0, 0.05, 10.0)).values()) < 0.05


def test_a_lone_hit_is_detail_only_beside_hits_on_a_straight_wall():
    along = Scan([1.43 / math.cos(0.02 * k) for k in range(20)], EAST, 0.02, 0.05, 10.0)
    lone = Scan([1.93], math.pi / 2, 0.0, 0.05, 10.0)
    assert (counts_of(along)["detail"], counts_of(lone)["detail"]) == pytest.approx((0, 0))
    assert counts_of([along, lone])["detail"] > 0.8


def test_walls_that_face_one_way_do_not_pin_the_pose():
    assert counts_of(Scan([1.43, 6.93], EAST, math.pi, 0.05, 10.0))["pinning"] < 0.01
    assert counts_of(Scan([1.43, 1.93], EAST, math.pi / 2, 0.05, 10.0))["pinning"] > 0.5

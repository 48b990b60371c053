"""Maps whose origin has a yaw."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Stop
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap
from hpomdp_localizer.maps.turned import squared


def test_a_square_map_is_left_alone_and_a_quarter_turn_is_exact():
    pixels = np.random.default_rng(0).choice([FREE, OCCUPIED, UNKNOWN], (7, 11)).astype(np.int8)
    square = OccupancyMap(pixels, 0.05, Pose(1, 2, math.tau))
    assert squared(square) is square
    turned = squared(replace(square, origin=Pose(1, 2, math.pi / 2)))
    np.testing.assert_equal(turned.pixels, np.rot90(pixels, -1))
    assert turned.origin == pytest.approx((1 - 7 * 0.05, 2, 0))


@pytest.mark.parametrize("seed", range(10))
def test_squaring_loses_no_obstacle_and_opens_no_wall(seed):
    random = np.random.default_rng(seed)
    pixels = np.full((90, 120), FREE, np.int8)
    pixels[[10, 80], 10:111] = pixels[10:81, [10, 110]] = OCCUPIED  # a room with thin walls
    pixels[20:70:7, 20:100:7] = OCCUPIED  # table legs
    turned = OccupancyMap(pixels, 0.05, Pose(*random.uniform(-3, 3, 3)))
    square = squared(turned)

    def centres(occupancy):
        return occupancy.to_map(np.argwhere(occupancy.occupied)[:, ::-1] + 0.5)

    apart = np.linalg.norm(centres(turned)[:, None] - centres(square), axis=2)
    assert square.origin.yaw == 0
    assert max(apart.min(axis=0).max(), apart.min(axis=1).max()) < 0.05 * 0.71
    parts, _ = ndimage.label(square.free)
    inside, outside = (square.pixel_at(*turned.to_map(np.array(p))) for p in ((15, 15), (5, 5)))
    assert 0 != parts[inside] != parts[outside] != 0


def test_without_its_yaw_a_building_keeps_its_doorways_and_stops_on_their_pixels():
    tower = load_building(shipped("tower/building.yaml"))
    ground, (lift, *_) = tower.floors[0], tower.links
    origin = ground.map.origin._replace(yaw=0.4)

    def turn(pose):
        return origin.compose(ground.map.origin.to(pose))

    points = (turn(Pose(doorway.x, doorway.y)) for doorway in ground.doorways)
    doorways = tuple(d._replace(x=p.x, y=p.y) for d, p in zip(ground.doorways, points, strict=True))
    floor = replace(ground, map=replace(ground.map, origin=origin), doorways=doorways)
    link = replace(lift, stops=(Stop(0, turn(lift.stops[0].pose)), *lift.stops[1:]))
    back = replace(tower, floors=(floor, *tower.floors[1:]), links=(link,)).without_yaw()
    assert back.floors[0].map.origin == ground.map.origin
    np.testing.assert_allclose(
        [d[1:] for d in back.floors[0].doorways], [d[1:] for d in ground.doorways]
    )
    np.testing.assert_allclose(
        [s.pose for s in back.links[0].stops], [s.pose for s in lift.stops], atol=1e-9
    )

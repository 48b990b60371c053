import math
from dataclasses import replace

import numpy as np
import pytest

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.robot.written.percepts import Sectors, Walls


def corridor_scan(mount=Pose(), upside_down=False, beams=360, view=math.tau):
    """Walls run along x, 0.6 m to the left and 0.9 m to the right, and end 0.8 m behind."""
    angles = (np.arange(beams) - (beams - 1) / 2) * view / beams
    bearings = mount.yaw + (-angles if upside_down else angles) + 1e-9
    cos, sin = np.cos(bearings), np.sin(bearings)
    hits = np.array([(0.6 - mount.y) / sin, (-0.9 - mount.y) / sin, (-0.8 - mount.x) / cos])
    ranges = np.where((hits > 0) & (hits < 5), hits, np.inf).min(axis=0)
    return Scan(ranges, angles[0], view / beams, 0.05, 5.0, mount, upside_down)


RING = [corridor_scan(Pose(yaw=n * math.tau / 8).compose(Pose(0.2)), beams=1) for n in range(8)]
SENSORS = {
    "upright": [corridor_scan()],
    "upside down and off centre": [corridor_scan(Pose(0.2, -0.1, 1.0), upside_down=True)],
    "ring": RING,
}


@pytest.mark.parametrize("scans", SENSORS.values(), ids=SENSORS)
def test_percepts_do_not_depend_on_the_sensor(scans):
    assert Walls(1.0).perceive(scans, 0.0) == "owww"
    assert Walls(0.7).perceive(scans, 0.0) == "owoo"
    assert Sectors(8).perceive(scans, 0.0)[[2, 4, 6]] == pytest.approx([0.6, 0.8, 0.9], abs=0.03)


def test_a_turned_robot_reports_the_walls_of_the_model_s_own_directions():
    assert Walls(0.7).perceive([corridor_scan()], math.pi / 2) == "oowo"


def test_what_no_beam_sees_is_missing():
    scans = [corridor_scan(view=math.pi)]
    assert Walls(1.0, ("back", "left")).perceive(scans, 0.0) == "?w"
    assert np.isnan(Sectors(4, log=True).perceive(scans, 0.0)).tolist() == [0, 0, 1, 0]


def test_no_return_is_the_sensor_s_reach_and_bad_readings_are_left_out():
    scan = Scan([np.inf, np.nan, -np.inf, 0.0], 0.0, math.tau / 4, 0.0, 5.0)
    np.testing.assert_allclose(Sectors(4).perceive([scan], 0.0), [5, np.nan, np.nan, np.nan])


def test_a_sensor_with_no_limit_to_its_reach_still_sees_openings():
    scan = replace(corridor_scan(), range_max=math.inf, ranges=np.full(360, np.inf))
    assert Walls(1.0).perceive([scan], 0.0) == "oooo"

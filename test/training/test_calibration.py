import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support.bags import as_frame, write_bag
from support.learning import OFFICE_MAP, office_with_moved_wall, robot_in

from hpomdp_localizer import Localizer, Scan
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.grid.motion import Motion, MotionModel
from hpomdp_localizer.grid.sensors.lidar import Calibration
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.calibration import Calibrator
from hpomdp_localizer.sim.simulator import Lidar
from hpomdp_localizer.training.calibration import DELAYS, MARGIN, maximize
from hpomdp_localizer.training.learn import learn
from hpomdp_localizer.views.report.findings import fixes


def legs_of(truth, count, reversed_share=0.0):
    """Drawn from the filter's own motion model, and measured to 5 mm."""
    rng, rows = np.random.default_rng(0), []
    for ahead, turn in zip(rng.uniform(0, 1, count), rng.uniform(-0.8, 0.8, count), strict=True):
        motion = Motion(Pose(ahead, ahead * turn / 2, turn), ahead, abs(turn))
        x, y, yaw, position, heading = truth.expect(motion)[:5]
        way = -1 if rng.random() < reversed_share else 1
        change = rng.normal((way * x, way * y, yaw), np.hypot((position, position, heading), 0.005))
        rows.append((*change, *[0.005**2] * 3, *motion.change * len(DELAYS)))
    return np.array(rows)


def best_motion(start, legs):
    motion, sensor = maximize(start, Calibration(), legs)
    assert sensor == Calibration()
    return motion


@pytest.mark.parametrize("reversed_share", [0.0, 0.2])
def test_the_motion_model_is_recovered_even_from_odometry_that_misses_reversing(reversed_share):
    truth = MotionModel(1.3, -0.1, 0.03, 0.06, 0.02, 0.1)
    learned = best_motion(MotionModel(), legs_of(truth, 3000, reversed_share))
    assert (learned.scale, learned.veer) == pytest.approx((1.3, -0.1), abs=0.012)
    for name in ("position_per_metre", "position_per_radian", "heading_per_radian"):
        assert getattr(learned, name) == pytest.approx(MARGIN * getattr(truth, name), rel=0.15)


def test_no_driving_leaves_the_values_and_flawless_wheels_keep_some_noise():
    start = MotionModel(scale=1.05)
    assert best_motion(start, legs_of(start, 0)) == start
    flawless = best_motion(start, legs_of(MotionModel(1, 0, 0, 0, 0, 0), 500))
    assert min(flawless.position_per_metre, flawless.heading_per_radian) >= 0.02


def test_each_of_two_lidars_gets_its_own_mount_and_time_offset(tmp_path):
    """The front one is a period late. The rear one is turned, and 8 cm farther back than given."""
    given, true = Pose(-0.1, 0, 3.0), Pose(-0.18, 0, 3.05)
    robot = robot_in(office_with_moved_wall(0), (21, 8, 0), period=0.2)
    stops = (24, 8), (20.5, 10.5), (24, 11), (21, 7.5), (24, 7), (20, 12), (23.5, 11), (20, 8)
    drive = [
        (shot, replace(robot.scan(Lidar(beams=90, mount=true)), mount=given))
        for stop in stops
        for shot in robot.go_to(*stop)
    ]
    frames = [as_frame(now, scans=(old.scan, rear)) for (old, _), (now, rear) in pairwise(drive)]
    wiring = Wiring(scan_topics=("scan", "scan_1"))
    outcome = learn([write_bag(tmp_path / "bag", frames)], OFFICE_MAP, tmp_path / "m", wiring)
    front, rear = (outcome.model.calibrations[name] for name in ("laser", "laser_1"))
    assert (front.delay, rear.delay) == pytest.approx((0.2, 0), abs=0.02)
    assert front.true == front.given and rear.true == pytest.approx(true, abs=0.015)
    (line,) = re.findall(
        'xyz="(.*) (.*) Z" rpy="0 0 (.*)"', " ".join(fixes(outcome.model, Tally()))
    )
    assert list(map(float, line)) == pytest.approx(rear.true, abs=1e-4)

    def heading_error(model):
        localizer, errors = Localizer(model), []
        localizer.reset(drive[1][0].pose)
        for frame, (shot, _) in zip(frames[:200], drive[1:], strict=False):
            named = zip(frame.scans, ("laser", "laser_1"), strict=True)
            frame = replace(frame, scans=tuple(replace(scan, frame=name) for scan, name in named))
            errors.append(abs(wrap(localizer.advance(frame).pose.yaw - shot.pose.yaw)))
        return np.mean(errors)

    assert heading_error(outcome.model) < min(0.01, heading_error(outcome.start) / 3)


def test_a_mount_that_has_been_put_right_is_not_corrected_twice():
    learned = Calibration(Pose(0.1), Pose(0.15, 0, 0.05))
    for mount in learned[:2]:
        for frame in ("laser", ""):
            scan = Scan([1.0], 0, 0, 0.1, 5, mount, frame=frame)
            (corrected,) = Calibrator({"laser": learned}).corrected(Pose(), (scan,), 0.0)
            assert corrected.mount == pytest.approx(learned.true)

import numpy as np
import pytest

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.motion import Motion, MotionModel
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.training.calibration import MARGIN, best_motion


def legs_of(truth, count, reversed_share=0.0):
    """Drawn from the filter's own motion model, and measured to 5 mm."""
    rng, rows = np.random.default_rng(0), []
    for ahead, turn in zip(rng.uniform(0, 1, count), rng.uniform(-0.8, 0.8, count), strict=True):
        motion = Motion(Pose(ahead, ahead * turn / 2, turn), ahead, abs(turn))
        x, y, yaw, position, heading = truth.expect(motion)[:5]
        way = -1 if rng.random() < reversed_share else 1
        change = rng.normal((way * x, way * y, yaw), np.hypot((position, position, heading), 0.005))
        rows.append((*motion.change, ahead, abs(turn), *change, *[0.005**2] * 3))
    tally = Tally()
    tally.offer("legs", np.reshape(rows, (-1, 11)))
    return tally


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

import math

import numpy as np
import pytest

from hpomdp_localizer.geometry import Pose, wrap

POSES = [Pose(*values) for values in np.random.default_rng(0).uniform(-3, 3, (20, 3)).tolist()]


def matrix(pose):
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return np.array([[cos, -sin, pose.x], [sin, cos, pose.y], [0, 0, 1]])


@pytest.mark.parametrize("angle", [0, 1, -1, math.pi, -math.pi, 7, -100])
def test_wrapping_keeps_the_direction_within_half_a_turn(angle):
    assert -math.pi <= wrap(angle) < math.pi
    assert np.exp(1j * wrap(angle)) == pytest.approx(np.exp(1j * angle))


def test_poses_behave_as_homogeneous_matrices():
    for one, other in zip(POSES, reversed(POSES), strict=True):
        inverse = np.linalg.inv(matrix(one))
        assert matrix(one.compose(other)) == pytest.approx(matrix(one) @ matrix(other))
        assert matrix(one.to(other)) == pytest.approx(inverse @ matrix(other))
        assert matrix(one.inverse()) == pytest.approx(inverse)


def test_points_move_with_their_frame():
    points = Pose(1, 2, math.pi / 2).apply(np.array([[1.0, 0.0], [0.0, 3.0]]))
    assert points == pytest.approx(np.array([[1, 3], [-2, 2]]))

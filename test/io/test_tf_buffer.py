import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.tf_buffer import MAX_FRAMES, TfBuffer, Transform


def matrix(transform):
    result = np.eye(4)
    result[:3, :3] = Rotation.from_quat(transform.quaternion).as_matrix()
    result[:3, 3] = transform.shift
    return result


def shifted(x):
    return Transform((x, 0.0, 0.0))


@pytest.mark.parametrize("seed", range(5))
def test_lookups_equal_products_of_matrices(seed):
    random, tree, in_root = np.random.default_rng(seed), TfBuffer(), [np.eye(4)]
    for child in range(1, 8):
        parent, turn = random.integers(child), Rotation.from_rotvec(random.normal(size=3))
        transform = Transform(tuple(random.normal(size=3)), tuple(turn.as_quat()))
        tree.add(str(parent), str(child), 0, transform, static=bool(child % 2))
        in_root.append(in_root[parent] @ matrix(transform))
    for parent, child in np.ndindex(8, 8):
        expected = np.linalg.inv(in_root[parent]) @ in_root[child]
        assert matrix(tree.lookup(str(parent), str(child), 0)) == pytest.approx(expected)


def test_a_moving_joint_is_taken_at_the_nearest_stamp():
    tree = TfBuffer()
    for stamp in (0, 10, 20):
        tree.add("base", "head", stamp, shifted(stamp), static=False)
    assert [tree.lookup("base", "head", stamp).shift[0] for stamp in (-5, 12, 99)] == [0, 10, 20]


def test_a_static_transform_can_be_sent_again():
    tree = TfBuffer()
    for x in (1.0, 2.0):
        tree.add("base", "laser", 0, shifted(x), static=True)
        assert tree.lookup("base", "laser", 0).shift[0] == x
    assert tree.lookup("base", "camera", 0) is None


def test_loops_and_endless_frames_are_refused():
    tree = TfBuffer()
    for frame in range(MAX_FRAMES):
        tree.add("base", str(frame), 0, Transform(), static=True)
    with pytest.raises(HpomdpError, match="loop"):
        tree.add("0", "base", 0, Transform(), static=True)
    with pytest.raises(HpomdpError, match="frames"):
        tree.add("base", "one more", 0, Transform(), static=True)

import resource

import numpy as np
import pytest

from hpomdp_localizer.behaviors.saved_pose import Location, SavedPose
from hpomdp_localizer.geometry import Pose

VIEW = np.float32([[2, 0, 2, 0, 1, -1, 0], [0, 3, 3, 1.5, 1, 0, -1]])


def at(x, floor="ground"):
    return Location(floor, "key", Pose(x, 2.0, 0.5), view=VIEW)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "pose.json"


def follow(path, *poses, keep_floor=False):
    saved = SavedPose(path)
    for pose in poses:
        saved.follow(pose, keep_floor)
    return SavedPose(path).location


def test_the_pose_is_saved_when_the_robot_comes_to_rest(path):
    assert follow(path, at(0), at(0.5), at(1.0)) is None
    assert follow(path, at(0), at(1.0), at(1.0)) == at(1.0)
    assert SavedPose(path).location.view == pytest.approx(VIEW)


def test_a_parked_robot_does_not_wear_the_disk(path):
    saved = SavedPose(path)
    saved.save(at(1.0))
    written = path.stat().st_ino
    for x in (1.0, 1.01, 0.99):
        saved.follow(at(x), False)
    assert path.stat().st_ino == written


@pytest.mark.parametrize("later", [at(3.0), at(1.0, floor="first")])
def test_a_power_cut_on_the_way_leaves_no_stale_pose(path, later):
    assert follow(path, at(1.0), at(1.0), later) is None
    assert follow(path, at(1.0), at(1.0), later, keep_floor=True) == Location(later.floor, "key")


def test_a_full_disk_leaves_no_stale_pose_and_is_tried_again(path, caplog):
    saved, limits = SavedPose(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    saved.save(at(1.0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        saved.save(at(5.0))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(path.parent.iterdir()) and len(caplog.records) == 1
    saved.save(at(5.0))
    assert SavedPose(path).location == at(5.0)


@pytest.mark.parametrize("text", ["image: map.png\n", "[1]", '{"x": NaN, "y": 0, "yaw": 0}'])
def test_a_file_that_holds_something_else_is_left_alone(tmp_path, text, caplog):
    path = tmp_path / "map.yaml"
    path.write_text(text)
    saved = SavedPose(path)
    saved.save(at(1.0))
    assert saved.location is None and path.read_text() == text
    assert len(caplog.records) == 1


def test_a_folder_that_cannot_be_made_costs_one_warning(path, caplog):
    saved = SavedPose(path)
    path.parent.touch()
    saved.save(at(1.0))
    saved.save(at(5.0))
    assert len(caplog.records) == 1

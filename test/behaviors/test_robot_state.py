import numpy as np
import pytest
from support.worlds import LIFT, identical_floors

from hpomdp_localizer import Localizer
from hpomdp_localizer.behaviors.robot_state import Hint, RobotState
from hpomdp_localizer.behaviors.saved_pose import SavedPose
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.sim.plan import Plan, enclosure

HERE, THERE, ODOMETRY = Pose(1, 1, 0.3), Pose(5, 3, 2), Pose(7, -2, 1)


def room(width):
    return Localizer(GridModel(building_from_map(Plan(tuple(enclosure(width, 4))).draw())))


def on(localizer, saved=None):
    state = RobotState(saved)
    state.adopt(localizer)
    return state


def record(state, pose, localized, odometry=ODOMETRY, restarted=False):
    estimate = Estimate(pose, np.eye(3), "ground/room_1", 0.9, localized, "")
    state.record(Frame(0, odometry, restarted=restarted), estimate)


def share_near(localizer, pose):
    cells = localizer.cell_belief()
    return cells[np.hypot(*(cells[:, :2] - pose[:2]).T) < 1, 3].sum()


def test_the_correction_waits_for_a_trusted_pose_and_ignores_later_guesses():
    state = on(room(6))
    record(state, THERE, localized=False)
    assert state.correction is None
    record(state, HERE, localized=True)
    record(state, THERE, localized=False)
    assert state.correction.compose(ODOMETRY) == pytest.approx(HERE)


def test_a_lost_robot_stays_put_when_its_odometry_jumps():
    state = on(room(6))
    record(state, HERE, localized=True)
    record(state, THERE, localized=False, odometry=Pose(), restarted=True)
    assert state.correction == pytest.approx(HERE)


def test_a_robot_is_in_a_lift_until_its_wheels_and_its_best_guess_have_both_left():
    state = on(Localizer(identical_floors()))
    record(state, LIFT, localized=True)
    record(state, THERE, localized=False)
    assert state.in_a_lift
    outside = ODOMETRY.compose(Pose(1.5))
    record(state, LIFT, localized=False, odometry=outside)
    assert state.in_a_lift
    record(state, THERE, localized=False, odometry=outside)
    assert not state.in_a_lift


def test_the_floor_survives_a_crash_on_the_way_but_not_a_ride_that_nobody_names(tmp_path):
    def restarted():
        return on(Localizer(identical_floors()), SavedPose(tmp_path / "pose.json"))

    state = restarted()
    assert state.floor is None and state.shown_floor.name == "ground"
    for x in (3.0, 3.5):
        record(state, Pose(x, 1.0), localized=True)
        state.keep_pose()
    assert restarted().localizer.place_belief()["ground"] > 0.999

    record(state, LIFT, localized=True)
    state.keep_pose()
    assert restarted().floor is None

    state.localizer.set_floor("first")
    state.note_floor()
    assert not state.localized and state.shown_floor.name == "first"
    assert restarted().floor == "first"


def test_odometry_by_the_scans_does_not_jump_with_a_new_model():
    state = on(room(6))
    for x in (0.0, 0.2):
        state.localizer.update((x, 0, 0), None)
    before = state.scan_odometry
    state.adopt(room(7))
    assert before.x > 0.1 and state.scan_odometry == pytest.approx(before)


def test_a_hint_waits_for_the_map():
    state = RobotState()
    state.relocate(Hint(THERE))
    state.adopt(room(6))
    assert share_near(state.localizer, THERE) > 0.8


def test_a_new_model_takes_the_pose_as_a_prior_and_must_earn_its_trust():
    state = on(room(6))
    record(state, HERE, localized=True)
    state.adopt(room(7))
    assert not state.localized
    assert 0.4 < share_near(state.localizer, HERE) < 0.7


def test_the_saved_pose_counts_on_its_own_map_only(tmp_path):
    path = tmp_path / "pose.json"
    state = on(room(6), SavedPose(path))
    record(state, HERE, localized=True)
    state.keep_pose(stopping=True)
    assert 0.4 < share_near(on(room(6), SavedPose(path)).localizer, HERE) < 0.7
    assert share_near(on(room(7), SavedPose(path)).localizer, HERE) < 0.2


def test_a_robot_that_gets_lost_keeps_neither_its_old_pose_nor_a_guess(tmp_path):
    state = on(room(6), SavedPose(tmp_path / "pose.json"))
    record(state, THERE, localized=True)
    state.keep_pose(stopping=True)
    record(state, HERE, localized=False)
    state.keep_pose(stopping=True)
    assert not list(tmp_path.iterdir())

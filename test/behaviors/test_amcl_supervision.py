import numpy as np
import pytest

from hpomdp_localizer.behaviors.amcl_supervision import AmclSupervisor
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.estimate import Estimate

ODOMETRY, CORRECTION = Pose(3, 1, 0.4), Pose(-2, 5, 1.0)
TIMES = np.arange(0, 8, 0.5)
FOUND = Estimate(CORRECTION.compose(ODOMETRY), np.eye(3), "ground/room_1", 0.99, True, "tracking")


def corrections(theirs, estimate=FOUND, times=TIMES):
    """The times at which a localiser that says `theirs(time)`, or nothing, is corrected."""
    supervisor, sent = AmclSupervisor(), []
    for time in times:
        if supervisor.should_correct(time, estimate, ODOMETRY):
            sent.append(time)
        if heard := theirs(time):
            supervisor.hear(heard)
    return sent


def test_a_localiser_that_is_nearly_right_is_left_alone():
    assert corrections(lambda _: CORRECTION.compose(Pose(0.2, 0.1, 0.02))) == []


@pytest.mark.parametrize("theirs", [None, CORRECTION.compose(Pose(2)), CORRECTION._replace(yaw=2)])
def test_a_silent_or_wrong_localiser_is_corrected_and_then_given_time(theirs):
    assert corrections(lambda _: theirs) == [1, 4, 7]


def test_a_moment_of_disagreement_is_let_pass():
    assert corrections(lambda time: Pose() if time == 3 else CORRECTION) == []


def test_a_localiser_that_falls_silent_is_started_again():
    assert corrections(lambda time: CORRECTION if time < 1 else None) == [5]


def test_a_guess_corrects_nobody():
    assert corrections(lambda _: None, FOUND._replace(localized=False)) == []


def test_a_clock_that_jumps_back_does_not_put_corrections_off():
    assert corrections(lambda _: None, times=[100, 101, 0, 1]) == [101, 1]

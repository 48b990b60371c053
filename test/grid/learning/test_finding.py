import numpy as np

from hpomdp_localizer.grid.learning.finding import found_steps

GOOD, BAD = [8.0] * 10, [-20.0] * 10


def found(*runs, stride=0.3):
    jumps = np.concatenate([np.arange(len(run)) == 0 for run in runs])
    points = np.column_stack([stride * np.arange(len(jumps)), np.zeros(len(jumps))])
    return found_steps(np.concatenate(runs), jumps, points).tolist()


def test_a_bad_stretch_between_good_ones_is_an_outdated_map():
    assert found(GOOD + BAD + GOOD) == [True] * 30


def test_a_bad_stretch_at_either_end_or_between_jumps_is_not_found():
    assert found(BAD + GOOD + BAD) == [False] * 10 + [True] * 10 + [False] * 10
    assert found(GOOD, BAD, GOOD) == [True] * 10 + [False] * 10 + [True] * 10


def test_misfits_all_over_mean_another_building_but_the_same_few_again_and_again_do_not():
    drive = (GOOD + BAD) * 15 + GOOD
    assert not any(found(drive))
    assert all(found(drive, stride=0.03))


def test_a_few_good_views_or_one_look_alike_in_a_long_drive_do_not_convince():
    assert not any(found([8.0] * 3))
    assert not any(found(BAD * 3, GOOD, BAD * 3))

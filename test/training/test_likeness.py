import math

import numpy as np

from hpomdp_localizer.training.likeness import surfaces_met, unlike_map


def wall_open_at(*metres):
    """Ten rays for each metre of a wall of 40 m."""
    x = np.arange(0.05, 40, 0.1)
    return np.column_stack([x, np.zeros_like(x), np.isin(x // 1, metres)])


def test_a_long_wall_that_has_moved_is_a_change_and_doors_all_along_are_another_floor():
    assert not unlike_map(wall_open_at(*range(5, 30)), 1.0)
    assert unlike_map(wall_open_at(5, 12, 19, 26, 33), 1.0)


def test_less_is_forgiven_of_a_drive_that_was_often_lost():
    assert not unlike_map(wall_open_at(5, 12), 1.0)
    assert unlike_map(wall_open_at(5, 12), 0.5)


def test_rays_count_where_they_meet_the_map_and_those_cut_short_or_lost_do_not():
    hit, through, short, lost = (2, 0, 2, 0, 1), (5, 0, 5, 0, 1), (1, 0, 1, 0, 1), (9, 0, 9, 0, 0)
    misses, overshoots = np.array([0, 3, 1, 7]), np.array([0, 3, -1, 7])
    met = surfaces_met(
        np.array([hit, through, short, lost]), misses, overshoots, (1, 1, math.pi / 2)
    )
    np.testing.assert_allclose(met, [(1, 3, 0), (1, 3, 1)])

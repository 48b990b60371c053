import numpy as np
import pytest

from hpomdp_localizer import HpomdpError
from hpomdp_localizer.model.hierarchy import FALSE_CUE, Hierarchy

PATHS = ("ground", "ground/hall", "ground/lift", "first", "first/lift", "roof")
BUILDING = Hierarchy(PATHS, np.array([1, 1, 2, 4, 5]))


def test_a_state_has_the_probability_of_all_within_it():
    assert BUILDING.marginals(np.array([0.1, 0.2, 0.3, 0.15, 0.25])) == pytest.approx(
        [0.6, 0.3, 0.3, 0.15, 0.15, 0.25]
    )
    assert BUILDING.marginals(np.array([1.0]), np.array([3])).tolist() == [0, 0, 0, 1, 1, 0]


def test_a_place_is_found_by_its_path_or_by_how_that_ends():
    assert (BUILDING.find("first/lift"), BUILDING.find("lift")) == ([4], [2, 4])
    with pytest.raises(HpomdpError, match="did you mean 'ground/hall'"):
        BUILDING.find("ground/hal")


def test_a_cue_reaches_into_a_state_and_leaves_the_rest_to_the_others():
    assert BUILDING.cue_likelihoods({"ground": 0.8}) == pytest.approx([1, 1, 1, 0.25, 0.25, 0.25])


def test_a_cue_rules_nothing_out():
    assert BUILDING.cue_likelihoods({"roof": 1}).tolist() == [FALSE_CUE] * 5 + [1]


@pytest.mark.parametrize("score", [-1, np.nan, np.inf])
def test_a_cue_needs_sound_scores(score):
    with pytest.raises(HpomdpError, match="finite"):
        BUILDING.cue_likelihoods({"roof": score})

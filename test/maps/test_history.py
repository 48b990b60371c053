import numpy as np
import pytest
from support.worlds import building_of

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.likelihood_field import WEIGHT
from hpomdp_localizer.grid.matching import compare
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.view import COLUMNS
from hpomdp_localizer.maps import history
from hpomdp_localizer.maps.history import CLEAR, SOLID, UNSEEN
from hpomdp_localizer.sim.plan import enclosure

HALL = building_of(*enclosure(10, 6))
GRID = HALL.floors[0].map
WALL, BESIDE, CART = np.s_[60, 40:120], np.s_[66, 40:120], np.s_[90:105, 150:180]
STATES = {"-": CLEAR, "#": SOLID, "?": UNSEEN}


def seen(*parts):
    """From pairs of pixels and what each visit saw there, the oldest first."""
    image = history.unfolded(GRID, history.NO_HISTORY)
    for pixels, visits in zip(parts[::2], parts[1::2], strict=True):
        for state in visits:
            image[pixels] = history.after_visit(image[pixels], np.array(STATES[state]))
    return history.folded(GRID, image)


@pytest.mark.parametrize(
    ("parts", "drawn"),
    [
        ((WALL, "###"), True),
        ((WALL, "#?#?#"), True),
        ((WALL, "##"), False),
        ((WALL, "##-#"), False),
        ((WALL, "###", BESIDE, "#-#-"), False),  # things come and go here
        ((CART, "#" * 20), False),
    ],
)
def test_only_a_lasting_change_that_is_no_parked_thing_is_drawn(parts, drawn):
    assert history.with_lasting_changes(GRID, seen(*parts), None).occupied[parts[0]].any() == drawn


def test_recent_visits_outweigh_old_ones_and_eight_are_forgotten():
    visits = "#-#-#-#", "#-#", "#", "###"
    weights = [history.permanence(GRID, seen(WALL, each))[0] for each in visits]
    assert weights == sorted(weights) and weights[0] < 0.2
    drawn = history.with_lasting_changes(GRID, seen(WALL, "###"), None)
    assert history.permanence(drawn, seen(WALL, "###"))[0] == 1
    assert len(seen(WALL, "#" + "-" * 7)) and not len(seen(WALL, "#" + "-" * 8))


def test_rays_count_in_full_through_a_wall_that_the_map_keeps():
    outer = np.s_[60:80, 10]
    assert GRID.occupied[outer].all() and history.is_seen_through(GRID, seen(outer, "---")).all()
    assert history.permanence(GRID, seen(outer, "---")).min() == 1


def test_a_ray_counts_for_little_on_what_comes_and_goes_and_may_pass_through_it():
    model = GridModel(HALL, [seen(WALL, "#-#-#")])
    rays, pose = np.zeros((2, COLUMNS), np.float32), GRID.origin.to(Pose(3, 1))
    rays[:, 1:5] = (1.5, 1.5, np.pi / 2, 1), (5, 5, np.pi / 2, 1)
    probe, overshoots = compare(rays, model.lattice, model.lookup, 0, pose[:])
    assert probe[WEIGHT, 0] < 0.2 and probe[WEIGHT, 1] > 0.99 and overshoots[1] < 0

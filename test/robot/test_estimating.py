"""When a search runs beside the held pose, and when it overthrows it."""

import pytest
from support.worlds import assert_never_sure_and_wrong, building_of, follow, office, robot, started

from hpomdp_localizer import Localizer
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.robot.global_localization import GlobalSearch
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator


@pytest.fixture
def searched(monkeypatch):
    """A list that grows at each step of a search."""
    steps, advance = [], GlobalSearch.advance
    monkeypatch.setattr(GlobalSearch, "advance", lambda *given: steps.append(advance(*given)))
    return steps


@pytest.mark.parametrize(("beams", "goes_on"), [(360, False), (8, True)])
def test_a_search_goes_on_while_the_scans_cannot_show_continuity(searched, beams, goes_on):
    simulator = robot((21.0, 8.0, 0.5), lidar=Lidar(beams=beams))
    localizer = Localizer(office())
    assert follow(localizer, simulator.wander(15))[-1][1].localized
    searched.clear()
    follow(localizer, simulator.wander(2))
    assert bool(searched) == goes_on


def test_a_twin_that_fits_better_does_not_overthrow_a_hint_that_its_views_bear_out():
    """The robot's corridor has lost a niche since it was mapped, and so looks like the other."""

    def corridors(*niches):
        shared = [Box(x, y, x + 0.6, y + 0.5) for x in (0, 3, 11) for y in (0, 4)]
        return building_of(*enclosure(16, 6), Box(0, 1.95, 16, 4.05), *shared, *niches)

    simulator = Simulator(corridors(), (1.5, 1.1, 0.0), period=0.2)
    mapped = GridModel(corridors(Box(4, 1.6, 6, 2), Box(8, 1.6, 10, 2)))
    run = follow(started(simulator, mapped), simulator.go_to(14, 1.1))
    assert_never_sure_and_wrong(run)

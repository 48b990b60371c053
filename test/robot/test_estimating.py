"""When a search runs beside the held pose."""

import pytest
from support.worlds import follow, office, robot

from hpomdp_localizer import Localizer
from hpomdp_localizer.robot.global_localization import GlobalSearch
from hpomdp_localizer.sim.simulator import Lidar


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

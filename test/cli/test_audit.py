"""The audit of a map whose look-alikes and bare corridor are known."""

import math

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from support.worlds import building_of, follow

from hpomdp_localizer import Localizer
from hpomdp_localizer.cli.main import main
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.nav2 import write_map
from hpomdp_localizer.sim.audit import audit_building
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator

# A furnished hall in the west, a long bare corridor, and two like rooms off its east end.
BOXES = (
    *enclosure(34, 6),
    *(Box(0, 0, 1.5, 0.8), Box(2, 4.5, 2.6, 6), Box(3.5, 2.5, 4, 3.2), Box(0, 3, 0.5, 4)),
    Box(5, 1.95, 26.05, 6),
    *(*wall(26, 2, 34, 2, 27, 31), *wall(30, 2, 30, 6), Box(28.5, 5, 30, 6), Box(32.5, 5, 34, 6)),
)
LIDAR = Lidar(range_max=4)
HALL, CORRIDOR, ROOM, OTHER_ROOM = (2, 2, 0.5), (15, 1, 0), (29, 3.8, 1), (33, 3.8, 1)


@pytest.fixture(scope="module")
def audit():
    return audit_building(GridModel(building_of(*BOXES)), LIDAR, wakes=120)


def test_the_forecast_is_what_the_localiser_then_does(audit):
    [floor], poses = audit.floors, [HALL, CORRIDOR, ROOM]
    shots = [Simulator(floor.model.building, pose, lidar=LIDAR).frame() for pose in poses]
    found = [follow(Localizer(floor.model), [shot])[0][1].localized for shot in shots]
    assert floor.found_at_once(np.array(poses)).tolist() == found == [True, False, False]


def test_it_coasts_in_the_bare_corridor_and_the_first_tag_goes_there(audit):
    [floor] = audit.floors
    origin = floor.model.building.floors[0].map.origin
    points = origin.inverse().apply(np.array([HALL, CORRIDOR, ROOM])[:, :2])
    assert floor.share(floor.coasts, points).round().tolist() == [0, 1, 0]
    assert any(math.dist((tag.x, tag.y), CORRIDOR[:2]) < 5 for tag in audit.tags[:2])
    assert all(tag.x > 5 for tag in audit.tags)


def test_like_rooms_are_named_as_each_other_s_rival(audit):
    model = audit.floors[0].model
    names = (model.building.floors[0].place_at(*pose[:2]) for pose in (ROOM, OTHER_ROOM))
    one, other = (model.hierarchy.index[f"ground/{name}"] for name in names)
    assert min(audit.look_alikes()[one, other], audit.look_alikes()[other, one]) > 3


@pytest.fixture
def building(tmp_path):
    write_map(tmp_path / "map.yaml", Plan((*enclosure(5, 3), Box(0, 0, 1, 1))).draw())
    floors = {"<b>ground": "map.yaml", "first": "map.yaml"}
    (tmp_path / "building.yaml").write_text(yaml.safe_dump({"floors": floors}))
    return tmp_path / "building.yaml"


def run(*arguments):
    return CliRunner().invoke(main, ["audit", *map(str, arguments)])


def test_the_page_stands_alone_names_identical_floors_and_keeps_names_as_text(building):
    out = building.with_name("audit.html")
    result = run(building, "--out", out, "--reach", 5, "--field-of-view", 270, "--wakes", 12)
    page = out.read_text("utf-8")
    assert result.exit_code == 0 and "found at once on" in result.output
    assert "5 m over 270°" in page and page.count('src="data:image/png') == 1
    assert "Floors &lt;b&gt;ground, first have the same map" in page and "<b>" not in page


@pytest.mark.parametrize("option", [("--reach", "nan"), ("--field-of-view", 3.14), ("--out", None)])
def test_bad_options_get_one_line_and_change_nothing(building, option):
    before = building.read_bytes()
    result = run(building, option[0], option[1] or building)
    assert result.exit_code == 1 and len(result.output.splitlines()) == 1
    assert building.read_bytes() == before

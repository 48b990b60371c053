"""Learning day after day in a rebuilt office, and exporting the result."""

import math

import numpy as np
import pytest
from click.testing import CliRunner
from support.learning import (
    ANNEX,
    OFFICE_MAP,
    PARTITION,
    metres_from,
    middle_lines,
    rebuilt_office,
    robot_in,
    surface_points,
    visit,
)

from hpomdp_localizer import Localizer
from hpomdp_localizer.cli.main import main
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.nav2 import read_map
from hpomdp_localizer.training.learn import learn


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """What was learned on the first day, and from that on two more."""
    folder = tmp_path_factory.mktemp("days")
    first, *others = (visit(folder / f"day_{day}", day) for day in range(3))
    one = learn([first], OFFICE_MAP, folder / "one.npz", iterations=1)
    return one, learn(others[::-1], one.out, folder / "three.npz", iterations=1)


def export(model, folder, *options):
    return CliRunner().invoke(main, ["export", str(model), "--out", str(folder), *options])


@pytest.fixture(scope="module")
def exported(days, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    assert export(days[1].out, folder).exit_code == 0
    return folder


def test_three_visits_put_a_partition_and_a_new_room_into_the_map(days, exported):
    grid = read_map(exported / "ground.yaml")  # a face is 5 cm from its wall's middle
    assert metres_from(middle_lines((*PARTITION, *ANNEX)), surface_points(grid)).max() < 0.05 + 0.1
    assert all(grid.free[grid.pixel_at(x, 5)] for x in np.arange(25, 30.5, 0.1))
    served = days[1].model.building.floors[0].square_map
    np.testing.assert_equal(served.pixels, grid.pixels)
    assert served.origin == grid.origin


def test_people_stock_and_a_parked_trolley_do_not_become_walls_and_no_wall_moves(exported):
    walls, old = (surface_points(read_map(f)) for f in (exported / "ground.yaml", OFFICE_MAP))
    new, gone = walls[metres_from(walls, old) > 0.01], old[metres_from(old, walls) > 0.01]
    assert metres_from(new, middle_lines((*PARTITION, *ANNEX))).max() < 0.45
    assert metres_from(gone, [(26, 5)]).max() < 0.55  # the new door


def test_one_visit_changes_the_localiser_but_is_exported_only_on_request(days, tmp_path):
    model, on_partition = days[0].model, middle_lines(PARTITION)
    assert (
        metres_from(on_partition, surface_points(model.revised_building().floors[0].map)).max()
        < 0.15
    )
    for visits, drawn in (("3", False), ("1", True)):
        export(days[0].out, tmp_path / visits, "--visits", visits)
        walls = surface_points(read_map(tmp_path / visits / "ground.yaml"))
        assert (np.median(metres_from(on_partition, walls)) < 0.1) == drawn


def test_the_robot_wakes_in_the_new_room_and_all_other_places_keep_their_names(days, exported):
    robot, localizer = robot_in(rebuilt_office(7), (30, 7, 0)), Localizer(days[1].model)
    for shot in [*robot.go_to(28, 3), *robot.go_to(27, 5)]:
        estimate = localizer.update(shot.odometry, shot.scan)
    assert estimate.localized and math.dist(estimate.pose[:2], robot.pose[:2]) < 0.1
    (old,) = days[0].start.building.floors
    assert estimate.place.removeprefix("ground/") not in old.places
    for building in (days[1].model.building, load_building(exported / "building.yaml")):
        assert tuple(building.floors[0].place_at(x, y) for x, y in old.centres) == old.places


def test_no_map_is_overwritten(days, exported):
    before = (exported / "ground.png").read_bytes()
    result = export(days[0].out, exported)
    assert result.exit_code == 1 and "no map is overwritten" in result.output
    assert (exported / "ground.png").read_bytes() == before
    assert "is a folder" in export(days[0].out, exported / "map.yaml").output


def test_export_makes_the_folders_above_its_own(tmp_path):
    assert export(OFFICE_MAP, tmp_path / "maps" / "week_2").exit_code == 0
    assert (tmp_path / "maps" / "week_2" / "ground.yaml").is_file()


def test_an_exported_building_keeps_its_lifts(tmp_path):
    assert export(shipped("tower/building.yaml"), tmp_path).exit_code == 0
    before, after = map(load_building, (shipped("tower/building.yaml"), tmp_path / "building.yaml"))
    assert after.links == before.links
    for old, new in zip(before.floors, after.floors, strict=True):
        assert (old.name, old.elevation, old.places) == (new.name, new.elevation, new.places)

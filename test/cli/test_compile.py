import shutil

import pytest
from click.testing import CliRunner
from PIL import Image

from hpomdp_localizer.cli.main import main
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.maps.nav2 import write_map
from hpomdp_localizer.sim.plan import Plan, enclosure, wall
from hpomdp_localizer.tables.loading import load_model


def compile_(map_, out):
    return CliRunner().invoke(main, ["compile", str(map_), "--out", str(out)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def map_(tmp_path):
    write_map(tmp_path / "map.yaml", Plan((*enclosure(6, 3), *wall(3, 0, 3, 3, 1.5))).draw())
    return tmp_path / "map.yaml"


def test_a_map_becomes_a_model_that_needs_no_other_file_and_a_picture(map_, tmp_path):
    result = compile_(map_, tmp_path / "map.npz")
    assert "ground: 16 m2, places: 2, doorways: 1" in result.output
    map_.unlink()
    assert len(load_grid_model(tmp_path / "map.npz").building.floors[0].places) == 2
    with Image.open(tmp_path / "map_places.png") as picture:
        assert picture.width > picture.height > 300


def test_a_written_model_becomes_a_model_file(tmp_path):
    written = shipped("murphy_corridors.yaml")
    assert compile_(written, tmp_path / "model.npz").exit_code == 0
    assert load_model(tmp_path / "model.npz").states == load_model(written).states


@pytest.mark.parametrize("name", ["map.yaml", "map.png"])
def test_no_input_is_overwritten(map_, tmp_path, name):
    (tmp_path / "building.yaml").write_text("floors: {ground: map.yaml}")
    before = contents(tmp_path)
    assert "it is an input" in compile_(tmp_path / "building.yaml", tmp_path / name).output
    assert contents(tmp_path) == before


def test_a_map_with_no_room_gets_one_line_and_no_output(map_, tmp_path):
    write_map(map_, Plan(tuple(enclosure(0.5, 0.5))).draw())
    shutil.copy(map_, tmp_path / "older.npz")
    before, result = contents(tmp_path), compile_(map_, tmp_path / "older.npz")
    (line,) = result.output.splitlines()
    assert result.exit_code == 1
    assert "map.yaml: the map has no room for a robot" in line
    assert contents(tmp_path) == before

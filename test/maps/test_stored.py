import json

import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.stored import pack_building, unpack_building
from hpomdp_localizer.sim.example import example_tower


@pytest.fixture(scope="module")
def tower():
    return example_tower()


def packed(building):
    header, arrays = pack_building(building)
    return json.loads(json.dumps(header)), arrays


def test_a_building_comes_back_whole(tower):
    building = unpack_building(*packed(tower))
    assert building.links == tower.links
    for floor, original in zip(building.floors, tower.floors, strict=True):
        np.testing.assert_equal(vars(floor.map), vars(original.map))
        np.testing.assert_equal(floor.labels, original.labels)
        for name in ("name", "places", "doorways", "elevation"):
            assert getattr(floor, name) == getattr(original, name)


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: header.pop("links"),
        lambda header, arrays: header["floors"].pop(),
        lambda header, arrays: header["floors"][0]["places"].pop(),
        lambda header, arrays: header["floors"][0]["places"].append("nowhere"),
        lambda header, arrays: header["floors"][0]["doorways"].append([0, 999, 1, 1, 1]),
        lambda header, arrays: header["floors"][0].update(resolution=0),
        lambda header, arrays: header["floors"][0].update(origin="left"),
        lambda header, arrays: header["links"][0].update(kind="rope"),
        lambda header, arrays: arrays.pop("building/1/pixels"),
        lambda header, arrays: arrays.update({"building/0/traversals": np.zeros((2, 2), np.uint8)}),
        lambda header, arrays: arrays.update({"building/0/labels": np.zeros((2, 2), int)}),
        lambda header, arrays: arrays.update(
            {"building/0/labels": arrays["building/0/labels"] - 1}
        ),
    ],
)
def test_a_damaged_building_is_refused(tower, damage):
    header, arrays = packed(tower)
    damage(header, arrays)
    with pytest.raises(HpomdpError, match="damaged"):
        unpack_building(header, arrays)


def test_floors_of_one_map_share_its_arrays_also_in_a_model_file(tmp_path):
    office = shipped("office/map.yaml")
    (tmp_path / "building.yaml").write_text(f"floors: {{low: {office}, high: {office}}}")
    building = load_building(tmp_path / "building.yaml")
    header, arrays = pack_building(building)
    stored = unpack_building(header, {name: array.copy() for name, array in arrays.items()})
    for low, high in (building.floors, stored.floors):
        assert low.labels is high.labels and low.map.pixels is high.map.pixels
        assert (high.name, high.elevation) == ("high", 3.0)

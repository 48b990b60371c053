import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Link, Stop
from hpomdp_localizer.maps.loading import (
    building_from_map,
    is_written,
    load_building,
    load_written,
    source_files,
)
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.sim.plan import Plan, enclosure, wall

HALL = """
sensors:
  sign: {symbols: [a, b, c, d]}
corridors:
  hall: {length: 4, direction: east, emits: [a, b, c, d]}
"""
TWO_MAPS = "floors: {low: rooms.yaml, high: rooms.yaml}\n"
TWO_MODELS = "floors: {low: hall.yaml, high: hall.yaml}\n"


@pytest.fixture
def building_file(tmp_path):
    """Writes a building file beside a map, rooms.yaml, and a written model, hall.yaml."""
    write_map(tmp_path / "rooms.yaml", Plan((*enclosure(8, 4), *wall(3, 0, 3, 4, 2))).draw())
    (tmp_path / "hall.yaml").write_text(HALL)

    def write(text):
        (tmp_path / "building.yaml").write_text(text, "utf-8")
        return tmp_path / "building.yaml"

    return write


def test_a_map_is_one_floor_named_ground_from_a_file_or_a_message():
    path = shipped("office/map.yaml")
    (from_file,), (from_message,) = (
        load_building(path).floors,
        building_from_map(read_map(path)).floors,
    )
    assert from_file.name == from_message.name == "ground"
    assert from_file.places == from_message.places
    assert not is_written(path)


def test_the_tower_has_its_floors_names_lift_and_stairs():
    tower = load_building(shipped("tower/building.yaml"))
    assert {f.name: f.elevation for f in tower.floors} == {"ground": 0, "first": 3.5, "second": 7}
    assert [floor.place_at(2, 7) for floor in tower.floors] == ["lift"] * 3
    assert tower.floors[0].place_at(25, 5) == "dock"
    assert tower.links[0] == Link("lift", "lift", tuple(Stop(n, (2, 7, 0)) for n in range(3)))
    assert (tower.links[1].kind, tower.links[1].radius) == ("stairs", 0.8)


def test_floors_may_be_numbers_and_stand_a_storey_apart(building_file):
    path = building_file(
        "Floors:\n  -1: {Map: rooms.yaml, elevation: -4}\n  0: rooms.yaml\n  01: rooms.yaml\n"
        "lifts: {a: {stops: {-1: [1, 1], '0': [1, 1, 2]}}}\nstairs:\n"
    )
    building = load_building(path)
    assert {f.name: f.elevation for f in building.floors} == {"-1": -4, "0": -1, "01": 2}
    assert building.links[0].stops == (Stop(0, (1, 1, 0)), Stop(1, (1, 1, 2)))


def test_a_stop_may_name_a_place(building_file):
    path = building_file(
        "floors: {low: rooms.yaml, high: {map: rooms.yaml, places: {cabin: [1, 1]}}}\n"
        "lifts: {a: {stops: {low: [1, 1], high: cabin}}}"
    )
    assert load_building(path).links[0].stops[1].pose == pytest.approx((1.5, 2, 0), abs=0.1)


def test_written_floors_become_one_model_in_which_a_lift_moves_the_belief(building_file):
    path = building_file(TWO_MODELS + "lifts: {a: {stops: {low: hall/1, high: [3.1, 0]}}}")
    model = load_written(path)
    assert is_written(path)
    assert model.root.children["low"] is model.root.children["high"]
    in_the_lift = np.array(model.states) == "low/hall/1"
    assert model.predict(in_the_lift, ["left"]).probability("high/hall/4") == pytest.approx([0.3])


def test_a_lift_with_an_action_goes_on_that_action_alone(building_file):
    path = building_file(TWO_MODELS + "lifts: {a: {action: left, stops: {low: 1, high: 1}}}")
    model = load_written(path)
    in_the_lift = np.array(model.states) == "low/hall/1"
    rides = [
        model.predict(in_the_lift, [move]).probability("high")[0] for move in ("left", "right")
    ]
    assert rides == pytest.approx([0.9, 0])


def test_a_written_floor_among_maps_is_drawn_with_its_own_names(building_file):
    path = building_file(
        "floors: {low: rooms.yaml, high: {map: hall.yaml, corridor_width: 2}}\n"
        "lifts: {a: {stops: {low: [1, 1], high: hall/4}}}"
    )
    building = load_building(path)
    assert not is_written(path)
    assert [building.floors[1].place_at(1, y) for y in (0.9, 1.1)] == ["hall", None]
    assert building.links[0].stops[1] == Stop(1, (3, 0, 0))


def test_source_files_are_all_that_a_building_reads(building_file, tmp_path):
    path = building_file("floors: {low: rooms.yaml, high: hall.yaml}")
    assert set(source_files(path)) == set(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected lines of `key: value`, found nothing"),
        ("floor: {low: rooms.yaml}", "neither a Nav2 map .* a building file"),
        ("floors: {low: rooms.png}", "floors.low: .*an image; give the map's YAML file"),
        ("floors: {}", "floors: a building has 1 to 200 floors"),
        ("floors: [rooms.yaml]", "floors: expected lines of `key: value`"),
        ("floors: {a/b: rooms.yaml}", "'a/b' cannot be a name"),
        ("floors: {low: absent.yaml}", "floors.low: .*absent.yaml: No such file"),
        ("floors: {low: building.yaml}", "floors.low: .* is a whole building"),
        ("floors: {low: {map: rooms.yaml, place: {}}}", "did you mean 'places'"),
        ("floors: {low: {map: rooms.yaml, places: {a: [[0, 0], [1, 1]]}}}", "three or more"),
        ("floors: {low: {map: rooms.yaml, places: {a: [50, 0]}}}", "floors.low: .*off the floor"),
        ("floors: {low: {map: hall.yaml, places: {a: [1, 0]}}}", "`places` is for Nav2 maps"),
        (TWO_MAPS + "lift: {}", "did you mean 'lifts'"),
        (TWO_MAPS + "lifts: {a: {stops: {low: [1, 1]}}}", "lifts.a: .*at least two floors"),
        (TWO_MAPS + "lifts: {a: {stops: {low: [1, 1], hihg: [1, 1]}}}", "did you mean 'high'"),
        (TWO_MAPS + "stairs: {a: {stops: {low: [1, 1], high: [9, 9]}}}", "high: .*off the floor"),
        (TWO_MAPS + "lifts: {a: {stops: {low: [1, 1], high: cabin}}}", "unknown place 'cabin'"),
        (TWO_MAPS + "lifts: {a: {stops: {low: [1, 1], high: [1, 1, 90]}}}", "high: .*in radians"),
        (TWO_MODELS + "lifts: {a: {stops: {low: hall, high: [3, 9]}}}", "9.0 m from the nearest"),
        (TWO_MODELS + "lifts: {a: {stops: {low: hall, high: hal}}}", "did you mean 'hall'"),
    ],
)
def test_a_bad_building_file_is_told_the_key_and_the_cause(building_file, text, cause):
    path = building_file(text)
    with pytest.raises(HpomdpError, match=rf"building\.yaml: .*{cause}"):
        (load_written if is_written(path) else load_building)(path)


def test_too_large_a_building_is_refused_before_any_floor_is_divided(tmp_path):
    hall = OccupancyMap(np.zeros((300, 300), np.int8), 1.0, Pose())
    write_map(tmp_path / "hall.yaml", hall)
    path = tmp_path / "building.yaml"
    path.write_text("floors: {a: hall.yaml, b: hall.yaml, c: hall.yaml, d: hall.yaml}")
    with pytest.raises(HpomdpError, match=r"floors\.c.*past the limit of 250,000 m2"):
        load_building(path)

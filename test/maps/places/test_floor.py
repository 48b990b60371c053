import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.nav2 import read_map
from hpomdp_localizer.maps.occupancy import FREE, UNKNOWN, OccupancyMap
from hpomdp_localizer.maps.places.floor import divide_floor
from hpomdp_localizer.sim.example import FIRST_FLOOR, OFFICE, SECOND_FLOOR
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, table, wall

# Two points far apart in each place of the office.
ROOMS = [
    *(((x + 1, 0.9), (x + 3, 3.5)) for x in (0, 5, 9, 14, 20)),
    *(((x + 1, 12.5), (x + 3.5, 15)) for x in (0, 6, 10, 15)),
    ((5.5, 6.5), (11.5, 9.5)),
    ((12.5, 9.5), (16, 7)),
    ((19.5, 6.5), (25.5, 15.5)),
    ((0.5, 8.5), (2.5, 11.5)),
    ((1.3, 6.3), (2.7, 7.7)),
]
CORRIDORS = [((0.5, 5), (25.5, 5)), ((3.5, 11), (18.5, 11)), ((4, 7), (4, 9)), ((18, 7), (18, 9))]


def divided(*boxes):
    return divide_floor("ground", Plan(boxes).draw())


def assert_is_the_office(floor, frame=Pose()):
    assert len(floor.places) == len(ROOMS + CORRIDORS)
    found = set()
    for kind, places in ("room", ROOMS), ("corridor", CORRIDORS):
        for points in places:
            (name,) = {floor.place_at(*point) for point in frame.apply(np.array(points))}
            assert name.startswith(f"{kind}_")
            found.add(name)
    assert found == set(floor.places)


@pytest.mark.parametrize("resolution", [0.025, 0.05, 0.1])
def test_the_office_divides_into_its_rooms_and_straight_corridors(resolution):
    assert_is_the_office(divide_floor("ground", OFFICE.draw(resolution)))


def test_places_follow_an_origin_that_is_turned():
    upright, frame = OFFICE.draw(), Pose(-7, 40, 2.0)
    turned = replace(upright, origin=frame.compose(upright.origin))
    assert_is_the_office(divide_floor("ground", turned), frame)


@pytest.mark.parametrize("degrees", [17, 45])
def test_walls_need_not_be_square_to_the_image(degrees):
    upright = OFFICE.draw()
    pixels = ndimage.rotate(upright.pixels, -degrees, order=0, cval=UNKNOWN)
    turned = OccupancyMap(pixels, upright.resolution, Pose())
    before, after = (m.to_map(np.array(m.pixels.shape[::-1]) / 2) for m in (upright, turned))
    frame = Pose(*after, math.radians(degrees)).compose(Pose(*-before))
    assert_is_the_office(divide_floor("ground", turned), frame)


def test_each_door_is_a_doorway_with_its_place_and_width():
    floor = divided(*enclosure(10, 8), *wall(5, 0, 5, 8, 1.5, 6))
    assert [doorway.places for doorway in floor.doorways] == [(0, 1), (0, 1)]
    found = sorted((y, x, width) for _, x, y, width in floor.doorways)
    assert np.array(found) == pytest.approx(np.array([(1.5, 5, 1), (6, 5, 1)]), abs=0.15)


def test_furniture_does_not_divide_a_room():
    legs = [leg for x in (1, 3, 5, 7) for leg in table(x, 1, x + 0.8, 1.8)]
    floor = divided(*enclosure(9, 6), *legs, Box(1.2, 3, 2.8, 3.8), Box(3.8, 3, 5.4, 3.8))
    assert len(floor.places) == 1
    assert floor.place_at(1.4, 1.4) == floor.places[0]
    assert floor.place_at(2, 3.4) is None


def test_all_the_free_floor_of_a_clean_map_is_in_a_place():
    floor = divide_floor("ground", OFFICE.draw())
    assert not (floor.labels >= 0)[~floor.map.free].any()
    assert (floor.labels >= 0)[floor.map.free].mean() > 0.9999


def test_rays_and_specks_outside_the_building_are_in_no_place():
    pixels = np.pad(Plan(tuple(enclosure(4, 4))).draw().pixels, (0, 200), constant_values=UNKNOWN)
    pixels[50:53, 85:280] = FREE  # through a window
    pixels[200:226, 200:226] = FREE
    floor = divide_floor("ground", OccupancyMap(pixels, 0.05, Pose()))
    assert len(floor.places) == 1
    assert (floor.labels[:, 100:] == -1).all()


def test_floor_that_is_speckled_with_unknown_is_still_floor():
    clean = Plan(tuple(enclosure(8, 8))).draw()
    unseen = clean.free & (np.random.default_rng(0).random(clean.pixels.shape) < 0.15)
    floor = divide_floor("ground", replace(clean, pixels=np.where(unseen, UNKNOWN, clean.pixels)))
    assert (floor.labels[floor.map.free] == 0).mean() > 0.98


def test_a_room_whose_door_was_shut_is_still_a_place():
    floor = divided(*enclosure(8, 1.5), *wall(1.5, 0, 1.5, 1.5))
    assert {floor.place_at(0.7, 0.7), floor.place_at(5, 0.7)} == set(floor.places)
    assert (len(floor.places), floor.doorways) == (2, ())


@pytest.mark.parametrize(("side", "resolution"), [(30, 0.05), (1500, 0.05), (3, 1.0), (1, 2.0)])
def test_a_map_without_walls_is_one_place(side, resolution):
    floor = divide_floor(
        "ground", OccupancyMap(np.zeros((side, side), np.int8), resolution, Pose())
    )
    assert (floor.labels == 0).all()


@pytest.mark.parametrize(
    "pixels",
    [np.full((99, 99), 100), np.zeros((9, 9)), np.zeros((1, 999)), np.zeros((4, 999))],
    ids=["solid", "tiny", "a line", "narrow"],
)
def test_a_map_with_no_room_for_a_robot_is_told_so(pixels):
    with pytest.raises(HpomdpError, match="no room for a robot"):
        divide_floor("ground", OccupancyMap(pixels.astype(np.int8), 0.05, Pose()))


def test_too_much_floor_is_refused():
    with pytest.raises(HpomdpError, match="the limit is 250,000"):
        divide_floor("ground", OccupancyMap(np.zeros((600, 600), np.int8), 1.0, Pose()))


def test_any_noise_gives_whole_places_or_no_room():
    random = np.random.default_rng(0)
    for _ in range(15):
        noise = ndimage.gaussian_filter(random.normal(size=random.integers(30, 200, 2)), 3)
        pixels = np.where(noise > np.quantile(noise, random.uniform(0.5, 0.9)), 100, 0)
        occupancy = OccupancyMap(pixels.astype(np.int8), random.uniform(0.05, 0.5), Pose())
        floor = divide_floor("ground", occupancy)
        assert [floor.place_at(*centre) for centre in floor.centres] == list(floor.places)


def test_a_new_wall_renames_only_the_room_that_it_divides():
    before, after = divided(*FIRST_FLOOR.boxes), divided(*SECOND_FLOOR.boxes)
    assert len(after.places) == len(before.places) + 1
    for name, centre in zip(before.places, before.centres, strict=True):
        assert name == before.place_at(22, 9) or after.place_at(*centre) == name


def test_names_outlast_new_furniture_and_a_larger_image():
    before, furnished = divided(*OFFICE.boxes), Plan((*OFFICE.boxes, Box(14, 0, 14.6, 1))).draw()
    pixels = np.pad(furnished.pixels, (101, 0), constant_values=UNKNOWN)
    origin = furnished.origin.compose(Pose(-5.05, -5.05))
    after = divide_floor("ground", OccupancyMap(pixels, 0.05, origin))
    assert tuple(after.place_at(*centre) for centre in before.centres) == before.places


def test_a_second_start_reads_the_same_places_without_the_slow_libraries():
    path = shipped("tower/building.yaml")
    expected = [(floor.places, floor.doorways) for floor in load_building(path).floors]
    script = (
        "import sys; from hpomdp_localizer.maps.loading import load_building;"
        "print([(floor.places, floor.doorways) for floor in load_building(sys.argv[1]).floors]);"
        "print({'scipy', 'skimage', 'numba'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output.splitlines() == [str(expected), "set()"]


@pytest.mark.parametrize("name", ["aces", "csail", "fr079", "fr101", "intel", "intel_dense"])
def test_wherever_a_real_robot_drove_is_in_a_place(real_data, name):
    (floor,) = load_building(real_data / "buildings" / name / "map.yaml").floors
    path = np.load(real_data / "buildings" / name / "log.npz")["reference"][:, :2]
    labelled = floor.map.to_map(np.argwhere(floor.labels >= 0)[:, ::-1] + 0.5)
    assert KDTree(labelled).query(path)[0].max() < 0.15


def test_painting_in_a_lift_cabin_changes_no_distant_place(real_data):
    grid = read_map(next((real_data / "maps/willow").glob("*.yaml")))
    before = divide_floor("ground", grid)
    for x, y in before.centres[::20]:
        (row, column), pixels = grid.pixel_at(x, y), grid.pixels.copy()
        pixels[row - 12 : row + 12, column - 12 : column + 12] = 0
        after = divide_floor("ground", OccupancyMap(pixels, grid.resolution, grid.origin))
        for name, centre in zip(before.places, before.centres, strict=True):
            assert np.hypot(*(centre - (x, y))) < 15 or after.place_at(*centre) == name

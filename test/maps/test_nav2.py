import math

import numpy as np
import pytest
import yaml
from PIL import Image

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.maps.occupancy import OccupancyMap

GREYS = np.array([[0, 205, 254], [254, 254, 0]], np.uint8)  # the top row first
PIXELS = [[0, 0, 100], [100, -1, 0]]  # the bottom row first
KEYS = {
    "image": "map.png",
    "resolution": 0.5,
    "origin": [1, 2, 0],
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.25,
}


@pytest.fixture
def read(tmp_path):
    def read(picture=GREYS, **keys):
        keys = KEYS | keys
        if isinstance(picture, bytes):
            (tmp_path / keys["image"]).write_bytes(picture)
        elif picture is not None:
            image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
            image.save(tmp_path / keys["image"])
        (tmp_path / "map.yaml").write_text(yaml.safe_dump(keys))
        return read_map(tmp_path / "map.yaml")

    return read


@pytest.mark.parametrize(
    ("picture", "name"),
    [
        (GREYS, "map.pgm"),
        (GREYS, "map.bmp"),
        (GREYS.astype(np.uint16) * 257, "map.png"),
        *((Image.fromarray(GREYS).convert(mode), "map.png") for mode in ("RGB", "RGBA", "LA", "P")),
        (b"P2\n# saved as text\n3 2\n255\n0 205 254\n254 254 0\n", "map.pgm"),
    ],
)
def test_every_image_format_gives_the_same_map(read, picture, name):
    assert read(picture, image=name).pixels.tolist() == PIXELS


def test_map_savers_grey_is_unknown_though_under_free_thresh(read):
    assert read(np.array([[204, 205, 206]], np.uint8)).pixels.tolist() == [[0, -1, 0]]


@pytest.mark.parametrize("negate", [1, True, "yes"])
def test_a_negated_image_gives_the_same_map(read, negate):
    assert read(255 - GREYS, negate=negate).pixels.tolist() == PIXELS


def test_thresholds_include_their_own_value(read):
    greys = np.array([[101, 102, 103, 203, 204]], np.uint8)  # 102 is 0.6 dark, and 204 is 0.2
    pixels = read(greys, occupied_thresh=0.6, free_thresh=0.2).pixels
    assert pixels.tolist() == [[100, 100, -1, -1, 0]]


def test_scale_mode_grades_between_the_thresholds(read):
    greys = np.array([[0, 153, 255]], np.uint8)
    pixels = read(greys, mode="Scale", occupied_thresh=0.6, free_thresh=0.2).pixels
    assert pixels.tolist() == [[100, 50, 0]]


def test_raw_mode_takes_the_grey_as_the_occupancy(read):
    greys = np.array([[0, 40, 100, 101, 255]], np.uint8)
    assert read(greys, mode="RAW").pixels.tolist() == [[0, 40, 100, -1, -1]]


def test_a_pixel_that_is_not_opaque_is_unknown(read):
    picture = np.array([[[255, 255, 255, 255], [255, 255, 255, 254], [0, 0, 0, 0]]], np.uint8)
    assert read(picture).pixels.tolist() == [[0, -1, -1]]


def test_the_origin_turns_the_map_about_its_lower_left_corner(read):
    occupancy = read(origin=[1, 2, math.pi / 2])
    assert occupancy.to_map(np.array([2.5, 0.5])) == pytest.approx([0.75, 3.25])
    assert occupancy.to_pixels(np.array([0.75, 3.25])) == pytest.approx([2.5, 0.5])
    assert occupancy.pixel_at(0.75, 3.25) == (0, 2)
    assert occupancy.pixel_at(1.1, 3.25) is None
    assert occupancy.pixel_at(math.nan, 0) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"resolution": None}, "'resolution' is missing"),
        ({"resolution": 0}, "resolution: expected a number from"),
        ({"resolution": "0,05"}, "resolution: expected a number, found '0,05'"),
        ({"origin": [1, 2]}, r"origin: expected \[x, y, yaw\]"),
        ({"origin": [1, 2, math.nan]}, r"origin\[2\]: expected a number"),
        ({"mode": "ternary"}, "did you mean 'trinary'"),
        ({"free_thresh": 0.9}, "free_thresh is above occupied_thresh"),
        ({"picture": None}, "map.png: No such file"),
        ({"picture": b"text"}, "is not a PGM, PNG"),
        ({"picture": b"P5 30 20 255 cut"}, "cut short"),
        ({"picture": b"P5 13000 13000 255 "}, "13000 x 13000 pixels"),
        ({"picture": b"P5 900000 900000 255 "}, "more than 150,000,000 pixels"),
    ],
)
def test_a_bad_map_is_told_the_cause(read, change, cause):
    with pytest.raises(HpomdpError, match=rf"map\.yaml: .*{cause}"):
        read(**change)


def test_a_written_map_reads_back(tmp_path):
    write_map(tmp_path / "map.yaml", OccupancyMap(np.array(PIXELS, np.int8), 0.1, Pose(1, 2, 3)))
    occupancy = read_map(tmp_path / "map.yaml")
    assert occupancy.pixels.tolist() == PIXELS
    assert (occupancy.resolution, occupancy.origin) == (0.1, (1, 2, 3))


def test_a_text_pgm_may_have_any_white_and_comments_anywhere(read):
    text = b"P2 3 # wide\r\n2\r\n1000\r\n0 804 996 # top\r\n996 996 0"
    assert read(text, image="map.pgm").pixels.tolist() == PIXELS


@pytest.mark.parametrize(
    "rest", [b"", b"3 2 255", b"3 2 255 0 0", b"3 2 0 0 0 0 0 0 0", b"1 1 9 x"]
)
def test_a_damaged_text_pgm_is_named(read, rest):
    with pytest.raises(HpomdpError, match=r"map\.pgm: damaged or cut short"):
        read(b"P2 " + rest, image="map.pgm")

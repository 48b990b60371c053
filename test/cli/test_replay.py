import csv
import math
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from support import bags

from hpomdp_localizer.cli.main import main
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.sim.example import example_building, example_tower
from hpomdp_localizer.sim.simulator import Lidar, Simulator

OFFICE = shipped("office/map.yaml")


@pytest.fixture(scope="module")
def drive():
    return list(Simulator(example_building(), (3.8, 2.5, 1.5), period=0.25).go_to(9.0, 5.0))


@pytest.fixture(scope="module")
def bag(drive, tmp_path_factory):
    return bags.write_bag(tmp_path_factory.mktemp("bags") / "drive $x^$", drive)


def replay(bag, map_file, out, *options):
    arguments = "replay", bag, "--map", map_file, "--out", out, *options
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def miss(row, x, y, *_):
    return math.hypot(float(row["x"]) - x, float(row["y"]) - y)


def test_there_is_a_row_for_each_scan_and_a_picture(bag, drive, tmp_path):
    result = replay(bag, OFFICE, tmp_path / "poses.csv")
    rows = read(tmp_path / "poses.csv")
    assert list(rows[0]) == ["stamp", "x", "y", "yaw", "place", "confidence", "localized", "status"]
    assert [float(row["stamp"]) for row in rows] == [bags.as_frame(each).stamp for each in drive]
    assert miss(rows[-1], *drive[-1].pose) < 0.1
    assert rows[-1]["localized"] == "1"
    assert f"Ends localized in {rows[-1]['place']}" in result.output
    with Image.open(tmp_path / "poses_path.png") as picture:
        assert (0x0B, 0x5C, 0xAD) in {
            colour for _, colour in picture.convert("RGB").getcolors(2**24)
        }


def test_tum_has_a_quaternion_for_each_pose(bag, drive, tmp_path):
    replay(bag, OFFICE, tmp_path / "poses.tum", "--no-picture", "--initial-pose", 3.8, 2.5, 1.5)
    truth = [
        (x, y, 0, 0, 0, math.sin(a / 2), math.cos(a / 2)) for x, y, a in (s.pose for s in drive)
    ]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "poses.tum")[:, 1:], truth, atol=0.1)
    assert [path.name for path in tmp_path.iterdir()] == ["poses.tum"]


def test_a_bag_of_scans_and_odometry_alone_needs_only_the_mount(tmp_path):
    lidar = Lidar(mount=Pose(0.2, -0.1, 1.57))
    drive = list(Simulator(example_building(), (3.8, 2.5, 1.5), lidar=lidar).go_to(4.0, 4.0))
    records = [record for record in bags.recording(drive) if "tf" not in record[0]]
    bag = bags.write_recording(tmp_path / "bag", records)
    replay(bag, OFFICE, tmp_path / "poses.csv", "--no-picture", "--mount", *lidar.mount)
    assert miss(read(tmp_path / "poses.csv")[-1], *drive[-1].pose) < 0.1


@pytest.mark.parametrize(("floor", "options"), [("first", ()), ("second", ("--smooth",))])
def test_naming_the_floor_settles_it_where_floors_are_alike(floor, options, tmp_path):
    drive = list(Simulator(example_tower(), (4.0, 5.0, 0.0), floor=1).go_to(6.0, 5.0))
    bag, tower = bags.write_bag(tmp_path / "bag", drive), shipped("tower/building.yaml")
    replay(bag, tower, tmp_path / "poses.csv", "--no-picture", "--floor", floor, *options)
    last = read(tmp_path / "poses.csv")[-1]
    assert (last["place"].partition("/")[0], last["localized"]) == (floor, "1")


def test_smoothing_knows_where_the_robot_was_before_it_was_found(tmp_path):
    robot = Simulator(example_building(), (10.5, 5.0, 0.0), lidar=Lidar(range_max=3.0), period=0.25)
    drive = list(robot.go_to(15.4, 2.5))
    bag = bags.write_bag(tmp_path / "bag", drive)
    right = []
    for options in ((), ("--smooth",)):
        replay(bag, OFFICE, tmp_path / "poses.csv", "--no-picture", *options)
        pairs = zip(read(tmp_path / "poses.csv"), drive, strict=True)
        right.append(
            [row["localized"] == "1" and miss(row, *shot.pose) < 0.5 for row, shot in pairs]
        )
    assert not all(right[0])
    assert all(right[1])


@pytest.mark.parametrize("options", [(), ("--smooth",)])
def test_a_written_model_is_replayed_from_its_actions_and_observations(options, tmp_path):
    model = shipped("murphy_corridors.yaml").read_text().replace("corridor_2", "=A1")
    (tmp_path / "model.yaml").write_text(model)
    frames = [
        Frame(bags.EPOCH + n * SECOND, None, (), {"observation": symbol}, action)
        for n, (action, symbol) in enumerate([(None, "c"), ("right", "d"), ("right", "e")])
    ]
    bag = bags.write_bag(tmp_path / "bag", frames)
    replay(bag, tmp_path / "model.yaml", tmp_path / "poses.csv", *options)
    rows = read(tmp_path / "poses.csv")
    assert [float(row["x"]) for row in rows] == [2, 3, 4]
    assert [row["place"] for row in rows] == ["corridor_1", "'=A1", "'=A1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--scan", "lidar"), "no topic lidar of type"),
        (("--odom", "wheels"), "its topics: /odom"),
        (("--base-frame", "chassis"), "missing frame"),
        (("--map", "nowhere.yaml"), "nowhere.yaml"),
        (("--sensor", "wifi=/rssi"), "unknown sensor 'wifi'"),
        (("--floor", "attic"), "'attic'"),
        (("--picture", "path.doc"), "must end in"),
        (("--picture", "no/such/folder/path.png"), "cannot write"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_output_alone(options, cause, bag, tmp_path):
    (tmp_path / "poses.csv").write_text("earlier")
    result = replay(bag, OFFICE, tmp_path / "poses.csv", *options)
    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
    assert cause in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_input_is_never_overwritten(bag, tmp_path):
    office = shutil.copytree(OFFICE.parent, tmp_path / "office")
    for option, path in (("--picture", office / "map.png"), ("--out", next(bag.glob("*.mcap")))):
        before = path.read_bytes()
        result = replay(bag, office / "map.yaml", tmp_path / "poses.csv", option, path)
        assert "it is an input" in result.output
        assert path.read_bytes() == before


def test_a_real_turtlebot_is_found(real_data, tmp_path):
    bag = real_data / "bags/olin_macfirst_floor_take_2"
    map_file = real_data / "maps/olin_mac_1st_floor_9_23/mac_1st_floor_9_23.yaml"
    replay(bag, map_file, tmp_path / "poses.csv", "--no-picture")
    rows = read(tmp_path / "poses.csv")
    assert (len(rows), rows[-1]["localized"]) == (357, "1")
    assert miss(rows[-1], 8.15, -14.71) < 0.3
    claims = "".join(row["localized"] for row in rows)
    assert "10" not in claims  # though its lidar stamps each scan a whole turn late

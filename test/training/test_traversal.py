"""The map for Nav2 keeps what the lidar sees through, except where the robot has driven."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.ndimage import label
from support.bags import write_bag
from support.learning import robot_in

from hpomdp_localizer.cli.main import main
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.maps.history import NO_HISTORY, as_last_seen
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.maps.occupancy import OCCUPIED, UNKNOWN
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Simulator
from hpomdp_localizer.training import mapping

ROOM = *enclosure(10, 6), Box(0, 5, 1, 6), Box(3, 0, 3.6, 0.5), Box(9.2, 0, 10, 1.2)
HALL = Plan(ROOM).draw()
GLASS, LINE = wall(6, 0, 6, 6), wall(6, 0, 6, 3)
WEST = (2, 1), (5, 1), (5, 5)
ACROSS = (4, 1), (4, 3), (8, 3), (8, 5)


def drawn(*boxes):
    return Plan((*ROOM, *boxes)).draw()


def part(grid, left, bottom, right, top):
    """The rows and columns of a rectangle of the map frame."""
    (x0, y0), (x1, y1) = grid.to_pixels(np.array([(left, bottom), (right, top)])).astype(int)
    return np.s_[y0 : y1 + 1, x0 : x1 + 1]


def unmapped(grid, *rectangle):
    pixels = grid.pixels.copy()
    pixels[part(grid, *rectangle)] = UNKNOWN
    return replace(grid, pixels=pixels)


def after(given, *visits):
    """The map for Nav2 and the localiser's, after visits that are each a world and a route."""
    tally, start = Tally(), building_from_map(given)
    for visit, (world, route) in enumerate(visits):
        points = np.concatenate([np.linspace(*leg, 10) for leg in pairwise(route)])
        robot, scans = Simulator(world, (*route[0], 0), seed=visit), []
        for point in points:
            robot.carry((*point, 0))
            scans.append(rays_of([robot.scan()]))
        poses = np.array([given.origin.to(Pose(*point)) for point in points])
        mapping.count_rays(tally, visit, 0, given.resolution, poses, scans)
        mapping.count_path(tally, visit, 0, given.resolution, poses[:-1, :2], poses[1:, :2])
    building, (listed,) = mapping.revised(start, [NO_HISTORY], start, tally, 0.04)
    return building.floors[0].map, as_last_seen(building.floors[0].map, listed)


def freed(given, grid):
    """(n, 2) what `grid` has as free and `given` does not."""
    return given.to_map(np.argwhere(grid.free & ~given.free)[:, ::-1] + 0.5)


def joins(grid, one, other):
    pieces, _ = label(grid.free)
    return pieces[grid.pixel_at(*one)] == pieces[grid.pixel_at(*other)]


@pytest.mark.parametrize(
    ("boxes", "route"),
    [
        pytest.param(GLASS, WEST, id="beside glass"),
        pytest.param([Box(6, 2, 8, 4)], WEST, id="beside a keep-out area"),
        pytest.param(LINE, ((5, 1), (5, 3.15), (7, 3.15), (7, 1)), id="past the end of a line"),
        pytest.param(LINE, ((5, 1), (5, 3), (7, 3), (7, 1)), id="over its very end"),
        pytest.param(GLASS, ((4, 2), (6.1, 2), (4, 3)), id="on to a line and back"),
        pytest.param(GLASS, ((4, 1), (5.9, 2), (6.1, 3), (5.9, 4), (4, 5)), id="along it"),
    ],
)
def test_what_is_only_seen_through_stays_for_nav2_and_goes_for_the_localiser(boxes, route):
    given = drawn(*boxes)
    served, seen = after(given, *[(HALL, route)] * 4)
    assert not len(freed(given, served))
    assert seen.free[given.occupied & HALL.free].mean() > 0.8


def test_a_door_in_a_glass_wall_opens_as_wide_as_the_robots_lane_and_no_wider():
    served, _ = after(given := drawn(*GLASS), *[(HALL, ACROSS)] * 4)
    assert joins(served, (4, 3), (8, 3))
    assert np.abs(freed(given, served)[:, 1] - 3).max() == pytest.approx(0.3, abs=0.06)


def test_a_line_that_was_crossed_only_twice_stays():
    given = drawn(*GLASS)
    served, _ = after(given, (HALL, ACROSS), (HALL, ACROSS), (HALL, WEST), (HALL, WEST))
    assert not len(freed(given, served))


@pytest.mark.parametrize("half", [0.05, 0.2])
def test_a_doorway_between_jambs_opens_in_full_however_thick_the_wall(half):
    given = drawn(Box(6 - half, 0, 6 + half, 6))
    world = drawn(Box(6 - half, 0, 6 + half, 2.7), Box(6 - half, 3.8, 6 + half, 6))
    served, _ = after(given, *[(world, ACROSS)] * 3)
    assert served.free[part(served, 5.5, 2.85, 6.5, 3.65)].all()
    assert np.abs(freed(given, served)[:, 1] - 3.25).max() < 0.55


def test_a_short_piece_of_glass_with_one_jamb_is_no_doorway():
    given, world = drawn(*wall(6, 0, 6, 3.2), *wall(6, 3.6, 6, 6)), drawn(*wall(6, 0, 6, 2.1))
    served, _ = after(given, *[(world, ACROSS)] * 3)
    assert freed(given, served)[:, 1].min() > 2.6


def test_unknown_floor_does_not_become_a_way_round_a_line():
    """The line runs into unknown floor, behind which the map has the stairs as free."""
    given = unmapped(drawn(*LINE), 5.9, 3.1, 9.9, 5.9)
    served, seen = after(given, *[(HALL, WEST)] * 3)
    assert joins(seen, (5, 2), (8, 2)) and not len(freed(given, served))


def test_floor_that_is_driven_on_is_freed_as_far_as_it_is_seen_without_a_barrier_between():
    """Behind a diagonal line of single pixels, whose end at (7, 3) leaves the unknown joined up."""
    given = unmapped(HALL, 5, 0.1, 9, 5.9)
    row, column = given.pixel_at(7, 3)
    given.pixels[row - np.arange(60), column - np.arange(60)] = OCCUPIED
    served, _ = after(given, *[(HALL, ((3, 4), (5.6, 2.2), (5.3, 1.8)))] * 3)
    assert served.free[part(served, 5.1, 3.5, 7, 5.5)].mean() > 0.99
    assert not served.free[part(served, 6.5, 0.2, 8.5, 2)].any()


def test_a_wall_that_learning_drew_on_free_floor_goes_when_it_is_seen_gone():
    built = [(drawn(*GLASS), WEST)] * 12
    assert not joins(after(HALL, *built)[0], (5, 3), (7, 3))
    assert after(HALL, *built, *[(HALL, WEST)] * 3)[0].free[part(HALL, 5, 0.5, 7, 5.5)].all()


def test_bag_after_bag_opens_the_door_keeps_the_glass_and_reports_it(tmp_path):
    def hpomdp(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    write_map(model := tmp_path / "map.yaml", given := drawn(*GLASS))
    for day in range(3):
        robot = robot_in(HALL, (2, 1.5, 0), seed=day)
        drive = [shot for stop in ((4, 3), (8, 3), (8, 5)) for shot in robot.go_to(*stop)]
        bag, start, model = write_bag(tmp_path / f"{day}", drive), model, tmp_path / f"{day}.npz"
        options = "--initial-pose", 2, 1.5, 0, "--iterations", 1, "--jobs", 1
        hpomdp("learn", bag, "--map", start, "--out", model, *options)
    assert "surfaces that the lidar sees through" in hpomdp(
        "export", model, "--out", tmp_path / "e"
    )
    exported = read_map(tmp_path / "e/ground.yaml")
    np.testing.assert_equal(exported.pixels, load_grid_model(model).building.floors[0].map.pixels)
    assert joins(exported, (4, 3), (8, 3))
    assert np.abs(freed(given, exported)[:, 1] - 3).max() < 0.5
    _, _, kept = (tmp_path / "2_report.html").read_text().partition("Seen through, but kept")
    spans = re.findall(r"<td>5.95 to 6.05</td><td>([\d.]+) to ([\d.]+)</td><td>3<", kept)
    np.testing.assert_allclose(
        sorted(np.array(spans, float).tolist()), [(0, 2.7), (3.3, 6)], atol=0.3
    )

    hpomdp("export", tmp_path / "0.npz", "--out", tmp_path / "early", "--visits", 1)
    early = freed(given, read_map(tmp_path / "early/ground.yaml"))
    assert 0.2 < np.abs(early[:, 1] - 3).max() < 0.5

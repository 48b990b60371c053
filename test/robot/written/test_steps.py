import math

import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.robot.written.spec import read_spec
from hpomdp_localizer.robot.written.steps import sequences_of, steps_of

MOVES = {"on": {"ahead": 1}, "back": {"ahead": -1}, "left": {"turn": 90}}
SPEC = read_spec({"actions": {"moves": MOVES}, "sensors": {"where": {"topic": "where"}}})


def along(xs, **more):
    return [Frame(0, Pose(x), readings={"where": np.array([x])}, **more) for x in xs]


def actions(frames):
    return [step.action for step in steps_of(frames, SPEC)][1:]


@pytest.mark.parametrize("stride", [0.01, 0.3, 2.0])
def test_the_number_of_moves_does_not_depend_on_the_rate(stride):
    assert actions(along(np.arange(0, 6.01, stride))) == ["on"] * 6


def test_a_move_that_falls_a_little_short_counts():
    frames = [*along([0, 0.95]), Frame(0, Pose(0.95, 0, 1.5)), Frame(0, Pose(0.95, -0.9, 1.5))]
    assert actions(frames) == ["on", "left", "back"]


def test_a_robot_on_the_border_of_two_cells_does_not_flicker():
    assert actions(along([0, *[0.45, 0.55] * 9])) == []


def test_a_step_keeps_the_reading_nearest_to_the_end_of_its_move():
    steps = steps_of(along(np.arange(0, 2.5, 0.1)), SPEC)
    assert [step.observation["where"][0] for step in steps] == pytest.approx([0, 1, 2])


def test_a_scan_that_sees_more_replaces_the_one_before_it():
    spec = read_spec({"sensors": {"ranges": {"sectors": 2}}})
    scans = [Scan(ranges, 0.0, math.pi, 0.1, 9.0) for ranges in ([1, np.nan], [2, 2], [3, 3])]
    (step,) = steps_of([Frame(0, None, (scan,)) for scan in scans], spec)
    assert step.observation["ranges"] == pytest.approx([2, 2])


def test_a_jump_of_the_odometry_begins_a_new_sequence():
    frames = along([5, 6]) + along([0], restarted=True) + along([1, 2])
    found = [[step.action for step in steps] for steps in sequences_of(frames, SPEC)]
    assert found == [[None, "on"], [None, "on", "on"]]


def test_the_usual_names_need_no_moves():
    turning = read_spec({"Actions": {"source": "Odometry"}}, ["forward", "left", "wait"], cell=2.0)
    assert turning.moves == {"forward": ("ahead", 2.0), "left": ("turn", math.pi / 2)}
    assert read_spec({"actions": {"source": "cmd_vel"}}, ["left"]).moves == {"left": ("x", -1.0)}


@pytest.mark.parametrize(
    ("robot", "cause"),
    [
        ({"action": {}}, "robot: unknown key 'action'; did you mean 'actions'"),
        ({"actions": {"source": "odom"}}, "actions.source: .* did you mean 'odometry'"),
        ({"actions": {"source": "odometry"}}, "actions.moves: say what motion"),
        ({"actions": {"source": "topic", "moves": MOVES}}, "unknown key 'moves'"),
        ({"actions": {"moves": {"a": {"turn": 1.57}}}}, "moves.a: .* degrees"),
        ({"actions": {"moves": {"a": {"x": 1, "y": 1}}}}, "exactly one"),
        ({"actions": {"moves": {"a": {"x": 1}, "b": {"x": 2}}}}, "moves.b: .* reverse"),
        ({"sensors": {"s": {"sectors": 2.5}}}, "sensors.s.sectors: expected a whole number"),
        ({"sensors": {"s": {"walls_within": 1, "sides": ["lft"]}}}, "did you mean 'left'"),
        ({"sensors": {"s": {}}}, "'topic' is missing"),
        ({"sensors": ["s"]}, "sensors: expected"),
    ],
)
def test_a_wrong_mapping_names_the_key_and_the_cause(robot, cause):
    with pytest.raises(HpomdpError, match=cause):
        read_spec(robot)

import math
from dataclasses import replace

import numpy as np
import pytest
from support import bags

from hpomdp_localizer import HpomdpError, load_model
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.bag_frames import read_frames
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.robot.opening import open_localizer
from hpomdp_localizer.robot.written.binding import encode, spec_of
from hpomdp_localizer.robot.written.localizer import TableLocalizer
from hpomdp_localizer.robot.written.steps import steps_of
from hpomdp_localizer.sim.plan import Box, Plan, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator
from hpomdp_localizer.tables.model import Model

HALL = """
orientation: true
sensors:
  walls: {percept: walls, accuracy: 0.95}
corridors:
  hall: {length: 6}
  wing: {length: 3, direction: north}
joins:
  - [hall/4, wing]
success: 0.9
robot:
  actions: {source: SOURCE}
  sensors:
    walls: {walls_within: 0.9}
"""
# The same in metres: the middle of `hall/1` is at (0.6, 0.6).
HALL_PLAN = Plan((*enclosure(6.2, 4.2), Box(0, 1.15, 3.05, 4.2), Box(4.15, 1.15, 6.2, 4.2)))


@pytest.fixture(scope="module")
def corridors():
    return load_model(shipped("murphy_corridors.yaml"))


@pytest.fixture(scope="module")
def floors():
    return load_model(shipped("three_floors.yaml"))


def frames_of(sample):
    """An observation, then an action, and so on, each a message of its own."""
    for number, action in enumerate([None, *sample.actions]):
        if action:
            yield Frame(0, None, action=action)
        for sensor, values in sample.observations.items():
            yield Frame(0, None, readings={sensor: values[number]})


def see(localizer, symbol):
    return localizer.update(readings={"symbol": symbol})


@pytest.mark.parametrize("seed", range(3))
def test_messages_one_at_a_time_give_the_model_s_own_filter_and_smoother(floors, seed):
    sample, localizer = floors.sample(30, seed=seed), TableLocalizer(floors)
    frames = list(frames_of(sample))
    beliefs = [(localizer.advance(frame), localizer.belief)[1] for frame in frames]
    np.testing.assert_allclose(beliefs[1::3], floors.filter(*sample[:2]).leaves, atol=1e-12)

    smoothed = [estimate.confidence for estimate in TableLocalizer(floors).smooth(frames)]
    assert smoothed[1::3] == pytest.approx(floors.smooth(*sample[:2]).leaves.max(axis=1))

    spec = spec_of(floors)
    steps = encode(floors, spec, list(steps_of(frames, spec)))
    assert floors.log_likelihood(steps) == pytest.approx(floors.log_likelihood(*sample[:2]))


def test_an_estimate_has_the_cell_s_pose_and_its_corridor(corridors):
    localizer = TableLocalizer(corridors)
    see(localizer, "c")
    assert not localizer.update(action="right").localized
    estimate = see(localizer, "d")
    assert (estimate.pose, estimate.place, estimate.localized) == ((3, 0, 0), "corridor_2", True)
    assert localizer.place_belief() == {"corridor_2": 1.0, "corridor_2/1": 1.0}
    assert localizer.cell_belief().tolist() == [[3, 0, 0, 1]]
    assert localizer.place_at(0.9, 0.2) == "corridor_1"


def test_a_schematic_model_is_never_localized(corridors):
    estimate = see(TableLocalizer(replace(corridors, robot={"schematic": True})), "c")
    assert (estimate.confidence, estimate.localized) == (1, False)


def test_a_parked_robot_gains_no_confidence(floors):
    localizer = TableLocalizer(floors)
    estimates = [localizer.update(readings={"sign": "poster"}) for _ in range(5)]
    assert estimates[-1].confidence == estimates[0].confidence


def test_unknown_names_leave_the_belief_intact(corridors):
    localizer = TableLocalizer(corridors)
    see(localizer, "c")
    for bad in ({"action": "rigt"}, {"action": "left", "readings": {"symbol": "z"}}):
        with pytest.raises(HpomdpError, match="unknown"):
            localizer.update(**bad)
    assert localizer.place_belief()["corridor_1/3"] == 1


def test_smoothing_warns_of_what_it_leaves_out(corridors, caplog):
    frames = [Frame(0, None, (), {"symbol": "c"}), Frame(0, None, action="rigt")]
    assert TableLocalizer(corridors).smooth(frames)[-1].pose.x == 2
    assert "did you mean 'right'" in caplog.text


def test_an_impossible_reading_means_the_robot_was_carried_off(corridors):
    news = (None, "a"), ("right", "e"), ("left", "d")
    frames = [Frame(0, None, (), {"symbol": symbol}, action) for action, symbol in news]
    live, offline = TableLocalizer(corridors), TableLocalizer(corridors)
    for estimates in ([live.advance(frame) for frame in frames], offline.smooth(frames)):
        assert [estimate.pose.x for estimate in estimates] == [0, 4, 3]
        assert [estimate.localized for estimate in estimates] == [True, False, True]


def test_readings_that_keep_disagreeing_mean_so_too():
    sensor = Categorical(("red", "blue"), np.array([[0.95, 0.05], [0.05, 0.95]]))
    localizer = TableLocalizer(Model.flat(np.eye(2), sensor, start=[1, 0]))
    estimates = [localizer.update(readings={"observation": "blue"}) for _ in range(12)]
    assert not any(estimate.localized for estimate in estimates[1:8])
    assert (estimates[-1].place, estimates[-1].localized) == ("1", True)


def test_a_cue_tells_twin_floors_apart_and_outlasts_the_next_reading(floors):
    localizer = TableLocalizer(floors)
    localizer.cue({"floor_8": 0.99})
    localizer.update(readings={"sign": "lift"})
    assert localizer.place_belief()["floor_8"] == pytest.approx(0.99 / 1.01, abs=1e-3)


def test_a_floor_that_is_set_holds_even_if_it_had_no_belief(floors):
    first, *_, last = floors.root.states
    localizer = TableLocalizer(floors)
    localizer.reset(floor=first)
    for name in (last, first, last):
        localizer.set_floor(name)
        assert localizer.place_belief()[name] == pytest.approx(1)


def test_the_smoother_follows_the_floors_that_frames_name(floors):
    first, *_, last = floors.root.states
    frames = [Frame(0, None, floor=first), Frame(0, None, action="forward", floor=last)]
    assert [estimate.floor for estimate in TableLocalizer(floors).smooth(frames)] == [first, last]


def test_a_measured_pose_is_evidence_and_a_false_one_moves_nothing(floors):
    localizer, (near, far) = TableLocalizer(floors), floors.poses[[0, -1]]
    floor, covariance = floors.root.states[0], np.eye(3) * 0.01
    assert localizer.update().status == "ambiguous"
    localizer.observe_pose(near, covariance, floor)
    assert localizer.belief.argmax() == 0
    for _ in range(3):
        localizer.observe_pose(near, covariance, floor)
    localizer.observe_pose(far, np.diag([0.01, 0.01, np.inf]))
    assert localizer.update().status == "tracking"
    assert localizer.belief.argmax() == 0


def test_its_own_odometry_leaves_out_jumps(floors):
    localizer = TableLocalizer(floors)
    for x, restarted in [(5.0, False), (5.2, False), (40.0, True), (40.1, False)]:
        localizer.advance(Frame(0, Pose(x), restarted=restarted))
    assert localizer.odometry == pytest.approx((0.3, 0, 0))


def test_a_pose_picks_the_cell_and_heading(floors):
    localizer = TableLocalizer(floors)
    pose = floors.poses[floors.states.index("floor_8/lab/2") + 1]
    localizer.reset(pose, floor="floor_8")
    leader = localizer.hypotheses()[0]
    assert (leader.place, leader.pose) == ("floor_8/lab", pytest.approx(pose))
    localizer.reset()
    assert localizer.place_belief()["floor_8"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        ("update", {"odometry": (1.0, 2.0)}, "three numbers"),
        ("reset", {"pose": ("a", 0, 0)}, "three numbers"),
        ("reset", {"pose": (0, 0, 0), "covariance": np.eye(6)}, "3 x 3"),
        ("reset", {"pose": (0, 0, 0), "trust": 90}, "probability"),
    ],
)
def test_a_call_that_makes_no_sense_leaves_the_belief_alone(call, arguments, cause, corridors):
    localizer = TableLocalizer(corridors)
    with pytest.raises(HpomdpError, match=cause):
        getattr(localizer, call)(**arguments)
    assert localizer.belief == pytest.approx(corridors.start.dense())


def test_in_a_model_without_actions_each_vector_is_a_step():
    sensor = Gaussian(np.array([[0.0, 0.0], [2.0, 2.0]]), np.ones((2, 2)))
    model = Model.flat([[0.9, 0.1], [0.2, 0.8]], sensor)
    vectors, localizer = np.array([[0.1, 0.5], [1.5, np.nan], [2.0, 1.0]]), TableLocalizer(model)
    for vector in vectors:
        estimate = localizer.update(readings={"observation": vector})
    assert localizer.belief == pytest.approx(model.filter(vectors).leaves[-1])
    assert estimate.covariance[0, 0] > 1e4  # its states have no positions


def test_a_lift_is_named_on_a_topic_while_moves_come_from_odometry(floors):
    localizer = TableLocalizer(replace(floors, robot={"actions": {"source": "odometry"}}))
    x, y, _ = floors.poses[floors.states.index("floor_7/hall/2")]
    localizer.reset((x, y, math.pi), floor="floor_7")
    localizer.update((0.0, 0.0, 0.0))
    localizer.update((1.0, 0.0, 0.0), readings={"sign": "lift"})
    assert localizer.update(action="lift_up").floor == "floor_8"
    assert "~/action" in [source.topic for source in Wiring().suited_to(localizer).inputs()]


@pytest.mark.parametrize(
    ("source", "lidar", "stamped"),
    [
        ("odometry", Lidar(), False),
        ("odometry", Lidar(field_of_view=4.0), False),
        ("cmd_vel", Lidar(), False),
        ("cmd_vel", Lidar(), True),
    ],
    ids=["odometry", "blind behind", "Twist", "TwistStamped"],
)
def test_a_simulated_robot_is_found_by_the_walls_it_sees(source, lidar, stamped, tmp_path):
    robot, records = Simulator(HALL_PLAN.draw(), (0.6, 0.6, 0.0), lidar=lidar), []
    for velocity in [(0.5, 0.0)] * 60 + [(0.0, math.pi / 4)] * 20 + [(0.5, 0.0)] * 44:
        frame = bags.as_frame(robot.frame())
        records += bags.recording([frame], odometry_on=["tf"] if source == "odometry" else [])
        twist = bags.twist(*velocity, frame.nanoseconds if stamped else None)
        records.append(("/cmd_vel", frame.nanoseconds, twist))
        robot.step(*velocity)
    (tmp_path / "hall.yaml").write_text(HALL.replace("SOURCE", source))
    localizer = open_localizer(tmp_path / "hall.yaml")
    bag = bags.write_recording(tmp_path / "bag", records)
    *_, last = map(localizer.advance, read_frames(bag, Wiring().suited_to(localizer)))
    start = Pose(*localizer.model.poses[0])
    assert last.place == "wing"
    assert start.to(last.pose) == pytest.approx(Pose(0.6, 0.6).to(robot.pose), abs=0.2)


def test_a_ring_gives_a_vector_of_ranges(tmp_path):
    means = np.array([[5.5, 0.55, 0.55, 0.55], [0.55, 0.55, 5.5, 0.55]])
    model = Model.flat(np.eye(2), Gaussian(means, np.ones((2, 4))), states=["west", "east"])
    replace(model, robot={"sensors": {"observation": {"sectors": 4}}}).save(tmp_path / "model")
    robot = Simulator(HALL_PLAN.draw(), (5.6, 0.6, 0.0))
    ring = tuple(robot.scan(Lidar(1, mount=Pose(yaw=n * math.pi / 2))) for n in range(4))
    bag = bags.write_bag(tmp_path / "bag", [Frame(n * SECOND // 10, None, ring) for n in range(3)])
    localizer = open_localizer(tmp_path / "model")
    *_, last = map(localizer.advance, read_frames(bag, Wiring().suited_to(localizer)))
    assert (last.place, last.localized) == ("east", True)


def test_symbols_may_be_words():
    sensor = Categorical(("Wall", "opening"), np.eye(2))
    robot = {"sensors": {"observation": {"walls_within": 1.0, "sides": ["left"]}}}
    localizer = TableLocalizer(replace(Model.flat(np.eye(2), sensor), robot=robot))
    assert localizer.update(scan=Simulator(HALL_PLAN.draw(), (3.6, 0.6, 0.0)).scan()).place == "1"


@pytest.mark.parametrize(
    ("robot", "cause"),
    [
        ({"actions": {"moves": {"rigt": {"x": 1}}}}, "did you mean 'right'"),
        ({"sensors": {"symbols": {"topic": "a"}}}, "did you mean 'symbol'"),
        ({"sensors": {"symbol": {"sectors": 4}}}, "Gaussian sensor of 4 channels"),
        ({"sensors": {"symbol": {"walls_within": 1}}}, "each symbol must say"),
    ],
)
def test_a_mapping_that_does_not_fit_the_model_is_refused(corridors, robot, cause):
    with pytest.raises(HpomdpError, match=cause):
        TableLocalizer(replace(corridors, robot=robot))

"""Bad bags, bad outputs and interruptions."""

from dataclasses import replace

import pytest
from support.bags import as_frame, write_bag
from support.learning import (
    OFFICE_MAP,
    assert_same_model,
    office_with_moved_wall,
    robot_in,
    short_bag,
)
from support.worlds import identical_floors

from hpomdp_localizer import HpomdpError
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.maps.history import SOLID
from hpomdp_localizer.sim.example import FIRST_FLOOR
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Wheels
from hpomdp_localizer.training import calibration, dataset
from hpomdp_localizer.training.learn import learn
from hpomdp_localizer.training.workspace import workspace

ELSEWHERE = Plan((*enclosure(13, 7), *wall(0, 2.6, 9, 2.6, 3), Box(5, 4, 6.3, 5.5))).draw()


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return short_bag(tmp_path_factory.mktemp("bags") / "good")


@pytest.fixture(scope="module")
def plain(bag):
    """The model file of `bag` alone."""
    return learn([bag], OFFICE_MAP, bag.with_name("plain.npz")).out


@pytest.fixture(scope="module")
def foreign_bag(tmp_path_factory):
    robot = robot_in(ELSEWHERE, (1, 1, 0), wheels=Wheels(scale=0.8))
    return write_bag(tmp_path_factory.mktemp("bags") / "foreign", robot.go_to(2, 5))


def test_a_bag_from_another_building_teaches_nothing(bag, foreign_bag, plain, tmp_path):
    outcome = learn([bag, foreign_bag], OFFICE_MAP, tmp_path / "model.npz")
    assert_same_model(outcome.out, plain)
    assert outcome.remarks()[0].startswith(f"{foreign_bag}: the robot was found on 0%; the rest")


def test_the_part_of_a_bag_that_is_off_the_map_teaches_nothing(tmp_path):
    inside = list(robot_in(office_with_moved_wall(0)).go_to(22, 5))
    away = robot_in(ELSEWHERE, (1, 1, 0), wheels=Wheels(scale=0.8))
    away.time, away.odometry = inside[-1].time, inside[-1].odometry
    outcome = learn(
        [write_bag(tmp_path / "bag", [*inside, *away.go_to(11, 5)])], OFFICE_MAP, tmp_path / "m"
    )
    assert 0.5 < outcome.found(0)[0] < 0.7
    assert outcome.model.motion.scale == pytest.approx(1, abs=0.02)
    assert not (outcome.model.histories[0][:, 2] & 3 == SOLID).any()


def test_the_same_corridor_on_another_floor_teaches_nothing(bag, plain, tmp_path):
    upstairs = write_bag(tmp_path / "bag", robot_in(FIRST_FLOOR.draw()).go_to(24, 5))
    assert_same_model(learn([bag, upstairs], OFFICE_MAP, tmp_path / "model.npz").out, plain)


@pytest.mark.parametrize(("metres", "seed"), [(20, 15), (20, 36), (40, 15)])
def test_wandering_on_another_floor_teaches_nothing(metres, seed, tmp_path):
    drive = robot_in(FIRST_FLOOR.draw(), None, seed=seed).wander(metres)
    with pytest.raises(HpomdpError, match="never found"):
        learn([write_bag(tmp_path / "bag", drive)], OFFICE_MAP, tmp_path / "m")


def test_never_finding_the_robot_is_an_error_that_leaves_nothing(foreign_bag, tmp_path):
    with pytest.raises(HpomdpError, match="never found"):
        learn([foreign_bag], OFFICE_MAP, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_unreadable_bags_are_named_and_the_others_serve(bag, plain, tmp_path):
    (whole,) = bag.glob("*.mcap")
    cut = tmp_path / "cut.mcap"
    cut.write_bytes(whole.read_bytes()[:100])
    outcome = learn([cut, bag, tmp_path / "absent", bag], OFFICE_MAP, tmp_path / "model.npz")
    assert_same_model(outcome.out, plain)
    first, second = outcome.remarks()
    assert first.startswith(f"Left out {cut}") and "absent: no such bag" in second


def test_with_no_readable_bag_each_is_named(tmp_path):
    with pytest.raises(HpomdpError, match=r"one: no such bag.*two: no such bag"):
        learn([tmp_path / "one", tmp_path / "two"], OFFICE_MAP, tmp_path / "model.npz")


@pytest.mark.parametrize("storage", ["sqlite3", "ros1"])
def test_every_kind_of_bag_gives_the_same_model(storage, plain, tmp_path):
    robot = robot_in(office_with_moved_wall(0), wheels=Wheels(scale=1.1))
    frames = map(as_frame, robot.go_to(18, 5))
    other = write_bag(
        tmp_path / "drive.bag", frames, storage, namespace="/robot", odometry_on=["tf"]
    )
    assert_same_model(learn([other], OFFICE_MAP, tmp_path / "model.npz").out, plain)


class TestAModelThatIsWorse:
    @pytest.fixture(autouse=True)
    def ruinous_learning(self, monkeypatch):
        def ruinous(motion, sensor, _):
            return replace(motion, scale=0.6), sensor

        monkeypatch.setattr(calibration, "maximize", ruinous)

    def test_does_not_replace_an_existing_file(self, bag, tmp_path):
        (out := tmp_path / "model.npz").write_text("yesterday's")
        outcome = learn([bag], OFFICE_MAP, out)
        assert not outcome.improved and outcome.verdict().startswith("No improvement")
        assert out.read_text() == "yesterday's"

    def test_is_not_what_a_new_file_gets(self, bag, tmp_path):
        outcome = learn([bag], OFFICE_MAP, tmp_path / "model.npz")
        assert load_grid_model(outcome.out).motion == outcome.start.motion


@pytest.mark.parametrize("after", [0, 1])
def test_an_interrupted_run_resumes_to_the_same_model(after, bag, plain, tmp_path, monkeypatch):
    def interrupt(iteration, _):
        if iteration == after:
            raise KeyboardInterrupt

    (out := tmp_path / "model.npz").write_text("yesterday's")
    with pytest.raises(KeyboardInterrupt):
        learn([bag], OFFICE_MAP, out, on_score=interrupt)
    assert out.read_text() == "yesterday's"

    monkeypatch.delattr(dataset, "Bag")  # it is not read again
    scored = []
    learn([bag], OFFICE_MAP, out, on_score=lambda iteration, _: scored.append(iteration))
    assert scored[0] == after
    assert_same_model(out, plain)
    assert list(tmp_path.iterdir()) == [out]


def test_work_left_by_a_run_on_other_bags_is_not_used(bag, plain, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    out = tmp_path / "model.npz"
    with pytest.raises(KeyboardInterrupt):
        learn([short_bag(tmp_path / "other", seed=5)], OFFICE_MAP, out, on_score=interrupt)
    assert_same_model(learn([bag], OFFICE_MAP, out).out, plain)


def test_outputs_that_are_inputs_or_cannot_be_written_are_refused(bag, plain, tmp_path):
    for start, out, cause in (
        (plain, plain, "it is an input"),
        (OFFICE_MAP, OFFICE_MAP.with_suffix(".png"), "it is an input"),
        (OFFICE_MAP, next(bag.glob("*.mcap")), "it is an input"),
        (OFFICE_MAP, tmp_path, "it is a folder"),
        (OFFICE_MAP, tmp_path / "map.yaml", "must end in .npz"),
        (OFFICE_MAP, tmp_path / "no" / "model.npz", "no such folder"),
    ):
        with pytest.raises(HpomdpError, match=cause):
            learn([bag], start, out)


def test_a_folder_in_the_way_and_a_second_run_are_refused(bag, tmp_path):
    (tmp_path / "a.unfinished" / "notes").mkdir(parents=True)
    with pytest.raises(HpomdpError, match="in the way"):
        learn([bag], OFFICE_MAP, tmp_path / "a")
    assert (tmp_path / "a.unfinished" / "notes").exists()
    with workspace(tmp_path / "b"), pytest.raises(HpomdpError, match="another run"):
        learn([bag], OFFICE_MAP, tmp_path / "b")


def test_an_initial_pose_settles_which_of_two_identical_floors_is_learned(tmp_path):
    identical_floors().save(tmp_path / "start.npz")
    robot = robot_in(identical_floors().building, (3, 1, 0))
    bag = write_bag(
        tmp_path / "bag", [*robot.go_to(4.4, 1.5), *robot.go_to(2.6, 2.4), *robot.go_to(4, 0.6)]
    )
    outcome = learn(
        [bag], tmp_path / "start.npz", tmp_path / "m", initial_pose=(3, 1, 0), floor="first"
    )
    assert outcome.found(0)[0] == 1 and (outcome.path[:, 0] == 1).all() and not outcome.remarks()


def test_a_bag_with_no_odometry_teaches_the_map_and_says_so(tmp_path, caplog):
    frames = [
        as_frame(s, odometry=None) for s in robot_in(office_with_moved_wall(0.4)).go_to(18, 5)
    ]
    outcome = learn([write_bag(tmp_path / "bag", frames)], OFFICE_MAP, tmp_path / "m")
    assert len(outcome.model.histories[0]) > 100 and outcome.model.motion == outcome.start.motion
    assert "scans alone" in caplog.text

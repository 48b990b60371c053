from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from click.testing import CliRunner
from support.bags import write_bag
from support.known_structures import FOUR, cycle, is_cycle

from hpomdp_localizer import Model, load_model
from hpomdp_localizer.cli.main import main
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.opening import open_localizer
from hpomdp_localizer.robot.written.localizer import TableLocalizer
from hpomdp_localizer.sim.example import example_building
from hpomdp_localizer.sim.simulator import Simulator
from hpomdp_localizer.training.discovery import discover_from_frames


def discover(*arguments):
    return CliRunner().invoke(main, ["discover", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    np.savetxt(tmp_path / "levels.csv", cycle(FOUR, 1500, 0), header="level", comments="")
    return tmp_path / "levels.csv"


@pytest.fixture(scope="module")
def drive():
    return list(Simulator(example_building(), seed=0, period=0.4).wander(60))


def test_a_table_becomes_a_model_and_a_picture(table, tmp_path):
    result = discover(table, "--test", table, "--out", tmp_path / "model.npz")
    assert "4 states" in result.output
    assert "Held out: 1500 steps" in result.output
    assert is_cycle(load_model(tmp_path / "model.npz"), FOUR)
    assert (tmp_path / "model_states.png").read_bytes().startswith(b"\x89PNG")


def test_numbers_are_read_as_symbols_if_asked(tmp_path):
    (tmp_path / "codes.tsv").write_text("1\n2\n3\n" * 50)
    discover(tmp_path / "codes.tsv", "--emission", "categorical", "--out", tmp_path / "m.npz")
    assert len(set(load_model(tmp_path / "m.npz").most_likely_path([1, 2, 3]).states)) == 3


def test_a_table_splits_a_model_whose_sensor_has_another_name(table, tmp_path):
    sensors = {"height": Gaussian([[2.0], [8.0], [14.0]], np.ones((3, 1)))}
    Model.flat(np.full((3, 3), 1 / 3), sensors).save(tmp_path / "given.npz")
    discover(
        table, "--initial", tmp_path / "given.npz", "--no-picture", "--out", tmp_path / "m.npz"
    )
    assert sorted(load_model(tmp_path / "m.npz").states) == ["0", "1", "1.2", "2"]


def test_labelled_sequences_give_a_model_a_class_within_the_folder(tmp_path):
    readings = np.vstack([cycle(means, 100, 0) for means in [(0, 5), (20, 25)] * 2])
    arrays = {"lengths": [100] * 4, "labels": ["low", "../high"] * 2, "is_train": [1, 1, 0, 0]}
    np.savez(tmp_path / "data.npz", X=readings, **arrays)
    result = discover(tmp_path / "data.npz", "--by-label", "--out", tmp_path / "classes")
    assert "2 of 2 right" in result.output
    assert sorted(path.name for path in (tmp_path / "classes").iterdir()) == [
        "..%2Fhigh.npz",
        "classifier.yaml",
        "low.npz",
    ]


def test_a_bag_becomes_places_in_which_the_localiser_follows_the_robot(drive, tmp_path):
    write_bag(tmp_path / "bag", drive)
    assert discover(tmp_path / "bag", "--out", tmp_path / "model.npz").exit_code == 0
    localizer = open_localizer(tmp_path / "model.npz")
    estimates = [localizer.update(frame.odometry, frame.scan) for frame in drive]
    errors = [
        np.hypot(*np.subtract(e.pose, f.odometry)[:2])
        for e, f in zip(estimates, drive, strict=True)
    ]
    assert np.median(errors) < 1.0
    assert len({estimate.place for estimate in estimates}) > 2
    assert not any(estimate.localized for estimate in estimates)

    again = tmp_path / "bag", "--initial", tmp_path / "model.npz", "--no-picture"
    assert discover(*again, "--out", tmp_path / "split.npz").exit_code == 0
    assert set(load_model(tmp_path / "split.npz").states) >= set(localizer.model.states)


def test_a_discovered_model_is_not_sure_of_ground_that_it_does_not_know(drive):
    def followed(frames):
        localizer = TableLocalizer(model)
        return [localizer.update(frame.odometry, frame.scan) for frame in frames]

    model = discover_from_frames([[Frame(0, s.odometry, (s.scan,)) for s in drive]]).model
    other = list(Simulator(example_building(), seed=5, period=0.4).wander(150))
    visited = np.array([snapshot.pose[:2] for snapshot in drive])
    is_new = [np.hypot(*(visited - snapshot.pose[:2]).T).min() > 2 for snapshot in other]
    new, known = list(compress(followed(other), is_new)), followed(drive)
    assert np.mean([estimate.confidence >= 0.95 for estimate in new]) < 0.02
    assert np.mean([estimate.place == "elsewhere" for estimate in new]) > 0.5
    assert np.mean([estimate.place == "elsewhere" for estimate in known]) < 0.1
    assert all(e.covariance[0, 0] > 1e4 for e in new if e.place == "elsewhere")


def test_a_move_that_the_drive_never_made_leads_where_the_poses_predict(drive):
    model = discover_from_frames([[Frame(0, s.odometry, (s.scan,)) for s in drive[:150]]]).model
    known = np.isfinite(model.poses[:, 0])
    x, y, yaw = model.poses[known].T
    ahead = (x - x[:, None]) * np.cos(yaw[:, None]) + (y - y[:, None]) * np.sin(yaw[:, None])
    moves = dict(zip(model.actions, replace(model, carried_off=0).flattened(), strict=True))
    forward, backward = (moves[a].toarray()[known][:, known] for a in ("forward", "backward"))
    assert (backward * ahead).sum() < 0 < (forward * ahead).sum()


def test_a_parked_robot_is_told_so(drive, tmp_path):
    write_bag(tmp_path / "bag", drive[:3])
    assert "discovery needs at least" in discover(tmp_path / "bag", "--out", tmp_path / "m").output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "levels.csv"], "it is an input"),
        (["missing.csv", "--out", "m.npz"], "missing.csv: No such file"),
        (["--out", "m.npz", "--states", "5000"], "from 1 to 1000"),
        (["--out", "m.npz", "--ignore", "levl"], "did you mean 'level'"),
        (["--out", "classes", "--by-label"], "one label for each sequence"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(table, monkeypatch, arguments, cause):
    monkeypatch.chdir(table.parent)
    result = discover(table, *arguments)
    assert result.exit_code == 1
    assert cause in result.output.splitlines()[-1]
    assert list(table.parent.iterdir()) == [table]

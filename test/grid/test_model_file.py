from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from support.worlds import identical_floors

from hpomdp_localizer import HpomdpError, Localizer
from hpomdp_localizer.files.archive import Archive, load_archive, save_archive
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.grid.sensors.fingerprint import Fingerprint
from hpomdp_localizer.grid.sensors.lidar import Calibration
from hpomdp_localizer.maps.history import NO_HISTORY
from hpomdp_localizer.maps.nav2 import write_map

# Saved by the first release. It must open in all later ones: never save it again.
FORMAT_1 = Path(__file__).with_name("format_1.npz")


def learned():
    """Two floors and a lift, with no parameter at its default."""
    wall = np.array([[40, column, 0b0101010101100110] for column in range(70, 90)])
    model = GridModel(identical_floors().building, (wall, NO_HISTORY))
    states, moments = len(model.hierarchy.paths), [[[4], [-200], [10_016]], [[2], [-140], [9808]]]
    wifi = Fingerprint(model.lattice, np.array([[0, 1, 1], [1, 2, 4]]), np.array(moments, float))
    return model.replace(
        motion=MotionModel(1.1, 0.03, 0.02, 0.03, 0.04, 0.05),
        range_noise=np.linspace(0.04, 0.09, states),
        clutter=np.linspace(0.2, 0.3, states),
        doorways=np.linspace(0.5, 1, len(model.doorways)),
        rides=(np.array([[0.3, 0.7], [0.2, 0.8]]),),
        calibrations={"laser": Calibration(Pose(0.1), Pose(0.12, 0, 0.05), 0.1, True)},
        fingerprints={"wifi": wifi},
    )


def test_every_parameter_survives_saving(tmp_path):
    model = learned()
    model.save(tmp_path / "model")
    loaded = load_grid_model(tmp_path / "model")
    assert vars(loaded).keys() <= vars(model).keys() and loaded.motion == model.motion
    for name in ("range_noise", "clutter", "passable", "rides", "histories", "lookup"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    assert loaded.calibrations == model.calibrations
    assert not np.array_equal(model.lookup.distances, identical_floors().lookup.distances)
    np.testing.assert_equal(
        *(m.fingerprints["wifi"].log_likelihoods([-51]) for m in (loaded, model))
    )


def test_a_file_of_format_1_opens():
    model = Localizer.from_map(FORMAT_1).model
    assert astuple(model.motion)[:6] == (1.1, 0.03, 0.02, 0.03, 0.04, 0.05)
    assert (model.range_noise[0], model.clutter[-1], model.passable.min()) == (0.04, 0.3, 0.5)
    assert model.rides[0].tolist() == [[0.3, 0.7], [0.2, 0.8]]
    assert model.revised_building().floors[0].map.occupied[40, 70:90].all()
    assert not model.building.floors[0].map.occupied[40, 70:90].any()
    wifi = model.fingerprints["wifi"]
    likeliest = wifi.log_likelihoods([-70])[wifi.zones].argmax()
    assert model.lattice.sites[likeliest, 0] == 1


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("range_noise", lambda values: values[:-1]),
        ("range_noise", lambda values: values * 0),
        ("clutter", lambda values: values * np.nan),
        ("doorways", lambda values: values + 1),
        ("rides/0", lambda values: values / 2),
        ("changes/0", lambda values: values * 50),
        ("changes/0", lambda values: values[:, :2]),
        ("fingerprints/0/patches", lambda values: -values),
        ("fingerprints/0/moments", lambda values: values[:, :2]),
        ("fingerprints/0/moments", lambda values: values[:, :, :0]),
    ],
)
def test_a_damaged_array_is_refused(name, damage, tmp_path):
    kind, header, arrays = load_archive(FORMAT_1)
    save_archive(tmp_path / "bad", Archive(kind, header, {**arrays, name: damage(arrays[name])}))
    with pytest.raises(HpomdpError, match="bad: the model file is damaged"):
        load_grid_model(tmp_path / "bad")


@pytest.mark.parametrize(
    "damage",
    [
        {"motion": {"scale": 0}},
        {"motion": {"wobble": 1}},
        {"motion": 3},
        {"fingerprints": [{}]},
        {"calibrations": {"laser": Calibration(delay=9)._asdict()}},
    ],
)
def test_a_damaged_header_is_refused(damage, tmp_path):
    kind, header, arrays = load_archive(FORMAT_1)
    save_archive(tmp_path / "bad", Archive(kind, header | damage, arrays))
    with pytest.raises(HpomdpError, match="bad: the model file is damaged"):
        load_grid_model(tmp_path / "bad")


def test_a_learned_floor_keeps_what_it_knows_in_a_building_file(tmp_path):
    model = learned()
    model.save(tmp_path / "robot.npz")
    write_map(tmp_path / "plain.yaml", model.building.floors[0].map)
    (tmp_path / "building.yaml").write_text(
        "floors: {cellar: plain.yaml, ground: {map: robot.npz, places: {dock: [1, 1]}}}\n"
        "lifts: {lift: {stops: {cellar: [1, 1], ground: dock}}}"
    )
    joined = load_grid_model(tmp_path / "building.yaml")
    assert (joined.motion, joined.calibrations) == (model.motion, model.calibrations)
    maps = [floor.map for floor in joined.revised_building().floors]
    assert [grid.occupied[40, 70:90].all() for grid in maps] == [False, True]
    was = model.hierarchy.index[model.place_near(0, Pose(1, 1))]
    assert joined.range_noise[joined.hierarchy.index["ground/dock"]] == model.range_noise[was]
    assert joined.fingerprints["wifi"].patches.tolist() == [[1, 1, 1]]
    assert joined.doorways.tolist() == [1.0, 0.5]

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.random_models import random_model
from support.written import shipped_model

from hpomdp_localizer import HpomdpError, load_model
from hpomdp_localizer.files.archive import load_archive, save_archive


@pytest.mark.parametrize(
    "model",
    [random_model(0, 4), random_model(1, 2, 3, 0.1), shipped_model("three_floors")],
    ids=repr,
)
def test_a_saved_model_is_the_same_and_shares_the_same(tmp_path, model):
    model = replace(model, robot={"actions": {"source": "odometry"}})
    model.save(tmp_path / "model")
    loaded, drive = load_model(tmp_path / "model"), model.sample(30, seed=0)
    assert loaded.log_likelihood(*drive[:2]) == model.log_likelihood(*drive[:2])
    assert len(loaded.root.walk()) == len(model.root.walk())
    for name in "n_parameters", "robot", "states", "levels", "actions", "headings":
        assert getattr(loaded, name) == getattr(model, name)
    assert np.array_equal(loaded.poses, model.poses, equal_nan=True)


def test_a_file_of_the_first_format_still_opens():
    model = load_model(Path(__file__).with_name("format_1.npz"))
    seen = {"sign": ["x", "z"], "field": [[0.0, 1.0], [1.0, 0.0]]}
    assert model.log_likelihood(seen, ["go"]) == pytest.approx(-9.15200505)


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: header.pop("parts"),
        lambda header, arrays: header.update(start=999),
        lambda header, arrays: arrays.update(i=arrays["i"] + 1000),
        lambda header, arrays: arrays.update(f=arrays["f"] * np.nan),
        lambda header, arrays: arrays.update(f=arrays["f"][:5]),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    path = tmp_path / "model.npz"
    random_model(0, 3).save(path)
    archive = load_archive(path)
    damage(archive.header, archive.arrays)
    save_archive(path, archive)
    with pytest.raises(HpomdpError, match=r"model\.npz: the model in it is damaged"):
        load_model(path)

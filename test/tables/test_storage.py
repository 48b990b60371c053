from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.random_models import random_model
from support.written import shipped_model

from hpomdp_localizer import HpomdpError, Model, discover, load_model
from hpomdp_localizer.files.archive import load_archive, save_archive
from hpomdp_localizer.model.gaussian import FORMS, Gaussian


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


def test_learning_goes_on_alike_after_loading(tmp_path):
    model = random_model(1, 3)
    drives = [model.sample(30, seed=seed) for seed in range(2)]
    learned = model.fit(drives[:1], prior=5, iterations=3).model
    learned.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.log_prior == pytest.approx(learned.log_prior)
    assert loaded.fit(drives[1:]).history == pytest.approx(learned.fit(drives[1:]).history)


def gaussian_model(form):
    matrix = np.array([[2.0, 0.5], [0.5, 1.0]])
    spread = {"diagonal": np.ones((2, 2)), "full": [matrix, 2 * matrix], "tied": matrix}[form]
    sensor = Gaussian(
        [[0, 0], [3, 1]], spread, form, fixed=np.array([1, 0], bool), names=("x", "y")
    )
    return Model.flat([[0.9, 0.1], [0.3, 0.7]], sensor, [1, 0], states=["no", "1e3"])


MODELS = {
    **{
        f"random {s}": lambda s=s: random_model(s, 1 + s % 4, 1 + s % 3, s % 2 / 9)
        for s in range(12)
    },
    **{form: lambda form=form: gaussian_model(form) for form in FORMS},
    "murphy": lambda: shipped_model("murphy_corridors"),
    "floors": lambda: shipped_model("three_floors"),
    "discovered": lambda: discover(list("abababcdcdcd" * 20), places=True),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_saved_as_yaml_explains_and_learns_the_same(tmp_path, name):
    model = MODELS[name]()
    drive = model.sample(60, seed=0)
    model = model.fit([drive], iterations=1).model
    model.save(tmp_path / "model.yaml")
    loaded = load_model(tmp_path / "model.yaml")
    before, after = (one.fit([drive], prior=1, iterations=3) for one in (model, loaded))
    assert after.history == pytest.approx(before.history, rel=1e-9)
    assert loaded.parameters == pytest.approx(model.parameters)
    assert (loaded.states, loaded.levels) == (model.states, model.levels)
    assert len(loaded.root.walk()) == len(model.root.walk())
    assert loaded.poses == pytest.approx(model.poses, nan_ok=True)


def test_a_model_that_yaml_cannot_hold_leaves_the_file_as_it_was(tmp_path):
    (tmp_path / "model.yaml").write_text("kept")
    with pytest.raises(HpomdpError, match=r"YAML cannot hold this model .*'any'"):
        Model.flat([np.eye(2)] * 2, actions=["any", "other"]).save(tmp_path / "model.yaml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]

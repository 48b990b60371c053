import csv
import io

import numpy as np
import pytest
from click.testing import CliRunner
from support.known_structures import offset_recordings
from support.random_models import random_model
from support.written import shipped_model

from hpomdp_localizer import Model, load_model
from hpomdp_localizer.cli.main import main
from hpomdp_localizer.model.categorical import Categorical


def hpomdp(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def column(text, heading):
    return [row[heading] for row in csv.DictReader(io.StringIO(text))]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("model", [random_model(1, 2, 2), shipped_model("three_floors")], ids=repr)
def test_a_sample_is_decoded_as_python_decodes_it(model):
    model.save("model.npz")
    hpomdp("sample", "model.npz", "--steps", 30, "--sequences", 2, "--seed", 0, "--out", "s.csv")
    output, rng = hpomdp("decode", "model.npz", "s.csv").output, np.random.default_rng(0)
    drives = [model.sample(30, seed=rng) for _ in range(2)]
    paths = [model.most_likely_path(drive) for drive in drives]
    assert column(output, "state") == [*paths[0].states, *paths[1].states]
    assert column(output, "step") == [*map(str, range(30))] * 2
    chances = model.smooth(drives[1]).leaves[range(30), paths[1].leaves]
    assert np.array(column(output, "probability")[30:], float) == pytest.approx(chances, abs=1e-6)


def test_symbols_that_look_like_formulas_or_numbers_come_back(tmp_path):
    sensor = Categorical(("-", "=1", "01", "1", "#"), np.eye(5))
    Model.flat(np.full((5, 5), 0.2), sensor).save("model.yaml")
    hpomdp("sample", "model.yaml", "--seed", 0, "--out", "s.csv")
    truth = column((tmp_path / "s.csv").read_text(), "true_state")
    assert column(hpomdp("decode", "model.yaml", "s.csv").output, "state") == truth


def test_columns_are_matched_to_a_discovered_model_by_name(tmp_path):
    rng = np.random.default_rng(0)
    readings = np.repeat([[0, 9], [9, 0]] * 4, 25, axis=0) + rng.normal(size=(200, 2))
    for name, order, header in ("a", 1, "x,y"), ("b", -1, "Y,X"), ("c", 1, "x,z"):
        np.savetxt(f"{name}.csv", readings[:, ::order], delimiter=",", header=header, comments="")
    hpomdp("discover", "a.csv", "--no-picture", "--out", "model.yaml")
    assert load_model("model.yaml").sensors["observation"].names == ("x", "y")
    same, swapped, other = (hpomdp("decode", "model.yaml", f"{name}.csv") for name in "abc")
    assert (
        column(same.output, "state")
        == column(swapped.output, "state")
        == [*("0" * 25 + "1" * 25) * 4]
    )
    assert other.exit_code == 1
    assert "the model reads the columns x, y, but the data have x, z" in other.output
    assert "it is an input" in hpomdp("decode", "model.yaml", "a.csv", "--out", "a.csv").output


def test_a_folder_of_models_classifies_with_the_features_that_it_chose(tmp_path):
    for seed, name in enumerate(["seen.csv", "new.csv"]):
        recordings, labels = offset_recordings(seed)
        pairs = enumerate(zip(recordings, labels, strict=True))
        rows = [f"{label},{n // 2},{x}\n" for n, (own, label) in pairs for x in own[:, 0]]
        (tmp_path / name).write_text("label,trial,x\n" + "".join(rows))
    assert "Features: centred" in hpomdp("discover", "seen.csv", "--by-label", "--out", "c").output
    output = hpomdp("decode", "c", "new.csv").output
    assert column(output, "class") == column(output, "label") == labels

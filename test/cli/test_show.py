import numpy as np
from click.testing import CliRunner
from PIL import Image

from hpomdp_localizer import Model
from hpomdp_localizer.cli.main import main
from hpomdp_localizer.files.shipped import shipped


def show(*arguments):
    return CliRunner().invoke(main, ["show", *map(str, arguments)])


def test_shared_sub_models_get_one_panel(tmp_path):
    result = show(shipped("three_floors.yaml"), "--out", tmp_path / "model.svg")
    assert "Levels: floor (3), corridor (9), cell (45)" in result.output
    picture = (tmp_path / "model.svg").read_text()
    assert picture.count("Within ") == 5
    assert "Within floor_7/hall, floor_8/hall, floor_9/hall" in picture


def test_a_large_saved_model_with_odd_names_is_drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Model.flat(np.full((2, 30, 30), 1 / 30), actions=[r"$\oops$", "_b"]).save("found.npz")
    assert "30 leaves" in show("found.npz").output
    assert np.asarray(Image.open("found_model.png")).std() > 0


def test_a_wrong_model_gets_one_line_and_no_picture(tmp_path):
    model = tmp_path / "model.yaml"
    model.write_text("states: [a]\nhorizontal: {a: {a: 0.5}}")
    result = show(model, "--out", tmp_path / "model.png")
    assert result.output == f"Error: {model}: horizontal.a: the probabilities sum to 0.5, not 1\n"
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [model])

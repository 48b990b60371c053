import csv

import numpy as np
from click.testing import CliRunner
from support.written import shipped_model

from hpomdp_localizer.cli.main import main
from hpomdp_localizer.files.shipped import shipped

MURPHY = shipped("murphy_corridors.yaml")


def sample(*arguments):
    return CliRunner().invoke(main, ["sample", *map(str, arguments)])


def test_the_rows_are_a_possible_drive_with_the_given_actions():
    result = sample(MURPHY, "--steps", 6, "--actions", "right, right,left", "--seed", 0)
    rows = list(csv.DictReader(result.output.splitlines()))
    actions = [row["action"] for row in rows]
    assert actions == ["right", "right", "left", "right", "right", ""]
    path = shipped_model("murphy_corridors").most_likely_path(
        [row["symbol"] for row in rows], actions[:-1]
    )
    assert path.states == [row["true_state"] for row in rows]


def test_vectors_get_a_column_a_channel_and_names_stay_text(tmp_path):
    model, out = tmp_path / "model.yaml", tmp_path / "out.tsv"
    model.write_text(
        "sensors: {v: {channels: 2, deviation: 0.01}}\nstates: {=cmd: {emits: [-5, 5]}}"
    )
    assert sample(model, "--steps", 2, "--sequences", 2, "--out", out).exit_code == 0
    header, *rows = csv.reader(out.read_text().splitlines(), delimiter="\t")
    assert header == ["sequence", "step", "true_state", "v_0", "v_1"]
    assert [row[:3] for row in rows] == [[n, step, "'=cmd"] for n in "01" for step in "01"]
    assert np.allclose([[float(value) for value in row[3:]] for row in rows], [-5, 5], atol=0.1)


def test_an_unknown_action_writes_nothing(tmp_path):
    result = sample(MURPHY, "--actions", "rigth", "--out", tmp_path / "out.csv")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "did you mean 'right'" in result.output


def test_the_model_is_not_overwritten(tmp_path):
    model = tmp_path / "model.yaml"
    model.write_text("states: [a]")
    assert "it is an input" in sample(model, "--out", model).output
    assert model.read_text() == "states: [a]"


def test_text_is_not_written_under_the_name_of_another_format(tmp_path):
    result = sample(MURPHY, "--out", tmp_path / "samples.npz")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert ".csv or .tsv" in result.output

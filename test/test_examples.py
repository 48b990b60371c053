import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_section_7_learns_every_move_from_100_steps(capsys):
    runpy.run_path(str(EXAMPLES / "murphy_section_7.py"), run_name="__main__")
    moves = [line.split()[-3:] for line in capsys.readouterr().out.splitlines() if "->" in line]
    true, guess, learned = np.array(moves, float).T
    assert len(moves) == 8
    assert learned == pytest.approx(true, abs=0.2)
    assert (true - guess).min() > 0.2


def test_a_shared_model_does_better_on_half_the_data():
    example = runpy.run_path(str(EXAMPLES / "sharing.py"))
    scores = example["held_out_scores"](np.random.default_rng(0), sizes=(8, 16))
    assert scores["the true model"][0] > scores["shared"][0] > scores["each floor by itself"][1]

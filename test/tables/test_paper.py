"""The shipped model against the tables in Murphy's section 4."""

from dataclasses import replace

import numpy as np
import pytest
from support.written import move, shipped_model

LEFT, RIGHT = 0, 1


@pytest.fixture(scope="module")
def model():
    return shipped_model("murphy_corridors")


def test_the_corridor_table_is_that_of_section_4_1(model):
    assert model.root.horizontal.dense()[RIGHT].tolist() == [[0.1, 0.9], [0, 1]]
    assert model.root.horizontal.dense()[LEFT].tolist() == [[1, 0], [0.9, 0.1]]


def test_the_exits_are_those_of_section_4_2(model):
    first, second = (part.exit.dense()[..., 1] for part in model.root.children.values())
    assert (first[RIGHT].tolist(), second[RIGHT].tolist()) == ([0, 0, 0.9], [0, 0.9])
    assert (first[LEFT].tolist(), second[LEFT].tolist()) == ([0.9, 0, 0], [0.9, 0])


def test_the_cell_tables_are_those_of_section_4_3_1(model):
    first, second = (part.horizontal.dense() for part in model.root.children.values())
    assert first[RIGHT].tolist() == [[0.1, 0.9, 0], [0, 0.1, 0.9], [0, 0, 1]]
    assert second[RIGHT].tolist() == [[0.1, 0.9], [0, 1]]
    assert first[LEFT].tolist() == [[1, 0, 0], [0.9, 0.1, 0], [0, 0.9, 0.1]]
    assert second[LEFT].tolist() == [[1, 0], [0.9, 0.1]]


def test_the_entries_are_those_of_section_4_3_2(model):
    assert [(d.action, d.source, d.target, *d.arrivals) for d in model.root.doors] == [
        ("right", "corridor_1/3", "corridor_1", "3"),
        ("right", "corridor_1/3", "corridor_2", "1"),
        ("right", "corridor_2/2", "corridor_2", "2"),
        ("left", "corridor_1/1", "corridor_1", "1"),
        ("left", "corridor_2/1", "corridor_1", "3"),
        ("left", "corridor_2/1", "corridor_2", "1"),
    ]


def test_the_sample_path_of_figure_4(model):
    steps = model.steps(["c", "c", "d"], actions=["left", "right"])
    assert np.exp(model.log_likelihood(steps) - model.log_likelihood(["c"])) == pytest.approx(0.081)
    assert model.most_likely_path(steps).states == ["corridor_1/3", "corridor_1/3", "corridor_2/1"]
    assert model.smooth(steps).finished["corridor"] == pytest.approx([0, 1])


def test_an_exit_is_learned_as_exits_over_visits_once_the_switch_is_fixed(model):
    def halve(table):
        return replace(table, probabilities=table.normalized(np.ones(len(table.rows))))

    guess = model.root.map_tables(halve)
    guess = replace(guess, horizontal=replace(model.root.horizontal, fixed=True))
    learned = replace(model, root=guess).fit([model.sample(20_000, seed=0)], tolerance=1e-7).model
    exits = learned.root.children["corridor_1"].exit.dense()[..., 1]
    assert exits[RIGHT] == pytest.approx([0, 0, 0.9], abs=0.03)
    assert move(learned, "corridor_1/3", "right", "corridor_2/1") == pytest.approx(0.81, abs=0.03)


def test_the_four_corridors_form_a_ring_of_ten_cells():
    ring = shipped_model("murphy_four_corridors")
    actions = ["right"] * 2 + ["up"] * 2 + ["left"] * 3 + ["down"] * 2 + ["right"]
    assert ring.log_likelihood("abcdefghija", actions) == pytest.approx(np.log(0.1 * 0.9**10))
    hops = np.diff(ring.poses[[*range(10), 0], :2], axis=0)
    assert np.hypot(*hops.T) == pytest.approx(1)

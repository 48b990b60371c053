import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from support.random_models import random_model
from support.written import shipped_model

from hpomdp_localizer import Model
from hpomdp_localizer.discovery.entropic import Entropic, prune
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.tables.submodel import SubModel
from hpomdp_localizer.tables.table import Table, exit_table


@pytest.mark.parametrize("total", [2, 10, 1000])
def test_the_estimate_is_the_mode_of_the_posterior(total):
    counts = total * np.random.default_rng(total).dirichlet(np.ones(4), 3)
    table = Table.uniform(3, 4)
    for row, estimate in zip(
        counts, table.dense(Entropic().maximize(table, counts.ravel())), strict=True
    ):
        best = minimize(lambda x, c=row: -(c + softmax(x)) @ log_softmax(x), np.log(row), tol=1e-10)
        assert estimate == pytest.approx(softmax(best.x), abs=1e-5)
        assert estimate.max() > row.max() / total


def test_a_row_with_no_counts_stays_as_it_was():
    table = Table.from_dense([[0.3, 0.7], [0.5, 0.5]])
    assert Entropic().maximize(table, np.array([0.0, 0, 4, 0])) == pytest.approx([0.3, 0.7, 1, 0])


def test_horizontal_and_vertical_arcs_that_the_data_do_not_use_are_pruned():
    def model(horizontal, entry, exits):
        tables = Table.from_dense([horizontal]), exit_table([exits]), Table.from_dense([entry])
        rooms = {
            name: SubModel(tuple("123"), *tables, emits={"symbol": first + np.arange(3)})
            for name, first in [("hall", 0), ("lab", 3)]
        }
        root = SubModel(
            tuple(rooms), Table.from_dense([[[0, 1], [1, 0]]], fixed=True), children=rooms
        )
        return Model(root, {"symbol": Categorical(tuple("abcdef"), np.eye(6))})

    onwards = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    symbols = model(onwards, [1, 0, 0], [0, 0, 0.5]).sample(500, seed=0).observations
    dense = model(np.full((3, 3), 1 / 3), [1 / 3] * 3, [0.3] * 3)
    hall = prune(dense, [dense.steps(symbols)]).root.children["hall"]
    assert np.array_equal(hall.horizontal.dense()[0] > 0, onwards > 0)
    assert hall.entry.columns.tolist() == [0]
    assert len(hall.exit.columns) == 4


@pytest.mark.parametrize("steps", [30, 500])
@pytest.mark.parametrize("name", ["murphy_four_corridors", "murphy_corridors", None])
def test_fresh_drives_stay_possible_after_pruning(name, steps):
    model = shipped_model(name) if name else random_model(0, 3)
    pruned = prune(model, [model.sample(steps, seed=0)])
    assert all(np.isfinite(pruned.log_likelihood(model.sample(99, seed=s))) for s in range(1, 21))

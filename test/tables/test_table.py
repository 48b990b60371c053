import numpy as np
import pytest

from hpomdp_localizer import HpomdpError, Model
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.tables.table import Table


def test_pruning_shares_out_what_is_dropped():
    table = Table.from_dense([[0.5, 0.3, 0.2], [0, 0, 1]]).with_prior(1)
    pruned = table.keeping(table.probabilities > 0.25)
    assert pruned.dense() == pytest.approx(np.array([[0.625, 0.375, 0], [0, 0, 1]]))
    assert (table.n_parameters, pruned.n_parameters) == (2, 1)
    assert pruned.log_prior < 0


@pytest.mark.parametrize("rows", [[[0.5, 0.4]], [[1.5, -0.5]], [[np.nan, 1]], [[0, 0], [0.5, 0.5]]])
def test_rows_that_are_no_distributions_are_refused(rows):
    with pytest.raises(HpomdpError, match="row"):
        Table.from_dense(rows)


def test_a_state_with_no_density_is_named():
    with pytest.raises(HpomdpError, match="'1' has no density for sensor 'observation'"):
        Model.flat(np.eye(2), Categorical(("a",), [[1.0]])).log_likelihood("a")

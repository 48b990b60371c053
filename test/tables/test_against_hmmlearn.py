import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from support.random_models import random_table

from hpomdp_localizer import Model
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import Gaussian

FORMS = {"diagonal": "diag", "full": "full", "tied": "tied"}


def twins(form, states, filled):
    """The same random HMM here and in hmmlearn, which is set to do one plain EM step."""
    rng = np.random.default_rng(0)
    transitions = random_table(rng, states, states, filled=filled).dense()
    transitions = 0.7 * transitions + 0.3 * np.roll(np.eye(states), 1, axis=1)
    if form == "symbols":
        emission = Categorical(tuple("0123"), rng.dirichlet(np.ones(4), states))
        peer = CategoricalHMM(states, n_iter=1, init_params="")
        peer.emissionprob_ = emission.probabilities
    else:
        roots = rng.normal(size=(states, 3, 3))
        matrices = roots @ roots.swapaxes(1, 2) + np.eye(3)
        spread = {"diagonal": matrices.diagonal(0, 1, 2), "full": matrices, "tied": matrices[0]}[
            form
        ]
        emission = Gaussian(rng.normal(50, 2, (states, 3)), spread, form)
        peer = GaussianHMM(
            states, FORMS[form], covars_prior=0, covars_weight=0, n_iter=1, init_params=""
        )
        peer.means_, peer.covars_ = emission.means, spread
    peer.startprob_, peer.transmat_ = rng.dirichlet(np.ones(states)), transitions
    return Model.flat(transitions, emission, peer.startprob_), peer


@pytest.mark.parametrize("form", ["symbols", *FORMS])
@pytest.mark.parametrize(
    ("states", "filled"), [(3, 1.0), (30, 1.0), (30, 0.0)], ids=["unrolled", "matrices", "arcs"]
)
def test_a_flat_model_equals_hmmlearn(form, states, filled):
    model, peer = twins(form, states, filled)
    assert (model.structure.network.matrix_positions is None) == (filled == 0)
    lengths = [2400, 1, 250, *[3] * 20]
    readings = np.concatenate([model.sample(n, seed=s).observations for s, n in enumerate(lengths)])
    readings = readings.astype(int)[:, None] if form == "symbols" else readings
    steps = model.steps(readings, lengths=lengths)

    assert model.log_likelihood(steps) == pytest.approx(peer.score(readings, lengths), rel=1e-12)
    posteriors = peer.predict_proba(readings, lengths)
    assert np.abs(model.smooth(steps).leaves - posteriors).max() < 1e-9
    path, (log_probability, leaves) = model.most_likely_path(steps), peer.decode(readings, lengths)
    assert path.log_probability == pytest.approx(log_probability, rel=1e-12)
    assert np.mean(path.leaves == leaves) > (0.97 if form == "symbols" else 0.9999)  # symbols tie
    assert path.finished["state"].sum() == sum(lengths) - len(lengths)

    learned = model.fit(readings, lengths=lengths, prior=0, iterations=1).model
    peer.fit(readings, lengths)
    emission = learned.sensors["observation"]
    assert learned.start.dense() == pytest.approx(peer.startprob_, abs=1e-9)
    assert learned.root.horizontal.dense()[0] == pytest.approx(peer.transmat_, abs=1e-9)
    if form == "symbols":
        assert emission.probabilities == pytest.approx(peer.emissionprob_)
    else:
        assert emission.means == pytest.approx(peer.means_)
        assert emission.matrices == pytest.approx(peer.covars_)

import tracemalloc

import numpy as np
import pytest
from support import unrolled
from support.random_models import random_model
from support.written import shipped_model, written

from hpomdp_localizer import HpomdpError, Model
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables import kernels, operator


@pytest.fixture(scope="module")
def model():
    return shipped_model("murphy_corridors")


def test_impossible_evidence_has_no_likelihood_and_its_step_is_named(model):
    steps = model.steps("abeed", ["right"] * 4)
    assert model.log_likelihood(steps) == -np.inf
    for infer in model.filter, model.smooth, model.most_likely_path:
        with pytest.raises(HpomdpError, match="at step 2 is impossible"):
            infer(steps)


def test_a_live_filter_outlasts_impossible_evidence(model):
    running = Filter(model.operator, np.eye(5)[0])
    assert running.advance(model.step("right", "e")).log_evidence == -np.inf
    assert running.belief == pytest.approx([0.1, 0.9, 0, 0, 0])
    running.advance(model.step(None, {"symbol": "b"}))
    assert running.belief == pytest.approx([0, 1, 0, 0, 0])


def test_a_reading_far_from_every_reachable_state_keeps_its_exact_likelihood():
    model = Model.flat(np.eye(2), Gaussian([[0.0], [1000.0]], [[1.0], [1.0]]), start=[1, 0])
    assert model.log_likelihood([0, 1000]) == pytest.approx(-np.log(2 * np.pi) - 500_000)
    assert model.smooth([0, 1000]).leaves.tolist() == [[1, 0], [1, 0]]


@pytest.mark.parametrize(
    ("arguments", "evidence", "message"),
    [
        (("ab", ["rihgt"]), {}, "unknown action 'rihgt'; did you mean 'right'"),
        (("ax", ["right"]), {}, "sensor 'symbol': unknown symbol 'x'"),
        (("ab",), {}, "needs actions: left, right"),
        (("abc", ["right"]), {}, "3 steps need 2 actions, not 1"),
        (([],), {}, "one reading a step"),
        (({"symbl": "a"},), {}, "did you mean 'symbol'"),
        (("a",), {"within": {0: "coridor_1"}}, "did you mean 'corridor_1'"),
        (("a",), {"within": {3: "corridor_1"}}, "step 3"),
        (("ab", ["right"]), {"finished": {"floor": {0: True}}}, "unknown level 'floor'"),
        ((None,), {"likelihoods": [[np.nan] * 5]}, "finite"),
        (("abc", ["right"]), {"lengths": [2, 2]}, "add up to 3 steps"),
        (("abc", []), {"lengths": [2, 1]}, "3 steps need 1 actions"),
        ((np.array([1, 2]), ["right"]), {}, "unknown symbol '1'"),
        ((5,), {}, "a symbol for each step"),
        (("ab", "right"), {}, "a list of actions"),
        (("a",), {"within": ["corridor_1"]}, "mapping from steps"),
        (("a",), {"within": {"0": "corridor_1"}}, "step '0'"),
    ],
)
def test_a_wrong_sequence_is_explained(model, arguments, evidence, message):
    with pytest.raises(HpomdpError, match=message):
        model.log_likelihood(*arguments, **evidence)


PLAIN = "actions: [go, stop]\nsensors: {s: {symbols: [x, y], default: any}}\nstates: [a, b]"


@pytest.mark.parametrize(
    ("old", "new", "evidence", "difference"),
    [
        ("go, stop", "stop, go", {}, "actions"),
        ("x, y", "y, x", {}, "readings of sensor 's'"),
        ("{s:", "{t:", {}, "readings of sensor 's'"),
        ("[a, b]", "{a: {model: {states: [b]}}}", {"finished": {"cell": {0: False}}}, "levels"),
        ("a, b", "b, a", {"within": {0: "a"}}, "leaves"),
        ("a, b", "a, b, c", {"likelihoods": np.ones((2, 2))}, "leaves"),
    ],
)
def test_steps_that_mean_something_else_to_another_model_are_refused(
    tmp_path, old, new, evidence, difference
):
    steps = written(tmp_path, PLAIN).steps("xy", ["go"], **evidence)
    with pytest.raises(HpomdpError, match=f"other {difference}"):
        written(tmp_path, PLAIN.replace(old, new)).log_likelihood(steps[:])


def test_steps_serve_a_model_with_other_states_if_they_name_none(tmp_path):
    steps = written(tmp_path, PLAIN).steps("xy", ["go"])
    other = written(tmp_path, PLAIN.replace("a, b", "a, b, c"))
    assert other.log_likelihood(steps) == pytest.approx(np.log(0.25))
    with pytest.raises(HpomdpError, match="no more actions or evidence"):
        other.log_likelihood(steps, complete=True)


def test_inference_takes_a_sample_and_prediction_takes_its_result(model):
    drive = model.sample(9, seed=0)
    assert model.log_likelihood(drive) == model.log_likelihood(drive.observations, drive.actions)
    beliefs = model.filter(drive)
    expected = beliefs.leaves[-1] @ model.flattened()[0]
    assert model.predict(beliefs, ["left"]).leaves[0] == pytest.approx(expected)
    assert model.predict(beliefs, []).headings.shape == (0, 1)


def test_a_model_from_arrays_is_checked():
    with pytest.raises(HpomdpError, match="actions need different names"):
        Model.flat([np.eye(2)] * 2, actions=["go", "go"])
    with pytest.raises(HpomdpError, match="symmetric"):
        Gaussian([[0.0, 0.0]], [[1.0, 0.5], [0.0, 1.0]], "tied")


def test_samples_follow_the_enumerated_distribution():
    model = random_model(1, 3, carried_off=0.05)
    paths = unrolled.paths(model, [{}] * 3, ["go", "turn"])
    drive = model.sample(4001, ["go"] * 4000, seed=0)
    moves = np.zeros((model.n_states, model.n_states))
    np.add.at(moves, (drive.leaves[:-1], drive.leaves[1:]), 1)
    expected = moves.sum(axis=1, keepdims=True) * model.flattened()[0].toarray()
    assert (np.abs(moves - expected) < 5 * np.sqrt(expected) + 1).all()

    rng = np.random.default_rng(0)
    samples = [model.sample(3, ["go", "turn"], seed=rng) for _ in range(600)]
    for depth, level in enumerate(model.levels):
        chance = sum(path.probability for path in paths if path.depths[1] <= depth)
        share = np.mean([one.finished[level][1] for one in samples])
        assert share == pytest.approx(chance, abs=0.08)


def test_a_controller_sees_each_observation_and_chooses_the_next_action(model):
    drive = model.sample(30, controller=lambda seen: "left" if seen in "cde" else "right", seed=0)
    assert drive.actions == [
        "left" if seen in "cde" else "right" for seen in drive.observations[:-1]
    ]
    assert model.most_likely_path(*drive[:2]).states == drive.states


def test_a_seed_repeats_a_sample(model):
    first, again, other = (model.sample(50, seed=seed).states for seed in (1, 1, 2))
    assert first == again != other


def test_a_model_with_no_actions_predicts_a_number_of_steps():
    model = Model.flat([[0.5, 0.5], [0, 1]])
    assert model.predict([1, 0], 3).leaves[:, 0] == pytest.approx([0.5, 0.25, 0.125])


def test_keeping_the_upper_levels_gives_the_same_marginals():
    model = random_model(2, 4, headings=2)
    steps = model.steps(*model.sample(10, seed=0)[:2])
    whole, upper = model.smooth(steps), model.smooth(steps, down_to="floor")
    for level in "building", "floor":
        for path, probabilities in whole.level(level).items():
            assert upper.probability(path) == pytest.approx(probabilities)
    with pytest.raises(HpomdpError, match="down to 'floor'"):
        upper.level("corridor")


def test_a_long_drive_is_smoothed_without_holding_steps_times_leaves(tmp_path, monkeypatch):
    monkeypatch.setattr(operator, "_BLOCK_VALUES", 1)
    model = written(tmp_path, "corridors: {a: 500, b: 500}\njoins: [[a, b]]")
    steps = model.steps(None, ["right"] * 9_999, likelihoods=np.broadcast_to(1.0, (10_000, 1000)))
    model.smooth(steps[:2])
    tracemalloc.start()
    beliefs = model.smooth(steps, down_to="corridor")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert beliefs.probability("b")[[0, -1]] == pytest.approx([0.5, 1])
    assert peak < 8 * 10_000 * 1000 / 4


def test_a_step_costs_arcs_in_proportion_to_the_leaves(tmp_path):
    model = written(
        tmp_path, "actions: [left, right]\ncorridors: {a: 4000, b: 6000}\ncarried_off: 0.01"
    )
    assert len(model.structure.network.sources) < 2 * 4.1 * model.n_states


def test_like_floors_stay_even_until_a_difference_settles_it():
    model = shipped_model("three_floors")
    signs, east = ["lift", "none", "none", "none"], ["forward"] * 5
    walls = ["owww", "owow", "ooow", "owow", "owow", "owow"]
    plain = model.filter({"sign": [*signs, "none", "none"], "walls": walls}, east).level("floor")
    assert plain["floor_7"] == pytest.approx(plain["floor_8"])
    assert plain["floor_7"][-1] > 0.45
    poster = model.filter({"sign": [*signs, "poster", "none"], "walls": walls}, east)
    assert poster.probability("floor_9")[-1] > 0.8
    assert poster.headings[-1, 0] > 0.99


def test_a_policy_sees_the_filters_belief():
    model, shown = random_model(1, 2), []

    def policy(belief):
        shown.append(belief.leaves[0])
        return "go" if belief.probability("a")[0] > 0.5 else "turn"

    drive = model.sample(40, policy=policy, seed=0)
    assert set(drive.actions) == {"go", "turn"}
    assert np.array(shown) == pytest.approx(model.filter(drive).leaves[:-1])


def test_predicted_readings_are_those_of_the_samples():
    model, rng = random_model(1, 2), np.random.default_rng(0)
    predicted = model.predict(model.start.dense(), ["go"])
    ahead = [model.sample(2, ["go"], seed=rng).observations for _ in range(3000)]
    for symbol, chance in predicted.readings("sign").items():
        assert np.mean([s["sign"][1] == symbol for s in ahead]) == pytest.approx(
            chance[0], abs=0.03
        )
    fields, (mean, covariance) = [seen["field"][1] for seen in ahead], predicted.readings("field")
    assert np.mean(fields, axis=0) == pytest.approx(mean[0], abs=0.1)
    assert np.cov(np.transpose(fields)) == pytest.approx(covariance[0], abs=0.2)


@pytest.mark.parametrize(
    "values",
    [
        np.array([2, 0, 7, 2]),
        np.array([-1, 7, 0], np.int8),
        np.array([2.0, np.nan, 0.0]),
        np.array(["up", "7", "up"]),
        np.array(["up", None, 2], object),
    ],
    ids=str,
)
def test_an_array_of_symbols_means_what_its_list_does(values):
    sensor = Categorical(("7", "up", "0", "2", "-1"), np.full((1, 5), 0.2))
    assert sensor.encode(values).tolist() == sensor.encode(values.tolist()).tolist()


def test_the_kernels_exponential_is_exact_to_rounding():
    values = np.r_[0, -700, -700 * np.random.default_rng(0).random(10_000) ** 3]
    expected = np.exp(values)
    kernels.exponentiate(values)
    assert np.abs(values / expected - 1).max() < 1e-15

import numpy as np
import pytest
from support.known_structures import FOUR, TEN, cycle, is_cycle, offset_recordings

from hpomdp_localizer import HpomdpError, Model, discover, load_model
from hpomdp_localizer.discovery.classify import train_classifier
from hpomdp_localizer.discovery.preprocessing import prepare_sequences
from hpomdp_localizer.discovery.stacs import METHODS, Stacs
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import FORMS

both_methods = pytest.mark.parametrize("method", METHODS)


def two_channels(seed=0, steps=2000):
    return np.hstack(
        [cycle(FOUR, steps, seed), np.random.default_rng(seed + 99).normal(size=(steps, 1))]
    )


def states_of(readings, **options):
    return discover(readings, **options).most_likely_path(readings).leaves


@both_methods
def test_overlapping_states_are_told_apart_by_their_transitions(method):
    found = [is_cycle(discover([cycle(FOUR, 1000, s)], method=method), FOUR) for s in range(20)]
    assert sum(found) >= 19
    assert is_cycle(discover([cycle(TEN, 10_000, 0)], method=method), TEN)


@both_methods
def test_noise_is_one_state(method):
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=(1000, seed + 1))
        assert discover([noise], method=method).n_states == 1


@pytest.mark.parametrize("deviation", [0.3, 0.5, 1, 2])
def test_rounded_noise_is_one_state(deviation):
    for seed in range(4):
        noise = np.random.default_rng(seed).normal(seed / 6, deviation, (2000, 1 + seed % 2))
        rounded = 0.1 * noise.round()
        rounded[5] = rounded.mean()  # as a gap is often filled
        assert discover(rounded).n_states == 1


def test_levels_one_step_apart_are_still_two_states():
    assert discover(np.tile(np.repeat([3.0, 4.0], 25), 8)).n_states == 2


@both_methods
@pytest.mark.parametrize("states", [1, 3, 25])
def test_a_given_size_is_met(method, states):
    assert discover(cycle(FOUR, 300, 0), method=method, states=states).n_states == states


@both_methods
@pytest.mark.parametrize("form", FORMS)
def test_every_covariance_form_finds_the_states_in_many_sequences(method, form):
    sequences = np.split(two_channels(steps=3000) @ [[1, 0.5], [0, 1]], 6)
    model = discover(sequences, method=method, emission=form)
    assert (model.n_states, model.sensors["observation"].form) == (4, form)


@both_methods
def test_symbols_are_split_by_what_they_follow(method):
    symbols = list("abcb" * 100)
    model = discover(symbols, method=method)
    assert model.n_states == 4
    assert model.log_likelihood(symbols) > -10
    assert discover([0, 1, 2, 1] * 100, emission="categorical").n_states == 4


@both_methods
def test_transitions_depend_on_the_action(method):
    ring = np.roll(np.eye(3), 1, axis=1)
    truth = Model.flat([ring, ring.T], Categorical(tuple("abc"), np.eye(3)), actions=["on", "back"])
    sample = truth.sample(500, seed=0)
    model = discover(sample.observations, sample.actions, method=method)
    assert model.n_states == 3
    assert np.exp(model.log_likelihood(["a", "b"], ["on"]) - model.log_likelihood(["a"])) > 0.98
    assert np.exp(model.log_likelihood(["a", "b"], ["back"]) - model.log_likelihood(["a"])) < 0.01


@both_methods
def test_a_needless_state_is_merged_away(method):
    readings = cycle((0, 10), 1000, 0)
    path = np.where(readings[:, 0] > 5, 2, np.arange(1000) // 500)
    search = Stacs(prepare_sequences(readings), method == "stacs", None, np.random.default_rng(0))
    first, *_, last = search.stages(path)
    assert (first.model.n_states, last.model.n_states) == (3, 2)


@both_methods
@pytest.mark.parametrize("form", FORMS)
def test_rescaling_a_channel_changes_no_state(method, form):
    readings, options = two_channels(), {"method": method, "emission": form}
    rescaled = readings * [1e-6, -1e7] + [1, 0]
    assert np.array_equal(states_of(rescaled, **options), states_of(readings, **options))


@pytest.mark.parametrize("form", FORMS)
def test_constant_and_duplicated_channels_add_no_state(form):
    readings = two_channels()
    padded = np.column_stack(
        [readings, np.full(2000, 0.1), 3 * readings[:, 1], np.full(2000, np.nan)]
    )
    model = discover(padded, emission=form)
    assert model.n_states == 4
    assert np.isfinite(model.log_likelihood(padded))


@both_methods
@pytest.mark.parametrize("form", ["diagonal", "full"])
def test_gaps_are_bridged(method, form):
    readings = two_channels(steps=3000)
    readings[np.random.default_rng(0).random(readings.shape) < 0.1] = np.nan
    assert discover(readings, method=method, emission=form).n_states == 4


@both_methods
@pytest.mark.parametrize(
    "sequences",
    [[[1.0]], [[1.0], [2.0], [9.0]], [np.zeros((50, 3))], [np.repeat([0.0, 5.0], 40)], [["a"]]],
    ids=["one step", "one step each", "constant", "no variance in a state", "one symbol"],
)
@pytest.mark.parametrize("options", [{}, {"emission": "full", "places": True, "prune": True}])
def test_degenerate_data_give_a_sound_model(method, sequences, options):
    model = discover(sequences, method=method, **options)
    assert np.isfinite(model.log_likelihood(sequences[0]))
    assert np.isfinite(model.log_likelihood(model.sample(20, seed=0).observations))


def test_one_wild_reading_does_not_hide_the_states():
    readings = two_channels()
    readings[500] = -9999
    assert discover(readings).n_states == 5


def test_a_lower_floor_separates_states_that_are_close_for_their_channel():
    readings = cycle((0, 1000, 1006), 3000, 0)
    assert is_cycle(discover(readings, variance_floor=1e-7), (0, 1000, 1006))


def test_masked_readings_are_gaps():
    readings = cycle(FOUR, 1000, 0)
    readings[::20] = -999
    masked = np.ma.masked_equal(readings, -999)
    gaps = masked.filled(np.nan)
    assert discover(masked).log_likelihood(masked) == discover(gaps).log_likelihood(gaps)


def test_a_whole_number_is_one_symbol_as_an_integer_and_as_a_float():
    integers, floats = np.tile([0, 1, 2], 30), np.tile([0, 1, 2, 0, np.nan, 2], 15)
    model = discover([integers, floats], emission="categorical")
    assert model.sensors["observation"].symbols == ("0", "1", "2")
    assert model.log_likelihood(integers.astype(float)) == model.log_likelihood(integers)


@pytest.mark.parametrize("codes", [[1, 2, 3], [-1.0, 1.0], range(12)])
def test_actions_given_as_numbers_mean_the_same_to_the_result(codes):
    actions = np.random.default_rng(0).choice(codes, 300)
    symbols = ["low", *np.where(actions > np.mean(codes), "high", "low")]
    model = discover(symbols, actions, states=2)
    assert model.log_likelihood(symbols, actions) > -10


def test_a_move_that_the_data_lack_stays_possible():
    assert np.isfinite(discover(list("abc" * 50)).log_likelihood(list("cba")))


def test_the_result_is_repeatable_and_survives_saving(tmp_path):
    readings = two_channels()
    discover(readings, states=9).save(tmp_path / "model.npz")
    again = discover(readings, states=9).log_likelihood(readings)
    assert load_model(tmp_path / "model.npz").log_likelihood(readings) == pytest.approx(again)


def test_a_sample_of_the_result_has_the_same_structure():
    sample = discover(cycle(FOUR, 3000, 0)).sample(3000, seed=0)
    assert is_cycle(discover(sample.observations), FOUR)


@pytest.mark.parametrize(
    ("sequences", "options", "cause"),
    [
        ([], {}, "no sequence"),
        (3, {}, "list of sequences"),
        ("runs.csv", {}, "`hpomdp discover` reads files"),
        (np.ones((50, 2)).tolist(), {}, "50 rows of 2 are ambiguous"),
        (list(np.ones((50, 1))), {}, "50 rows of 1 are ambiguous"),
        ([[1.0, 2.0]], {"actions": 4}, "a list of actions for each"),
        ([[1.0, 2.0]], {"actions": [None]}, "between each two"),
        ([[1.0, 2.0]], {"actions": [[np.nan]]}, "between each two"),
        ([[1.0, 2.0]], {"initial": "model.npz"}, "`load_model`"),
        ([[1.0, 2.0]], {"seed": -1}, "the seed"),
        ([np.ones((0, 2))], {}, "sequence 0 is empty"),
        ([np.ones((5, 2)), np.ones((5, 3))], {}, "sequence 1: each reading must be 2"),
        ([[1.0, np.inf]], {}, "infinite"),
        ([[*range(200), 1e12]], {}, "1e.12 dwarfs the others"),
        ([np.full((5, 2), np.nan)], {}, "only gaps"),
        ([[1.0, 2.0]], {"states": 3}, "3 states need as many steps"),
        ([[1.0, 2.0]], {"states": 0}, "whole number"),
        ([[1.0, 2.0]], {"method": "vstacs"}, "did you mean 'v-stacs'"),
        ([[1.0, 2.0]], {"actions": [["a", "b"]]}, "between each two"),
        ([[1.0, 2.0]], {"variance_floor": 0}, "variance floor"),
        ([np.arange(2000)], {"emission": "categorical"}, "2000 different symbols"),
    ],
)
def test_bad_input_names_its_cause(sequences, options, cause):
    with pytest.raises(HpomdpError, match=cause):
        discover(sequences, **options)


def test_classes_that_differ_only_in_their_order_are_told_apart():
    orders = {"up": (0, 5, 10), "down": (10, 5, 0)}
    labels = [*orders] * 3
    classifier = train_classifier([cycle(orders[x], 300, s) for s, x in enumerate(labels)], labels)
    assert [classifier.classify(cycle(orders[x], 150, 9)) for x in orders] == [*orders]


def test_a_classifier_chooses_features_that_see_past_each_recordings_offset():
    new, labels = offset_recordings(1, 40)
    chosen, plain = (
        train_classifier(*offset_recordings(0), features=f) for f in (None, "readings")
    )
    assert [*map(chosen.classify, new)] == labels
    assert np.mean(np.array([*map(plain.classify, new)]) == labels) < 0.9


def test_a_class_can_score_a_symbol_that_only_another_has():
    classifier = train_classifier([list("abab"), list("cdcd")], ["first", "second"])
    assert classifier.classify(list("cdca")) == "second"


def test_japanese_vowels_are_classified(real_data):
    stored = dict(np.load(real_data / "sequences" / "japanese_vowels.npz"))
    sequences = np.array(np.split(stored["X"], stored["lengths"].cumsum()[:-1]), object)
    labels, seen = stored["labels"], stored["is_train"]
    classifier = train_classifier(list(sequences[seen]), labels[seen])
    assert np.mean([*map(classifier.classify, sequences[~seen])] == labels[~seen]) >= 0.98

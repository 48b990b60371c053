import pickle
from dataclasses import replace

import numpy as np
import pytest
from support.random_models import random_model
from support.written import shipped_model, written

from hpomdp_localizer import HpomdpError, Model
from hpomdp_localizer.inference.em import iterate
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.submodel import SubModel
from hpomdp_localizer.tables.table import Dirichlet, Table, exit_table


def three_levels(rng):
    """Three floors of one plan, of three corridors of three cells, each cell with its own reading.

    No floor or corridor leads to itself, so that finish flags can be inferred.
    """

    def part(finish, loops, **contents):
        weights = rng.uniform(0.2, 1, (1, 3, 3)) * (1 - np.eye(3) * (not loops))
        horizontal = Table.from_dense(weights / weights.sum(axis=2, keepdims=True))
        exits = exit_table(finish * rng.uniform(0.3, 1, (1, 3)))
        entry = Table.from_dense(rng.dirichlet(np.full(3, 4), 1))
        return SubModel(tuple("abc"), horizontal, exits, entry, **contents)

    corridors, plan = [part(0.5, loops=True) for _ in range(3)], part(0.6, loops=False)
    densities = iter(np.arange(27).reshape(9, 3))
    floors = {
        floor: replace(
            plan,
            children={
                n: replace(c, emits={"x": next(densities)})
                for n, c in zip("abc", corridors, strict=True)
            },
        )
        for floor in "abc"
    }
    means = 3.0 * np.array(list(np.ndindex(3, 3, 3))) + rng.normal(0, 0.4, (27, 3))
    root = replace(part(0, loops=False, children=floors), entry=Table.uniform(1, 3))
    return Model(root, {"x": Gaussian(means, rng.uniform(0.7, 1.3, (27, 3)))})


def test_em_recovers_a_known_three_level_model():
    truth, guess = three_levels(np.random.default_rng(0)), three_levels(np.random.default_rng(1))
    learned = guess.fit([truth.sample(10_000, seed=seed) for seed in range(4)]).model

    def worst_error(model):
        pairs = zip(model.tables, truth.tables, strict=True)
        return max(np.abs(one.dense() - true.dense()).max() for one, true in pairs)

    assert worst_error(guess) > 0.3
    assert worst_error(learned) < 0.05
    assert learned.sensors["x"].means == pytest.approx(truth.sensors["x"].means, abs=0.2)


@pytest.mark.parametrize("weight", [0, 2])
@pytest.mark.parametrize("seed", range(6))
def test_the_objective_never_falls_and_the_structure_is_kept(seed, weight):
    model = random_model(seed, 1 + seed % 4, headings=1 + seed % 2, carried_off=0.01 * (seed % 3))
    samples = [random_model(seed, 2).sample(40, seed=number) for number in range(3)]
    sequences = [model.steps(*sample[:2]) for sample in samples]
    steps = list(iterate(model.with_prior(weight), sequences, iterations=12, tolerance=0))
    assert np.diff([step.objective for step in steps]).min() > -1e-9
    assert steps[-1].log_likelihood > steps[0].log_likelihood + 1
    for before, after in zip(model.tables, steps[-1].model.tables, strict=True):
        assert not after.dense()[before.dense() == 0].any()


def test_what_is_shared_is_learned_from_all_its_uses():
    model = shipped_model("three_floors")
    drive = model.sample(300, ["forward", "forward", "turn_left"] * 100, seed=0)
    steps = model.steps(*drive[:2], within={0: drive.states[0]})
    seventh, eighth, ninth = model.fit([steps], iterations=2).model.root.children.values()
    assert seventh is eighth
    assert ninth.children["hall"].horizontal is seventh.children["hall"].horizontal
    assert not np.intersect1d(
        *(one.children["hall"].emits["walls"] for one in (seventh, ninth))
    ).size


def test_by_default_what_was_never_seen_stays_possible_and_what_was_never_visited_stays_put():
    model = shipped_model("murphy_corridors")
    learned = model.fit([model.steps("abc", ["right", "right"])]).model
    assert np.isfinite(learned.log_likelihood("ccbba", ["left"] * 4))
    before, after = (one.root.children["corridor_2"].exit for one in (model, learned))
    assert after.dense() == pytest.approx(before.dense())
    by_likelihood = model.fit([model.steps("abc", ["right", "right"])], prior=0).model
    assert by_likelihood.log_likelihood("abc", ["right", "right"]) == pytest.approx(0)


def test_a_tables_own_prior_is_honoured():
    model = Model.flat([[0.5, 0.5], [0.5, 0.5]])
    table = replace(model.root.horizontal, prior=Dirichlet(np.array([1.0, 5.0, 1.0, 1.0])))
    model = replace(model, root=replace(model.root, horizontal=table))
    learned = model.fit([model.steps(None, likelihoods=[[1, 0]] * 5)]).model
    assert learned.root.horizontal.dense()[0, 0] == pytest.approx([0.5, 0.5])


def test_fixed_tables_are_left_alone():
    model = random_model(0, 3)
    frozen = replace(model, root=model.root.map_tables(lambda table: replace(table, fixed=True)))
    learned = frozen.fit([model.sample(50, seed=0)], iterations=2).model
    assert learned.tables and all(
        (after.probabilities == before.probabilities).all()
        for before, after in zip(frozen.tables, learned.tables, strict=True)
    )


def test_an_impossible_sequence_is_named():
    model = shipped_model("murphy_corridors")
    with pytest.raises(HpomdpError, match="sequence 1 is impossible"):
        model.fit([model.steps("ab", ["right"]), model.steps("ae", ["right"])])


def test_one_array_is_one_sequence_and_its_rows_as_a_list_are_refused():
    model = Model.flat(np.full((2, 2), 0.5), Gaussian([[0.0], [5.0]], np.ones((2, 1))))
    readings = np.repeat([[0.0], [5.0]], 25, axis=0)
    assert model.fit(readings).history == model.fit([readings]).history
    with pytest.raises(HpomdpError, match="50 sequences of one step each"):
        model.fit(readings.tolist())


def test_a_list_of_single_readings_is_one_sequence():
    sensors = Gaussian([[0.0], [5.0]], np.ones((2, 1))), Categorical(("wall", "door"), np.eye(2))
    for sensor, (low, high) in zip(sensors, [(0.0, 5.0), ("wall", "door")], strict=True):
        model, readings = Model.flat(np.full((2, 2), 0.5), sensor), [low] * 9 + [None] + [high] * 9
        assert model.fit(readings).history == model.fit([readings]).history


def test_another_process_would_count_the_same():
    model = random_model(3, 3)
    steps = model.steps(*model.sample(20, seed=0)[:2])
    counts, _ = model.expect(steps)
    expect, sent = pickle.loads(pickle.dumps((model.expect, steps)))
    assert (expect(sent)[0].parameters == counts.parameters).all()


RING = """
orientation: true
sensors: {walls: {percept: walls, accuracy: 0.99, fixed: true}}
corridors: {hall: 6, wing: {length: 3, direction: north}, annex: 2}
joins: [[hall/3, wing], [hall, annex]]
success: %s
"""


def test_success_is_one_parameter_of_all_moves_crossings_and_turns(tmp_path):
    truth, guess = (written(tmp_path, RING % success) for success in (0.7, 0.95))
    learned = guess.fit([truth.sample(3000, seed=0)]).model
    assert learned.parameters == {"success": pytest.approx(0.7, abs=0.03)}
    expected = written(tmp_path, RING % learned.parameters["success"])
    for moves, wanted in zip(learned.flattened(), expected.flattened(), strict=True):
        assert moves.toarray() == pytest.approx(wanted.toarray())


def test_a_tied_parameter_is_successes_over_attempts_with_one_prior():
    model = shipped_model("murphy_corridors")
    drives = [model.steps("aaabc", ["right"] * 4), model.steps("ed", ["left"])]
    assert model.fit(drives, prior=0).model.parameters["success"] == pytest.approx(3 / 5)
    assert model.fit(drives, prior=5).model.parameters["success"] == pytest.approx((3 + 4.5) / 10)


def test_a_copy_that_shares_no_transitions_has_a_success_of_its_own(tmp_path):
    text = "states: {a: {model: m}, b: {model: {like: m, share: %s}}}\n"
    text += "models: {m: {corridors: {c: 3}}}"
    assert [*written(tmp_path, text % "transitions").parameters] == ["success"]
    assert [*written(tmp_path, text % "[]").parameters] == ["success", "success.2"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("{a: p, b: 0.5}", "has only `1 - p`"), ("{a: q, b: 1 - q}", "unknown parameter 'q'")],
)
def test_a_row_that_misuses_a_parameter_is_refused(tmp_path, row, cause):
    with pytest.raises(HpomdpError, match=cause):
        written(tmp_path, f"parameters: {{p: 0.5}}\nstates: [a, b]\nhorizontal: {{a: {row}}}")

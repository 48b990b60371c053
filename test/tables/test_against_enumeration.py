import numpy as np
import pytest
from support import unrolled
from support.random_models import ACTIONS, random_model

from hpomdp_localizer.inference.em import expect_all
from hpomdp_localizer.tables import operator

CASES = [(seed, depth, 1, 0.0) for depth in (1, 2, 3, 4) for seed in range(5)]
CASES += [(5, 1, 3, 0.0), (6, 2, 2, 0.0), (7, 3, 2, 0.0), (8, 2, 1, 0.1), (9, 2, 2, 0.1)]


class Case:
    """A random model, a short sample of it with gaps, and every path that explains the sample."""

    def __init__(self, seed, depth, headings, carried_off):
        self.model = random_model(seed, depth, headings, carried_off)
        self.sample = self.model.sample(4 if self.model.n_states < 7 else 3, seed=seed)
        self.actions = self.sample.actions
        self.seen = {name: list(values) for name, values in self.sample.observations.items()}
        self.seen["sign"][1] = self.seen["field"][2] = None
        self.paths = self.paths_to(len(self.actions))

    def paths_to(self, last):
        steps = [{name: values[t] for name, values in self.seen.items()} for t in range(last + 1)]
        return unrolled.paths(self.model, steps, self.actions[:last])

    def assert_smoothed(self, paths, actions=None, **evidence):
        model, total = self.model, sum(path.probability for path in paths)
        steps = model.steps(self.seen, actions or self.actions, **evidence)
        if total == 0:
            assert model.log_likelihood(steps) == -np.inf
            return
        smoothed = model.smooth(steps)
        assert smoothed.log_likelihood == pytest.approx(np.log(total))
        assert smoothed.leaves == pytest.approx(unrolled.posteriors(model, paths))
        weights, depths = (
            [p.probability / total for p in paths],
            np.array([p.depths for p in paths]),
        )
        for depth, level in enumerate(("model", *model.levels), -1):
            assert smoothed.finished[level] == pytest.approx(weights @ (depths <= depth))
        expected = unrolled.counts(paths)
        for table, counts in model.table_counts(model.expect(steps)[0]).items():
            wanted = [expected[table, index] for index in np.ndindex(table.shape)]
            assert table.dense(counts).ravel() == pytest.approx(wanted)


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request):
    return Case(*request.param)


def test_the_filter_equals_enumeration(case):
    filtered = case.model.filter(case.seen, case.actions)
    for step, belief in enumerate(filtered.leaves):
        assert belief == pytest.approx(unrolled.posteriors(case.model, case.paths_to(step))[-1])


def test_the_smoother_its_finish_flags_and_the_counts_equal_enumeration(case):
    case.assert_smoothed(case.paths)


def test_blocks_of_one_step_give_the_same(case, monkeypatch):
    whole = case.model.most_likely_path(case.seen, case.actions)
    monkeypatch.setattr(operator, "_BLOCK_VALUES", 1)
    case.assert_smoothed(case.paths)
    assert case.model.most_likely_path(case.seen, case.actions).states == whole.states


def test_the_most_likely_path_equals_enumeration(case):
    best = max(case.paths, key=lambda path: path.probability)
    found = case.model.most_likely_path(case.seen, case.actions)
    assert found.log_probability == pytest.approx(np.log(best.probability))
    assert tuple(found.leaves) == best.leaves
    for depth, level in enumerate(("model", *case.model.levels), -1):
        assert found.finished[level].tolist() == [crossed <= depth for crossed in best.depths]


def test_every_level_has_its_marginals(case):
    smoothed = case.model.smooth(case.seen, case.actions)
    cells = [cell for cell, _ in unrolled.leaves(case.model)]
    for depth, level in enumerate(case.model.levels):
        for path, probabilities in smoothed.level(level).items():
            inside = ["/".join(cell[: depth + 1]) == path for cell in cells]
            assert probabilities == pytest.approx(smoothed.leaves[:, inside].sum(axis=1))


def test_emission_counts_equal_enumeration(case):
    model, wanted = case.model, np.zeros((4, 3))
    for symbol, posterior in zip(
        case.seen["sign"], unrolled.posteriors(model, case.paths), strict=True
    ):
        if symbol is not None:
            np.add.at(wanted[:, "xyz".index(symbol)], model.densities["sign"], posterior)
    counts, _ = model.expect(model.steps(case.seen, case.actions))
    assert counts.sensors["sign"] == pytest.approx(wanted)


@pytest.mark.parametrize("flag", [True, False])
def test_a_known_finish_flag_keeps_the_paths_that_agree(case, flag):
    paths = [path for path in case.paths if (path.depths[1] <= 0) == flag]
    case.assert_smoothed(paths, finished={case.model.levels[0]: {1: flag}})


def test_a_known_place_keeps_the_paths_that_agree(case):
    place = case.sample.states[1].partition("/")[0]
    inside = [state.partition("/")[0] == place for state in case.model.states]
    case.assert_smoothed([p for p in case.paths if inside[p.leaves[1]]], within={1: place})


def test_a_complete_sequence_ends_with_every_level_finishing(case):
    case.assert_smoothed(list(unrolled.ended(case.model, case.paths, [0, 1])), complete=True)
    by_turning = list(unrolled.ended(case.model, case.paths, [1]))
    case.assert_smoothed(by_turning, [*case.actions, "turn"], complete=True)


def test_prediction_and_the_flattened_matrices_equal_enumeration(case):
    model, belief = case.model, case.model.start.dense()
    wanted = unrolled.posteriors(model, unrolled.paths(model, [{}] * 3, ACTIONS))[1:]
    assert model.predict(belief, ACTIONS).leaves == pytest.approx(wanted)
    first, second = (matrix.toarray() for matrix in model.flattened())
    assert belief @ first @ second == pytest.approx(wanted[-1])


@pytest.mark.parametrize("block_values", [1, 2**23])
@pytest.mark.parametrize("complete", [False, True])
def test_sequences_end_to_end_equal_each_by_itself(case, monkeypatch, block_values, complete):
    monkeypatch.setattr(operator, "_BLOCK_VALUES", block_values)
    model, lengths = case.model, [7, 1, 12, 5]
    drives = [model.sample(length, seed=length) for length in lengths]
    seen = {s: np.concatenate([d.observations[s] for d in drives]) for s in model.sensors}
    actions = [action for drive in drives for action in drive.actions]
    together = model.steps(seen, actions, lengths=lengths, complete=complete)
    apart = [model.steps(drive, complete=complete) for drive in drives]
    scores = [model.log_likelihood(steps) for steps in apart]
    assert model.log_likelihoods(together) == pytest.approx(scores)
    if not np.isfinite(scores).all():
        return
    smoothed = np.vstack([model.smooth(steps).leaves for steps in apart])
    assert model.smooth(together).leaves == pytest.approx(smoothed)
    best = sum(model.most_likely_path(steps).log_probability for steps in apart)
    assert model.most_likely_path(together).log_probability == pytest.approx(best)
    (counts, _), (wanted, _) = model.expect(together), expect_all(model, apart)
    assert counts.parameters == pytest.approx(wanted.parameters)
    assert counts.start == pytest.approx(wanted.start)

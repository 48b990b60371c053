from dataclasses import replace

import numpy as np
import pytest
from support.known_structures import FOUR, corridor_ring, cycle, matches_ring

from hpomdp_localizer import HpomdpError, Model, discover, load_model
from hpomdp_localizer.discovery.assembly import Blueprint, assemble
from hpomdp_localizer.discovery.intake import take_in
from hpomdp_localizer.discovery.refining import Refinement
from hpomdp_localizer.discovery.tying import distance
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.model.gaussian import Gaussian


def matrices(model):
    return np.array([moves.toarray() for moves in model.flattened()])


@pytest.mark.parametrize("seed", range(3))
def test_an_assembled_hierarchy_moves_as_the_flat_model_does(seed):
    rng = np.random.default_rng(seed)
    paths = ["up/hall/1", "down/1", "up/lab/1", "lift", "up/hall/2", "up/stair", "down/2"]
    counts = rng.integers(3, size=(2, 7, 7)) + np.eye(7)
    model = assemble(Blueprint(paths, counts, np.ones(7), {}, {}, ("a", "b")))
    order = [paths.index(path) for path in model.states]
    expected = (counts / counts.sum(axis=2, keepdims=True))[:, order][:, :, order]
    assert matrices(model) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["v-stacs", "stacs"])
def test_repeated_corridors_are_grouped_separated_and_tied(method, tmp_path):
    sample = corridor_ring("ABACAD").sample(8000, seed=0)
    discover(sample.observations, sample.actions, method=method, places=True).save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert model.levels == ("place", "cell")
    assert matches_ring(model, sample, "ABACAD")


def test_corridors_that_differ_are_neither_split_nor_tied():
    sample = corridor_ring("ABCD").sample(5000, seed=0)
    assert matches_ring(discover(sample.observations, sample.actions, places=True), sample, "ABCD")


def test_the_distance_between_gaussians_is_their_divergence():
    models = [Model.flat([[1]], Gaussian([[mean]], [[1.0]])) for mean in (0.0, 2.0)]
    steps = [model.steps(model.sample(20_000, seed=1).observations) for model in models]
    assert distance(*models, *steps) == pytest.approx(2.0, abs=0.05)
    assert distance(models[0], models[0], *steps) == 0


def test_a_given_models_state_is_split_and_keeps_its_name(caplog):
    sensor = Gaussian([[2.0], [8.0], [14.0], [99.0]], np.ones((4, 1)))
    poses = np.arange(12.0).reshape(4, 3)
    names = ["low", "middle", "high", "unvisited"]
    given = Model.flat(np.full((4, 4), 0.25), sensor, states=names, poses=poses)
    model = discover(cycle(FOUR, 3000, 0), initial=given)
    assert sorted(model.states) == sorted([*names, "middle.2"])
    assert model.poses[model.states.index("middle.2"), :2] == pytest.approx(poses[1, :2])
    assert model.most_likely_path([2.0, 99.0]).states == ["low", "unvisited"]
    assert "tied or fixed transitions are now free" in caplog.text


def test_a_given_models_corridor_is_split_into_the_two_that_it_merged():
    truth = corridor_ring("ABAC")
    merged = np.r_[0:8, 0:4, 8:12]
    pooling = np.eye(12)[merged]
    paths = [f"{corridor}/{cell}" for corridor in "ABC" for cell in "1234"]
    sensors = {"observation": truth.sensors["observation"].take(np.r_[0:8, 12:16])}
    counts, densities = pooling.T @ matrices(truth) @ pooling, {"observation": np.arange(12)}
    given = assemble(Blueprint(paths, counts, np.ones(12), sensors, densities, truth.actions))
    seen, unseen = truth.sample(5000, seed=0), truth.sample(2000, seed=1)

    model = discover(seen.observations, seen.actions, initial=replace(given, robot={"sensors": {}}))
    assert sorted(model.root.states) == ["A", "A.2", "B", "C"]
    assert model.robot == {"sensors": {}}
    leaves = model.most_likely_path(unseen.observations, unseen.actions).leaves
    assert len(set(zip(leaves // 4, unseen.leaves // 4, strict=True))) == 4


@pytest.mark.parametrize("name", ["murphy_corridors", "murphy_four_corridors"])
def test_a_written_model_that_is_right_is_not_split(name):
    written = load_model(shipped(f"{name}.yaml"))
    sample = written.sample(1500, seed=0)
    model = discover(sample.observations, sample.actions, initial=written)
    assert model.n_states == written.n_states
    assert model.poses == pytest.approx(written.poses, nan_ok=True)
    assert model.log_likelihood(*sample[:2]) >= written.log_likelihood(*sample[:2]) - 5


def test_headings_become_a_level_when_a_model_that_has_them_is_split():
    written = load_model(shipped("three_floors.yaml"))
    sample = written.sample(300, seed=0)
    data = take_in(sample.observations, sample.actions, like=written)
    refinement = Refinement(written, data, np.random.default_rng(0))
    path = refinement.path.copy()
    path[np.flatnonzero(path == np.bincount(path).argmax())[::2]] = path.max() + 1
    model = refinement.model(path)
    assert (model.n_states, model.levels[-1]) == (written.n_states + 1, "heading")
    assert {*map(tuple, model.poses.round(6))} == {*map(tuple, written.poses.round(6))}
    assert model.log_likelihood(*sample[:2]) > written.log_likelihood(*sample[:2]) - 5


def test_a_given_model_must_know_the_actions():
    with pytest.raises(HpomdpError, match="unknown action 'up'"):
        discover(np.zeros((2, 4)), ["up"], initial=corridor_ring("AB"))

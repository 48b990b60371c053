from dataclasses import replace

import numpy as np
import pytest
from support.known_structures import FOUR, corridor_ring, cycle, matches_ring
from support.random_models import random_model
from support.written import written

from hpomdp_localizer import HpomdpError, Model, discover, load_model
from hpomdp_localizer.discovery.assembly import FlatCounts, assemble
from hpomdp_localizer.discovery.cloning import clone_state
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
    model = assemble(FlatCounts(paths, counts, np.ones(7), {}, {}, ("a", "b")))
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


def test_a_given_models_state_is_split_and_keeps_its_name():
    sensor = Gaussian([[2.0], [8.0], [14.0], [99.0]], np.ones((4, 1)))
    poses = np.arange(12.0).reshape(4, 3)
    names = ["low", "middle", "high", "unvisited"]
    given = Model.flat(np.full((4, 4), 0.25), sensor, states=names, poses=poses)
    model = discover(cycle(FOUR, 3000, 0), initial=given)
    assert sorted(model.states) == sorted([*names, "middle.2"])
    assert model.poses[model.states.index("middle.2"), :2] == pytest.approx(poses[1, :2])
    assert model.most_likely_path([2.0, 99.0]).states == ["low", "unvisited"]


def test_a_given_models_corridor_is_split_into_the_two_that_it_merged():
    truth = corridor_ring("ABAC")
    merged = np.r_[0:8, 0:4, 8:12]
    pooling = np.eye(12)[merged]
    paths = [f"{corridor}/{cell}" for corridor in "ABC" for cell in "1234"]
    sensors = {"observation": truth.sensors["observation"].take(np.r_[0:8, 12:16])}
    counts, densities = pooling.T @ matrices(truth) @ pooling, {"observation": np.arange(12)}
    given = assemble(FlatCounts(paths, counts, np.ones(12), sensors, densities, truth.actions))
    seen, unseen = truth.sample(5000, seed=0), truth.sample(2000, seed=1)

    model = discover(seen.observations, seen.actions, initial=replace(given, robot={"sensors": {}}))
    assert sorted(model.root.states) == ["A", "A.2", "B", "C"]
    assert model.robot == {"sensors": {}}
    leaves = model.most_likely_path(unseen.observations, unseen.actions).leaves
    assert len(set(zip(leaves // 4, unseen.leaves // 4, strict=True))) == 4


@pytest.mark.parametrize("name", ["murphy_corridors", "murphy_four_corridors"])
def test_a_written_model_that_is_right_is_not_split(name):
    given = load_model(shipped(f"{name}.yaml"))
    sample = given.sample(1500, seed=0)
    model = discover(sample.observations, sample.actions, initial=given)
    assert model.n_states == given.n_states
    assert model.poses == pytest.approx(given.poses, nan_ok=True)
    assert model.log_likelihood(*sample[:2]) >= given.log_likelihood(*sample[:2]) - 5


@pytest.mark.parametrize("seed", range(20))
def test_a_true_hierarchy_is_not_split_on_its_own_samples(seed):
    truth = random_model(seed, 1 + seed % 3, 1 + seed % 2, carried_off=0.001 * (seed % 4))
    model = discover(*truth.sample(300, seed=seed)[:2], initial=truth)
    assert (model.states, model.carried_off) == (truth.states, truth.carried_off)


@pytest.mark.parametrize("seed", range(8))
def test_a_twin_of_any_state_changes_no_likelihood(seed):
    model = random_model(seed, 1 + seed % 4, 1 + seed % 2).with_prior(1)
    drive = model.sample(30, seed=0)
    for path in model.hierarchy.paths:
        cloned, originals, twins = clone_state(model, path)
        assert cloned.log_likelihood(drive) == pytest.approx(model.log_likelihood(drive))
        assert originals.sum() == twins.sum() == cloned.n_states - model.n_states
        assert len(cloned.root.walk()) == len(model.root.walk())


FLOORS = """
orientation: true
sensors:
  walls: {percept: walls, accuracy: 0.99, fixed: true}
  sign: {symbols: [none, lift], fixed: true, default: none}
  level: {channels: 1, deviation: 1, looks: {plain: 0}, default: plain}
states: {first: {model: floor}, second: {model: floor}}
links:
  - {from: first/hall/1, to: {second/hall/1: 0.3}}
  - {from: second/hall/1, to: {first/hall/1: 0.3}}
fixed: links
start: first/hall/1/east
models:
  floor:
    corridors: {hall: {length: 4, emits: {1: {sign: lift}}}, east: 3, west: 3}
    joins: [[west, hall], [hall, east]]
"""


def test_a_split_raises_the_score_and_keeps_all_that_it_does_not_touch(tmp_path):
    given = written(tmp_path, FLOORS)
    drive = given.sample(4000, seed=1)
    flickers = np.char.endswith(drive.states, "hall/3") & (np.arange(4000) % 2 == 0)
    drive.observations["level"][flickers] += 12
    stages = []
    model = discover(*drive[:2], initial=given, on_stage=stages.append)

    assert set(model.states) - set(given.states) == {"first/hall/3.2", "second/hall/3.2"}
    assert stages[-1].bic > stages[0].bic
    first, second = model.root.children.values()
    assert first is second
    assert first.children["east"].horizontal is first.children["west"].horizontal
    assert [link.table.dense().tolist() for link in model.root.links] == [[0.7, 0.3]] * 2
    assert (model.carried_off, model.headings) == (0, given.headings)
    assert model.parameters == {"success": pytest.approx(0.9, abs=0.03)}
    assert (model.sensors["walls"].probabilities == given.sensors["walls"].probabilities).all()
    assert model.sensors["level"].means[:, 0] == pytest.approx([0, 12], abs=0.5)


def test_a_move_that_the_given_model_rules_out_is_put_down_to_carrying(caplog):
    given = load_model(shipped("murphy_corridors.yaml"))
    assert discover(list("abe"), ["right"] * 2, initial=given).carried_off == 1 / 4
    assert "gains `carried_off`" in caplog.text


def test_a_given_model_must_know_the_actions():
    with pytest.raises(HpomdpError, match="unknown action 'up'"):
        discover(np.zeros((2, 4)), ["up"], initial=corridor_ring("AB"))

"""What a written model learns from the actions and observations in bags."""

import numpy as np
import pytest
from support.bags import EPOCH, write_bag

from hpomdp_localizer import HpomdpError, load_model
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.training.learn import learn

MURPHY = shipped("murphy_corridors.yaml")
TOPIC = "hpomdp_localizer/observation"


def bag_of(path, observations, actions):
    frames = [Frame(EPOCH, None, readings={TOPIC: observations[0]})]
    for number, (action, reading) in enumerate(zip(actions, observations[1:], strict=False), 1):
        stamp = EPOCH + number * SECOND
        frames += [
            Frame(stamp, None, action=action),
            Frame(stamp + 9, None, readings={TOPIC: reading}),
        ]
    return write_bag(path, frames)


def ring(success, sensor):
    """Three cells in a ring, and a fourth from which there is only a way into it."""
    go = np.array(
        [
            [1 - success, success, 0, 0],
            [0, 1 - success, success, 0],
            [success, 0, 1 - success, 0],
            [0.5, 0, 0, 0.5],
        ]
    )
    return Model.flat([go, np.eye(4)], sensor, actions=["go", "stay"])


def symbols(accuracy):
    return Categorical(tuple("abcd"), np.where(np.eye(4), accuracy, (1 - accuracy) / 3))


def learned_from(truth, start, folder, steps=1200):
    actions = np.random.default_rng(0).choice(["go", "go", "stay"], steps - 1).tolist()
    sample = truth.sample(steps, actions, seed=1)
    first = next(at for at, leaf in enumerate(sample.leaves) if leaf != 3)
    bag = bag_of(folder / "bag", sample.observations[first:], actions[first:])
    start.save(folder / "start.npz")
    return load_model(learn([bag], folder / "start.npz", folder / "model.npz").out)


def moves(model, action=0):
    return model.flattened()[action].toarray()


def test_moves_and_symbols_are_recovered_and_zeros_kept(tmp_path):
    truth, start = ring(0.7, symbols(0.9)), ring(0.95, symbols(0.6))
    model = learned_from(truth, start, tmp_path)
    np.testing.assert_allclose(moves(model)[:3], moves(truth)[:3], atol=0.06)
    assert ((moves(model) == 0) == (moves(start) == 0)).all()
    learned, true = (each.sensors["observation"].probabilities for each in (model, truth))
    np.testing.assert_allclose(learned[:3], true[:3], atol=0.06)
    assert learned.min() > 1e-4


def test_vectors_are_recovered_and_a_cell_never_visited_keeps_its_values(tmp_path):
    means = np.array([[0.0, 1], [4, 1], [2, 5], [50, 50]])
    truth = ring(0.7, Gaussian(means, np.full((4, 2), 0.25)))
    model = learned_from(truth, ring(0.9, Gaussian(means + 0.8, np.ones((4, 2)))), tmp_path, 600)
    sensor = model.sensors["observation"]
    np.testing.assert_allclose(sensor.means[:3], means[:3], atol=0.15)
    np.testing.assert_allclose(sensor.means[3], means[3] + 0.8)
    np.testing.assert_allclose(moves(model)[3], [0.5, 0, 0, 0.5])
    assert model.start.dense()[3] > 0.1


def test_what_the_model_cannot_explain_is_counted_and_the_rest_teaches(tmp_path):
    there_and_back = list("aabbccddee"), list("eeddccbbaa")  # every other move fails
    observations = [symbol for _ in range(6) for way in there_and_back for symbol in way]
    actions = (["right"] * 10 + ["left"] * 10) * 6
    observations[22], observations[41], actions[62] = "z", "e", "jump"
    outcome = learn([bag_of(tmp_path / "bag", observations, actions)], MURPHY, tmp_path / "m")
    remarks = "\n".join(outcome.remarks())
    for cause in ("unknown symbol 'z'", "unknown action 'jump'", "the model could not follow"):
        assert cause in remarks
    right = outcome.model.actions.index("right")
    assert moves(outcome.model, right)[1, 2] == pytest.approx(0.5, abs=0.15)


def test_a_stretch_on_which_the_robot_is_lost_teaches_nothing(tmp_path):
    observations = list("abc" * 40 + "cba" * 20 + "abc" * 20)  # it is driven the wrong way round
    ring(0.99, symbols(0.999)).save(start := tmp_path / "start.npz")
    outcome = learn(bag_of(tmp_path / "bag", observations, ["go"] * 239), start, tmp_path / "m")
    assert "skipped 60 x a step: the robot was not found" in outcome.remarks()[-1]
    assert moves(outcome.model)[0, 1] > 0.98


def test_learning_that_only_fits_the_training_part_is_not_handed_over(tmp_path):
    observations = list("aaabbbccc" * 9) + list("abc" * 7)  # the held-out end never slips
    ring(0.95, symbols(0.97)).save(start := tmp_path / "start.npz")
    outcome = learn([bag_of(tmp_path / "bag", observations, ["go"] * 101)], start, tmp_path / "m")
    assert outcome.scores[-1].training > outcome.scores[0].training
    assert not outcome.improved
    np.testing.assert_array_equal(moves(load_model(outcome.out)), moves(outcome.start))


def test_a_sensor_that_the_model_lacks_is_refused(tmp_path):
    with pytest.raises(HpomdpError, match="unknown sensor 'symbl'; did you mean 'symbol'"):
        learn([tmp_path / "bag"], MURPHY, tmp_path / "m", Wiring(reading_topics={"symbl": "x"}))

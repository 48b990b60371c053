"""STACS and V-STACS on sequences: known structures, rivals, classification and scale.

Name the parts to run, or none for all. Times are CPU seconds on one thread.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import sys
import time
from itertools import product
from pathlib import Path

import discovery_rivals as rivals
import numpy as np
from measuring import heading, in_new_process, options, own_cost, row, timed

from hpomdp_localizer import Model, discover
from hpomdp_localizer.discovery.classify import train_classifier
from hpomdp_localizer.discovery.estimation import viterbi_path, with_room_for_new_arcs
from hpomdp_localizer.discovery.model_selection import FEATURES
from hpomdp_localizer.discovery.preprocessing import VARIANCE_FLOOR, prepare_sequences
from hpomdp_localizer.model.gaussian import Gaussian

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support.known_structures import FOUR, TEN, corridor_ring, cycle, is_cycle, matches_ring
from support.random_models import random_model

OURS = {"V-STACS": "v-stacs", "STACS": "stacs"}
METHODS = (*OURS, "ML-SSS", "Li-Biswas", "Baum-Welch")
SIZES = (5, 20, 40)


def load(folder, name):
    """The training sequences and labels, then the test ones, standardised on the former."""
    stored = dict(np.load(folder / "sequences" / f"{name}.npz"))
    if "is_train" not in stored:
        steps = len(stored["X"])
        stored |= {"lengths": [4000, steps - 4000], "is_train": [True, False], "labels": [0, 0]}
    training, readings = np.array(stored["is_train"]), stored["X"].astype(float)
    seen = readings[np.repeat(training, stored["lengths"])]
    parts = np.split((readings - seen.mean(0)) / seen.std(0), np.cumsum(stored["lengths"])[:-1])
    return [
        ([parts[i] for i in np.flatnonzero(chosen)], np.array(stored["labels"])[chosen])
        for chosen in (training, ~training)
    ]


def learn(method, sequences, states=None, restarts=5):
    """The model that `method` finds, of a given size or of the size that BIC chooses."""
    if method in OURS:
        return discover(sequences, method=OURS[method], states=states)
    data, rng = prepare_sequences(sequences), np.random.default_rng(0)
    if method == "Baum-Welch":
        sizes = [states] if states else np.unique(np.round(1.3 ** np.arange(27)).astype(int))
        models = (rivals.baum_welch(data, size, restarts, rng) for size in sizes)
    else:
        models = (
            rivals.ml_sss(data, rng)
            if method == "ML-SSS"
            else rivals.li_biswas(data, rng, not states)
        )
    model = next(m for m in models if m.n_states == states) if states else first_peak(models, data)
    return with_room_for_new_arcs(model, data, viterbi_path(model, data).leaves)


def first_peak(models, data):
    best, best_score = None, -np.inf
    for model in models:
        if (score := rivals.bic(model, data)) <= best_score:
            break
        best, best_score = model, score
    return best


def per_step(model, sequences):
    return sum(map(model.log_likelihood, sequences)) / sum(map(len, sequences))


def examples(_):
    heading("Example", "Method", "Found", "Sizes", "CPU s a sample")
    cases = [*product([("Four", FOUR, 1000), ("Ten", TEN, 10_000), ("Noise", (0,), 1000)], OURS)]
    cases += [(("Ten", TEN, 10_000), method) for method in METHODS[2:]]
    for (name, means, steps), method in cases:
        size, count = (len(means), 3) if method == "Baum-Welch" else (None, 20)
        samples = ([cycle(means, steps, seed)] for seed in range(count))
        models, seconds = zip(*(timed(learn, method, x, size, 50) for x in samples), strict=True)
        found, sizes = sum(is_cycle(m, means) for m in models), [m.n_states for m in models]
        row(
            name,
            method,
            f"{found} of {count}",
            f"{min(sizes)} to {max(sizes)}",
            f"{np.mean(seconds):.2f}",
        )


def places(_):
    heading("Corridors", "Steps", "Door", "Method", "Places and ties all right", "CPU s a sample")
    rings = ("ABAC", 5000), ("ABCADBE", 10_000)
    for (kinds, steps), door, method in product(rings, (0.25, 0.81), OURS):
        right, start = 0, time.process_time()
        for seed in range(10, 20):
            sample = corridor_ring(kinds, door=door, seed=seed).sample(steps, seed=seed)
            model = discover(sample.observations, sample.actions, method=OURS[method], places=True)
            right += matches_ring(model, sample, kinds)
        seconds = (time.process_time() - start) / 10
        row(kinds, steps, door, method, f"{right} of 10", f"{seconds:.1f}")


def hmmlearn(folder):
    from hmmlearn.hmm import GaussianHMM

    class Floored(GaussianHMM):
        """hmmlearn applies `min_covar` only at the outset."""

        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self._covars_ = np.maximum(self._covars_, self.min_covar)

    def restarted(readings, floor, implementation):
        settings = {
            "min_covar": floor,
            "n_iter": 100,
            "transmat_prior": 1.001,
            "startprob_prior": 1.025,
        }
        models = [
            Floored(40, implementation=implementation, random_state=s, **settings) for s in range(5)
        ]
        best = max(models, key=lambda model: model.fit(readings).monitor_.history[-1])
        return best.set_params(implementation="log")  # "scaling" underflows on the held-out steps

    ([seen], _), ([unseen], _) = load(folder, "wall_following")
    heading("Floor", "Method", "CPU s", "Training", "Held out")
    for floor in VARIANCE_FLOOR, 0.01:
        for name, method in OURS.items():
            model, seconds = timed(discover, seen, method=method, states=40, variance_floor=floor)
            row(
                floor,
                name,
                f"{seconds:.2f}",
                *(f"{per_step(model, [x]):.2f}" for x in (seen, unseen)),
            )
        for implementation in "log", "scaling":
            peer, seconds = timed(restarted, seen, floor, implementation)
            scores = (f"{peer.score(x) / len(x):.2f}" for x in (seen, unseen))
            row(floor, f"hmmlearn x5, {implementation}", f"{seconds:.2f}", *scores)


def paper(folder):
    sized = (f"{size} states: held out (CPU s)" for size in SIZES)
    heading("Data", "Method", *sized, "BIC a step (states, CPU s)")
    for name, classes in ("wall_following", 1), ("japanese_vowels", 2), ("auslan", 2):
        parts = load(folder, name)
        kept = np.unique(parts[0][1])[:classes]
        seen, unseen = (
            [x for x, label in zip(*part, strict=True) if label in kept] for part in parts
        )
        for method in METHODS:
            runs = (timed(learn, method, seen, size) for size in SIZES)
            cells = [f"{per_step(model, unseen):.2f} ({seconds:.1f})" for model, seconds in runs]
            (model, seconds), data = timed(learn, method, seen), prepare_sequences(seen)
            chosen = f"{rivals.bic(model, data) / len(data):.2f} ({model.n_states}, {seconds:.1f})"
            row(name, method, *cells, chosen)


def classes(folder):
    heading("Data", "Features, form and floor chosen", "Test", "Mean states", "CPU s")
    for name in "japanese_vowels", "auslan":
        training, (sequences, labels) = load(folder, name)
        classifier, seconds = timed(train_classifier, *training)
        right = np.sum([*map(classifier.classify, sequences)] == labels)
        models = list(classifier.models.values())
        (sensor,) = models[0].sensors.values()
        everything = np.vstack([*map(FEATURES[classifier.features], training[0])])
        floor = np.min(sensor.floor / everything.var(axis=0))
        row(
            name,
            f"{classifier.features}, {sensor.form}, {floor:.1g}",
            f"{right / len(labels):.1%} ({right} of {len(labels)})",
            f"{np.mean([model.n_states for model in models]):.1f}",
            f"{seconds:.0f}",
        )


def restraint(_):
    """How often states are found that are not there."""
    heading("Data", "Steps", "Given no further state")
    for steps in 300, 2000, 10_000:
        cases = list(product((0.2, 0.3, 0.5, 0.7, 1, 2, 5), range(10)))
        noises = (np.random.default_rng(s).normal(s / 6, d, (steps, 1 + s % 3)) for d, s in cases)
        right = sum(discover(noise.round()).n_states == 1 for noise in noises)
        row("Rounded white noise", steps, f"{right} of {len(cases)}")
    for steps in 100, 300, 1500:
        truths = {seed: random_model(seed, 1 + seed % 4) for seed in range(200, 240)}
        right = sum(
            discover(*truth.sample(steps, seed=seed)[:2], initial=truth).n_states == truth.n_states
            for seed, truth in truths.items()
        )
        row("A random hierarchy's own sample", steps, f"{right} of {len(truths)}")


def at_scale(steps):
    """200 states of 35 channels, each leading to three others."""
    rng = np.random.default_rng(0)
    moves = 0.9 * np.eye(200)
    for shift in 1, 2, 7:
        moves += 0.1 / 3 * np.roll(np.eye(200), shift, axis=1)
    truth = Model.flat(moves, Gaussian(rng.normal(size=(200, 35)), np.ones((200, 35))))
    seen, unseen = (truth.sample(size, seed=size).observations for size in (steps, 5000))
    discover(seen[:200])  # loads the compiled kernels
    model, seconds = timed(discover, seen, states=200)
    return (
        f"{seconds:.1f}",
        f"{own_cost().megabytes:.0f}",
        *(f"{per_step(m, [unseen]):.2f}" for m in (model, truth)),
    )


def scale(_):
    heading("Steps", "CPU s", "Peak MB", "Held out", "The true model's")
    for steps in 10_000, 100_000:
        row(steps, *in_new_process(at_scale, steps))


def main():
    parts = {
        part.__name__: part
        for part in (examples, restraint, places, hmmlearn, paper, classes, scale)
    }
    parser = options(__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    arguments = parser.parse_args()
    for method in OURS.values():
        discover(cycle(FOUR, 200, 0), method=method)  # compiles the kernels
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()

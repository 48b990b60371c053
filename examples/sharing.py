"""Sharing needs less data: six floors that are alike, learned as one sub-model and as six.

Run as `python examples/sharing.py [PICTURE]`.
"""

import sys
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from hpomdp_localizer import load_model
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.tables.floors import Ride, stack_floors

FLOORS = [f"floor_{number}" for number in range(6)]
DRIVES = (2, 4, 8, 16, 32, 64, 128, 256)  # how many to learn from
STEPS = 50  # in a drive
TRIALS = 5


def floor(emissions):
    """The four corridors, with these emissions and tables of their own."""
    model = load_model(shipped("murphy_four_corridors.yaml"))
    sensor = replace(model.sensors["symbol"], probabilities=emissions)
    return replace(model, sensors={"symbol": sensor})


def building(floors):
    lift = Ride("lift", tuple(f"{name}/corridor_1/1" for name in FLOORS), probability=0.05)
    return stack_floors(dict(zip(FLOORS, floors, strict=True)), [lift])


def drives(truth, count, rng):
    """Sequences in which the lift's display tells the floor."""
    samples = [truth.sample(STEPS, seed=rng) for _ in range(count)]
    floors = [{t: path.partition("/")[0] for t, path in enumerate(s.states)} for s in samples]
    return [truth.steps(*s[:2], within=known) for s, known in zip(samples, floors, strict=True)]


def held_out_scores(rng, sizes=DRIVES):
    """The log-likelihood a step of unseen driving, after learning from each number of drives."""
    truth = building([floor(0.6 * np.eye(10) + 0.4 * rng.dirichlet(np.full(10, 0.3), 10))] * 6)
    vague = 0.2 * np.eye(10) + 0.08
    guesses = {
        "shared": building([floor(vague)] * len(FLOORS)),
        "each floor by itself": building([floor(vague) for _ in FLOORS]),
    }
    training, unseen = drives(truth, max(sizes), rng), drives(truth, 40, rng)

    def score(model):
        return np.mean([model.log_likelihood(drive) for drive in unseen]) / STEPS

    scores = {
        name: [score(guess.fit(training[:size], prior=2, iterations=15).model) for size in sizes]
        for name, guess in guesses.items()
    }
    return scores | {"the true model": [score(truth)] * len(sizes)}


def main(picture="sharing.png"):
    trials = [held_out_scores(np.random.default_rng(seed)) for seed in range(TRIALS)]
    steps, figure = STEPS * np.array(DRIVES), Figure((6.4, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="steps learned from")
    print(f"{'Steps':22}", *(f"{count:7}" for count in steps))
    for name, style in zip(trials[0], ("o-", "s-", "k--"), strict=True):
        means = np.mean([trial[name] for trial in trials], axis=0)
        axes.plot(steps, means, style, label=name)
        print(f"{name:22}", *(f"{mean:7.3f}" for mean in means))
    axes.set(ylabel="held-out log-likelihood a step", title="Six floors that are alike")
    axes.legend()
    figure.savefig(picture, dpi=110)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main(*sys.argv[1:])

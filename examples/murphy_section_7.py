"""Section 7 of Murphy's paper: drive right, then left, and learn from one sequence of 100 steps."""

from dataclasses import replace

import numpy as np

from hpomdp_localizer import load_model
from hpomdp_localizer.files.shipped import shipped


class Patrol:
    """A controller that drives all the way to the right, then all the way to the left."""

    action = "right"

    def __call__(self, symbol):
        self.action = {"e": "left", "a": "right"}.get(symbol, self.action)
        return self.action


def forget(model, rng):
    """The same structure: illegal transitions stay zero, and the others are drawn at random."""

    def scramble(table):
        return replace(table, probabilities=table.normalized(rng.uniform(0.5, 1, len(table.rows))))

    return replace(model, root=model.root.map_tables(scramble))


def main():
    rng = np.random.default_rng(0)
    truth = load_model(shipped("murphy_corridors.yaml"))
    drive = truth.sample(100, controller=Patrol(), seed=rng)
    print("Seen:", "".join(drive.observations))

    guess = forget(truth, rng)
    fit = guess.fit([drive])
    print(
        f"Log-likelihood: {fit.history[0]:.1f} at first, {fit.history[-1]:.1f} after EM,", end=" "
    )
    print(f"{truth.log_likelihood(drive.observations, drive.actions):.1f} under the true model\n")

    # A crossing needs an exit and a switch. The flag is hidden, so only their product is learned.
    print(f"{'Move':38}  true  guess  learned")
    for action, step in ("right", 1), ("left", -1):
        matrices = [
            one.flattened()[truth.actions.index(action)] for one in (truth, guess, fit.model)
        ]
        for old in range(truth.n_states)[::step][:-1]:
            move = f"{action:5}  {truth.states[old]} -> {truth.states[old + step]}"
            print(f"{move:38}", *(f"{matrix[old, old + step]:5.2f} " for matrix in matrices))


if __name__ == "__main__":
    main()

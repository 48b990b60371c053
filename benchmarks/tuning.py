"""Do the defaults carry to a building that had no say in them?

For each building in turn, the best of some settings is chosen on the others, and scored on it.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from drives import figures, load, run_task
from measuring import heading, options, row

from hpomdp_localizer import Localizer
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel

TRIALS = 10
GOALS = {"track": 2.5, "wake": 2.0, "kidnap": 3.0, "crowd": 6.0, "sparse": 5.5}  # cm, then metres
SURE_AND_WRONG = 0.1  # percent
# Factors on the default range noise, clutter and odometry noise.
SETTINGS = {
    "defaults": (1, 1, 1),
    "less range noise": (0.7, 1, 1),
    "more range noise": (1.4, 1, 1),
    "less clutter": (1, 0.5, 1),
    "more clutter": (1, 2, 1),
    "less odometry noise": (1, 1, 0.7),
    "more odometry noise": (1, 1, 1.4),
}


def scaled(model: GridModel, noise: float, clutter: float, odometry: float) -> GridModel:
    noises = {name: odometry * value for name, value in vars(model.motion).items() if "per" in name}
    return model.replace(
        range_noise=noise * model.range_noise,
        clutter=clutter * model.clutter,
        motion=replace(model.motion, **noises),
    )


def scores(folder: Path) -> np.ndarray:
    """(settings, tasks + 1) each task's error, then the mean share that is sure and wrong."""
    model, log, rows = load_grid_model(folder / "map.yaml"), load(folder), []
    for factors in SETTINGS.values():
        localizer = Localizer(scaled(model, *factors))
        found = [figures(run_task(localizer, log, task, count=TRIALS)) for task in GOALS]
        errors = [task.get("m", task.get("median cm")) for task in found]
        rows.append([*errors, np.mean([task["sure and wrong %"] for task in found])])
    return np.array(rows)


def main() -> None:
    folders = sorted((options(__doc__).parse_args().data / "buildings").iterdir())
    table = np.array([scores(folder) for folder in folders])
    losses = (table / [*GOALS.values(), SURE_AND_WRONG]).sum(axis=2)
    groups = np.array([folder.name.partition("_")[0] for folder in folders])  # intel_dense is intel
    chosen = [int(losses[groups != group].mean(axis=0).argmin()) for group in groups]

    heading("Setting", *GOALS, "sure and wrong %", "chosen without")
    rows = dict(zip(SETTINGS, table.mean(axis=0), strict=True))
    rows["chosen on the other buildings"] = table[range(len(table)), chosen].mean(axis=0)
    for number, (name, means) in enumerate(rows.items()):
        left_out = ", ".join(np.unique(groups[np.equal(chosen, number)]))
        row(name, *(f"{mean:.2f}" for mean in means), left_out)


if __name__ == "__main__":
    main()

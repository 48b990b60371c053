"""The localiser on real drives: fresh, old and wrong maps, floors, and calibration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from another_day import changed
from drives import TASKS, Drive, figures, follow, load, run_task
from measuring import heading, options, row

from hpomdp_localizer import Localizer
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.loading import building_from_map

Models, Logs, Run = dict[str, GridModel], dict[str, Drive], dict[str, np.ndarray]
BINS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1])


def load_all(parent: Path) -> tuple[Models, Logs]:
    folders = sorted(parent.iterdir())
    models = {folder.name: load_grid_model(folder / "map.yaml") for folder in folders}
    return models, {folder.name: load(folder) for folder in folders}


def warm(model: GridModel, log: Drive) -> Localizer:
    localizer = Localizer(model)
    follow(localizer, log.stretch(1, 5.0))
    return localizer


def print_scores(title: str, runs: dict[str, Run]) -> None:
    scores = {name: figures(run) for name, run in runs.items()}
    columns = list(next(iter(scores.values())))
    scores["mean"] = {key: np.mean([one[key] for one in scores.values()]) for key in columns}
    heading(title, *columns)
    for name, one in scores.items():
        row(name, *(f"{value:.2f}" for value in one.values()))


def tasks(models: Models, logs: Logs, seed: int, chosen: Sequence[str] = TASKS) -> list[Run]:
    localizers, every = {name: warm(models[name], logs[name]) for name in logs}, []
    for task in chosen:
        runs = {name: run_task(localizers[name], logs[name], task, seed) for name in logs}
        print_scores(task, runs)
        every += runs.values()
    return every


def another_day(models: Models, logs: Logs, seed: int) -> None:
    runs: dict[str, dict[str, Run]] = {"wake": {}, "track": {}}
    for name, model in models.items():
        old_map, log = changed(model.building.floors[0], logs[name], seed)
        localizer = warm(GridModel(building_from_map(old_map)), log)
        for task, by_building in runs.items():
            by_building[name] = run_task(localizer, log, task, seed)
    for task, by_building in runs.items():
        print_scores(f"another day: {task}", by_building)


def wrong_maps(models: Models, logs: Logs, seed: int) -> None:
    """Each drive on the map of each other building. `intel` and `intel_dense` are one.

    With no hint, its first 100 m; and 10 m from each of five hints on that building's own drive.
    """
    heading("drive on other maps", "scans", "localized", "hints", "accepted", "for at most, m")
    rng = np.random.default_rng(seed)
    for name, log in logs.items():
        sure, metres, short = [], [], log.stretch(0, 10)
        for other in (other for other in models if other[:5] != name[:5]):
            localizer = Localizer(models[other])
            sure += follow(localizer, log.stretch(0, 100))["sure"].tolist()
            for hint in rng.choice(logs[other].reference, 5):
                localizer.reset(hint)
                metres.append(short.driven()[follow(localizer, short)["sure"]].max(initial=-1))
        accepted = np.count_nonzero(np.array(metres) >= 0)
        row(name, len(sure), sum(sure), len(metres), accepted, f"{max(*metres, 0):.1f}")


def three_floors(models: Models, logs: Logs, seed: int) -> None:
    names = "intel", "csail", "aces"
    floors = tuple(replace(models[name].building.floors[0], name=name) for name in names)
    localizer = warm(GridModel(Building(floors)), logs["intel"])
    runs = {name: run_task(localizer, logs[name], "wake", seed, floor=name) for name in names}
    print_scores("three floors: wake", runs)


def reliability(runs: Sequence[Run], picture: Path | None) -> None:
    """How often the pose is right at each confidence. Every task and building counts alike."""
    confidence, right = (
        np.concatenate([run[key] for run in runs]) for key in ("confidence", "near")
    )
    weights = np.concatenate([np.full(len(run["near"]), 1 / len(run["near"])) for run in runs])
    bins = np.digitize(confidence, BINS[1:-1])
    shares = np.bincount(bins, weights)
    claimed, found = (np.bincount(bins, weights * value) / shares for value in (confidence, right))
    heading("confidence", "scans", "mean confidence", "right")
    for at, scans in enumerate(np.bincount(bins)):
        span = f"{BINS[at]:g} to {BINS[at + 1]:g}"
        row(span, f"{scans:,}", f"{claimed[at]:.3f}", f"{found[at]:.3f}")
    print(f"\nExpected calibration error: {shares @ abs(claimed - found) / shares.sum():.4f}")
    if picture:
        from matplotlib.figure import Figure

        axes = Figure(figsize=(4, 4), layout="constrained").subplots()
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.plot(claimed, found, "o-")
        axes.set(xlabel="confidence", ylabel="share of poses within 0.5 m and 15°", aspect=1)
        axes.figure.savefig(picture, dpi=110)


def main() -> None:
    parts = ["tasks", "old-maps", "another-day", "wrong-maps", "floors"]
    parser = options(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="other than 0: fresh random starts")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--picture", type=Path, help="where to save the reliability plot")
    args = parser.parse_args()
    models, logs = load_all(args.data / "buildings")
    if "tasks" in args.only:
        reliability(tasks(models, logs, args.seed), args.picture)
    if "old-maps" in args.only:
        chosen = [task for task in TASKS if task not in ("crowd", "sparse")]
        tasks(*load_all(args.data / "old_maps"), args.seed, chosen)
    if "another-day" in args.only:
        another_day(models, logs, args.seed)
    if "wrong-maps" in args.only:
        wrong_maps(models, logs, args.seed)
    if "floors" in args.only:
        three_floors(models, logs, args.seed)


if __name__ == "__main__":
    main()

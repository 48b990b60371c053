"""The localiser on real drives: five tasks, wrong maps, stale maps, floors, and calibration."""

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


def tasks(models: Models, logs: Logs, seed: int) -> list[Run]:
    localizers, every = {name: warm(models[name], logs[name]) for name in logs}, []
    for task in TASKS:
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


def wrong_maps(models: Models, logs: Logs) -> None:
    """Each drive on the map of each other building. `intel` and `intel_dense` are one."""
    heading("drive on other maps", "localized %, mean", "worst", "mean confidence")
    for name, log in logs.items():
        others = [model for key, model in models.items() if key[:5] != name[:5]]
        runs = [follow(Localizer(model), log) for model in others]
        sure = [100 * run["sure"].mean() for run in runs]
        confidence = np.mean([run["confidence"].mean() for run in runs])
        row(name, *(f"{value:.2f}" for value in (np.mean(sure), max(sure), confidence)))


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
    parts = ["tasks", "another-day", "wrong-maps", "floors"]
    parser = options(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="other than 0: fresh random starts")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--picture", type=Path, help="where to save the reliability plot")
    args = parser.parse_args()
    folders = sorted((args.data / "buildings").iterdir())
    models = {folder.name: load_grid_model(folder / "map.yaml") for folder in folders}
    logs = {folder.name: load(folder) for folder in folders}
    if "tasks" in args.only:
        reliability(tasks(models, logs, args.seed), args.picture)
    if "another-day" in args.only:
        another_day(models, logs, args.seed)
    if "wrong-maps" in args.only:
        wrong_maps(models, logs)
    if "floors" in args.only:
        three_floors(models, logs, args.seed)


if __name__ == "__main__":
    main()

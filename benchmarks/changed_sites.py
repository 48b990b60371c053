"""The localiser on simulated sites that differ from their maps, and with faulty sensors."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
from drives import FOUND_M, FOUND_RAD, WRONG_M, wrap
from measuring import heading, options, row
from sites.driving import DT
from sites.scenarios import SCENARIOS, Trial

from hpomdp_localizer import Localizer


def judged(trial: Trial, smooth: bool = False) -> dict[str, np.ndarray]:
    """For each scan that is scored: the error, whether that is right or wrong, and the claim."""
    with tempfile.TemporaryDirectory() as folder:
        localizer = Localizer.from_map(trial.map.save(Path(folder)))
    recording = trial.recording
    truth = trial.map.poses(recording.poses[recording.at])
    localizer.reset(truth[0] if trial.known_start else None)
    frames = recording.frames()
    estimates = localizer.smooth(frames) if smooth else list(map(localizer.advance, frames))
    scored = recording.at * DT >= trial.scored_from
    error = (np.array([estimate.pose for estimate in estimates]) - truth)[scored]
    metres, radians = np.hypot(error[:, 0], error[:, 1]), abs(wrap(error[:, 2]))
    sure = np.array([estimate.localized for estimate in estimates])[scored]
    return {
        "metres": metres,
        "right": (metres < FOUND_M + trial.slack) & (radians < FOUND_RAD),
        "wrong": (metres >= WRONG_M + trial.slack) | (radians > 2 * FOUND_RAD),
        "sure": sure,
        "stops": sure[:-1] & ~sure[1:],
    }


def figures(runs: list[dict[str, np.ndarray]]) -> list[str]:
    every = {key: np.concatenate([run[key] for run in runs]) for key in runs[0]}
    shares = (100 * np.mean(every["sure"] & every[kind]) for kind in ("right", "wrong"))
    values = *shares, every["stops"].sum() / len(runs), 100 * np.median(every["metres"])
    return [f"{value:.2f}" for value in values]


def main() -> None:
    parser = options(__doc__, needs_data=False)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--smooth", action="store_true")
    args = parser.parse_args()
    heading("Scenario", "usable %", "sure and wrong %", "stops a drive", "median cm")
    for name in args.scenarios:
        trials = map(SCENARIOS[name], range(args.seed, args.seed + args.trials))
        row(name, *figures([judged(trial, args.smooth) for trial in trials]))


if __name__ == "__main__":
    main()

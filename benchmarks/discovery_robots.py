"""How far the states discovered with no map are from the reference poses, beside k-means.

Each learns from the first half of a drive and is scored on the second. A state stands at the
median reference position of its training steps. k-means gets the same readings and as many states.
"""

import numpy as np
from drives import load
from measuring import heading, options, row, timed
from sklearn.cluster import KMeans

from hpomdp_localizer import Pose
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.written.binding import encode, spec_of
from hpomdp_localizer.robot.written.steps import steps_of
from hpomdp_localizer.training.discovery import discover_from_frames

REVISIT_M, REVISIT_RAD = 1.0, np.radians(35)
CLOSE_M = 2.0


def observed(model, frames, reference):
    """The filtered leaf, the readings and the reference pose, at each step that has a scan."""
    steps = list(steps_of(frames, spec_of(model)))
    encoded = encode(model, spec_of(model), steps)
    seen = np.array([bool(step.observation) for step in steps])
    poses = reference[[step.nanoseconds for step in steps]]
    return (
        model.filter(encoded).leaves.argmax(axis=1)[seen],
        encoded.readings["ranges"][seen],
        poses[seen],
    )


def errors(trained, trained_poses, tested, tested_poses):
    """Metres from each tested step to its state, or to the drive's middle if that had no steps."""
    homes = {state: np.median(trained_poses[trained == state], axis=0) for state in set(trained)}
    positions = np.array([homes.get(state, np.median(trained_poses, axis=0)) for state in tested])
    return np.hypot(*(positions - tested_poses)[:, :2].T)


def compare(folder):
    drive = load(folder)
    pairs = enumerate(zip(drive.odom, drive.ranges, strict=True))
    frames = [Frame(at, Pose(*odometry), (drive.scan(ranges),)) for at, (odometry, ranges) in pairs]
    halves = frames[: len(frames) // 2], frames[len(frames) // 2 :]
    (model, _), seconds = timed(discover_from_frames, halves[:1])
    leaves, readings, poses = zip(
        *(observed(model, h, drive.reference) for h in halves), strict=True
    )

    usual = np.ma.masked_invalid(readings[0]).mean(axis=0).filled(0)
    filled = [np.where(np.isnan(half), usual, half) for half in readings]
    k_means = KMeans(model.n_states, n_init=5, random_state=0).fit(filled[0])
    offsets = poses[1][:, None] - poses[0]
    same_way = np.cos(offsets[..., 2]) > np.cos(REVISIT_RAD)
    revisits = ((np.hypot(offsets[..., 0], offsets[..., 1]) < REVISIT_M) & same_way).any(axis=1)
    for name, states in (
        (f"discovered ({seconds:.1f} CPU s)", leaves),
        ("k-means", [*map(k_means.predict, filled)]),
    ):
        own, unseen = (errors(states[0], poses[0], states[half], poses[half]) for half in (0, 1))
        medians = (f"{np.median(metres):.1f}" for metres in (own, unseen))
        again = f"{np.median(unseen[revisits]):.1f}", f"{np.mean(unseen[revisits] < CLOSE_M):.0%}"
        row(folder.name, name, model.n_states, *medians, f"{revisits.mean():.0%}", *again)


def main():
    buildings = options(__doc__).parse_args().data / "buildings"
    medians = "Training: median m", "Unseen: median m"
    revisits = "Of which revisits", "Revisits: median m", f"Revisits within {CLOSE_M:g} m"
    heading("Building", "Method", "States", *medians, *revisits)
    for name in "intel", "fr079", "aces":
        compare(buildings / name)


if __name__ == "__main__":
    main()

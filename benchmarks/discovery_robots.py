"""How well a model that was discovered with no map follows a robot over the same ground again.

It learns from the first half of a real drive and follows the second, or from one simulated drive
and follows another. A cell stands at the median reference position of its training steps. k-means
gets the same readings and as many states.
"""

import numpy as np
from drives import load
from measuring import heading, options, row, timed
from sklearn.cluster import KMeans

from hpomdp_localizer import Pose
from hpomdp_localizer.discovery.elsewhere import ELSEWHERE
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.written.binding import encode, spec_of
from hpomdp_localizer.robot.written.localizer import SURE
from hpomdp_localizer.robot.written.steps import steps_of
from hpomdp_localizer.sim.example import example_building
from hpomdp_localizer.sim.simulator import Simulator
from hpomdp_localizer.training.discovery import discover_from_frames

REVISIT_M, REVISIT_RAD = 1.0, np.radians(35)
CLOSE_M = 2.0  # beyond this a cell is wrong, and ground is new


def real(folder):
    """Frames, each stamped with its number, and reference poses: of both halves of a drive."""
    drive = load(folder)
    pairs = enumerate(zip(drive.odom, drive.ranges, strict=True))
    frames = [Frame(at, Pose(*odometry), (drive.scan(ranges),)) for at, (odometry, ranges) in pairs]
    half = len(frames) // 2
    return (frames[:half], drive.reference), (frames[half:], drive.reference)


def simulated(metres, seed):
    drive = list(Simulator(example_building(), seed=seed, period=0.3).wander(metres))
    frames = [Frame(at, one.odometry, (one.scan,)) for at, one in enumerate(drive)]
    return frames, np.array([one.pose for one in drive])


def observed(model, frames, reference):
    """The steps, which of them have a scan, and their reference poses."""
    steps = list(steps_of(frames, spec_of(model)))
    seen = np.array([bool(step.observation) for step in steps])
    return encode(model, spec_of(model), steps), seen, reference[[s.nanoseconds for s in steps]]


def is_close(trained, trained_poses, tested, tested_poses):
    """Whether each tested step is near its state. One that had no training steps is near none."""
    homes = {state: np.median(trained_poses[trained == state], axis=0) for state in set(trained)}
    positions = np.array([homes.get(state, np.full(3, np.inf)) for state in tested])
    return np.hypot(*(positions - tested_poses)[:, :2].T) < CLOSE_M


def compare(name, first, second):
    (model, _), seconds = timed(discover_from_frames, [first[0]])
    (learned, had, visited), (steps, seen, poses) = (observed(model, *d) for d in (first, second))
    known = np.flatnonzero(np.isfinite(model.poses[:, 0]))
    trained = model.smooth(learned).leaves[had][:, known].argmax(axis=1)
    filtered, visited, poses = model.filter(steps), visited[had], poses[seen]
    beliefs, elsewhere = (
        filtered.leaves[seen][:, known],
        filtered.probability(ELSEWHERE)[seen] > 0.5,
    )
    close, sure = is_close(trained, visited, beliefs.argmax(axis=1), poses), beliefs.max(1) >= SURE

    readings = learned.readings["ranges"][had], steps.readings["ranges"][seen]
    usual = np.ma.masked_invalid(readings[0]).mean(axis=0).filled(0)
    filled = [np.where(np.isnan(part), usual, part) for part in readings]
    k_means = KMeans(min(len(known), had.sum()), n_init=5, random_state=0).fit(filled[0])
    rival = is_close(k_means.labels_, visited, k_means.predict(filled[1]), poses)

    offsets = poses[:, None] - visited
    metres, same_way = np.hypot(*offsets.T[:2]).T, np.cos(offsets[..., 2]) > np.cos(REVISIT_RAD)
    again, new = ((metres < REVISIT_M) & same_way).any(axis=1), metres.min(axis=1) > CLOSE_M
    row(
        name,
        f"{len(known)} ({seconds:.1f})",
        again.sum(),
        f"{close[again].mean():.0%} ({rival[again].mean():.0%})",
        f"{np.sum(again & sure & ~close)} of {np.sum(again & sure)}",
        f"{elsewhere[again].mean():.0%}",
        new.sum(),
        np.sum(new & sure),
        f"{elsewhere[new].mean():.0%}" if new.any() else "",
    )


def main():
    buildings = options(__doc__).parse_args().data / "buildings"
    again = "Steps on the same ground", "Within 2 m (k-means)", "Wrong of sure", "Says elsewhere"
    heading("Drive", "Cells (CPU s)", *again, "Steps on new ground", "Sure", "Says elsewhere")
    for name in "intel", "fr079", "aces", "csail", "killian":
        compare(name, *real(buildings / name))
    for metres in 120, 400, 900:
        compare(f"office, {metres} m", simulated(metres, 2), simulated(600, 3))


if __name__ == "__main__":
    main()

"""What is wrong with a robot's inputs: skipped messages, and the causes and cures of faults."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

from hpomdp_localizer.io.kinematics import Kinematics
from hpomdp_localizer.io.synchronizer import Received
from hpomdp_localizer.io.tf_buffer import MAX_FRAMES, Link
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND

SILENCE = 2 * SECOND  # a source that says nothing for this long has stopped
_SKEW = SECOND
_OTHER_CLOCK = 600 * SECOND  # stamps that are further behind are not late, but of another clock
_MAX_IN_FLIGHT = 500
_QUIET_SECONDS = 30.0  # between two warnings of one cause
_MAX_CAUSES = 50  # causes quote the messages, so a faulty publisher can invent any number

# The cause and the cure of each status of an estimate, other than tracking.
FAULTS = {
    "bad_odometry": "the wheels disagree with the scans, which are followed in their place; "
    "check the encoders and the odometry's driver, unless the robot is being pushed",
    "frozen_lidar": "the same scan comes again and again while the robot moves; "
    "restart the lidar's driver",
    "reversed_mount": "the scans show motion in another direction than the wheels do; "
    "correct the lidar's yaw in TF",
}
ADVICE = FAULTS | {
    "coasting": "nothing in view checks the pose, so its covariance grows; "
    "clear the lidar's view, or drive on to mapped walls",
    "searching": "no pose fits the scans; drive a few metres or send an initial pose, "
    "and if that does not help, suspect the map",
    "ambiguous": "several poses fit the scans; drive on, or send an initial pose or a cue",
    "ambiguous_floor": "the pose fits on several floors; name the floor on ~/set_floor",
}


class Health(NamedTuple):
    """The state of a robot's inputs, and one line about it."""

    state: Literal[
        "ok",
        "no scans",
        "no odometry",
        "missing frame",
        "skewed clocks",
        "rival odometry",
        "late inputs",
    ]
    detail: str


def diagnose(wiring: Wiring, kinematics: Kinematics, scans: list[Received], now: int) -> Health:
    """Judge the inputs at `now`, given each range sensor's last usable message."""
    scans = [received for received in scans if now - received.arrival <= SILENCE]
    if wiring.has_range_sensors and not scans:
        topics = ", ".join(wiring.scan_topics + wiring.range_topics)
        return Health("no scans", f"no usable scans on {topics}")
    if wiring.motion == "odometry":
        if all(now - track.heard > SILENCE for track in kinematics.all_tracks()):
            sources = " or ".join(filter(None, (wiring.odom_topic, "/tf")))
            frame = wiring.odom_frame or "odom"
            return Health("no odometry", f"no poses in frame {frame!r} on {sources}")
        if kinematics.base_frame and not kinematics.tracks():
            return _missing(kinematics.all_tracks()[0].child, kinematics.base_frame)
        for track in kinematics.tracks():
            if track.is_contested(now):
                return Health(
                    "rival odometry",
                    f"two nodes send {track.parent!r} to {track.child!r}, and they disagree; "
                    "turn one off, such as the drive controller's enable_odom_tf",
                )
    for received in scans:
        if problem := _diagnose_sensor(kinematics, received):
            return problem
    lag = min((received.arrival - received.stamp for received in scans), default=0)
    if SILENCE < lag < _OTHER_CLOCK:
        return Health(
            "late inputs",
            f"scans arrive {lag / SECOND:.1f} s after their stamps; "
            "synchronise the clocks, or find the slow link",
        )
    return Health("ok", "the inputs are in order")


def _diagnose_sensor(kinematics: Kinematics, received: Received) -> Health | None:
    if kinematics.mount(received.frame, received.stamp) is None:
        moved = next((track.child for track in kinematics.all_tracks()), "base_link")
        return _missing(kinematics.base_frame or moved, received.frame)
    lead = received.stamp - received.arrival
    skews = [lead - (track.newest - track.heard) for track in kinematics.tracks()]
    skew = min(skews, key=abs, default=0)
    if abs(skew) <= _SKEW:
        return None
    amount = f"{abs(skew) / SECOND:.1f} s {'ahead of' if skew > 0 else 'behind'}"
    return Health(
        "skewed clocks",
        f"stamps on {received.topic} are {amount} the odometry's; synchronise the clocks, "
        "and give all nodes the same use_sim_time",
    )


def _missing(parent: str, child: str) -> Health:
    return Health(
        "missing frame", f"no transform from {parent!r} to {child!r} on /tf or /tf_static"
    )


class Rivals:
    """Tells whether another node gives a parent to a frame that this one does."""

    def __init__(self) -> None:
        self._own: dict[tuple[str, int, float], None] = {}  # the last few, in order
        self._heard: dict[str, tuple[str, int | None]] = {}  # parent and arrival, by child

    def sent(self, child: str, stamp: int, x: float) -> None:
        """Note a transform of our own, which will be heard again. Its `x` tells it from AMCL's."""
        self._own[child, stamp, x] = None
        if len(self._own) > _MAX_IN_FLIGHT:
            del self._own[next(iter(self._own))]

    def hear(self, link: Link, now: int | None) -> None:
        """Take a transform that arrived at `now`, or None if it is static."""
        parent, child, stamp, transform = link
        is_own = (child, stamp, transform.shift[0]) in self._own
        if not is_own and (child in self._heard or len(self._heard) < MAX_FRAMES):
            self._heard[child] = parent, now

    def parent_of(self, child: str, now: int) -> str | None:
        """The parent that another node has lately given to `child`."""
        parent, arrival = self._heard.get(child, (None, None))
        return parent if arrival is None or abs(now - arrival) <= SILENCE else None


class Skips:
    """A tally of skipped messages by cause."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self.counts: Counter[str] = Counter()
        self._warn = warn
        self._quiet_until: dict[str, float] = {}

    def add(self, cause: str) -> None:
        """`cause` says what was skipped and why, as in "a message on scan: it has no ranges"."""
        kind = cause if cause in self.counts or len(self.counts) < _MAX_CAUSES else "other messages"
        self.counts[kind] += 1
        now = time.monotonic()
        if now >= self._quiet_until.get(kind, now):
            self._quiet_until[kind] = now + _QUIET_SECONDS
            self._warn(f"skipped {cause}")

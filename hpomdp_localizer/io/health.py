"""What is wrong with a robot's inputs: skipped messages, and why no frames come when none do."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

from hpomdp_localizer.io.kinematics import Kinematics
from hpomdp_localizer.io.synchronizer import Heard
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND

SILENCE = 2 * SECOND  # a source that says nothing for this long has stopped
_SKEW = SECOND
_QUIET_SECONDS = 30.0  # between two warnings of one cause
_MAX_CAUSES = 50  # causes quote the messages, so a faulty publisher can invent any number


class Health(NamedTuple):
    """The state of a robot's inputs, and one line about it."""

    state: Literal[
        "ok", "no scans", "no odometry", "missing frame", "skewed clocks", "rival odometry"
    ]
    detail: str


def diagnose(wiring: Wiring, kinematics: Kinematics, scans: list[Heard], now: int) -> Health:
    """Judge the inputs at `now`, given each range sensor's last usable message."""
    scans = [heard for heard in scans if now - heard.arrival <= SILENCE]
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
    for heard in scans:
        if problem := _diagnose_sensor(kinematics, heard):
            return problem
    return Health("ok", "the inputs are in order")


def _diagnose_sensor(kinematics: Kinematics, heard: Heard) -> Health | None:
    if kinematics.mount(heard.frame, heard.stamp) is None:
        moved = next((track.child for track in kinematics.all_tracks()), "base_link")
        return _missing(kinematics.base_frame or moved, heard.frame)
    lead = heard.stamp - heard.arrival
    skews = [lead - (track.newest - track.heard) for track in kinematics.tracks()]
    skew = min(skews, key=abs, default=0)
    if abs(skew) <= _SKEW:
        return None
    amount = f"{abs(skew) / SECOND:.1f} s {'ahead of' if skew > 0 else 'behind'}"
    return Health(
        "skewed clocks",
        f"stamps on {heard.topic} are {amount} the odometry's; synchronise the clocks, "
        "and give all nodes the same use_sim_time",
    )


def _missing(parent: str, child: str) -> Health:
    return Health(
        "missing frame", f"no transform from {parent!r} to {child!r} on /tf or /tf_static"
    )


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

"""Why no frames come, when none do."""

from __future__ import annotations

from typing import Literal, NamedTuple

from hpomdp_localizer.io.kinematics import Kinematics
from hpomdp_localizer.io.sweeps import Heard
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND

SILENCE = 2 * SECOND  # a source that says nothing for this long has stopped
_SKEW = SECOND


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

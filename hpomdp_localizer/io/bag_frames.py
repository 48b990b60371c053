"""Finding the topics of a bag that play each part, and sending them down the message path."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.bags import Bag
from hpomdp_localizer.io.message_path import MessagePath
from hpomdp_localizer.io.messages import OWN_CLOUDS, rows_for, type_names
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.robot.frame import Frame

_log = logging.getLogger(__name__)

_CURES = {
    "no odometry": " (name its topic with --odom, or its frame in TF with --odom-frame)",
    "missing frame": " (a lidar's place on the base can be given with --mount X Y YAW)",
}
_USUAL = Wiring()
_RANGE_TYPES = type_names("scan") + type_names("range")
_OPTIONS = {
    "scan": "--scan",
    "range": "--scan",
    "odometry": "--odom",
    "cmd_vel": "--cmd-vel",
    "pose_cue": "--pose-cue",
}


class BagFrames:
    """The frames of an open bag, streamed once. Its topics are checked at once."""

    def __init__(self, bag: Bag, wiring: Wiring, progress: bool = False) -> None:
        asked, (wiring, inputs) = wiring, find_topics(bag, wiring)
        self.path = MessagePath(wiring, self._warn)
        self._bag, self._progress = bag, progress
        self._inputs: dict[str, list[Input]] = defaultdict(list)
        for source in inputs:
            self._inputs[source.topic].append(source)
        others = {source.topic for source in inputs if source.role != "odometry"}
        self._odometry_topics = self._inputs.keys() - others
        self._last_scan = 0  # when it was received
        self._held: list[str] | None = []  # warnings: if no frame comes, one error says it all
        if wiring.motion != asked.motion:
            self._warn(
                "it has no odometry, so the robot's motion is taken from its scans alone "
                "(if TF has odometry, name its frame with --odom-frame)"
            )
        for name in sorted(wiring.reading_topics.keys() - {source.name for source in inputs}):
            self._warn(f"no topic {wiring.reading_topics[name]}, so sensor {name!r} is left out")

    def __iter__(self) -> Iterator[Frame]:
        """Raises HpomdpError at the end if no frame came, and says why none did."""
        for frame in self._frames():
            if self._held is not None and (frame.scans or not self.path.wiring.has_range_sensors):
                held, self._held = self._held, None
                for warning in held:
                    self._warn(warning)
            yield frame
        if self._held is not None:
            raise self.nothing_usable()
        health = self.path.health(self._last_scan)
        if health.state in ("skewed clocks", "rival odometry"):
            self._warn(health.detail)

    def nothing_usable(self) -> HpomdpError:
        """The error for a bag that has been read to its end with no result."""
        health = self.path.health(self._last_scan)
        if health.state in ("ok", "no scans", "late inputs") and self.path.skipped:
            ((cause, count),) = self.path.skipped.most_common(1)
            return self._bag.error(f"nothing in it can be used: skipped {count} x {cause}")
        return self._bag.error(f"{health.state}: {health.detail}{_CURES.get(health.state, '')}")

    def _frames(self) -> Iterator[Frame]:
        messages = tqdm(
            self._bag.messages(self._inputs, self.path.skip, self._is_needless),
            desc=self._bag.path.name,
            total=sum(self._bag.topics[topic].messages for topic in self._inputs),
            unit=" messages",
            leave=False,
            disable=None if self._progress else True,  # None: show it on a terminal only
        )
        for topic, received, message in messages:
            for source in self._inputs[topic]:
                if source.role in ("scan", "range"):
                    self._last_scan = received
                yield from self.path.receive(source, message, received)
        yield from self.path.flush()

    def _is_needless(self, topic: str, received: int) -> bool:
        """As in the node, the odometry's topic adds nothing while TF has the odometry."""
        return topic in self._odometry_topics and self.path.kinematics.is_on_tf(received)

    def _warn(self, warning: str) -> None:
        if self._held is None:
            _log.warning("%s: %s", self._bag.path, warning)
        elif warning not in self._held:
            self._held.append(warning)


def read_frames(
    path: str | Path, wiring: Wiring | None = None, progress: bool = False
) -> Iterator[Frame]:
    """The frames of the bag at `path`, streamed. See `find_topics` for how `wiring` is matched."""
    with Bag(path) as bag:
        yield from BagFrames(bag, wiring or Wiring(), progress)


def find_topics(bag: Bag, wiring: Wiring) -> tuple[Wiring, list[Input]]:
    """The wiring that fits the bag, and its inputs under the bag's own topic names.

    A name matches in any namespace. Where a usual name, such as `scan`, matches nothing, the only
    topic of that type is taken.
    """
    wiring = _with_range_sensors(bag, wiring)
    near = next(iter(wiring.scan_topics + wiring.range_topics), "")
    inputs = []
    for source in wiring.inputs():
        topics = _find(bag, source, near, wiring.odometry_from_tf)
        inputs += [source._replace(topic=topic) for topic in topics]
        near = near or next(iter(topics), "")
    if _needs_scan_odometry(bag, wiring, inputs):
        wiring = replace(wiring, motion="scans")
    _check_enough(bag, wiring, {source.role for source in inputs})
    return wiring, inputs


def _needs_scan_odometry(bag: Bag, wiring: Wiring, inputs: list[Input]) -> bool:
    """Whether the bag has no odometry, and scan matching can stand in for it."""
    can_do_without = wiring.on_map and wiring.scan_topics and not wiring.odom_frame
    if not can_do_without or wiring.motion != "odometry" or _of_type(bag, "odometry"):
        return False
    path = MessagePath(wiring, lambda _: None)
    transforms = {source.topic: source for source in inputs if source.role in ("tf", "tf_static")}
    for topic, received, message in bag.messages(transforms, lambda _: None):
        path.receive(transforms[topic], message, received)
        if not path.kinematics.lacks_odometry:
            return False
    return True


def _check_enough(bag: Bag, wiring: Wiring, roles: set[str]) -> None:
    """Raise unless the roles that were found tell how the robot moved and what it observed."""
    needed = {"none": "action", "cmd_vel": "cmd_vel"}.get(wiring.motion)
    for source in wiring.inputs():
        if source.role == needed and needed not in roles:
            raise _lacks(bag, source)
    if not roles & {"scan", "range", "symbol", "vector"} and wiring.reading_topics:
        raise _lacks(bag, next(source for source in wiring.inputs() if source.name))
    if wiring.motion == "odometry" and not roles & {"odometry", "tf"}:
        raise bag.error("it has no odometry, neither as nav_msgs/msg/Odometry nor on /tf")


def _with_range_sensors(bag: Bag, wiring: Wiring) -> Wiring:
    if not wiring.has_range_sensors:
        return wiring
    names = wiring.scan_topics + wiring.range_topics
    if names == _USUAL.scan_topics:
        lidars = [topic for topic in _of_type(bag, "scan") if not topic.endswith(OWN_CLOUDS)]
        planar = [topic for topic in lidars if bag.topics[topic].type == rows_for("scan")[0].name]
        found = _named(lidars, names[0]) or planar or lidars
        if len(found) > 1:
            raise bag.error(f"choose among {', '.join(found)} with --scan, once for each lidar")
        found = found or _of_type(bag, "range")
        if not found and not wiring.reading_topics:
            raise bag.error(f"it has no scans ({' or '.join(_RANGE_TYPES)})")
    else:
        found = [_required(bag, Input("scan", name), _RANGE_TYPES) for name in names]
        found = list(dict.fromkeys(found))
    if wiring.mount and len(found) > 1:
        raise bag.error(f"--mount is for one lidar, not for {', '.join(found)}")
    lidars = [topic for topic in found if bag.topics[topic].type in type_names("scan")]
    ring = [topic for topic in found if topic not in lidars]
    return replace(wiring, scan_topics=tuple(lidars), range_topics=tuple(ring))


def _required(bag: Bag, source: Input, types: tuple[str, ...]) -> str:
    candidates = [name for name, topic in bag.topics.items() if topic.type in types]
    found = _named(candidates, source.topic)
    if not found:
        raise _lacks(bag, source)
    return _only(bag, source, found)


def _find(bag: Bag, source: Input, near: str, tf_will_do: bool) -> list[str]:
    """The topics for `source`, preferring the namespace of the topic `near`."""
    was_chosen = source.role in ("odometry", "pose_cue") and source not in _USUAL.inputs()
    if was_chosen or (source.role == "odometry" and not tf_will_do):
        return [_required(bag, source, type_names(source.role))]
    candidates = _of_type(bag, source.role)
    if source.role in ("tf", "tf_static"):
        found = [topic for topic in candidates if _named([topic], source.topic)]
        return [topic for topic in found if _within(near, topic)] or found
    found = _named(candidates, source.topic)
    if not found and source.topic.startswith("~") and source.name:
        found = _named(candidates, source.name)
    if not found and source.role in ("odometry", "cmd_vel"):
        found = candidates
    found = [topic for topic in found if _within(near, topic)] or found
    if source.role == "odometry" and len(found) > 1 and _of_type(bag, "tf"):
        return []  # TF says which odometry the robot went by
    return [_only(bag, source, found)] if found else []


def _of_type(bag: Bag, role: str) -> list[str]:
    types = type_names(role)
    return sorted(name for name, topic in bag.topics.items() if not types or topic.type in types)


def _named(topics: list[str], name: str) -> list[str]:
    """The topic that is `name` or, failing that, those that are `name` in some namespace."""
    tail = "/" + name.removeprefix("~").strip("/")
    exact = [topic for topic in topics if "/" + topic.lstrip("/") == tail]
    return exact or [topic for topic in topics if topic.endswith(tail)]


def _within(topic: str, other: str) -> bool:
    """Whether `topic` lies in the namespace of `other`."""
    return topic.startswith(other[: other.rfind("/") + 1])


def _only(bag: Bag, source: Input, found: list[str]) -> str:
    if len(found) > 1:
        option = _OPTIONS.get(source.role, "the model's robot: mapping")
        raise bag.error(f"choose among {', '.join(found)} with {option}")
    return found[0]


def _lacks(bag: Bag, source: Input) -> HpomdpError:
    types = _RANGE_TYPES if source.role == "scan" else type_names(source.role)
    kind = f" of type {' or '.join(types)}" if types else ""
    return bag.error(f"it has no topic {source.topic}{kind}")

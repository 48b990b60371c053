"""Sending a bag down the message path."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.bag_topics import find_topics
from hpomdp_localizer.io.bags import Bag
from hpomdp_localizer.io.message_path import MessagePath
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.robot.frame import Frame

_log = logging.getLogger(__name__)

_CURES = {
    "no odometry": " (name its topic with --odom, or its frame in TF with --odom-frame)",
    "missing frame": " (a lidar's place on the base can be given with --mount X Y YAW)",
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
        if health.state in ("ok", "no scans") and self.path.skipped:
            ((cause, count),) = self.path.skipped.most_common(1)
            return self._bag.error(f"nothing in it can be used: skipped {count} x {cause}")
        return self._bag.error(f"{health.state}: {health.detail}{_CURES.get(health.state, '')}")

    def _frames(self) -> Iterator[Frame]:
        messages = tqdm(
            self._bag.messages(self._inputs, self.path.skip),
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

"""Sensor topics in, frames through the localiser."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any

from hpomdp_localizer.io.feeding import feed
from hpomdp_localizer.io.message_path import MessagePath
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.ros import qos
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.parameters import Settings

REVIEW_PERIOD = 0.25  # seconds between looks at which topics to subscribe to
_QOS = {
    "action": qos.RELIABLE,
    "symbol": qos.RELIABLE,
    "cue": qos.RELIABLE,
    "tf_static": qos.STATIC_TRANSFORMS,
    "tf": qos.MOTION,
    "odometry": qos.MOTION,
    "cmd_vel": qos.MOTION,
    "range": qos.MOTION,
}


class Inputs(Part):
    """Subscribes to what the model needs, and feeds it through the same path as a replay."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.path = MessagePath(_wiring(self.settings), warn=self.log.warning)
        self._context = context
        self._sources: list[Input] = []
        self._subscribed: dict[Input, ExitStack] = {}
        self.scope.callback(self._unsubscribe_all)
        self.every(REVIEW_PERIOD, self._review)

    def on_model(self) -> None:
        assert self.state.localizer
        wiring = _wiring(self.settings).suited_to(self.state.localizer)
        if not self._sources or wiring != self.path.wiring:
            self._unsubscribe_all()
            self.path, self._sources = MessagePath(wiring, warn=self.log.warning), wiring.inputs()
            self._review()

    def _review(self) -> None:
        for source in self._sources:
            # Hearing the same odometry twice would take a quarter of the node's time.
            if source.role == "odometry" and self.path.has_tf_odometry(self.now()):
                self._unsubscribe(source)
            elif source not in self._subscribed and (kind := self._type_of(source)):
                self._subscribe(source, kind)

    def _subscribe(self, source: Input, kind: type) -> None:
        """In a part of its own, which can be closed without the others."""
        scope = self._subscribed[source] = ExitStack()
        listener = Part(self._context._replace(scope=scope))
        profile = _QOS.get(source.role, qos.SENSOR)
        listener.subscribe(kind, source.topic, profile, partial(self._receive, source))

    def _unsubscribe(self, source: Input) -> None:
        if source in self._subscribed:
            self._subscribed.pop(source).close()

    def _unsubscribe_all(self) -> None:
        for source in list(self._subscribed):
            self._unsubscribe(source)

    def _type_of(self, source: Input) -> type | None:
        """A topic that may have several types has none until a publisher shows which."""
        names = source.types
        if len(names) != 1:
            ends = self.node.get_publishers_info_by_topic(
                self.node.resolve_topic_name(source.topic)
            )
            names = tuple(end.topic_type for end in ends if end.topic_type in names or not names)
        if not names:
            return None
        package, _, name = names[0].split("/")
        try:
            return getattr(import_module(f"{package}.msg"), name)
        except (AttributeError, ImportError):
            self.path.skip(f"the topic {source.topic}: its type {names[0]} is not installed")
            return None

    def _receive(self, source: Input, message: Any) -> None:
        assert self.state.localizer
        for frame in self.path.receive(source, message, self.now()):
            if estimate := feed(self.state.localizer, frame, self.path.skip):
                self.state.record(frame, estimate)
                for part in self.parts:
                    part.on_estimate(frame, estimate)
            else:
                for part in self.parts:
                    part.on_belief()


def _wiring(settings: Settings) -> Wiring:
    return Wiring(
        scan_topics=tuple(filter(None, [settings["scan_topic"], *settings["extra_scan_topics"]])),
        range_topics=tuple(settings["range_topics"]),
        odom_topic=settings["odom_topic"],
        odom_frame=settings["odom_frame_id"],
        base_frame=settings["base_frame_id"],
        laser_min_range=settings["laser_min_range"],
        laser_max_range=settings["laser_max_range"],
    )

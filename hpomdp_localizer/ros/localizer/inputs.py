"""Sensor topics in, frames through the localiser."""

from __future__ import annotations

from collections.abc import Callable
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

LOOKUP_PERIOD = 0.25  # seconds between looks for the types of topics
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
        self._subscriptions = context._replace(scope=self.scope.enter_context(ExitStack()))
        self._subscribed: Wiring | None = None
        self.path = MessagePath(_wiring(self.settings), warn=self.log.warning)

    def on_model(self) -> None:
        assert self.whereabouts.localizer
        wiring = _wiring(self.settings).suited_to(self.whereabouts.localizer)
        if wiring != self._subscribed:
            self._subscriptions.scope.close()
            self._subscribed, self.path = wiring, MessagePath(wiring, warn=self.log.warning)
            _Subscriptions(self._subscriptions, wiring.inputs(), self._receive)

    def _receive(self, source: Input, message: Any) -> None:
        assert self.whereabouts.localizer
        for frame in self.path.receive(source, message, self.now()):
            if estimate := feed(self.whereabouts.localizer, frame, self.path.skip):
                self.whereabouts.record(frame, estimate)
                for part in self.parts:
                    part.on_estimate(frame, estimate)
            else:
                for part in self.parts:
                    part.on_belief()


class _Subscriptions(Part):
    """A topic that may have several types is subscribed to once a publisher shows which."""

    def __init__(
        self, context: Context, sources: list[Input], receive: Callable[[Input, Any], None]
    ) -> None:
        super().__init__(context)
        self._receive = receive
        self._waiting = sources
        self._connect()
        if self._waiting:
            self.every(LOOKUP_PERIOD, self._connect)

    def _connect(self) -> None:
        for source in list(self._waiting):
            if name := self._type_of(source):
                self._waiting.remove(source)
                package, _, kind = name.split("/")
                self.subscribe(
                    getattr(import_module(f"{package}.msg"), kind),
                    source.topic,
                    _QOS.get(source.role, qos.SENSOR),
                    partial(self._receive, source),
                )

    def _type_of(self, source: Input) -> str | None:
        if len(source.types) == 1:
            return source.types[0]
        topic = self.node.resolve_topic_name(source.topic)
        offered = (end.topic_type for end in self.node.get_publishers_info_by_topic(topic))
        return next((name for name in offered if name in source.types or not source.types), None)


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

"""Sensor topics in, frames through the localiser."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from rclpy.validate_topic_name import validate_topic_name

from hpomdp_localizer.io.feeding import feed
from hpomdp_localizer.io.message_path import MessagePath
from hpomdp_localizer.io.messages import rows_for
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros import qos
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.parameters import Settings

REVIEW_PERIOD = 0.25  # seconds between looks at which topics to subscribe to
_QOS = {
    "sensor": qos.SENSOR,
    "bulk": qos.BULK,
    "stream": qos.MOTION,
    "reliable": qos.RELIABLE,
    "latched": qos.STATIC_TRANSFORMS,
}


class _Endpoint(NamedTuple):
    type: str
    delivery: str


class Inputs(Part):
    """Subscribes to what the model needs, and feeds it through the same path as a replay."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.path = MessagePath(_wiring(self.settings), warn=self.log.warning)
        self._context = context
        self._sources: list[Input] = []
        self._subscribed: dict[Input, tuple[_Endpoint, ExitStack]] = {}
        self._heard: set[Input] = set()  # since the last review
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
            if source.role == "odometry" and self.path.kinematics.is_on_tf(self.now()):
                self._unsubscribe(source)
            elif source not in self._heard and (endpoint := self._change_for(source)):
                if source in self._subscribed:  # DDS frees the topic's type by the next review
                    self._unsubscribe(source)
                else:
                    self._subscribe(source, endpoint)
        self._heard.clear()
        for frame in self.path.hurry():
            self._take(frame)

    def _change_for(self, source: Input) -> _Endpoint | None:
        """How to subscribe, unless that is done: as its publishers send, or in the usual way."""
        rows = {row.name: row for row in rows_for(source.role)}
        usual, ends = next(iter(rows.values())), []
        if len(rows) > 1 or not usual.name:
            validate_topic_name(source.topic)  # says what is wrong with it, as resolving does not
            ends = self.node.get_publishers_info_by_topic(
                self.node.resolve_topic_name(source.topic)
            )
            ends = [end for end in ends if end.topic_type in rows or not usual.name]
        present = self._subscribed[source][0] if source in self._subscribed else None
        if not ends:
            return _Endpoint(usual.name, usual.delivery) if usual.name and not present else None
        names = [end.topic_type for end in ends]
        name = present.type if present and present.type in names else names[0]
        delivery = rows.get(name, usual).delivery
        reliable = all(end.qos_profile.reliability == qos.BULK.reliability for end in ends)
        wanted = _Endpoint(name, "sensor" if delivery == "bulk" and not reliable else delivery)
        return None if wanted == present else wanted

    def _subscribe(self, source: Input, endpoint: _Endpoint) -> None:
        """In a part of its own, which can be closed without the others."""
        package, _, name = endpoint.type.split("/")
        try:
            kind = getattr(import_module(f"{package}.msg"), name)
        except (AttributeError, ImportError):
            self.path.skip(f"the topic {source.topic}: its type {endpoint.type} is not installed")
            return
        listener = Part(self._context._replace(scope=ExitStack()))
        profile = _QOS[endpoint.delivery]
        listener.subscribe(kind, source.topic, profile, partial(self._receive, source))
        self._subscribed[source] = endpoint, listener.scope

    def _unsubscribe(self, source: Input) -> None:
        if source in self._subscribed:
            self._subscribed.pop(source)[1].close()

    def _unsubscribe_all(self) -> None:
        for source in list(self._subscribed):
            self._unsubscribe(source)

    def _receive(self, source: Input, message: Any) -> None:
        self._heard.add(source)
        for frame in self.path.receive(source, message, self.now()):
            self._take(frame)
        if source.role == "tf":
            for part in self.parts:
                part.on_transforms()

    def _take(self, frame: Frame) -> None:
        assert self.state.localizer
        estimate = feed(self.state.localizer, frame, self.path.skip)
        if frame.floor is not None:
            self.state.note_floor()
        if estimate is None:
            for part in self.parts:
                part.on_belief()
            return
        if self.path.wiring.motion == "scans":
            frame = replace(frame, odometry=self.state.scan_odometry)
        self.state.record(frame, estimate)
        for part in self.parts:
            part.on_estimate(frame, estimate)


def _wiring(settings: Settings) -> Wiring:
    return Wiring(
        scan_topics=tuple(filter(None, [settings["scan_topic"], *settings["extra_scan_topics"]])),
        range_topics=tuple(settings["range_topics"]),
        odom_topic=settings["odom_topic"],
        motion="odometry" if settings["use_odometry"] else "scans",
        pose_cue_topic=settings["pose_cue_topic"],
        map_frame=settings["global_frame_id"],
        odom_frame=settings["odom_frame_id"],
        base_frame=settings["base_frame_id"],
        laser_min_range=settings["laser_min_range"],
        laser_max_range=settings["laser_max_range"],
        cloud_min_height=settings["cloud_min_height"],
        cloud_max_height=settings["cloud_max_height"],
    )

"""Which topics and frames a robot's messages come on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.written.spec import RobotSpec, TopicSensor

if TYPE_CHECKING:
    from hpomdp_localizer.robot.opening import AnyLocalizer


class Input(NamedTuple):
    """One topic to listen to."""

    role: str  # see `messages.MESSAGE_TYPES`
    topic: str
    name: str = ""  # the sensor's, for a symbol or a vector


@dataclass(frozen=True)
class Wiring:
    """Topics are named as a node names them; an empty name means none."""

    scan_topics: tuple[str, ...] = ("scan",)  # of scans or point clouds
    range_topics: tuple[str, ...] = ()
    odom_topic: str = "odom"  # used while TF has no odometry
    odometry_from_tf: bool = True
    cmd_vel_topic: str = ""
    reading_topics: Mapping[str, str] = field(default_factory=dict)  # by the sensor's name
    cue_topic: str = "~/cue"
    pose_cue_topic: str = "~/pose_cue"
    floor_topic: str = "~/set_floor"
    map_frame: str = "map"
    odom_frame: str = ""  # empty: the frame with "odom" in its name
    base_frame: str = ""  # empty: the frame that the odometry moves
    mount: Pose | None = None  # of an upright lidar in the base frame, in place of TF's
    laser_min_range: float = -1.0  # metres; not positive: the scan's own
    laser_max_range: float = -1.0
    cloud_min_height: float = 0.15  # metres above the base frame, of the points that count
    cloud_max_height: float = 1.5
    # What tells the robot's motion. "scans" is for a robot that has no odometry.
    motion: Literal["odometry", "scans", "cmd_vel", "none"] = "odometry"
    # These follow from the model; see `suited_to`.
    action_topic: str = ""
    on_map: bool = True  # so scans can stand in for odometry, and vectors are fingerprints
    symbol_sensors: frozenset[str] = frozenset()  # those of `reading_topics` that send strings

    def __post_init__(self) -> None:
        if not self.cloud_min_height < self.cloud_max_height:
            low, high = self.cloud_min_height, self.cloud_max_height
            raise HpomdpError(f"a cloud's heights cannot be from {low:g} to {high:g} m")

    @property
    def has_range_sensors(self) -> bool:
        """Whether scans are expected, of a lidar or of a ring of range sensors."""
        return bool(self.scan_topics or self.range_topics)

    def suited_to(self, localizer: AnyLocalizer) -> Wiring:
        """With the inputs that the localiser's model wants, and no others."""
        if localizer.spec:
            return self.for_spec(localizer.spec)
        topics = {name: self.reading_topics.get(name, name) for name in localizer.sensors}
        return replace(self, reading_topics=topics, action_topic="")

    def for_spec(self, spec: RobotSpec) -> Wiring:
        """With the inputs that a written model's `robot:` mapping wants, and no others."""
        heard = {name: way for name, way in spec.sensors.items() if isinstance(way, TopicSensor)}
        uses_scans = len(heard) < len(spec.sensors)
        return replace(
            self,
            scan_topics=self.scan_topics if uses_scans else (),
            range_topics=self.range_topics if uses_scans else (),
            cmd_vel_topic=self.cmd_vel_topic or "cmd_vel",
            reading_topics={
                name: self.reading_topics.get(name, way.topic) for name, way in heard.items()
            },
            action_topic=spec.topic,
            motion="none" if spec.source == "topic" else spec.source,
            on_map=False,
            symbol_sensors=frozenset(name for name, way in heard.items() if way.symbolic),
        )

    def inputs(self) -> list[Input]:
        """The topics to listen to. Of messages that arrive together, take the earlier's first."""
        wanted = [Input("action", self.action_topic)]
        for name, topic in self.reading_topics.items():
            wanted.append(Input("symbol" if name in self.symbol_sensors else "vector", topic, name))
        wanted += [
            Input("floor", self.floor_topic),
            Input("cue", self.cue_topic),
            Input("pose_cue", self.pose_cue_topic),
        ]
        if self.has_range_sensors or self.motion == "odometry":
            wanted += [Input("tf_static", "/tf_static"), Input("tf", "/tf")]
        if self.motion == "odometry":
            wanted.append(Input("odometry", self.odom_topic))
        if self.motion == "cmd_vel":
            wanted.append(Input("cmd_vel", self.cmd_vel_topic))
        wanted += [Input("scan", topic) for topic in self.scan_topics]
        wanted += [Input("range", topic) for topic in self.range_topics]
        return [source for source in wanted if source.topic]

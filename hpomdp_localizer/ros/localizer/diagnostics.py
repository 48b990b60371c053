"""The node's state on /diagnostics."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from hpomdp_localizer.io.health import ADVICE, FAULTS, Health
from hpomdp_localizer.io.messages import OWN_CLOUDS, type_names
from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.models import Models
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import RELIABLE

PERIOD = 1.0  # seconds
LEAST_TIED = 0.005  # the probability from which a floor is named among those that are tied
PATIENCE = 5  # periods for which trouble with the inputs must last before it is logged too


class Diagnostics(Part):
    """Reports the first thing that stands between the robot and a trusted pose."""

    def __init__(self, context: Context, models: Models, inputs: Inputs) -> None:
        super().__init__(context)
        self._models, self._inputs = models, inputs
        self._publisher = self.publisher(DiagnosticArray, "/diagnostics", RELIABLE)
        self._troubled = 0  # reports in a row
        self.every(PERIOD, self._report)

    def _report(self) -> None:
        level, message = self._state()
        self._troubled = self._troubled + 1 if level == DiagnosticStatus.ERROR else 0
        if self._troubled == PATIENCE:
            self.log.warning(message)
        status = DiagnosticStatus(
            level=level,
            name=f"{self.node.get_fully_qualified_name().lstrip('/')}: localization",
            message=message,
            hardware_id="none",
            values=[KeyValue(key=key, value=value) for key, value in self._values().items()],
        )
        self._publisher.publish(DiagnosticArray(header=header(self.now(), ""), status=[status]))

    def _state(self) -> tuple[bytes, str]:
        if self.state.localizer is None:
            return DiagnosticStatus.WARN, f"no map: {self._models.progress}"
        health = self._inputs.path.health(self.now())
        if health.state != "ok":
            return DiagnosticStatus.ERROR, f"{health.state}: {health.detail}{self._offers(health)}"
        if rival := self._rival():
            return DiagnosticStatus.ERROR, f"rival transform: {rival}"
        status = self.state.status
        if status == "tracking":
            return DiagnosticStatus.OK, "localized"
        if self.state.localized:
            return DiagnosticStatus.WARN, f"localized, but {status}: {ADVICE[status]}"
        level = DiagnosticStatus.ERROR if status in FAULTS else DiagnosticStatus.WARN
        state = "searching: no trusted pose yet"
        if self.state.correction is not None:
            state = "lost: holding the last trusted pose"
        return level, f"{state}; {status}{self._tied_floors()}: {ADVICE[status]}"

    def _offers(self, health: Health) -> str:
        """The topics that could stand in for one that is silent."""
        if health.state != "no scans":
            return ""
        wiring = self._inputs.path.wiring
        known = {self.node.resolve_topic_name(topic) for topic in wiring.scan_topics}
        topics = [
            topic
            for topic, names in self.node.get_topic_names_and_types()
            if set(names) & set(type_names("scan"))
            and not (topic in known or topic.endswith(OWN_CLOUDS))
            and self.node.count_publishers(topic)
        ]
        return f"; scan_topic could be {' or '.join(topics)}" if topics else ""

    def _rival(self) -> str | None:
        """Of a transform that this node sends."""
        path = self._inputs.path
        if not self.settings["tf_broadcast"] or not self.state.floors:
            return None
        root = path.kinematics.body_root()
        children = [] if self.settings["companion"] else [path.odom_frame]
        if root and path.wiring.motion == "scans":
            children.append(root[0])
        elif root and children:
            children = [root[0]]
        for child in children:
            if parent := path.rivals.parent_of(child, self.now()):
                return (
                    f"another node also sends {parent!r} to {child!r}; "
                    "stop it, or set tf_broadcast to false"
                )
        return None

    def _tied_floors(self) -> str:
        if self.state.status != "ambiguous_floor" or self.state.localizer is None:
            return ""
        belief = self.state.localizer.place_belief()
        tied = [name for name in self.state.floors if belief.get(name, 0.0) > LEAST_TIED]
        return f" ({', '.join(tied)})"

    def _values(self) -> dict[str, str]:
        path = self._inputs.path
        values = {
            "status": self.state.status,
            "model": self._models.source,
            "odometry frame": path.odom_frame,
            "base frame": path.base_frame,
        }
        if estimate := self.state.estimate:
            values |= {"place": estimate.place, "confidence": f"{estimate.confidence:.3f}"}
        return values | {f"skipped: {cause}": str(count) for cause, count in path.skipped.items()}

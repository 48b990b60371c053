"""The node's state on /diagnostics."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from hpomdp_localizer.ros.conversions import header
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.models import Models
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import RELIABLE

PERIOD = 1.0  # seconds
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
            return DiagnosticStatus.ERROR, f"{health.state}: {health.detail}"
        if self.state.localized:
            return DiagnosticStatus.OK, "localized"
        if self.state.correction is None:
            return DiagnosticStatus.WARN, "searching: no trusted pose yet"
        return DiagnosticStatus.WARN, "lost: holding the last trusted pose"

    def _values(self) -> dict[str, str]:
        path = self._inputs.path
        values = {
            "model": self._models.source,
            "odometry frame": path.odom_frame,
            "base frame": path.base_frame,
        }
        if estimate := self.state.estimate:
            values |= {"place": estimate.place, "confidence": f"{estimate.confidence:.3f}"}
        return values | {f"skipped: {cause}": str(count) for cause, count in path.skipped.items()}

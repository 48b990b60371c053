"""Where the robot is by name, and whether it may drive."""

from __future__ import annotations

from typing import Any

from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Bool, String

from hpomdp_localizer.maps.building import Floor
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.ros.conversions import map_message
from hpomdp_localizer.ros.localizer.heartbeats import Heartbeat
from hpomdp_localizer.ros.localizer.inputs import Inputs
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LAST_WORD, LATCHED

HEARTBEAT_PERIOD = 0.2  # seconds; config/twist_mux.yaml locks after five missed beats


class Status(Part):
    """Latched topics that are sent on change, and the heartbeat that locks a twist_mux."""

    def __init__(self, context: Context, inputs: Inputs) -> None:
        super().__init__(context)
        self._inputs = inputs
        self._place = _OnChange(self, String, "~/place")
        self._status = _OnChange(self, String, "~/status")
        self._floor = _OnChange(self, String, "~/floor")
        self._localized = _OnChange(self, Bool, "~/localized")
        self._floor_map = self.publisher(OccupancyGrid, "~/floor_map", LATCHED)
        self._lost = Heartbeat(self, Bool, "~/lost", LATCHED, when_stale=Bool(data=True))
        self._shown: Floor | None = None
        self._update()
        self.every(HEARTBEAT_PERIOD, self._tick)
        self.scope.callback(self._sign_off)

    def on_model(self) -> None:
        self._update()

    def on_belief(self) -> None:
        self._update()

    def on_estimate(self, frame: Frame, estimate: Estimate) -> None:
        was_localized = self._localized.value
        self._place.set(estimate.place)
        self._update()
        if estimate.localized and not was_localized:
            self.log.info(f"found in {estimate.place}")
        elif was_localized and not estimate.localized:
            self.log.warning(f"lost ({estimate.status}): holding the last trusted pose")

    def _sign_off(self) -> None:
        self._lost.publish(Bool(data=True))
        self._localized.end_with(False)
        self._status.end_with("searching")

    def _update(self) -> None:
        self._status.set(self.state.status)
        if self.state.floor:
            self._floor.set(self.state.floor)
        if self._localized.set(self.state.localized):
            self._beat()

    def _tick(self) -> None:
        self._beat()
        self._send_map()

    def _send_map(self) -> None:
        """Only once someone asks, because DDS then keeps a copy of every pixel."""
        floor = self.state.shown_floor
        if floor and floor is not self._shown and self._floor_map.get_subscription_count():
            self._shown = floor
            self._floor_map.publish(map_message(self.map_header(self.now()), floor.square_map))

    def _beat(self) -> None:
        sound = self.state.localized and self._inputs.path.health(self.now()).state == "ok"
        self._lost.publish(Bool(data=not sound))


class _OnChange:
    """A latched topic with one field, `data`."""

    def __init__(self, owner: Part, kind: type, topic: str) -> None:
        self._kind, self._publisher = kind, owner.publisher(kind, topic, LATCHED)
        self.value: Any = None

    def set(self, value: str | bool) -> bool:
        """Publish `value` if it is new, and say whether it was."""
        if value == self.value:
            return False
        self.value = value
        self._publisher.publish(self._kind(data=value))
        return True

    def end_with(self, value: str | bool) -> None:
        """Publish `value` if it is new, and wait for it to arrive."""
        if self.set(value):
            self._publisher.wait_for_all_acked(LAST_WORD)

"""Getting a localiser: from a file, from the map topic, and again while the node runs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import NamedTuple

from builtin_interfaces.msg import Time
from nav_msgs.msg import OccupancyGrid
from std_srvs.srv import Trigger

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.robot.localizer import Localizer
from hpomdp_localizer.robot.opening import AnyLocalizer, open_localizer
from hpomdp_localizer.robot.warm_up import warmed_up
from hpomdp_localizer.ros.conversions import occupancy_map
from hpomdp_localizer.ros.localizer.memory import settle_memory
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LATCHED

POLL_PERIOD = 0.1  # seconds


class _Order(NamedTuple):
    source: str
    load: Callable[[], AnyLocalizer]
    answer: Callable[[Trigger.Response], None] = lambda _: None


class Models(Part):
    """Loads a file at once. Later loads run in a thread, while the old model goes on tracking."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._orders: list[_Order] = []  # the first is being loaded
        self._loading: Future[AnyLocalizer] | None = None
        self._last_map: OccupancyGrid | None = None
        self.source = ""  # of the model in use
        self.progress = ""  # of getting a model: what to report while there is none
        if path := self.settings["map"]:
            self.log.info(f"loading {path}")
            self._adopt(_from_file(path), path)
        else:
            topic = self.node.resolve_topic_name(self.settings["map_topic"])
            self.progress = f"waiting for a map on {topic}"
            self.log.info(self.progress)
            self.subscribe(OccupancyGrid, topic, LATCHED, partial(self._on_map, topic))
        self.serve_later(Trigger, "~/reload", self._reload)
        self.every(POLL_PERIOD, self._poll)
        self.scope.callback(self._cancel)

    def _cancel(self) -> None:
        for order in self._orders:
            order.answer(Trigger.Response(message="the node was cleaned up"))

    def _on_map(self, topic: str, message: OccupancyGrid) -> None:
        occupancy = occupancy_map(message)
        message.info.map_load_time = Time()  # the same map, served anew, is no news
        last, self._last_map = self._last_map, message
        if last is not None and (last.info, last.data) == (message.info, message.data):
            return
        # Of the maps that came during a load, only the newest matters.
        self._orders[1:] = [order for order in self._orders[1:] if order.source != topic]
        self.progress = f"compiling the map from {topic}"
        self._enqueue(_Order(topic, partial(_from_map, occupancy)))

    def _reload(self, answer: Callable[[Trigger.Response], None]) -> None:
        if path := self.settings["map"]:
            self._enqueue(_Order(path, partial(_from_file, path), answer))
        else:
            answer(Trigger.Response(message="set the parameter map to the file to load"))

    def _enqueue(self, order: _Order) -> None:
        self._orders.append(order)
        self._poll()

    def _poll(self) -> None:
        if self._loading and self._loading.done():
            loaded, self._loading = self._loading, None
            order = self._orders.pop(0)
            order.answer(self._finish(order.source, loaded))
        if self._orders and not self._loading:
            self._loading = _in_background(self._orders[0].load)

    def _finish(self, source: str, loaded: Future[AnyLocalizer]) -> Trigger.Response:
        if error := loaded.exception():
            self.progress = f"could not load {source}: {error}"
            self.log.error(self.progress)
            return Trigger.Response(success=False, message=self.progress)
        self._adopt(loaded.result(), source)
        return Trigger.Response(success=True, message=f"loaded {source}")

    def _adopt(self, localizer: AnyLocalizer, source: str) -> None:
        self.source = source
        self.log.info(f"loaded {source}")
        try:
            self.whereabouts.adopt(localizer)
        except HpomdpError as error:
            self.log.warning(f"initial pose skipped: {error}")
        for part in self.parts:
            part.on_model()
        settle_memory()


def _from_file(path: str) -> AnyLocalizer:
    return warmed_up(open_localizer(Path(path).expanduser()))


def _from_map(occupancy: OccupancyMap) -> AnyLocalizer:
    return warmed_up(Localizer(GridModel(building_from_map(occupancy))))


def _in_background(load: Callable[[], AnyLocalizer]) -> Future[AnyLocalizer]:
    """Unlike a thread pool's, this thread does not keep the process from exiting."""
    future: Future[AnyLocalizer] = Future()

    def work() -> None:
        try:
            future.set_result(load())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future

"""Getting a localiser: from a file, from the map topic, and again while the node runs."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rclpy
from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from builtin_interfaces.msg import Time
from nav_msgs.msg import OccupancyGrid
from std_srvs.srv import Trigger

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.io.range_data import warm_up_clouds
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.turned import is_turned, without_yaw
from hpomdp_localizer.robot.localizer import Localizer
from hpomdp_localizer.robot.opening import AnyLocalizer, open_localizer, warmed_up
from hpomdp_localizer.ros.conversions import map_message, occupancy_map
from hpomdp_localizer.ros.localizer.housekeeping import settle_memory
from hpomdp_localizer.ros.localizer.part import Context, Part
from hpomdp_localizer.ros.qos import LATCHED

POLL_PERIOD = 0.1  # seconds


Answer = Callable[[bool, str], None]  # told whether a load has succeeded, and a line about it


class _Order(NamedTuple):
    source: str
    load: Callable[[], AnyLocalizer]
    answer: Answer = lambda *_: None


class Models(Part):
    """Loads a file at once. Later loads run in a thread, while the old model goes on tracking.

    Nav2 ignores the yaw of a map's origin. So does this, once a map server sends a map with one.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._orders: list[_Order] = []  # the first is being loaded
        self._loading: Future[AnyLocalizer] | None = None
        self._last_map: OccupancyGrid | None = None
        self._topic = self.node.resolve_topic_name(self.settings["map_topic"])
        self._follows_topic = not self.settings["map"]
        self._max_deviation: float = self.settings["max_deviation"]
        self._listening = self._ignores_yaw = False
        self.source = ""  # of the model in use
        self.progress = ""  # of getting a model: what to report while there is none
        if path := self.settings["map"]:
            self.log.info(f"loading {path}")
            self._adopt(self._from_file(path), path)
        else:
            self.progress = f"waiting for a map on {self._topic}"
            self.log.info(self.progress)
            self._listen()
        self.serve_later(Trigger, "~/reload", self._reload)
        self.every(POLL_PERIOD, self._poll)
        self.scope.callback(self._cancel)

    def load(self, path: str, answer: Answer = lambda *_: None) -> None:
        """Load a file in the background, and use it once it is ready."""
        self._enqueue(_Order(path, partial(self._from_file, path), answer))

    def _cancel(self) -> None:
        for order in self._orders:
            order.answer(False, "the node was cleaned up")

    def _listen(self) -> None:
        if not self._listening:
            self._listening = True
            self.subscribe(OccupancyGrid, self._topic, LATCHED, self._on_map)

    def _on_map(self, message: OccupancyGrid) -> None:
        occupancy = occupancy_map(message)
        if is_turned(occupancy) and not self._ignores_yaw:
            self._ignores_yaw = True
            self.log.warning(
                f"ignoring the yaw of {occupancy.origin.yaw:.3g} rad in the origin of the map on "
                f"{self._topic}, as Nav2's costmaps do"
            )
            if not self._follows_topic:
                self.load(self._orders[-1].source if self._orders else self.source)
        if self._follows_topic and self._is_news(message):
            # Of the maps that came during a load, only the newest matters.
            self._orders[1:] = [order for order in self._orders[1:] if order.source != self._topic]
            self.progress = f"compiling the map from {self._topic}"
            self._enqueue(_Order(self._topic, partial(self._from_map, without_yaw(occupancy))))

    def _is_news(self, message: OccupancyGrid) -> bool:
        """The same map, served anew, is not."""
        message.info.map_load_time = Time()
        last, self._last_map = self._last_map, message
        return (
            last is None or last.info != message.info or not np.array_equal(last.data, message.data)
        )

    def _reload(self, _: Trigger.Request, send: Callable[[Trigger.Response], None]) -> None:
        def answer(success: bool, message: str) -> None:
            send(Trigger.Response(success=success, message=message))

        if path := self.settings["map"]:
            self.load(path, answer)
        else:
            answer(False, "set the parameter map to the file to load")

    def _enqueue(self, order: _Order) -> None:
        self._orders.append(order)
        self._poll()

    def _poll(self) -> None:
        if self._loading and self._loading.done():
            loaded, self._loading = self._loading, None
            self._finish(self._orders.pop(0), loaded)
        if self._orders and not self._loading:
            self._loading = _in_background(self._orders[0].load)

    def _finish(self, order: _Order, loaded: Future[AnyLocalizer]) -> None:
        if error := loaded.exception():
            self.progress = f"could not load {order.source}: {error}"
            self.log.error(self.progress)
            order.answer(False, self.progress)
        else:
            self._adopt(loaded.result(), order.source)
            order.answer(True, f"loaded {order.source}")

    def _adopt(self, localizer: AnyLocalizer, source: str) -> None:
        self.source = source
        self.log.info(f"loaded {source}")
        replaced = weakref.ref(self.state.localizer.model) if self.state.localizer else None
        try:
            self.state.adopt(localizer)
        except HpomdpError as error:
            self.log.warning(f"initial pose skipped: {error}")
        if any(is_turned(floor.map) for floor in self.state.floors.values()):
            self._listen()  # for a map server that serves it as it is
        for part in self.parts:
            part.on_model()
        settle_memory(thorough=replaced is None or replaced() is not None)

    def _from_file(self, path: str) -> AnyLocalizer:
        localizer = open_localizer(Path(path).expanduser(), self._max_deviation)
        if self._ignores_yaw and localizer.building.floors:
            model = localizer.model.replace(building=localizer.building.without_yaw())
            localizer = Localizer(model, self._max_deviation)
        for floor in localizer.building.floors:
            with suppress(HpomdpError):  # too large when square, which matters once it is sent
                _ = floor.square_map  # too slow to make between two heartbeats
        return _warmed_up(localizer)

    def _from_map(self, occupancy: OccupancyMap) -> AnyLocalizer:
        return _warmed_up(Localizer(GridModel(building_from_map(occupancy)), self._max_deviation))


def _warmed_up(localizer: AnyLocalizer) -> AnyLocalizer:
    warm_up_clouds()
    return warmed_up(localizer)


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


class MapService(Part):
    """Serves `~/load_map` where nav2_msgs is installed. It takes any kind of map file."""

    def __init__(self, context: Context, models: Models) -> None:
        super().__init__(context)
        try:
            from nav2_msgs.srv import LoadMap
        except ImportError:
            return
        self._models, self._response = models, LoadMap.Response
        self.serve_later(LoadMap, "~/load_map", self._load)

    def _load(self, request: Any, answer: Callable[[Any], None]) -> None:
        path = _path_of(request.map_url)
        if path is None:
            self.log.error(f"could not load {request.map_url}: no such file")
            answer(self._response(result=self._response.RESULT_MAP_DOES_NOT_EXIST))
        else:
            self._models.load(path, partial(self._finish, path, answer))

    def _finish(self, path: str, answer: Callable[[Any], None], success: bool, _: str) -> None:
        if not success:
            answer(self._response(result=self._response.RESULT_INVALID_MAP_DATA))
            return
        self.node.set_parameters([rclpy.Parameter("map", value=path)])
        response = self._response(result=self._response.RESULT_SUCCESS)
        if floor := self.state.shown_floor:
            response.map = map_message(self.map_header(self.now()), floor.square_map)
        answer(response)


def _path_of(url: str) -> str | None:
    """The file that a path, or a file:// or package:// URL, names, if it exists."""
    path = url.removeprefix("file://")
    try:
        if url.startswith("package://"):
            package, _, rest = url.removeprefix("package://").partition("/")
            path = f"{get_package_share_directory(package)}/{rest}"
        return path if Path(path).expanduser().is_file() else None
    except (OSError, PackageNotFoundError, RuntimeError, ValueError):
        return None

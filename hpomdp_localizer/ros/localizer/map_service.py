"""The `load_map` service of Nav2's map server."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from ament_index_python.packages import PackageNotFoundError, get_package_share_directory

from hpomdp_localizer.ros.conversions import map_message
from hpomdp_localizer.ros.localizer.models import Models
from hpomdp_localizer.ros.localizer.part import Context, Part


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
        if floors := self.whereabouts.floors:
            floor = floors.get(self.whereabouts.floor or "") or next(iter(floors.values()))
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

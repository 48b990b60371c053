"""Opening a map, a building file or a model file as a grid model."""

from __future__ import annotations

from pathlib import Path

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import is_archive, load_archive
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.stored import unpack_building


def load_grid_model(path: str | Path) -> GridModel:
    """The model of a Nav2 map, a building file or a file that `GridModel.save` wrote."""
    if not is_archive(path):
        return GridModel(load_building(path))
    kind, header, arrays = load_archive(path)
    if kind != "grid":
        raise HpomdpError(f"{path}: this model has no map; open it with load_model")
    model = GridModel(unpack_building(header["building"], arrays))
    return model.replace(motion=MotionModel(**header["motion"]))

"""Opening a map, a building file or a model file as a grid model."""

from __future__ import annotations

from pathlib import Path

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import is_archive, load_archive
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.storage import unpack_changes, unpack_parameters
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.stored import unpack_building


def load_grid_model(path: str | Path) -> GridModel:
    """The model of a Nav2 map, a building file or a file that `GridModel.save` wrote."""
    if not is_archive(path):
        return GridModel(load_building(path))
    archive = load_archive(path)
    if archive.kind != "grid":
        raise HpomdpError(f"{path}: this model has no map; open it with load_model")
    try:
        building = unpack_building(archive.header["building"], archive.arrays)
        model = GridModel(building, unpack_changes(archive, building))
        return model.replace(**unpack_parameters(archive, model))
    except HpomdpError as error:
        raise HpomdpError(f"{path}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise HpomdpError(f"{path}: the model file is damaged ({error})") from error

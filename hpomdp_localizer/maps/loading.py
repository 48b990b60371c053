"""Opening whatever stands for a map."""

from __future__ import annotations

from pathlib import Path

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.nav2 import parse_map
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.places.floor import divide_floor

ONLY_FLOOR = "ground"


def building_from_map(occupancy: OccupancyMap) -> Building:
    """A building of one floor, named `ground`."""
    return Building((divide_floor(ONLY_FLOOR, occupancy),))


def load_building(path: str | Path) -> Building:
    """Read a Nav2 map or a building file, and find the places in it."""
    document = Field.read(path)
    occupancy = parse_map(document)
    try:
        return building_from_map(occupancy)
    except HpomdpError as error:
        raise document.error(str(error)) from error


def source_files(path: str | Path) -> list[Path]:
    """The file, and every file that it names."""
    return [Path(path), Field.read(path).get("image").path()]

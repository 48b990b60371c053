"""Writing a building as Nav2 maps and a building file, from which it can be read again."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy import ndimage

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.maps.building import Building, Floor
from hpomdp_localizer.maps.nav2 import write_map
from hpomdp_localizer.maps.places.floor import divide_floor

BUILDING_FILE = "building.yaml"


def exported_files(building: Building, folder: Path) -> list[Path]:
    """Each floor's YAML file, then each one's image, then the building file."""
    stems: list[str] = []
    for floor in building.floors:
        stem = re.sub(r"^\.|[^\w.+ -]", "_", floor.name)[:100]
        while f"{stem.lower()}.yaml" == BUILDING_FILE or stem.lower() in map(str.lower, stems):
            stem += "_"
        stems.append(stem)
    names = [f"{stem}{suffix}" for suffix in (".yaml", ".png") for stem in stems]
    return [folder / name for name in (*names, BUILDING_FILE)]


def export(building: Building, folder: Path) -> None:
    """Write the `exported_files`. None of them may be there yet: it could be the user's own map."""
    files = exported_files(building, folder)
    for file in files:
        if file.exists() or file.is_symlink():
            raise HpomdpError(f"{file} exists, and no map is overwritten: choose a new folder")
    document: dict[str, Any] = {"floors": {}}
    for floor, file in zip(building.floors, files, strict=False):
        entry = {"map": file.name, "elevation": float(floor.elevation)}
        document["floors"][floor.name] = entry | {"places": dict(_points_of_places(floor))}
    for link in building.links:
        stops = {building.floors[floor].name: list(map(float, pose)) for floor, pose in link.stops}
        links = document.setdefault("lifts" if link.kind == "lift" else "stairs", {})
        links[link.name] = {"stops": stops, "radius": float(link.radius)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HpomdpError(f"cannot write {folder}: {error.strerror}") from error
    for floor, file in zip(building.floors, files, strict=False):
        write_map(file, floor.square_map)
    with replacing(files[-1]) as scratch:
        style: dict[str, Any] = {"sort_keys": False, "default_flow_style": None}
        scratch.write_text(yaml.safe_dump(document, allow_unicode=True, **style), "utf-8")


def _points_of_places(floor: Floor) -> Iterator[tuple[str, list[float]]]:
    """A point well inside each place that the map has floor for, which keeps its name on it."""
    inside = np.where(divide_floor(floor.name, floor.map).labels >= 0, floor.labels, -1)
    for number, box in enumerate(ndimage.find_objects(inside + 1)):
        if box is not None:
            depth = ndimage.distance_transform_cdt(np.pad(inside[box] == number, 1))[1:-1, 1:-1]
            deepest = np.argwhere(depth == depth.max())
            pixel = deepest[len(deepest) // 2] + (box[0].start, box[1].start)
            yield floor.places[number], floor.map.to_map(pixel[::-1] + 0.5).round(3).tolist()

"""Places against rooms that people drew, and the time and memory that finding them takes.

Run as `python benchmarks/rooms.py [--data FOLDER]`. Recall is the share of a true room in its best
place, and precision that of a place in its best room; both are means over those above 1 m2.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import yaml
from measuring import PYTHON, cost_of, heading, options, row
from PIL import Image
from scipy import ndimage

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.nav2 import write_map
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, OccupancyMap
from hpomdp_localizer.maps.places.segmentation import segment

RESOLUTION = 0.05
STRIDE = 4  # pixels between the points that are compared
SMALLEST = 25  # points, so one square metre
LOAD = "import sys, hpomdp_localizer.maps.loading as maps; maps.load_building(sys.argv[1])"


def white(path):
    return np.asarray(Image.open(path).convert("L"))[::-1] > 250


def as_map(free):
    return OccupancyMap(np.where(free, FREE, OCCUPIED).astype(np.int8), RESOLUTION, Pose())


def score(free, truth):
    """Recall and precision on one plan."""
    rooms = (ndimage.label(truth)[0] * free)[::STRIDE, ::STRIDE]
    places = segment(as_map(free)).labels[::STRIDE, ::STRIDE] + 1
    overlap = np.zeros((rooms.max() + 1, places.max() + 1))
    np.add.at(overlap, (rooms[rooms > 0], places[rooms > 0]), 1)
    named, room_sizes = overlap[:, 1:], overlap.sum(axis=1)
    return [
        (best[sizes >= SMALLEST] / sizes[sizes >= SMALLEST]).mean()
        for best, sizes in ((named.max(axis=1), room_sizes), (named.max(axis=0), named.sum(axis=0)))
    ]


def print_scores(data):
    truths = sorted((data / "rooms").glob("*_gt_segmentation.png"))
    heading("Plans", "Recall", "Precision")
    for label, suffix in (("plain", ""), ("furnished", "_furnitures")):
        plans = [
            truth.with_name(truth.name.replace("_gt_segmentation", suffix)) for truth in truths
        ]
        scores = [
            score(white(plan), white(truth)) for plan, truth in zip(plans, truths, strict=True)
        ]
        row(label, *(f"{mean:.3f}" for mean in np.mean(scores, axis=0)))


def campus(data, folder, floors, tiles):
    """A building file whose floors are tilings of one furnished plan, no two the same."""
    free = np.tile(white(data / "rooms/office_a_furnitures.png"), tiles)
    names = [f"{floors}_floors_{number}" for number in range(floors)]
    for number, name in enumerate(names):
        write_map(folder / f"{name}.yaml", as_map(np.pad(free, number)))
    path = folder / f"{floors}_floors.yaml"
    path.write_text(yaml.safe_dump({"floors": {name: f"{name}.yaml" for name in names}}))
    return path


def print_costs(data, folder):
    maps = {
        "intel": data / "buildings/intel/map.yaml",
        "willow": next((data / "maps/willow").glob("*.yaml")),
        "killian": data / "buildings/killian/map.yaml",
        "campus, 20 floors": campus(data, folder, 20, (2, 2)),
        "campus, 1 floor": campus(data, folder, 1, (10, 7)),
    }
    os.environ["XDG_CACHE_HOME"] = str(folder)
    heading("Map", "m2", "Places", "First", "Cached")
    for name, path in maps.items():
        costs = [cost_of(*PYTHON, LOAD, path) for _ in range(2)]
        floors = load_building(path).floors
        area = sum((floor.labels >= 0).sum() * floor.map.resolution**2 for floor in floors)
        row(name, f"{area:,.0f}", f"{sum(len(floor.places) for floor in floors):,}", *costs)


def main():
    data = options(__doc__).parse_args().data
    print_scores(data)
    with tempfile.TemporaryDirectory() as folder:
        print_costs(data, Path(folder))


if __name__ == "__main__":
    main()

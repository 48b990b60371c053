"""Scale: intel alone and as one of 20 floors; what places save; and floors that share a map."""

from __future__ import annotations

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from measuring import heading, in_new_process, options, own_cost, row
from rooms import campus


def measure(building: Path, intel: Path, drive: bool, merged: bool = False) -> tuple[object, ...]:
    """In a process of its own, so that imports count and the peak memory is its own."""
    from drives import figures, follow, load, run_task

    from hpomdp_localizer import Localizer
    from hpomdp_localizer.grid.model import GridModel
    from hpomdp_localizer.maps.loading import load_building

    plan = load_building(building)
    if merged:
        one_place = {"places": ("all",), "doorways": ()}
        floors = (replace(f, labels=np.minimum(f.labels, 0), **one_place) for f in plan.floors)
        plan = replace(plan, floors=tuple(floors))
    localizer = Localizer(GridModel(plan))
    if not drive:
        return f"{len(localizer.model.lattice.sites) / 16:,.0f}", own_cost()
    loading, log = own_cost(), load(intel)
    localizer.warm_up()
    localizer.reset(log.reference[0], floor="ground")
    follow(localizer, log.stretch(0, 5.0))
    track = figures(run_task(localizer, log, "track"))
    run = run_task(localizer, log, "wake", count=10)
    wake, slowest = figures(run), f"{np.max(run['cpu']):.3f} s, {own_cost().megabytes:,.0f} MB"
    return loading, f"{track['CPU ms']:.2f}", slowest, f"{wake['found %']:.0f}%, {wake['m']:.1f} m"


def memory(building: Path) -> tuple[str, str]:
    """The peak once loaded, and once it has searched the whole building and tracked a pose."""
    from hpomdp_localizer import Localizer

    localizer = Localizer.from_map(building)
    loaded = own_cost().megabytes
    localizer.warm_up()
    return f"{loaded:,.0f}", f"{own_cost().megabytes:,.0f}"


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--cache", help="a folder for compiled maps; default: a new one")
    given = parser.parse_args()
    intel = given.data.resolve() / "buildings/intel"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = given.cache or folder

        def building(name: str, floors: dict[str, str]) -> Path:
            path = Path(folder, f"{name}.yaml")
            path.write_text(yaml.safe_dump({"floors": floors}, sort_keys=False))
            return path

        offices = yaml.safe_load(campus(given.data, Path(folder), 19, (2, 2)).read_text())["floors"]
        floors = [("ground", str(intel / "map.yaml")), *offices.items()]
        costs = "Compiling", "Loading", "Tracking, ms a scan", "Slowest scan waking", "Found"
        heading("Building", "m2", *costs)
        for name, count, merged in (
            ("intel", 1, False),
            ("3 floors", 3, False),
            ("3 floors, each one place", 3, True),
            ("campus", 20, False),
        ):
            path = building(f"first_{count}", dict(floors[:count]))
            first, again = (in_new_process(measure, path, intel, d, merged) for d in (False, True))
            row(name, *first, *again)

        heading("Floors of one map", "Loaded, MB", "After a search, MB")
        for count in (1, 20):
            path = building(f"same_{count}", {f"f{n}": floors[1][1] for n in range(count)})
            row(count, *in_new_process(memory, path))


if __name__ == "__main__":
    main()

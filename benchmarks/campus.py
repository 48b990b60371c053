"""Scale: intel as one of 20 floors that hold over 100,000 m2, against intel alone."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import numpy as np
import yaml
from measuring import heading, in_new_process, options, own_cost, row
from rooms import campus


def measure(building: Path, intel: Path, drive: bool) -> tuple[object, ...]:
    """In a process of its own, so that imports count and the peak memory is its own."""
    from drives import figures, follow, load, run_task

    from hpomdp_localizer import Localizer

    localizer = Localizer.from_map(building)
    if not drive:
        return f"{len(localizer.model.lattice.sites) / 16:,.0f}", own_cost()
    loading, log = own_cost(), load(intel)
    localizer.reset(log.reference[0], floor="ground")
    follow(localizer, log.stretch(0, 5.0))  # the kernels are read from disk
    track = figures(run_task(localizer, log, "track"))
    run = run_task(localizer, log, "wake", count=10)
    wake, slowest = figures(run), f"{np.max(run['cpu']):.2f} s, {own_cost().megabytes:,.0f} MB"
    return loading, f"{track['CPU ms']:.2f}", slowest, f"{wake['found %']:.0f}%, {wake['m']:.1f} m"


def main() -> None:
    data = options(__doc__).parse_args().data.resolve()
    intel, costs = data / "buildings/intel", ("Compiling", "Loading", "Tracking, ms a scan")
    heading("Building", "m2", *costs, "Slowest scan waking", "Found")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        large = campus(data, Path(folder), 19, (2, 2))
        floors = {"ground": str(intel / "map.yaml"), **yaml.safe_load(large.read_text())["floors"]}
        large.write_text(yaml.safe_dump({"floors": floors}, sort_keys=False))
        for name, path in (("intel", intel / "map.yaml"), ("campus", large)):
            first, again = (in_new_process(measure, path, intel, drive) for drive in (False, True))
            row(name, *first, *again)


if __name__ == "__main__":
    main()

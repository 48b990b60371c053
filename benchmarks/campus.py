"""Scale: intel as one of 20 floors that hold over 100,000 m2, against intel alone."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import yaml
from rooms import campus


def measure(building: Path, intel: Path, drive: bool) -> str:
    """In a process of its own, so that imports count and the peak memory is its own."""
    from drives import figures, follow, load, run_task

    from hpomdp_localizer import Localizer

    def cost(began: float) -> str:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return f"{time.process_time() - began:.1f} s, {peak:,.0f} MB"

    localizer = Localizer.from_map(building)
    if not drive:
        return f"{len(localizer.model.lattice.sites) / 16:,.0f} | {cost(0.0)}"
    loading, log = cost(0.0), load(intel)
    localizer.reset(log.reference[0], floor="ground")
    follow(localizer, log.stretch(0, 5.0))  # the kernels are read from disk
    track = figures(run_task(localizer, log, "track"))
    began = time.process_time()
    run = run_task(localizer, log, "wake", count=10)
    wake, peak = figures(run), cost(began).partition(", ")[2]
    return (
        f"{loading} | {track['CPU ms']:.2f} | {np.max(run['cpu']):.2f} s, {peak} | "
        f"{wake['found %']:.0f}%, {wake['m']:.1f} m"
    )


def main() -> None:
    parser, default = argparse.ArgumentParser(description=__doc__), os.environ.get("HPOMDP_DATA")
    parser.add_argument("--data", type=Path, default=default, required=not default)
    data = parser.parse_args().data.resolve()
    intel, context = data / "buildings/intel", multiprocessing.get_context("spawn")
    print("| Building | m2 | Compiling | Loading | Tracking, ms | Slowest scan waking | Found |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        large = campus(data, Path(folder), 19, (2, 2))
        floors = {"ground": str(intel / "map.yaml"), **yaml.safe_load(large.read_text())["floors"]}
        large.write_text(yaml.safe_dump({"floors": floors}, sort_keys=False))
        for name, building in (("intel", intel / "map.yaml"), ("campus", large)):
            cells = []
            for drive in (False, True):
                with ProcessPoolExecutor(1, context) as pool:
                    cells.append(pool.submit(measure, building, intel, drive).result())
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

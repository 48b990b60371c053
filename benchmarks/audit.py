"""The audit's forecast against wakes of the localiser itself, at random poses of real maps."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path

import numpy as np
from measuring import HPOMDP, cost_of, heading, options, row, timed
from rooms import campus

from hpomdp_localizer import Localizer
from hpomdp_localizer.sim.audit import audit_building
from hpomdp_localizer.sim.simulator import Lidar, Simulator

MAPS = "buildings/intel", "buildings/aces", "maps/mit_stata_basement"
LIDARS = {"12 m, 360": Lidar(), "6 m, 180": Lidar(180, math.pi, 6.0)}


def wakes(localizer: Localizer, lidar: Lidar, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Random poses, and whether the first scan found the robot at each."""
    poses, found = [], []
    for seed in range(count):
        now = Simulator(localizer.building, seed=seed, lidar=lidar).frame()
        localizer.reset()
        estimate = localizer.update(now.odometry, now.scan)
        poses.append(now.pose)
        found.append(estimate.localized and math.dist(estimate.pose[:2], now.pose[:2]) < 0.5)
    return np.array(poses), np.array(found)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--wakes", type=int, default=200)
    given = parser.parse_args()
    heading("Map", "m2", "Lidar", "Found at once", "Forecast", "Forecast is right", "CPU s")
    for name in MAPS:
        localizer = Localizer.from_map(next((given.data / name).glob("*.yaml")))
        for label, lidar in LIDARS.items():
            poses, found = wakes(localizer, lidar, given.wakes)
            audit, seconds = timed(audit_building, localizer.model, lidar)
            forecast, area = audit.floors[0].found_at_once(poses), audit.floors[0].area
            shares = (f"{each.mean():.0%}" for each in (found, forecast, found == forecast))
            row(Path(name).name, f"{area:,.0f}", label, *shares, f"{seconds:.0f}")
    with tempfile.TemporaryDirectory() as folder:
        path, page = campus(given.data, Path(folder), 1, (2, 2)), Path(folder, "audit.html")
        cost = cost_of(*HPOMDP, "audit", path, "--out", page, XDG_CACHE_HOME=folder)
        print(f"\nThe whole command on a floor of 6,300 m2 that it has not compiled before: {cost}")


if __name__ == "__main__":
    main()

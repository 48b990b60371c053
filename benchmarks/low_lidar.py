"""A real bag whose low lidar sees mostly furniture, on a map of the bare room.

The reference is the path that the same robot's high lidar gives, which looks over the furniture.
"""

from __future__ import annotations

import csv
import tempfile
from pathlib import Path

import numpy as np
from measuring import HPOMDP, cost_of, heading, options, row

START = 19.33, 4.67, 3.11
LIDARS = "/driver_laser_navigation/laser_scan", "/driver_laser_security/laser_scan"


def replayed(data: Path, topic: str) -> np.ndarray:
    """(4, scans) the stamp, x, y and whether it is localized."""
    (site,) = (data / "maps/crob_lab_outline").glob("*.yaml")
    with tempfile.TemporaryDirectory() as folder:
        bag, out = data / "bags/jarvis_complex_path_fast.bag", Path(folder, "poses.csv")
        given = "--map", site, "--scan", topic, "--initial-pose", *START
        cost_of(*HPOMDP, "replay", bag, *given, "--out", out, "--no-picture")
        rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
    return np.array([[float(one[key]) for one in rows] for key in ("stamp", "x", "y", "localized")])


def main() -> None:
    data = options(__doc__).parse_args().data
    high, (stamps, x, y, sure) = (replayed(data, topic) for topic in LIDARS)
    metres = np.hypot(x - np.interp(stamps, *high[[0, 1]]), y - np.interp(stamps, *high[[0, 2]]))
    heading("scans", "localized and within 0.3 m, %", "localized and farther, %", "median cm")
    shares = (100 * np.mean((sure > 0) & near) for near in (metres < 0.3, metres >= 0.3))
    row(len(stamps), *(f"{value:.1f}" for value in (*shares, 100 * np.median(metres))))


if __name__ == "__main__":
    main()

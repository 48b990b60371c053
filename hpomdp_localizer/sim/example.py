"""The example office of 26 by 16 m, and a tower with two more floors above it.

`python -m hpomdp_localizer.sim.example config` draws their maps and the Gazebo model again.
"""

from __future__ import annotations

import sys
from pathlib import Path

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.maps.nav2 import write_map
from hpomdp_localizer.sim.gazebo import model_sdf
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, table, wall

# On every floor: the outer walls, and the lift and the stairwell in the west.
_SHELL = (
    *enclosure(26, 16),
    *wall(0, 6, 3, 6),
    *wall(0, 8, 3, 8),
    *wall(3, 6, 3, 12, 7, 11),
    Box(0, 6, 1, 8, height=2.4),
)

OFFICE = Plan(
    (
        *_SHELL,
        # Five offices along the south corridor.
        *wall(0, 4, 26, 4, 3.8, 6.2, 12.6, 15.4, 23.5),
        *(box for x in (5, 9, 14, 20) for box in wall(x, 0, x, 4)),
        *table(1.2, 1.2, 2.8, 2.0),
        Box(0, 2.6, 0.5, 4),
        Box(7.4, 0, 9, 0.8),
        Box(9, 1.0, 9.6, 3.0),
        *table(11.4, 0.8, 13.0, 1.6),
        Box(16.5, 0, 18.5, 0.6),
        Box(19.2, 3.0, 20, 4),
        *table(21.2, 1.0, 22.0, 2.6),
        Box(25.3, 0, 26, 1.8),
        Box(20.5, 5.6, 21.7, 6),
        # A meeting room and a kitchen, with a corridor all round.
        *wall(5, 6, 17, 6, 9.8),
        *wall(5, 10, 17, 10, 6.4, 15.0),
        *(box for x in (5, 12, 17) for box in wall(x, 6, x, 10)),
        *table(7.4, 7.5, 10.0, 8.5),
        Box(12, 6, 15.5, 6.6),
        Box(16.3, 7.4, 17, 8.4),
        # Four offices along the north corridor.
        *wall(0, 12, 19, 12, 4.4, 8.8, 11.2, 17.6),
        *(box for x in (6, 10, 15) for box in wall(x, 12, x, 16)),
        Box(0, 15.3, 2.4, 16),
        *table(1.2, 13.0, 2.6, 13.8),
        Box(6, 13.6, 6.8, 16),
        Box(12.4, 15.4, 15, 16),
        Box(14.5, 12, 15, 13.0),
        *table(15.8, 14.4, 17.2, 15.2),
        # The laboratory in the east.
        *wall(19, 6, 26, 6, 24.2),
        *wall(19, 6, 19, 16, 11),
        Box(22.2, 9.0, 22.6, 9.4, height=2.4),
        Box(25.2, 8.5, 26, 12.5),
        Box(19, 14.8, 21.0, 16),
        *table(22.0, 12.6, 23.6, 14.0),
    )
)

FIRST_FLOOR = Plan(
    (
        *_SHELL,
        *wall(0, 4, 26, 4, 1.6, 10.2, 16.8, 21.2),
        *(box for x in (7, 11.5, 18) for box in wall(x, 0, x, 4)),
        Box(3.0, 0, 6.0, 0.7),
        Box(7, 2.0, 7.7, 4),
        *table(13.0, 1.2, 15.4, 2.2),
        Box(24.6, 3.2, 26, 4),
        *wall(6, 6, 15, 6, 13.2),
        *wall(6, 10, 15, 10),
        *wall(6, 6, 6, 10, 8.6),
        *(box for x in (10, 15) for box in wall(x, 6, x, 10)),
        Box(8.6, 6, 10, 6.8),
        Box(11.0, 9.3, 14.0, 10),
        *wall(0, 12, 17, 12, 5.6, 9.4, 14.0),
        *(box for x in (8, 12.5) for box in wall(x, 12, x, 16)),
        *table(2.0, 13.6, 4.4, 14.6),
        Box(11.7, 14.0, 12.5, 16),
        Box(12.5, 15.4, 14.5, 16),
        *wall(17, 6, 26, 6, 22.6),
        *wall(17, 6, 17, 16, 8.2),
        Box(25.3, 6, 26, 9.0),
    )
)

# Only a wall across the large room in the east tells this floor from the one below.
SECOND_FLOOR = Plan((*FIRST_FLOOR.boxes, *wall(17, 11.5, 26, 11.5, 19.4)))

MAPS = {
    "office/map.yaml": OFFICE,
    "tower/first.yaml": FIRST_FLOOR,
    "tower/second.yaml": SECOND_FLOOR,
}


def example_building() -> Building:
    """The office, from the map in config/."""
    return load_building(shipped("office/map.yaml"))


def example_tower() -> Building:
    """The floors `ground`, `first` and `second`, with a lift and stairs, from config/."""
    return load_building(shipped("tower/building.yaml"))


def write_examples(config: Path) -> None:
    """Write the maps and the Gazebo model into the folder `config`."""
    for name, plan in MAPS.items():
        (config / name).parent.mkdir(parents=True, exist_ok=True)
        write_map(config / name, plan.draw())
    (config / "office/building.sdf").write_text(model_sdf(OFFICE), "utf-8")


if __name__ == "__main__":
    write_examples(Path(sys.argv[1]))

"""`hpomdp demo`."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import click

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped


@click.command()
@click.option(
    "--map",
    "map_path",
    type=click.Path(path_type=Path),
    help="A Nav2 map or building file to drive in.  [default: the example office]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="demo.gif",
    show_default=True,
    help="The animation.",
)
@click.option("--seed", type=click.IntRange(0), default=18, help="Picks the start and the route.")
def command(map_path: Path | None, out: Path, seed: int) -> None:
    """Watch the ROS 2 node find a simulated robot, and find it again once it is carried off."""
    if out.suffix.lower() != ".gif":
        raise HpomdpError(f"cannot write {out}: the animation's name must end in .gif")
    if missing := [name for name in ("rclpy", "tf2_msgs", "vision_msgs") if not find_spec(name)]:
        raise HpomdpError(
            f"the demo runs a ROS 2 node, and {missing[0]} is missing: source your ROS 2 "
            "installation or, with none, run scripts/demo in a clone"
        )
    # Only ros/ may import rclpy, so this process becomes the one that does.
    arguments = [str(map_path or shipped("office/map.yaml")), str(out), str(seed)]
    module = "hpomdp_localizer.ros.simulation.demo"
    environment = os.environ | {"PYTHONSAFEPATH": "1"}  # no module comes from the user's folder
    os.execve(sys.executable, [sys.executable, "-m", module, "--", *arguments], environment)

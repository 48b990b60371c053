"""`hpomdp demo`: the real node finds a simulated robot, which is carried off and found again."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import click

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import refuse_overwriting
from hpomdp_localizer.maps.loading import load_building, source_files
from hpomdp_localizer.ros.simulation.drivers import Drivers
from hpomdp_localizer.ros.simulation.observer import Observer
from hpomdp_localizer.ros.simulation.stage import Stage, errors_as_one_line, private_stage
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Snapshot, Wheels
from hpomdp_localizer.views.demo.animation import save_animation
from hpomdp_localizer.views.demo.moment import Moment
from hpomdp_localizer.views.demo.terminal import Terminal

# A cheap robot. With a long-range lidar the first scan settles it, and there is little to see.
LIDAR = Lidar(beams=180, range_max=2.5, noise=0.02)
WHEELS = Wheels(scale=1.03, veer=0.01)
SCANS_PER_MOMENT = 5
TRACKED, PATIENCE = 2.5, 60.0  # metres driven once it is found, and at most until then
FOUND_WITHIN = 0.3  # metres
START_TIMEOUT, ANSWER_TIMEOUT = 900.0, 30.0  # seconds; a first start compiles the kernels


class Demo:
    """Steps the simulator, and waits for the node's answer to each scan."""

    def __init__(self, stage: Stage, robot: Simulator, terminal: Terminal) -> None:
        self._stage, self._robot, self._terminal = stage, robot, terminal
        self._drivers = Drivers(stage.node, robot.lidar.mount)
        self._observer = Observer(stage.node)
        self.moments: list[Moment] = []

    def play(self) -> list[str]:
        """Play both acts, and say how each went."""
        if not self._stage.spin_until(self._is_connected, START_TIMEOUT):
            raise HpomdpError("the localiser did not answer: does DDS work on this machine?")
        waking = "Switched on, with no pose"
        self._record(self._robot.frame(), waking)
        outcomes = [self._drive_until_found(waking)]
        self._robot.carry()
        return [*outcomes, self._drive_until_found("Carried off, unknown to its wheels")]

    def _is_connected(self) -> bool:
        return self._drivers.heard and self._observer.belief_stamp >= 0

    def _drive_until_found(self, caption: str) -> str:
        found_at = None
        for driven, moment in self._drive(caption):
            if not (moment.localized and moment.error < FOUND_WITHIN):
                found_at = None
            elif found_at is None:
                found_at = driven
            elif driven > found_at + TRACKED:
                error = f"{100 * moment.error:.1f} cm"
                return f"{caption}: found after {found_at:.1f} m, and then {error} off."
        raise HpomdpError(
            f"the robot was not found in {PATIENCE:.0f} m: its views may be too alike"
        )

    def _drive(self, caption: str) -> Iterator[tuple[float, Moment]]:
        driven, before = 0.0, self._robot.pose
        for count, snapshot in enumerate(self._robot.wander(PATIENCE)):
            driven, before = driven + math.dist(before[:2], snapshot.pose[:2]), snapshot.pose
            recorded = count % SCANS_PER_MOMENT == 0
            self._exchange(snapshot, with_belief=recorded)
            if recorded:
                yield driven, self._record(snapshot, caption)

    def _exchange(self, snapshot: Snapshot, with_belief: bool) -> None:
        """Scans are sent as best effort, so one may go unanswered."""
        stamp, heard = self._drivers.publish(snapshot), self._observer
        answered = self._stage.spin_until(lambda: heard.pose_stamp >= stamp, ANSWER_TIMEOUT)
        if answered and with_belief:
            self._stage.spin_until(lambda: heard.belief_stamp >= stamp, ANSWER_TIMEOUT)

    def _record(self, snapshot: Snapshot, caption: str) -> Moment:
        heard = self._observer
        moment = Moment(caption, snapshot, heard.pose, heard.localized, heard.places, heard.cells)
        self.moments.append(moment)
        self._terminal.show(moment)
        return moment


@click.command()
@click.argument("map_path", type=Path)
@click.argument("out", type=Path)
@click.argument("seed", type=int)
def main(map_path: Path, out: Path, seed: int) -> None:
    """Play the demo in the terminal, and save it as a GIF."""
    with errors_as_one_line(), replacing(out) as scratch:
        refuse_overwriting(source_files(map_path), [out])
        building = load_building(map_path)
        floor = building.floors[0]
        with private_stage() as stage:
            click.echo("Starting the localiser node. A first start compiles its kernels...")
            stage.start_localizer(map_path)
            robot = Simulator(building, seed=seed, lidar=LIDAR, wheels=WHEELS)
            demo = Demo(stage, robot, Terminal(floor))
            click.echo("\n".join(demo.play()))
        save_animation(floor, demo.moments, scratch)
    click.echo(f"Saved the animation as {out}")


if __name__ == "__main__":
    main()

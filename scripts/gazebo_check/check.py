"""The real node in headless Gazebo, judged against Gazebo's true pose. See scripts/gazebo-check."""

from __future__ import annotations

import math
import subprocess
from collections import deque
from collections.abc import Callable
from pathlib import Path
from statistics import median

import click
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from gazebo_check.recorder import recording
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.messages import stamp_of
from hpomdp_localizer.ros.conversions import planar_pose
from hpomdp_localizer.ros.qos import RELIABLE
from hpomdp_localizer.ros.simulation.observer import Observer
from hpomdp_localizer.ros.simulation.stage import Stage, errors_as_one_line, private_stage

TELEPORT_TO = Pose(21.0, 11.0, 2.5)  # the laboratory
TOUR = ((18.0, 11.0), (18.0, 5.0), (11.0, 5.0))  # from there along two corridors
FOUND_WITHIN = 0.15  # metres and radians
STREAK = 20  # scans in a row
PATIENCE = 60.0  # simulated seconds
SPEED = 0.6  # metres a second
START_TIMEOUT, TIMEOUT = 900.0, 120.0  # seconds; a first start compiles the kernels


class Check:
    """Nobody but the localiser's own search drives the robot until it is found."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._observer = stage, Observer(stage.node)
        self._truths: deque[tuple[int, Pose]] = deque(maxlen=200)  # with their stamps
        stage.node.create_subscription(Odometry, "ground_truth", self._on_truth, RELIABLE)
        self._commands = stage.node.create_publisher(Twist, "cmd_vel", RELIABLE)

    def start(self, map_path: Path) -> None:
        """Start the localiser, and once it is ready Gazebo and the relay."""
        stage, world = self._stage, shipped("gazebo/office.sdf")
        stage.start_localizer(map_path, search=True)
        self._wait(lambda: self._observer.belief_stamp >= 0, "the localiser", START_TIMEOUT)
        bridge = {"config_file": str(shipped("gazebo/bridge.yaml"))}
        stage.start_node("relay", f"{__package__}.relay", bridge)
        server = ["gz", "sim", "-s", "-r", "--headless-rendering", str(world)]
        stage.start("Gazebo server", server, GZ_SIM_RESOURCE_PATH=str(world.parents[1]))
        self._wait(lambda: self._truths and self._observer.pose_stamp >= 0, "the first scan")

    def await_found(self) -> str:
        """Say how long it took until the trusted pose was the true one, and stayed so."""
        began, _ = self._truths[-1]
        streak: list[float] = []  # the seconds at which it was right
        while len(streak) < STREAK:
            self._await_scan()
            seconds = max(self._observer.pose_stamp - began, 0) / 1e9
            streak = [*streak, seconds] if self._is_found() else []
            if seconds > PATIENCE:
                raise HpomdpError(f"the robot was not found in {PATIENCE:.0f} s")
        return f"found after {streak[0]:.1f} s, and then {100 * self._errors()[0]:.1f} cm off"

    def teleport(self, pose: Pose) -> None:
        """Move the robot in a way that its wheels do not notice."""
        request = (
            f'name: "robot" position {{x: {pose.x} y: {pose.y}}} '
            f"orientation {{z: {math.sin(pose.yaw / 2)} w: {math.cos(pose.yaw / 2)}}}"
        )
        service = ["gz", "service", "-s", "/world/office/set_pose", "--timeout", "20000"]
        types = ["--reqtype", "gz.msgs.Pose", "--reptype", "gz.msgs.Boolean"]
        with subprocess.Popen([*service, *types, "--req", request], stdout=subprocess.DEVNULL):
            self._wait(lambda: math.dist(self._truths[-1][1][:2], pose[:2]) < 0.5, "the teleport")

    def tour(self) -> str:
        """Drive by the localiser's pose alone, and say how well that kept to the truth."""
        errors = []
        for goal in TOUR:
            while math.dist(self._observer.pose[:2], goal) > 0.2:
                self._await_scan()
                errors.append(self._errors()[0])
                if not self._is_found():
                    raise HpomdpError(f"the robot was lost on its way to {goal}")
                self._commands.publish(_towards(self._observer.pose.to(Pose(*goal))))
        self._commands.publish(Twist())
        return f"median error {100 * median(errors):.1f} cm, at most {100 * max(errors):.1f} cm"

    def _await_scan(self) -> None:
        last = self._observer.pose_stamp
        self._wait(lambda: last < self._observer.pose_stamp <= self._truths[-1][0], "a scan")

    def _is_found(self) -> bool:
        return self._observer.localized and max(self._errors()) < FOUND_WITHIN

    def _errors(self) -> tuple[float, float]:
        """Metres and radians between the latest pose and the truth at its stamp."""
        _, truth = min(self._truths, key=lambda each: abs(each[0] - self._observer.pose_stamp))
        x, y, yaw = truth.to(self._observer.pose)
        return math.hypot(x, y), abs(yaw)

    def _on_truth(self, message: Odometry) -> None:
        pose = planar_pose(message.pose.pose.position, message.pose.pose.orientation)
        self._truths.append((stamp_of(message), pose))

    def _wait(self, condition: Callable[[], object], what: str, seconds: float = TIMEOUT) -> None:
        if not self._stage.spin_until(condition, seconds):
            raise HpomdpError(f"waited {seconds:.0f} s for {what}")


def _towards(goal: Pose) -> Twist:
    """`goal` is in the robot's frame."""
    bearing, command = math.atan2(goal.y, goal.x), Twist()
    command.linear.x = SPEED if abs(bearing) < 0.3 else 0.0
    command.angular.z = min(max(2 * bearing, -1.0), 1.0)
    return command


@click.command()
@click.argument("bag", type=Path)
def main(bag: Path) -> None:
    """Wake, teleport and drive the robot in Gazebo, and record the run as the new BAG."""
    topics = {"scan": LaserScan, "odom": Odometry, "/tf": TFMessage}
    with errors_as_one_line(), private_stage() as stage, recording(stage.node, topics, bag):
        check = Check(stage)
        check.start(shipped("office/map.yaml"))
        click.echo(f"Woken with no pose: {check.await_found()}")
        check.teleport(TELEPORT_TO)
        click.echo(f"Teleported: {check.await_found()}")
        click.echo(f"Driven by its own pose: {check.tour()}")


if __name__ == "__main__":
    main()

"""The simulator node: one robot in a building, in real time."""

from __future__ import annotations

import math

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.ros.parameters import Parameter, Settings
from hpomdp_localizer.ros.qos import SENSOR
from hpomdp_localizer.ros.running import run
from hpomdp_localizer.ros.simulation.drivers import Drivers
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Snapshot

PARAMETERS = {
    "world": Parameter("", "A Nav2 map or a building file. Empty: the example office."),
    "wander": Parameter(True, "Drive from room to room. False: obey cmd_vel.", live=True),
    "stamped_cmd_vel": Parameter(False, "cmd_vel is a TwistStamped, as Nav2 sends from Kilted on."),
    "people": Parameter(0, "People who walk about and block beams."),
    "seed": Parameter(0, "Picks the start, the route and the noise."),
}
LIDAR = Lidar(mount=Pose(x=0.1))
COMMAND_LIFETIME = 0.5  # seconds for which the base obeys a command
TOP_SPEED = 5.0  # metres and radians a second


class SimulatorNode(Node):
    """Publishes what `Drivers` does. The service `~/carry` puts the robot down somewhere else."""

    def __init__(self) -> None:
        super().__init__("simulator")
        self._settings = settings = Settings(self, PARAMETERS)
        settings.frozen = True
        for name in ("people", "seed"):
            if settings[name] < 0:
                raise HpomdpError(f"parameter {name} must be 0 or more, not {settings[name]}")
        world = load_building(settings["world"] or shipped("office/map.yaml"))
        self._robot = Simulator(
            world, seed=settings["seed"], lidar=LIDAR, people=settings["people"]
        )
        self._route = self._robot.wander()
        self._command, self._commanded_at = (0.0, 0.0, 0.0), -math.inf
        self._drivers = Drivers(self, LIDAR.mount)
        if settings["stamped_cmd_vel"]:
            self.create_subscription(TwistStamped, "cmd_vel", self._obey_stamped, SENSOR)
        else:
            self.create_subscription(Twist, "cmd_vel", self._obey, SENSOR)
        self.create_service(Trigger, "~/carry", self._carry)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # the ROS clock may be this node's own
        self.create_timer(self._robot.period, self._step, clock=steady)

    def _step(self) -> None:
        self._drivers.publish(self._drive())

    def _drive(self) -> Snapshot:
        if self._settings["wander"]:
            return next(self._route)
        if self._robot.time - self._commanded_at > COMMAND_LIFETIME:
            return self._robot.step(0, 0)
        return self._robot.step(*self._command)

    def _obey_stamped(self, command: TwistStamped) -> None:
        self._obey(command.twist)

    def _obey(self, twist: Twist) -> None:
        command = twist.linear.x, twist.angular.z, twist.linear.y
        if all(abs(speed) <= TOP_SPEED for speed in command):
            self._command, self._commanded_at = command, self._robot.time
        else:
            complaint = f"cmd_vel skipped: its speeds must be within {TOP_SPEED:g}"
            self.get_logger().warning(complaint, throttle_duration_sec=5)

    def _carry(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._robot.carry()
        x, y, _ = self._robot.pose
        response.success, response.message = True, f"put down at {x:.2f}, {y:.2f}"
        return response


def main(args: list[str] | None = None) -> None:
    """Run the node until it is told to stop."""
    run(SimulatorNode, args)


if __name__ == "__main__":
    main()

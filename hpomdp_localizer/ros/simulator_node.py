"""The simulator node: one robot in a building, in real time."""

from __future__ import annotations

import math
from collections.abc import Iterator

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.subscription import Subscription
from std_msgs.msg import String
from std_srvs.srv import Trigger

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose, checked_pose
from hpomdp_localizer.maps.building import Floor
from hpomdp_localizer.maps.loading import load_building
from hpomdp_localizer.ros.parameters import Parameter, Settings
from hpomdp_localizer.ros.qos import RELIABLE, SENSOR
from hpomdp_localizer.ros.running import run
from hpomdp_localizer.ros.simulation.drivers import Drivers
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Snapshot
from hpomdp_localizer.sim.terrain import ROBOT_RADIUS, terrain_of

PARAMETERS = {
    "world": Parameter("", "A Nav2 map or a building file. Empty: the example office."),
    "floor": Parameter("", "The floor on which the robot starts. Empty: the lowest."),
    "start": Parameter("", "Where it starts: a place, or 'X Y YAW'. Empty: at random."),
    "ride_to": Parameter("", "Setting a floor sends the robot there by lift.", live=True),
    "wander": Parameter(True, "Drive from room to room. False: obey cmd_vel.", live=True),
    "stamped_cmd_vel": Parameter(False, "Expect a TwistStamped, until a sender shows otherwise."),
    "people": Parameter(0, "People who walk about and block beams."),
    "seed": Parameter(0, "Picks the start, the route and the noise."),
}
LIDAR = Lidar(mount=Pose(x=0.1))
COMMAND_LIFETIME = 0.5  # seconds for which the base obeys a command
TOP_SPEED = 5.0  # metres and radians a second
REVIEW_PERIOD = 0.5  # seconds between looks at the type of cmd_vel
PAUSE_STEPS = 50  # for which a robot that finds no way stands before it tries again


class SimulatorNode(Node):
    """Publishes what `Drivers` does, and on `~/arrival` the floor at which a lift has arrived.

    The service `~/carry` puts the robot down somewhere else.
    """

    def __init__(self) -> None:
        super().__init__("simulator")
        self._settings = settings = Settings(self, PARAMETERS)
        settings.frozen = True
        for name in ("people", "seed"):
            if settings[name] < 0:
                raise HpomdpError(f"parameter {name} must be 0 or more, not {settings[name]}")
        self._world = world = load_building(settings["world"] or shipped("office/map.yaml"))
        floor = world.floor_index(settings["floor"]) if settings["floor"] else 0
        self._robot = Simulator(
            world,
            _start_pose(settings["start"], world.floors[floor]),
            floor=floor,
            seed=settings["seed"],
            lidar=LIDAR,
            people=settings["people"],
        )
        self._route: Iterator[Snapshot] = iter(())
        self._ride: Iterator[Snapshot] = iter(())
        self._order_ride(settings["ride_to"])
        self.add_on_set_parameters_callback(self._on_parameters)
        self._command, self._commanded_at = (0.0, 0.0, 0.0), -math.inf
        self._drivers = Drivers(self, LIDAR.mount)
        self._arrivals = self.create_publisher(String, "~/arrival", RELIABLE)
        self._stamped: bool = settings["stamped_cmd_vel"]
        self._commands: Subscription | None = None
        self._listen()
        self.create_service(Trigger, "~/carry", self._carry)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # the ROS clock may be this node's own
        self.create_timer(self._robot.period, self._step, clock=steady)
        self.create_timer(REVIEW_PERIOD, self._listen, clock=steady)

    def _step(self) -> None:
        try:
            snapshot = next(self._ride, None) or self._drive()
        except HpomdpError as error:  # such as a goal that it has no way to
            self.get_logger().warning(str(error), throttle_duration_sec=60)
            self._route = (self._robot.step(0, 0) for _ in range(PAUSE_STEPS))
            snapshot = next(self._route)
        self._drivers.publish(snapshot)

    def _drive(self) -> Snapshot:
        if self._settings["wander"]:
            if snapshot := next(self._route, None):
                return snapshot
            self._route = self._robot.wander()
            return next(self._route)
        if self._robot.time - self._commanded_at > COMMAND_LIFETIME:
            return self._robot.step(0, 0)
        return self._robot.step(*self._command)

    def _on_parameters(self, changes: list[rclpy.Parameter]) -> SetParametersResult:
        try:
            for change in changes:
                if change.name == "ride_to":
                    self._order_ride(change.value)
        except HpomdpError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _order_ride(self, name: str) -> None:
        if not name:
            return
        ends = {self._robot.floor, floor := self._world.floor_index(name)}
        lifts = (dict(link.stops) for link in self._world.links if link.kind == "lift")
        if not any(ends <= stops.keys() for stops in lifts):
            here = self._world.floors[self._robot.floor].name
            raise HpomdpError(f"no lift goes from {here!r} to {name!r}")
        self._ride = self._take_lift(floor)

    def _take_lift(self, floor: int) -> Iterator[Snapshot]:
        while not self._drivers.heard:  # a localiser that is still starting would miss the ride
            yield self._robot.step(0, 0)
        yield from self._robot.take_lift(floor)
        name = self._world.floors[floor].name
        self._arrivals.publish(String(data=name))
        self.get_logger().info(f"the lift has arrived at {name}")

    def _listen(self) -> None:
        """Nav2 sends Twist up to Jazzy and TwistStamped after it, so follow the senders.

        A topic has one type at a time, and the executor lets go of a subscription only after this.
        """
        kind, other = (TwistStamped, Twist) if self._stamped else (Twist, TwistStamped)
        senders = self.get_publishers_info_by_topic(self.resolve_topic_name("cmd_vel"))
        if self._commands is None:
            callback = self._obey_stamped if self._stamped else self._obey
            self._commands = self.create_subscription(kind, "cmd_vel", callback, SENSOR)
        elif {sender.topic_type for sender in senders} == {f"geometry_msgs/msg/{other.__name__}"}:
            self.destroy_subscription(self._commands)
            self._commands, self._stamped = None, not self._stamped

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


def _start_pose(text: str, floor: Floor) -> Pose | None:
    """The middle of the place that `text` names, or the pose that it spells, if any."""
    if not text:
        return None
    words = text.replace(",", " ").split()
    if text in floor.places:
        pose = Pose(*floor.centres[floor.places.index(text)].tolist())
    elif len(words) == 1:
        raise HpomdpError(f"parameter start: {unknown('place', text, floor.places)}")
    else:
        pose = checked_pose(
            words,  # type: ignore[arg-type]
            "parameter start",
        )
    if terrain_of(floor.map).clearance(pose.x, pose.y) < ROBOT_RADIUS:
        raise HpomdpError(f"parameter start: the robot does not fit at {text} on {floor.name!r}")
    return pose


def main(args: list[str] | None = None) -> None:
    """Run the node until it is told to stop."""
    run(SimulatorNode, args)


if __name__ == "__main__":
    main()

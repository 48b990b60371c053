"""A written model's `robot:` mapping: where its actions and observations come from."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.robot.moves import AXES, Move
from hpomdp_localizer.robot.percepts import SIDES, Sectors, Walls

_TOPICS = {"topic": "~/action", "odometry": "", "cmd_vel": "cmd_vel"}
_SMALLEST_MOVE = 0.01  # metres or radians
_MAX_SECTORS = 360
# The actions of the short form, in cells and degrees.
_USUAL_MOVES = {
    "forward": ("ahead", 1),
    "backward": ("ahead", -1),
    "turn_left": ("turn", 90),
    "turn_right": ("turn", -90),
    "right": ("x", 1),
    "left": ("x", -1),
    "up": ("y", 1),
    "down": ("y", -1),
}


class TopicSensor(NamedTuple):
    """A sensor whose readings come ready-made on a topic."""

    topic: str
    symbolic: bool = False  # strings, or else vectors


Sensor = TopicSensor | Sectors | Walls


@dataclass(frozen=True)
class RobotSpec:
    """How frames become a model's steps."""

    source: Literal["topic", "odometry", "cmd_vel"] = "topic"  # of the actions
    topic: str = _TOPICS["topic"]  # of the named actions or the velocity commands
    moves: Mapping[str, Move] = field(default_factory=dict)  # unless the source is a topic
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    has_actions: bool = True  # without any, each reading is a step of its own


def read_spec(robot: Any, actions: Iterable[str] = (), cell: float = 1.0) -> RobotSpec:
    """Interpret the mapping alone; `binding.spec_of` also holds it against a model.

    Where it gives no moves, `actions` have their usual meanings, with cells of `cell` metres.
    """
    robot = _mapping(robot, "robot", ("actions", "sensors"))
    keys = _mapping(robot.get("actions"), "robot.actions", ("source", "topic", "moves"))
    source = keys.get("source", "odometry" if "moves" in keys else "topic")
    if not isinstance(source, str) or source not in _TOPICS:
        raise HpomdpError(f"robot.actions.source: {unknown('source', source, _TOPICS)}")
    if source == "topic" and "moves" in keys:
        raise HpomdpError("robot.actions.moves: moves need the source odometry or cmd_vel")
    if source == "odometry" and "topic" in keys:
        raise HpomdpError("robot.actions.topic: the odometry's topic is set as for a map, not here")
    topic = _topic(keys["topic"], "robot.actions") if "topic" in keys else _TOPICS[source]
    moves = {} if source == "topic" else _moves(keys.get("moves") or _usual_moves(actions, cell))
    sensors = {
        str(name): _sensor(way, f"robot.sensors.{name}")
        for name, way in _mapping(robot.get("sensors"), "robot.sensors").items()
    }
    return RobotSpec(source, topic, moves, sensors)  # type: ignore[arg-type]


def _usual_moves(actions: Iterable[str], cell: float) -> dict[str, dict[str, float]]:
    usual = {name: _USUAL_MOVES[name] for name in actions if name in _USUAL_MOVES}
    if not usual:
        raise HpomdpError("robot.actions.moves: missing; write, say, {forward: {ahead: 1.0}}")
    return {
        name: {axis: size if axis == "turn" else size * cell}
        for name, (axis, size) in usual.items()
    }


def _moves(written: Any) -> dict[str, Move]:
    moves: dict[str, Move] = {}
    for name, motion in _mapping(written, "robot.actions.moves").items():
        key = f"robot.actions.moves.{name}"
        if len(_mapping(motion, key, AXES)) != 1:
            raise HpomdpError(f"{key}: give exactly one of {', '.join(AXES)}")
        ((axis, size),) = motion.items()
        size = _number(size, f"{key}.{axis}")
        move = Move(axis, math.radians(size) if axis == "turn" else size)
        if abs(move.size) < _SMALLEST_MOVE:
            raise HpomdpError(f"{key}.{axis}: {size:g} is too small a move")
        for other, (other_axis, other_size) in moves.items():
            if other_axis == axis and not math.isclose(other_size, -move.size):
                raise HpomdpError(
                    f"{key}: it shares an axis with {other!r}, so must be its reverse"
                )
        moves[str(name)] = move
    return moves


def _sensor(way: Any, key: str) -> Sensor:
    way = _mapping(way, key, ("topic", "sectors", "log", "walls_within", "sides"))
    if "topic" in way:
        return TopicSensor(_topic(_mapping(way, key, ("topic",))["topic"], key))
    if "sectors" in way:
        count, log = _mapping(way, key, ("sectors", "log"))["sectors"], way.get("log", False)
        if type(count) is not int or not 1 <= count <= _MAX_SECTORS:
            raise HpomdpError(f"{key}.sectors: expected a whole number from 1 to {_MAX_SECTORS}")
        if not isinstance(log, bool):
            raise HpomdpError(f"{key}.log: expected true or false")
        return Sectors(count, log)
    if "walls_within" in way:
        return _walls(_mapping(way, key, ("walls_within", "sides")), key)
    raise HpomdpError(f"{key}: give one of topic, sectors and walls_within")


def _walls(way: Mapping[str, Any], key: str) -> Walls:
    within, sides = _number(way["walls_within"], f"{key}.walls_within"), way.get("sides", [*SIDES])
    if within <= 0:
        raise HpomdpError(f"{key}.walls_within: expected a distance above zero")
    sides = tuple(map(str, sides if isinstance(sides, list) else [sides]))
    if not sides or len(set(sides)) < len(sides):
        raise HpomdpError(f"{key}.sides: expected some of {', '.join(SIDES)}, each once")
    for side in sides:
        if side not in SIDES:
            raise HpomdpError(f"{key}.sides: {unknown('side', side, SIDES)}")
    return Walls(within, sides)


def _mapping(value: Any, key: str, known: tuple[str, ...] | None = None) -> Mapping[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise HpomdpError(f"{key}: expected a mapping")
    for name in value:
        if known is not None and name not in known:
            raise HpomdpError(f"{key}: {unknown('key', name, known)}")
    return value


def _number(value: Any, key: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e6:
        raise HpomdpError(f"{key}: expected a number, not {value!r}")
    return float(value)


def _topic(value: Any, key: str) -> str:
    if not isinstance(value, str) or not value:
        raise HpomdpError(f"{key}.topic: expected a topic's name, not {value!r}")
    return value

"""A written model's `robot:` mapping: where its actions and observations come from."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.robot.written.moves import AXES, Move
from hpomdp_localizer.robot.written.percepts import SIDES, Sectors, Walls

_ACTION_TOPIC = "~/action"
_KEYS = {"topic": ("topic",), "odometry": ("topic", "moves"), "cmd_vel": ("topic", "moves")}
_SMALLEST_SHIFT = 0.01  # metres
_SMALLEST_TURN = 5.0  # degrees; less is likely to be meant as radians
_MAX_SECTORS = 360
# What actions usually mean, in cells and degrees, in a model with headings and in one without.
_TURNING_MOVES = {
    "forward": ("ahead", 1),
    "backward": ("ahead", -1),
    "turn_left": ("turn", 90),
    "turn_right": ("turn", -90),
    "left": ("turn", 90),
    "right": ("turn", -90),
}
_COMPASS_MOVES = {"right": ("x", 1), "left": ("x", -1), "up": ("y", 1), "down": ("y", -1)}


class TopicSensor(NamedTuple):
    """A sensor whose readings come ready-made on a topic."""

    topic: str
    symbolic: bool = False  # strings, or else vectors


Sensor = TopicSensor | Sectors | Walls


@dataclass(frozen=True)
class RobotSpec:
    """How frames become a model's steps."""

    source: Literal["topic", "odometry", "cmd_vel"] = "topic"  # of the actions
    topic: str = _ACTION_TOPIC  # of the actions that are no moves; empty if there are none
    moves: Mapping[str, Move] = field(default_factory=dict)  # unless the source is a topic
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    schematic: bool = False  # the positions are a sketch, which no robot should drive on
    elsewhere: str = ""  # the path of the place that stands for all unknown ground, if any


def read_spec(robot: Any, actions: Collection[str] = (), cell: float = 1.0) -> RobotSpec:
    """Interpret the mapping alone; `binding.spec_of` also holds it against a model.

    Where it gives no moves, `actions` have their usual meanings, with cells of `cell` metres.
    """
    document = Field(robot or {}, Path("robot"))
    document.allow("actions", "sensors", "schematic", "elsewhere")
    sensors = {name: _sensor(way) for name, way in document.get("sensors", {}).entries().items()}
    keys = document.get("actions", {})
    source: Any = keys.get("source", "odometry" if "moves" in keys else "topic")
    source = source.choice("source", _KEYS)
    keys.allow("source", *_KEYS[source])
    topic = keys.get("topic", _ACTION_TOPIC).text()
    moves = {} if source == "topic" else _moves(keys.get("moves", _usual_moves(actions, cell)))
    schematic, elsewhere = document.get("schematic", False), document.get("elsewhere", "")
    return RobotSpec(source, topic, moves, sensors, _flag(schematic), elsewhere.text())


def _usual_moves(actions: Collection[str], cell: float) -> dict[str, dict[str, float]]:
    meanings = _TURNING_MOVES if "forward" in actions else _COMPASS_MOVES
    usual = {name: meanings[name] for name in actions if name in meanings}
    return {
        name: {axis: size * (1 if axis == "turn" else cell)} for name, (axis, size) in usual.items()
    }


def _moves(written: Field) -> dict[str, Move]:
    moves: dict[str, Move] = {}
    for name, motion in written.entries().items():
        move = _move(motion)
        for other, (axis, size) in moves.items():
            if axis == move.axis and not math.isclose(size, -move.size):
                raise motion.error(f"it shares an axis with {other!r}, so it must be its reverse")
        moves[name] = move
    if not moves:
        raise written.error("say what motion each action is, as in `forward: {ahead: 1.0}`")
    return moves


def _move(motion: Field) -> Move:
    motion.allow(*AXES)
    if len(motion.entries()) != 1:
        raise motion.error(f"give exactly one of {', '.join(AXES)}")
    axis = next(axis for axis in AXES if axis in motion)
    size = motion.get(axis).number()
    if abs(size) < (_SMALLEST_TURN if axis == "turn" else _SMALLEST_SHIFT):
        raise motion.error(f"{size:g} is too small a move; sizes are in metres and degrees")
    return Move(axis, math.radians(size) if axis == "turn" else size)


def _sensor(way: Field) -> Sensor:
    if "sectors" in way:
        way.allow("sectors", "log", "turned")
        count = way.get("sectors").number(1, _MAX_SECTORS)
        if not count.is_integer():
            raise way.get("sectors").error("expected a whole number")
        return Sectors(int(count), _flag(way.get("log", False)), _flag(way.get("turned", True)))
    if "walls_within" in way:
        way.allow("walls_within", "sides")
        sides = tuple(side.choice("side", SIDES) for side in way.get("sides", [*SIDES]).items())
        if not 0 < len(set(sides)) == len(sides):
            raise way.get("sides").error(f"expected some of {', '.join(SIDES)}, each once")
        return Walls(way.get("walls_within").number(0.01), sides)
    way.allow("topic", "sectors", "walls_within")
    return TopicSensor(way.get("topic").text())


def _flag(value: Field) -> bool:
    return value.choice("value", ("true", "false")) == "true"

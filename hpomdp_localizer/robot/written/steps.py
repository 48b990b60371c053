"""From frames to the steps of a written model: an action, then what was observed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.frame import Frame, Reading
from hpomdp_localizer.robot.written.moves import MoveCounter, Residual
from hpomdp_localizer.robot.written.percepts import gaps
from hpomdp_localizer.robot.written.spec import RobotSpec, TopicSensor

NEXT = ""  # the action between two readings, in a model that has no named actions
_NEARER = 0.05  # of a move: a reading taken this much nearer to the step's pose is a better one


class Step(NamedTuple):
    """An action and the readings that followed it."""

    nanoseconds: int
    action: str | None  # None begins a sequence
    observation: Mapping[str, Reading]  # by the sensor's name; a sensor may be missing
    odometry: Pose | None  # where the observation was made


class Segmenter:
    """Cuts a stream of frames into steps.

    A step has at most one reading of each sensor, so a parked robot gains no confidence. When
    actions come from odometry, it is the reading taken nearest to where the move ends. When they
    come from a topic, it is the first after the action, or the latest if it is a symbol. A scan
    that sees more sides or sectors from the same spot is a better one too.
    """

    def __init__(self, spec: RobotSpec) -> None:
        self._spec = spec
        self._counter = MoveCounter(spec.moves)
        self._offsets: dict[str, float] = {}  # the counter's, at each reading of the open step
        self.open = Step(0, None, {}, None)  # later frames may still add to it

    @property
    def residual(self) -> Residual:
        """The motion since the open step's move, if actions come from odometry."""
        return self._counter.residual

    def refresh(self) -> None:
        """Let the next readings replace those of the open step."""
        self._offsets = {}

    def advance(self, frame: Frame) -> list[Step]:
        """Take a frame. Returns the steps that it closes; `open` is the one after them."""
        closed = []
        for action in self._actions(frame):
            closed.append(self.open)
            self.open, self._offsets = Step(frame.nanoseconds, action, {}, frame.odometry), {}
        if readings := self._better_readings(frame):
            self._offsets.update(dict.fromkeys(readings, self._counter.offset))
            observation = {**self.open.observation, **readings}
            self.open = Step(frame.nanoseconds, self.open.action, observation, frame.odometry)
        return closed

    def _actions(self, frame: Frame) -> list[str]:
        if not (self._spec.moves or self._spec.topic):
            return [NEXT] if self._available(frame) & self.open.observation.keys() else []
        if frame.restarted:
            self._counter.restart()
        moves = [] if frame.odometry is None else self._counter.advance(frame.odometry)
        return moves if frame.action is None else [*moves, frame.action]

    def _available(self, frame: Frame) -> set[str]:
        return {
            name
            for name, sensor in self._spec.sensors.items()
            if (name in frame.readings if isinstance(sensor, TopicSensor) else frame.scans)
        }

    def _better_readings(self, frame: Frame) -> dict[str, Reading]:
        readings = {}
        for name in self._available(frame):
            sensor, kept = self._spec.sensors[name], self.open.observation.get(name)
            gain = self._offsets.get(name, math.inf) - self._counter.offset
            if isinstance(sensor, TopicSensor):
                if gain > _NEARER or (sensor.symbolic and not self._spec.moves):
                    readings[name] = frame.readings[name]
            elif gain > _NEARER or (gain > -_NEARER and gaps(kept)):
                percept = sensor.perceive(frame.scans, self._counter.heading)
                if kept is None or gaps(percept) < gaps(kept) + (gain > _NEARER):
                    readings[name] = percept
        return readings


def steps_of(frames: Iterable[Frame], spec: RobotSpec) -> Iterator[Step]:
    """The steps of a drive. A jump of the odometry begins a new sequence."""
    segmenter = Segmenter(spec)
    for frame in frames:
        if frame.restarted and spec.moves:
            yield segmenter.open
            segmenter = Segmenter(spec)
        yield from segmenter.advance(frame)
    yield segmenter.open


def sequences_of(frames: Iterable[Frame], spec: RobotSpec) -> Iterator[list[Step]]:
    """The steps of a drive, a sequence at a time."""
    sequence: list[Step] = []
    for step in steps_of(frames, spec):
        if step.action is None and sequence:
            yield sequence
            sequence = []
        sequence.append(step)
    yield sequence

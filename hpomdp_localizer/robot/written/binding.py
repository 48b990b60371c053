"""Holding a written model's `robot:` mapping, and the steps it gives, against the model."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.robot.frame import Reading
from hpomdp_localizer.robot.written.percepts import OPENING, UNSEEN, WALL, Sectors, Walls
from hpomdp_localizer.robot.written.spec import RobotSpec, Sensor, TopicSensor, read_spec
from hpomdp_localizer.robot.written.steps import NEXT, Step
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.steps import TableSteps

_WORDS = re.compile(r"wall|open(?:ing)?|[wo]")
_SEPARATORS = re.compile(r"[-_ ,]")


def spec_of(model: Model) -> RobotSpec:
    """The model's `robot:` mapping, checked, with a way to hear each of its sensors."""
    spec = read_spec(model.robot, model.actions, _cell_size(model))
    for name in spec.moves:
        if model.actions and name not in model.actions:
            raise HpomdpError(f"robot: actions.moves: {unknown('action', name, model.actions)}")
    for name in spec.sensors:
        if name not in model.sensors:
            raise HpomdpError(f"robot: sensors: {unknown('sensor', name, model.sensors)}")
    if spec.elsewhere and (spec.elsewhere not in model.root.states or len(model.root.states) < 2):
        raise HpomdpError("robot: elsewhere: it must name one of several states at the top level")
    sensors = {}
    for name, emission in model.sensors.items():
        usual = TopicSensor("~/observation" if len(model.sensors) == 1 else f"~/sensors/{name}")
        sensors[name] = _fitted(spec.sensors.get(name, usual), emission, f"robot: sensors.{name}")
    named = set(model.actions) - set(spec.moves)
    return replace(spec, sensors=sensors, topic=spec.topic if named else "")


def _cell_size(model: Model) -> float:
    """The usual distance between one cell and the next, or a metre if they have no positions."""
    gaps = np.hypot(*np.diff(model.poses[:, :2], axis=0).T)
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1.0


def _fitted(sensor: Sensor, emission: Emission, key: str) -> Sensor:
    if isinstance(sensor, TopicSensor):
        return sensor._replace(symbolic=isinstance(emission, Categorical))
    if isinstance(sensor, Sectors):
        if getattr(emission, "channels", None) != sensor.count:
            raise HpomdpError(f"{key}: it needs a Gaussian sensor of {sensor.count} channels")
        return sensor
    symbols = {_letters(symbol): symbol for symbol in getattr(emission, "symbols", ())}
    if not symbols or any(len(letters) != len(sensor.sides) for letters in symbols):
        raise HpomdpError(
            f"{key}: each symbol must say {WALL} (or wall) or {OPENING} (or open) "
            f"for each of {', '.join(sensor.sides)}"
        )
    return replace(sensor, symbols=symbols)


def _letters(symbol: str) -> str:
    """One letter a side, from a symbol such as "wall-open" or "wo"; none from any other."""
    text = _SEPARATORS.sub("", symbol.lower())
    words = _WORDS.findall(text)
    return "".join(word[0] for word in words) if "".join(words) == text else ""


def encode(
    model: Model, spec: RobotSpec, steps: Sequence[Step], likelihoods: Floats | None = None
) -> TableSteps:
    """Steps as the model's filter, smoother and EM take them, with any further evidence.

    Where a side was unseen, a percept of walls counts as any of the symbols that agree with it.
    """
    padded = [Step(0, None, {}, None), *steps]  # so that the first step's action is kept
    evidence = None if likelihoods is None else np.vstack([likelihoods[:1], likelihoods])
    readings: dict[str, list[Reading | None]] = {}
    for name, sensor in spec.sensors.items():
        readings[name] = [step.observation.get(name) for step in padded]
        if not isinstance(sensor, Walls):
            continue
        for number, percept in enumerate(readings[name]):
            if isinstance(percept, str) and percept not in sensor.symbols.values():
                if evidence is None:
                    evidence = np.ones((len(padded), model.n_states))
                evidence[number] *= _agreement(model, name, sensor.symbols, percept)
                readings[name][number] = None
    if not readings and evidence is None:
        evidence = np.ones((len(padded), model.n_states))
    actions = [_action(model, step.action) for step in steps]
    return model.steps(readings, actions, likelihoods=evidence)[1:]


def _action(model: Model, action: str | None) -> str | int | None:
    return 0 if action == NEXT or (action and not model.actions) else action


def _agreement(model: Model, name: str, symbols: Mapping[str, str], percept: str) -> Floats:
    """(leaves,) the probability of a symbol that agrees with `percept`; 1 if none does."""
    pattern = re.compile(percept.replace(UNSEEN, "."))
    agreeing = [symbol for letters, symbol in symbols.items() if pattern.fullmatch(letters)]
    if not agreeing:
        return np.ones(model.n_states)
    emission = model.sensors[name]
    total = np.exp(emission.log_likelihoods(emission.encode(agreeing))).sum(axis=0)
    return total[model.densities[name]]

"""Checking a user's sequence against a model, and turning it into steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.network import CROSS, RESTART
from hpomdp_localizer.tables.steps import BEGIN, NO_MOVE, TableSteps
from hpomdp_localizer.tables.tree import Tree

Action = str | int | None
WHOLE_MODEL = "model"  # stands beside the levels' names where finish flags are named


class Encoder:
    """Turns one model's names into numbers."""

    def __init__(
        self,
        tree: Tree,
        sensors: Mapping[str, Emission],
        actions: Sequence[str],
        levels: Sequence[str],
    ):
        self._tree, self._sensors, self._actions, self._levels = tree, sensors, actions, levels

    def sequence(
        self,
        observations: Any,
        actions: Sequence[Action] | None = None,
        *,
        lengths: ArrayLike | None = None,
        likelihoods: ArrayLike | None = None,
        within: Mapping[int, str | Sequence[str]] | None = None,
        finished: Mapping[str, Mapping[int, bool]] | None = None,
        complete: bool = False,
    ) -> TableSteps:
        """See `Model.steps`."""
        readings, direct = self._readings(observations), self._likelihoods(likelihoods)
        sizes = {len(values) for values in (*readings.values(), direct) if values is not None}
        if len(sizes) != 1 or 0 in sizes:
            found = " and ".join(map(str, sorted(sizes))) or "0"
            raise HpomdpError(f"a sequence needs one reading a step from each sensor, not {found}")
        (length,) = sizes
        ends = checked_lengths([length] if lengths is None else lengths, length).cumsum()
        moves = self._moves(actions, ends)
        endings = self._endings(moves, ends) if complete else {}
        into = moves[:-1]
        into[ends[:-1]] = BEGIN
        allowed = self._within(length, within or {})
        gates = self._gates(length, finished) if finished else None
        used = ["actions", *map(_readings_of, readings)]
        if finished:
            used.append("levels")
        if allowed or direct is not None:
            used.append("leaves")
        legend = {what: self._legend[what] for what in used}
        return TableSteps(into, readings, gates, direct, allowed, endings, legend)

    def _moves(self, actions: Sequence[Action] | None, ends: Ints) -> Ints:
        """(steps + 1,) no move, then the action after each step. A sequence's last may be none."""
        length = int(ends[-1])
        moves = np.zeros(length + 1, np.int64)
        moves[0] = moves[ends] = NO_MOVE
        if actions is None:
            self._refuse_no_actions(length - len(ends))
        elif len(taken := self.actions(actions, length, len(ends))) == length:
            moves[1:] = taken
        else:
            moves[moves != NO_MOVE] = taken
        return moves

    def _endings(self, moves: Ints, ends: Ints) -> dict[int, tuple[int, ...]]:
        every = tuple(range(len(self._actions) or 1))
        pairs = zip(ends.tolist(), moves[ends].tolist(), strict=True)
        return {end - 1: every if action == NO_MOVE else (action,) for end, action in pairs}

    def check(self, steps: TableSteps) -> None:
        """Refuse steps that another model encoded, if their numbers mean something else here."""
        for what, meaning in steps.legend.items():
            if meaning != self._legend.get(what):
                raise HpomdpError(f"these steps were made for a model with other {what}")

    @cached_property
    def _legend(self) -> dict[str, object]:
        leaves = self._tree.paths, self._tree.n_headings
        domains = {_readings_of(name): sensor.domain for name, sensor in self._sensors.items()}
        return {"actions": self._actions, "levels": self._levels, "leaves": leaves, **domains}

    def step(self, action: Action, observation: Any, likelihoods: ArrayLike | None) -> TableSteps:
        """See `Model.step`."""
        if not isinstance(observation, Mapping):
            readings = self._readings(None if observation is None else [observation])
        else:
            readings = self._readings({sensor: [value] for sensor, value in observation.items()})
        direct = None if likelihoods is None else self._likelihoods(np.asarray(likelihoods)[None])
        return TableSteps(np.array([self.action(action)]), readings, likelihoods=direct)

    def moves(self, actions: Sequence[Action] | int) -> TableSteps:
        """Steps with no evidence."""
        if isinstance(actions, int | np.integer):
            taken = self.actions(None, max(int(actions), 0) + 1)
        else:
            taken = self.actions(actions, len(actions))
        return TableSteps(taken, {})

    def actions(self, actions: Sequence[Action] | None, length: int, sequences: int = 1) -> Ints:
        """The numbers of the actions after each of `length` steps, or all but a sequence's last."""
        moves = length - sequences
        if actions is None:
            self._refuse_no_actions(moves)
            return np.zeros(moves, np.int64)
        if isinstance(actions, str) and actions in self._actions:
            raise HpomdpError(f"give a list of actions, one a step, not {actions!r} alone")
        if len(actions) not in (moves, length):
            raise HpomdpError(f"{length} steps need {moves} actions, not {len(actions)}")
        if isinstance(actions, np.ndarray) and actions.ndim == 1 and actions.dtype != object:
            distinct, which = np.unique(actions, return_inverse=True)
            return np.array([*map(self.action, distinct.tolist())], np.int64)[which]
        return np.array([*map(self.action, actions)], np.int64)

    def _refuse_no_actions(self, moves: int) -> None:
        if len(self._actions) > 1 and moves:
            raise HpomdpError(f"this model needs actions: {', '.join(self._actions)}")

    @cached_property
    def _action_numbers(self) -> dict[Action, int]:
        numbers: dict[Action, int] = {n: n for n in range(len(self._actions) or 1)}
        if self._actions and all(name.removeprefix("-").isdecimal() for name in self._actions):
            numbers = {int(name): n for n, name in enumerate(self._actions)}  # 5 means "5"
        return numbers | {name: n for n, name in enumerate(self._actions)} | {None: NO_MOVE}

    def action(self, action: Action) -> int:
        """The number of an action that is given by name or by number."""
        try:
            return self._action_numbers[action]
        except (KeyError, TypeError):
            raise HpomdpError(unknown("action", str(action), self._actions)) from None

    def _readings(self, observations: Any) -> dict[str, np.ndarray]:
        if observations is None:
            return {}
        if not isinstance(observations, Mapping):
            if len(self._sensors) != 1:
                names = ", ".join(self._sensors) or "none"
                raise HpomdpError(f"give observations as a mapping from sensors (here: {names})")
            observations = dict.fromkeys(self._sensors, observations)
        readings = {}
        for sensor, values in observations.items():
            if sensor not in self._sensors:
                raise HpomdpError(unknown("sensor", sensor, self._sensors))
            try:
                readings[sensor] = self._sensors[sensor].encode(values)
            except HpomdpError as error:
                raise HpomdpError(f"sensor {sensor!r}: {error}") from error
        return readings

    def _likelihoods(self, likelihoods: ArrayLike | None) -> Floats | None:
        if likelihoods is None:
            return None
        values, size = np.asarray(likelihoods, float), self._tree.n_leaves
        if values.shape[1:] != (size,) or not (np.isfinite(values) & (values >= 0)).all():
            raise HpomdpError(f"likelihoods must be {size} a step, finite and not negative")
        return values

    def _within(self, length: int, within: Mapping[int, str | Sequence[str]]) -> dict[int, Mask]:
        leaves = cache(self._leaves)  # so that the steps in one place share its mask
        return {
            step: leaves(places) if isinstance(places, str) else leaves(*places)
            for step, places in _by_step(within, length).items()
        }

    def _leaves(self, *places: str) -> Mask:
        allowed = np.zeros(self._tree.n_leaves, bool)
        for place in places:
            for state in self._tree.hierarchy.find(place):
                allowed[self._tree.leaves_within(state)] = True
        return allowed

    def _gates(self, length: int, finished: Mapping[str, Mapping[int, bool]]) -> Ints:
        """A state finishes if, and only if, the move crosses at its depth or above."""
        gates = np.empty((length, 2), np.int64)
        gates[:, 0], gates[:, 1] = RESTART, CROSS + len(self._levels)
        names = [WHOLE_MODEL, *self._levels]
        for level, flags in finished.items():
            if level not in names:
                raise HpomdpError(unknown("level", level, names))
            below = RESTART + names.index(level) + 1
            for step, flag in _by_step(flags, length - 1).items():
                gate = gates[step + 1]
                gate[:] = (gate[0], min(gate[1], below)) if flag else (max(gate[0], below), gate[1])
        return gates


def checked_lengths(lengths: ArrayLike, steps: int) -> Ints:
    """(sequences,) the lengths of sequences that are laid end to end in `steps` steps."""
    sizes = np.asarray(lengths)
    whole = sizes.dtype.kind in "iu" or (sizes.dtype.kind == "f" and (sizes % 1 == 0).all())
    if not whole or sizes.ndim != 1 or sizes.sum() != steps or (sizes < 1).any():
        raise HpomdpError(f"`lengths` must be whole numbers above 0 that add up to {steps} steps")
    return sizes.astype(np.int64)


def _readings_of(sensor: str) -> str:
    return f"readings of sensor {sensor!r}"


def _by_step(evidence: Mapping[int, Any], count: int) -> dict[int, Any]:
    """The same evidence, with steps that count from the end renumbered."""
    if not isinstance(evidence, Mapping):
        raise HpomdpError("give `within`, and each level of `finished`, as a mapping from steps")
    for step in evidence:
        if not (isinstance(step, int | np.integer) and -count <= step < count):
            raise HpomdpError(f"evidence is given for step {step!r}, not one of 0 to {count - 1}")
    return {step % count: value for step, value in evidence.items()}

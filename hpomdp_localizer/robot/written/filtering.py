"""Filtering and smoothing a robot's steps through a written model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.inference.smoothing import smooth
from hpomdp_localizer.model.operator import Block
from hpomdp_localizer.robot.written.binding import encode
from hpomdp_localizer.robot.written.layout import Layout, Leader
from hpomdp_localizer.robot.written.spec import RobotSpec
from hpomdp_localizer.robot.written.steps import Step
from hpomdp_localizer.tables.model import Model

_MEMORY = 0.7  # the share of a step's surprise that is left after the next step
_TOO_SURPRISED, _MOST_SURPRISED = 3.0, 10.0  # nats
_PATIENCE = 6  # steps that do not fit; one wild reading is forgotten in four
_FAINTEST = 1e-30  # however many cues speak against a state


class FilteredStep(NamedTuple):
    """A step, the cues that came during it, and how it went."""

    step: Step
    hint: Floats | None = None  # (leaves,) the product of the cues' likelihoods
    surprise: float = 0.0  # nats by which knowing nothing would have explained recent steps better
    carried: bool = False  # the belief started afresh from its readings

    @property
    def fits(self) -> bool:
        """Whether the recent readings agree with the belief."""
        return self.surprise < _TOO_SURPRISED


class _StepOperator:
    """A model's operator, on lists of `FilteredStep` and from a start of the caller's choosing."""

    def __init__(self, model: Model, spec: RobotSpec, start: Floats) -> None:
        self._model, self._spec, self._start = model, spec, start

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model.operator, name)

    def push(
        self, before: Floats | None, steps: Sequence[FilteredStep], *, best: bool = False
    ) -> Block:
        hints = None
        if any(taken.hint is not None for taken in steps):
            none = np.ones(self._model.n_states)
            hints = np.array([none if taken.hint is None else taken.hint for taken in steps])
        encoded = encode(self._model, self._spec, [taken.step for taken in steps], hints)
        return self._model.operator.push(
            self._start if before is None else before, encoded, best=best
        )


class StepFilter:
    """A filter whose last step is still open: each new reading has that step taken again."""

    def __init__(self, model: Model, spec: RobotSpec, start: Floats, step: Step) -> None:
        self._model, self._spec = model, spec
        self.before = self.belief = start  # (leaves,) before and after the open step
        self.open = self._closed = FilteredStep(step)
        self._misfits = 0  # closed steps in a row

    def move_on(self, step: Step) -> FilteredStep:
        """Close the open step, which is returned, and open `step`."""
        self.before, self._closed = self.belief, self.open
        self._misfits = 0 if self.open.fits or self.open.carried else self._misfits + 1
        self._weigh(FilteredStep(step))
        return self._closed

    def revise(self, step: Step, hint: Floats | None) -> None:
        """Give the open step other readings, or one more cue."""
        if hint is not None and self.open.hint is not None:
            both = hint * self.open.hint
            if both.any():  # otherwise two floors were named, and the later holds
                hint = np.maximum(both / both.max(), _FAINTEST) * (both > 0)
        if hint is not None or step is not self.open.step:
            self._weigh(FilteredStep(step, self.open.hint if hint is None else hint))

    def _weigh(self, taken: FilteredStep) -> None:
        here, surprise = self._filtered(self.before, taken), self._closed.surprise
        if taken.step.observation:
            anywhere = self._filtered(_anywhere(self._model), _in_place(taken))
            if anywhere.log_likelihood == -np.inf:  # no state gives these readings
                taken = taken._replace(step=taken.step._replace(observation={}))
                here, surprise = self._filtered(self.before, taken), _TOO_SURPRISED
            elif here.log_likelihood == -np.inf or self._is_lost():
                here, taken, surprise = anywhere, taken._replace(carried=True), _TOO_SURPRISED
            else:
                surprise = _MEMORY * surprise + anywhere.log_likelihood - here.log_likelihood
        if here.log_likelihood == -np.inf and taken.hint is not None and not taken.hint.all():
            taken = taken._replace(carried=True)  # to a floor that held no belief
            here = self._filtered(_anywhere(self._model), _in_place(taken))
        surprise = min(max(surprise, 0.0), _MOST_SURPRISED)
        self.belief, self.open = np.asarray(here.belief), taken._replace(surprise=surprise)

    def _is_lost(self) -> bool:
        """Whether to start afresh, in a model that does not itself allow for being carried off."""
        return self._misfits >= _PATIENCE and not self._model.carried_off

    def _filtered(self, before: Floats, taken: FilteredStep) -> Filter:
        running = Filter(_StepOperator(self._model, self._spec, before))
        running.advance([taken])
        return running


def smoothed_leaders(
    model: Model, spec: RobotSpec, layout: Layout, start: Floats, steps: list[FilteredStep]
) -> list[Leader]:
    """The leader at each step, given all of them."""
    leaders = [Leader(0, 0.0, False)] * len(steps)
    breaks = sorted({0, len(steps), *(at for at, taken in enumerate(steps) if taken.carried)})
    for first, end in pairwise(breaks):
        part = steps[first:end]
        if part[0].carried:
            start, part[0] = _anywhere(model), _in_place(part[0])
        for offset, posteriors, _ in smooth(_StepOperator(model, spec, start), part):
            for at, posterior in enumerate(posteriors, first + offset):
                leaders[at] = layout.leader(posterior)
    return leaders


def _anywhere(model: Model) -> Floats:
    return np.full(model.n_states, 1 / model.n_states)


def _in_place(taken: FilteredStep) -> FilteredStep:
    return taken._replace(step=taken.step._replace(action=None))

"""Cutting a drive into the runs of steps that a written model can follow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.robot.written.binding import encode
from hpomdp_localizer.robot.written.run import Run, Taken
from hpomdp_localizer.robot.written.spec import RobotSpec
from hpomdp_localizer.robot.written.steps import Step
from hpomdp_localizer.tables.model import Model

LONGEST = 2000  # steps
STRETCH = 20  # steps that are judged together
LEAST_FITTING = 0.25  # of a stretch; it is lenient, for the model is yet to be learned

Skip = Callable[[str], object]


def followed_runs(
    model: Model, spec: RobotSpec, steps: Iterable[Step], skip: Skip
) -> Iterator[tuple[list[Step], bool]]:
    """Each run, and whether it begins from the model's start distribution or else anywhere."""
    run: list[Step] = []
    at_start = True
    for taken in _found(_followed(model, spec, steps, skip), skip):
        if taken is None or taken.carried or len(run) == LONGEST:
            if run:
                yield run, at_start
            run, at_start = [], False
        if taken is not None:
            run.append(taken.step if run else taken.step._replace(action=None))
    if run:
        yield run, at_start


def _found(steps: Iterator[Taken], skip: Skip) -> Iterator[Taken | None]:
    """With None in place of each stretch on which the localiser was lost."""
    while stretch := list(islice(steps, STRETCH)):
        if np.mean([taken.fits for taken in stretch]) >= LEAST_FITTING:
            yield from stretch
            continue
        for _ in stretch:
            skip("a step: the robot was not found")
        yield None


def _followed(model: Model, spec: RobotSpec, steps: Iterable[Step], skip: Skip) -> Iterator[Taken]:
    """Each step as the localiser takes it. After an unknown move, the robot counts as carried."""
    anywhere, blank = np.full(model.n_states, 1 / model.n_states), Step(0, None, {}, None)
    run = Run(model, spec, model.start.dense(), blank)
    for number, step in enumerate(steps):
        step = _known(model, spec, step, skip)
        if restarted := number > 0 and step.action is None:
            run = Run(model, spec, anywhere, blank)
        run.move_on(step)
        if run.open.carried:
            skip("a move: the model could not follow it")
        if step.observation and not run.open.step.observation:
            skip("a reading: no state of the model gives it")
        yield run.open._replace(carried=restarted or run.open.carried)


def _known(model: Model, spec: RobotSpec, step: Step, skip: Skip) -> Step:
    """Without the readings, or the action, that the model does not know."""
    if step.action and model.actions and step.action not in model.actions:
        skip(f"an action: {unknown('action', step.action, model.actions)}")
        step = step._replace(action=None)
    try:
        encode(model, spec, [step])
    except HpomdpError as error:
        skip(f"a reading: {error}")
        return step._replace(observation={})
    return step

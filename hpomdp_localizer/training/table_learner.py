"""Learning a written model's tables from frames, by Baum-Welch on the runs that it can follow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.inference.smoothing import expected_counts, smooth
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.written.binding import encode, spec_of
from hpomdp_localizer.robot.written.filtering import FilteredStep, StepFilter
from hpomdp_localizer.robot.written.spec import RobotSpec
from hpomdp_localizer.robot.written.steps import Step, steps_of
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.operator import TableCounts
from hpomdp_localizer.tables.steps import TableSteps
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.training.learner import HELD_OUT, Arrays, Expectation, Hint

PRIOR_WEIGHT = 1.0  # visits to each row and density that the values at the outset count for

LONGEST = 2000  # steps
STRETCH = 20  # steps that are judged together
LEAST_FITTING = 0.25  # of a stretch; it is lenient, for the model is yet to be learned

Skip = Callable[[str], object]


class TableLearner:
    """A `Learner` with table leaves. The end of each piece is held out."""

    iterations, tolerance, slack = 100, 1e-3, 0.0

    def __init__(self, model: Model):
        self.model = model
        self._spec = spec_of(model)

    def wiring(self, given: Wiring) -> Wiring:
        wiring = given.for_spec(self._spec)
        for name in given.reading_topics:
            if name not in wiring.reading_topics:
                raise HpomdpError(unknown("sensor", name, wiring.reading_topics))
        return wiring

    def pieces(
        self, frames: Iterable[Frame], hint: Hint, skip: Callable[[str], object]
    ) -> Iterator[Arrays]:
        steps = steps_of(frames, self._spec)
        for run, at_start in followed_runs(self.model, self._spec, steps, skip):
            encoded = encode(self.model, self._spec, run)
            piece = {"actions": encoded.actions, "at_start": np.array(at_start)}
            if encoded.likelihoods is not None:
                piece["likelihoods"] = encoded.likelihoods
            yield piece | {f"readings/{name}": values for name, values in encoded.readings.items()}

    def expect(self, piece: Arrays, holding_out: bool, visit: int) -> Expectation:
        readings = {name: piece[f"readings/{name}"] for name in self.model.sensors}
        steps = TableSteps(piece["actions"], readings, None, piece.get("likelihoods"))
        operator = (self.model if piece["at_start"] else self._from_anywhere).operator
        kept = len(steps) - len(steps) // HELD_OUT
        counts, tally = operator.no_counts(), Tally()
        log_evidence, path = np.empty(len(steps)), np.zeros((len(steps), 3))
        for first, posteriors, logs in smooth(operator, steps, None if holding_out else counts):
            span = slice(first, first + len(logs))
            log_evidence[span], path[span, 1] = logs, [p.argmax() for p in posteriors]
        if holding_out:
            counts, _ = expected_counts(operator, steps[:kept])
        start = counts.start * piece["at_start"]
        tally.add(("tables",), TableCounts(counts.parameters, start, counts.sensors))
        held_out, found = np.arange(len(steps)) >= kept, np.ones(len(steps), bool)
        return Expectation(tally, log_evidence, held_out, found, path)

    def maximize(self, start: Model, tally: Tally) -> Model:
        """With `start` for a prior, what the drives lack keeps its values and stays possible."""
        counts, anchored = tally.sums["tables",], start.with_prior(PRIOR_WEIGHT)
        sensors = dict(anchored.sensors)
        for name, statistics in counts.sensors.items():
            prior, counter = sensors[name], self.model.sensors[name]
            if isinstance(prior, Gaussian) and isinstance(counter, Gaussian):
                prior = replace(counter, prior=prior.prior)  # the moments are about its means
            sensors[name] = prior.maximize(statistics)
        return replace(anchored.maximize(replace(counts, sensors={})), sensors=sensors)

    def traffic(self, piece: Arrays) -> Counter[tuple[int, int]]:
        """None: the learned tables hold it."""
        return Counter()

    @cached_property
    def _from_anywhere(self) -> Model:
        return replace(self.model, start=Table.uniform(self.model.n_states))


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


def _found(steps: Iterator[FilteredStep], skip: Skip) -> Iterator[FilteredStep | None]:
    """With None in place of each stretch on which the localiser was lost."""
    while stretch := list(islice(steps, STRETCH)):
        if np.mean([taken.fits for taken in stretch]) >= LEAST_FITTING:
            yield from stretch
            continue
        for _ in stretch:
            skip("a step: the robot was not found")
        yield None


def _followed(
    model: Model, spec: RobotSpec, steps: Iterable[Step], skip: Skip
) -> Iterator[FilteredStep]:
    """Each step as the localiser takes it. After an unknown move, the robot counts as carried."""
    anywhere, blank = np.full(model.n_states, 1 / model.n_states), Step(0, None, {}, None)
    run = StepFilter(model, spec, model.start.dense(), blank)
    for number, step in enumerate(steps):
        step = _known(model, spec, step, skip)
        if restarted := number > 0 and step.action is None:
            run = StepFilter(model, spec, anywhere, blank)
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

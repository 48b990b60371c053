"""Learning a written model's tables from frames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.inference.smoothing import expected_counts, smooth
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.learning.tally import Tally
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.robot.binding import encode, spec_of
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.steps import Step, steps_of
from hpomdp_localizer.robot.table_run import Run
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.operator import TableCounts
from hpomdp_localizer.tables.steps import TableSteps
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.training.subject import HELD_OUT, Arrays, Lesson

PIECE = 2000  # steps
PRIOR_WEIGHT = 1.0  # visits to each row and density that the values at the outset count for


class TableSubject:
    """A `Subject` with table leaves. The end of each piece is held out."""

    iterations, tolerance = 100, 1e-3

    def __init__(self, model: Model):
        self.model = model
        self._spec = spec_of(model)

    def wiring(self, given: Wiring) -> Wiring:
        wiring = given.for_spec(self._spec)
        for name in given.reading_topics.keys() - wiring.reading_topics.keys():
            raise HpomdpError(unknown("sensor", name, wiring.reading_topics))
        return wiring

    def pieces(self, frames: Iterable[Frame], skip: Callable[[str], object]) -> Iterator[Arrays]:
        waiting: list[Step] = []
        at_start = False
        for number, (step, carried) in enumerate(self._possible_steps(frames, skip)):
            if waiting and (carried or len(waiting) == PIECE):
                yield self._pack(waiting, at_start)
                waiting = []
            if not waiting:
                step, at_start = step._replace(action=None), number == 0 and not carried
            waiting.append(step)
        yield self._pack(waiting, at_start)

    def study(self, piece: Arrays, holding_out: bool) -> Lesson:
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
        return Lesson(
            tally, log_evidence, np.arange(len(steps)) >= kept, np.ones(len(steps), bool), path
        )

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

    @cached_property
    def _from_anywhere(self) -> Model:
        return replace(self.model, start=Table.uniform(self.model.n_states))

    def _possible_steps(
        self, frames: Iterable[Frame], skip: Callable[[str], object]
    ) -> Iterator[tuple[Step, bool]]:
        """Each step as the localiser would take it, and whether the robot was lost before it."""
        anywhere, blank = self._from_anywhere.start.dense(), Step(0, None, {}, None)
        run = Run(self.model, self._spec, self.model.start.dense(), blank)
        for number, step in enumerate(steps_of(frames, self._spec)):
            step = self._known(step, skip)
            if lost := number > 0 and step.action is None:
                run = Run(self.model, self._spec, anywhere, blank)
            run.move_on(step)
            if run.open.carried:
                skip("a move: the model has no way to the reading that followed it")
            if step.observation and not run.open.step.observation:
                skip("a reading: no state of the model gives it")
            yield run.open.step, lost or run.open.carried

    def _known(self, step: Step, skip: Callable[[str], object]) -> Step:
        """Without the readings, or the action, that the model does not know."""
        if step.action and self.model.actions and step.action not in self.model.actions:
            skip(f"an action: {unknown('action', step.action, self.model.actions)}")
            step = step._replace(action=None)
        try:
            encode(self.model, self._spec, [step])
        except HpomdpError as error:
            skip(f"a reading: {error}")
            return step._replace(observation={})
        return step

    def _pack(self, steps: list[Step], at_start: bool) -> Arrays:
        encoded = encode(self.model, self._spec, steps)
        arrays = {"actions": encoded.actions, "at_start": np.array(at_start)}
        if encoded.likelihoods is not None:
            arrays["likelihoods"] = encoded.likelihoods
        return arrays | {f"readings/{name}": values for name, values in encoded.readings.items()}

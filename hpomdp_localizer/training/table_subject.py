"""Learning a written model's tables from frames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.inference.smoothing import expected_counts, smooth
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.written.binding import encode, spec_of
from hpomdp_localizer.robot.written.steps import steps_of
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.operator import TableCounts
from hpomdp_localizer.tables.steps import TableSteps
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.training.runs import followed_runs
from hpomdp_localizer.training.subject import HELD_OUT, Arrays, Lesson

PRIOR_WEIGHT = 1.0  # visits to each row and density that the values at the outset count for


class TableSubject:
    """A `Subject` with table leaves. The end of each piece is held out."""

    iterations, tolerance = 100, 1e-3

    def __init__(self, model: Model):
        self.model = model
        self._spec = spec_of(model)

    def wiring(self, given: Wiring) -> Wiring:
        wiring = given.for_spec(self._spec)
        for name in given.reading_topics:
            if name not in wiring.reading_topics:
                raise HpomdpError(unknown("sensor", name, wiring.reading_topics))
        return wiring

    def pieces(self, frames: Iterable[Frame], skip: Callable[[str], object]) -> Iterator[Arrays]:
        steps = steps_of(frames, self._spec)
        for run, at_start in followed_runs(self.model, self._spec, steps, skip):
            encoded = encode(self.model, self._spec, run)
            piece = {"actions": encoded.actions, "at_start": np.array(at_start)}
            if encoded.likelihoods is not None:
                piece["likelihoods"] = encoded.likelihoods
            yield piece | {f"readings/{name}": values for name, values in encoded.readings.items()}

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
        held_out, found = np.arange(len(steps)) >= kept, np.ones(len(steps), bool)
        return Lesson(tally, log_evidence, held_out, found, path)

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

"""Learning a compiled map's model from frames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.fingerprints import MAX_CHANNELS
from hpomdp_localizer.grid.learning.maximizing import maximize
from hpomdp_localizer.grid.learning.path import SmoothedPath, smoothed_path
from hpomdp_localizer.grid.learning.scoring import log_likelihood_ratios
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.inference.smoothing import smooth
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.pacing import Pacer, Tick
from hpomdp_localizer.training.step_arrays import pack_steps, unpack_steps
from hpomdp_localizer.training.subject import HELD_OUT, Arrays, Lesson

PIECE = 500  # steps: some 170 m, of which finding the robot anew costs few
STRETCH = 20  # steps that are held out together, so that their neighbours say little of them


class GridSubject:
    """A `Subject` with grid leaves."""

    iterations, tolerance = 10, 0.01

    def __init__(self, model: GridModel):
        self.model = model

    def wiring(self, given: Wiring) -> Wiring:
        topics = {name: name for name in self.model.fingerprints} | dict(given.reading_topics)
        return replace(given, reading_topics=topics, cmd_vel_topic="")

    def pieces(self, frames: Iterable[Frame], skip: Callable[[str], object]) -> Iterator[Arrays]:
        waiting: list[Step] = []
        for step in filter(None, (tick.step for tick in self._ticks(frames, skip))):
            waiting.append(step)
            if len(waiting) == PIECE + PIECE // 2:  # so that the last piece is not a scrap
                yield pack_steps(waiting[:PIECE])
                del waiting[:PIECE]
        if waiting:
            yield pack_steps(waiting)

    def study(self, piece: Arrays, holding_out: bool) -> Lesson:
        steps, operator = unpack_steps(piece), GridOperator(self.model)
        # Only the scans say where readings were taken, or a fingerprint would confirm itself.
        parts = list(smooth(operator, [step._replace(readings=None) for step in steps]))[::-1]
        path = smoothed_path(self.model, steps, [p for part in parts for p in part.posteriors])
        log_evidence = np.concatenate([part.log_evidence for part in parts])
        held_out, counts = _held_out(len(steps)), operator.no_counts()
        counts.add_path(path.only(~held_out) if holding_out else path)
        ratios = log_likelihood_ratios(self.model, path, log_evidence)
        return Lesson(counts.tally, ratios, held_out, path.found, self._in_map_frame(path))

    def maximize(self, start: GridModel, tally: Tally) -> GridModel:
        return maximize(start, self.model, tally)

    def _ticks(self, frames: Iterable[Frame], skip: Callable[[str], object]) -> Iterator[Tick]:
        pacer = Pacer(self.model)
        channels = {name: known.channels for name, known in self.model.fingerprints.items()}
        for frame in frames:
            try:
                yield from pacer.ticks(frame, _usable_readings(frame, channels, skip))
            except HpomdpError as error:
                skip(f"a message: {error}")

    def _in_map_frame(self, path: SmoothedPath) -> Floats:
        points = np.column_stack([path.floors, path.poses[:, :2]])
        for number in np.unique(path.floors):
            here = path.floors == number
            points[here, 1:] = self.model.building.floors[number].map.origin.apply(points[here, 1:])
        return points


def _usable_readings(
    frame: Frame, channels: dict[str, int], skip: Callable[[str], object]
) -> dict[str, Floats]:
    """Those as long as their sensor's first, whose length is noted in `channels`."""
    readings = {}
    for name, reading in frame.readings.items():
        if len(reading) > MAX_CHANNELS:
            skip(f"a reading of {name}: it has over {MAX_CHANNELS} numbers")
        elif len(reading) != channels.setdefault(name, len(reading)):
            skip(f"a reading of {name}: it does not have {channels[name]} numbers")
        else:
            readings[name] = np.asarray(reading, float)
    return readings


def _held_out(steps: int) -> Mask:
    """Stretches spread evenly along the piece, so that every place that was visited teaches."""
    stretches = HELD_OUT * max(round(steps / STRETCH / HELD_OUT), 1)
    return np.arange(steps) * stretches // steps % HELD_OUT == HELD_OUT // 2

"""Learning a compiled map's model from frames: hard EM on the smoothed poses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.sensors import SENSORS
from hpomdp_localizer.grid.sensors.fingerprint import MAX_CHANNELS
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.smoothing import compact
from hpomdp_localizer.robot.update_policy import Tick, UpdatePolicy
from hpomdp_localizer.training import calibration, mapping, passages
from hpomdp_localizer.training.learner import HELD_OUT, Arrays, Expectation, Hint
from hpomdp_localizer.training.likeness import on_another_floor
from hpomdp_localizer.training.tracking import Tracked, pack_ticks, refitted, track, unpack_ticks

WORST = -30.0  # nats: the most that one step can cost
STRETCH = 20  # steps that are held out together, so that their neighbours say little of them


class MapLearner:
    """A `Learner` with grid leaves."""

    iterations, tolerance = 10, 0.01

    def __init__(self, model: GridModel):
        self.model = model

    def wiring(self, given: Wiring) -> Wiring:
        topics = {name: name for name in self.model.fingerprints} | dict(given.reading_topics)
        return replace(given, reading_topics=topics, cmd_vel_topic="")

    def pieces(
        self, frames: Iterable[Frame], hint: Hint, skip: Callable[[str], object]
    ) -> Iterator[Arrays]:
        for ticks, tracked in track(self.model, self._ticks(frames, skip), hint):
            scans = [tick.rays for tick in ticks]
            here = ~on_another_floor(self.model, refitted(self.model, ticks, tracked), scans)
            tracked = tracked._replace(found=tracked.found & here, trusted=tracked.trusted & here)
            yield pack_ticks(ticks) | tracked._asdict()

    def expect(self, piece: Arrays, holding_out: bool) -> Expectation:
        model, ticks = self.model, unpack_ticks(piece)
        tracked = Tracked(*(piece[name] for name in Tracked._fields))
        path = refitted(model, ticks, tracked)
        legs, usable = calibration.legs_of(path, [tick.displacement.wheels for tick in ticks])
        logs = sum(sensor.log_likelihoods(model, path) for sensor in SENSORS)
        logs += usable * calibration.leg_log_likelihoods(model.motion, legs)

        held_out, tally = _held_out(len(ticks)), Tally()
        counted = ~held_out if holding_out else np.ones_like(held_out)
        taught = path.only(counted)
        tally.offer("legs", legs[usable & counted])
        for sensor in SENSORS:
            sensor.count(tally, model, taught)
        mapping.count_rays(tally, model, taught, [tick.rays for tick in ticks])
        passages.count_doorways(tally, model, taught._replace(found=path.found))
        passages.count_rides(tally, model, taught)
        points = np.column_stack([path.floors, tracked.poses[:, :2]])
        return Expectation(tally, np.maximum(logs, WORST), held_out, path.found, points)

    def maximize(self, start: GridModel, tally: Tally) -> GridModel:
        parameters: dict[str, Any] = {
            "motion": calibration.best_motion(start.motion, tally),
            "doorways": passages.best_doorways(start, tally),
            "rides": passages.best_rides(start, tally),
        }
        for sensor in SENSORS:
            parameters |= sensor.maximize(start, tally)
        changes = mapping.best_changes(start, self.model, tally, parameters["range_noise"][0])
        return self.model.replace(changes=changes, **parameters)

    def _ticks(self, frames: Iterable[Frame], skip: Callable[[str], object]) -> Iterator[Tick]:
        policy = UpdatePolicy(self.model)
        channels = {name: known.channels for name, known in self.model.fingerprints.items()}
        for frame in frames:
            try:
                ticks = policy.ticks(frame, _usable_readings(frame, channels, skip))
                yield from (compact(tick) for tick in ticks if tick.step)
            except HpomdpError as error:
                skip(f"a message: {error}")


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

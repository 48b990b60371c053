"""Learning from bags: read them once, run EM, and hand over what held-out driving favours."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import check_model_name, refuse_overwriting
from hpomdp_localizer.geometry import checked_pose
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.bags import bag_files
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.maps.loading import source_files
from hpomdp_localizer.training.dataset import (
    Recording,
    load_piece,
    open_learner,
    read_bags,
    saved_learner,
)
from hpomdp_localizer.training.learner import Hint
from hpomdp_localizer.training.trainer import Piece, Score, Trainer
from hpomdp_localizer.training.workspace import name_for, workspace

TRAFFIC_PIECES = 3  # some 500 m, since counting it takes five times as long as a pass of EM
_FOUND_ENOUGH = 0.9  # of a bag's steps; a smaller share is worth a line of the summary


@dataclass(frozen=True)
class Outcome:
    """The models before and after, and the evidence for the change."""

    start: Any  # a GridModel or a table Model
    model: Any  # of the same kind: the start itself, unless learning improved on it
    out: Path
    written: bool  # whether `out` now holds `model`
    scores: list[Score]  # of the start, and after each iteration
    chosen: int  # the iteration that did best on held-out driving
    recordings: list[Recording]
    tally: Tally  # of the last pass
    traffic: Counter[tuple[int, int]]  # of the last TRAFFIC_PIECES; see `Learner.traffic`

    @property
    def improved(self) -> bool:
        """Whether held-out driving favoured a learned model over the start."""
        return self.chosen > 0

    @property
    def on_map(self) -> bool:
        """Whether the model is of a map, and not a written one."""
        return _is_map(self.model)

    @property
    def path(self) -> Floats:
        """(steps, 4) a sample of the found rows of `Expectation.path`, and 1 if held out."""
        return self.tally.sample("path")

    def found(self, bag: int) -> tuple[float, int]:
        """The share of a recording's steps at which the robot was found, and their number."""
        found, steps = self.tally.sums.get(("found", bag), (0, 0))
        return found / max(steps, 1), int(steps)

    def verdict(self) -> str:
        """Whether the model got better, and what was written."""
        before, after = self.scores[0].held_out, self.scores[self.chosen].held_out
        if self.improved:
            return (
                f"Held-out log-likelihood {'rose' if after > before else 'went'} "
                f"from {before:.3f} to {after:.3f} a step "
                f"at iteration {self.chosen}. Wrote {self.out}"
            )
        verdict = "No improvement: nothing learned does better on held-out driving."
        if self.written:
            return f"{verdict} Wrote the model unchanged to {self.out}"
        return f"{verdict} Left {self.out} as it was"

    def remarks(self) -> list[str]:
        """A line for everything in the bags that was not learned from."""
        lines = []
        for number, recording in enumerate(self.recordings):
            bag, (share, _) = recording.bag, self.found(number)
            if recording.error:
                lines.append(f"Left out {recording.error}")
            elif share < _FOUND_ENOUGH:
                lines.append(f"{bag}: the robot was found on {share:.0%}; the rest taught nothing")
            lines += [f"{bag}: skipped {n} x {cause}" for cause, n in recording.skipped.items()]
        ambiguous = self.tally.sums.get(("ambiguous",), 0)
        if ambiguous > (1 - _FOUND_ENOUGH) * self.tally.sums["scores",][1].sum():
            cure = "they taught only the odometry; --initial-pose or --floor settles which"
            lines.append(f"{ambiguous} steps fit several places alike, so {cure}")
        if refused := self.tally.sums.get(("refused",)):
            lines.append(f"{refused} steps seem to be on another floor or in another building")
        return lines


def learn(
    bags: Sequence[str | Path] | str | Path,
    start: str | Path,
    out: str | Path,
    wiring: Wiring | None = None,
    *,
    initial_pose: Sequence[float] | None = None,
    floor: str | None = None,
    iterations: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    on_score: Callable[[int, Score], object] = lambda *_: None,
) -> Outcome:
    """Improve the map or model `start` on `bags`, and write the model file `out`.

    Each bag starts at `initial_pose` on `floor`, or by default anywhere.
    If nothing learned beats `start` on held-out driving, an existing `out` is left alone, and a
    new one gets `start`. The workers of `executor` must see the bags and the folder of `out`.
    """
    paths = [Path(bags)] if isinstance(bags, str | Path) else [Path(bag) for bag in bags]
    out, wiring = Path(out), wiring or Wiring()
    check_files(paths, start, [out])
    learner = open_learner(start)
    inputs, hint = learner.wiring(wiring), _hint(learner.model, initial_pose, floor)
    with workspace(out) as folder:
        first = folder / f"{name_for(*source_files(start))}.npz"
        learner.model.save(first)
        recordings = read_bags(paths, first, inputs, hint, executor, progress)
        _check_heard(wiring, recordings)
        pieces = _pieces(recordings)
        trainer = Trainer(first, pieces, executor, progress)
        trainer.run(iterations, on_score)
        improved = trainer.chosen > 0
        result = trainer.finish() if improved else first
        written = improved or not out.exists()
        if written:
            with replacing(out) as scratch:
                shutil.copyfile(result, scratch)
        final, latest = saved_learner(result), pieces[-TRAFFIC_PIECES:]
        traffic: Counter[tuple[int, int]] = Counter()
        for piece in latest:
            traffic += final.traffic(load_piece(piece.file))
    saved_learner.cache_clear()
    return Outcome(
        learner.model,
        final.model,
        out,
        written,
        trainer.scores,
        trainer.chosen,
        recordings,
        trainer.tally,
        traffic,
    )


def check_files(bags: Sequence[Path], start: str | Path | None, outputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, outputs that are inputs or that cannot be written.

    The first is the model file.
    """
    if not bags:
        raise HpomdpError("there is no bag to learn from")
    inputs = [*bags, *(source_files(start) if start else ())]
    for bag in bags:
        with suppress(HpomdpError, OSError):  # it is named when it is read
            inputs += bag_files(bag)
    refuse_overwriting(inputs, outputs)
    for path in outputs:
        if path.is_dir() or not path.resolve().parent.is_dir():
            cause = "it is a folder" if path.is_dir() else "there is no such folder"
            raise HpomdpError(f"cannot write {path}: {cause}")
    check_model_name(outputs[0])


def _is_map(model: Any) -> bool:
    return hasattr(model, "lattice")


def _pieces(recordings: Sequence[Recording]) -> list[Piece]:
    """In the order in which they were driven."""
    bags = sorted(range(len(recordings)), key=lambda bag: recordings[bag].began)
    return [
        Piece(file, bag, visit) for visit, bag in enumerate(bags) for file in recordings[bag].pieces
    ]


def _hint(model: Any, pose: Sequence[float] | None, floor: str | None) -> Hint:
    if (pose is not None or floor) and not _is_map(model):
        raise HpomdpError("a written model starts as its `start` says, not from a pose or a floor")
    if floor:
        model.building.floor_index(floor)
    return Hint(None if pose is None else checked_pose(pose, "the initial pose"), floor)


def _check_heard(wiring: Wiring, recordings: Sequence[Recording]) -> None:
    for name, topic in wiring.reading_topics.items():
        if not any(name in recording.channels for recording in recordings):
            raise HpomdpError(f"no bag has readings of the sensor {name!r} on the topic {topic}")

"""The trainer: EM over the pieces of some bags, judged on held-out driving, and resumable."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.inference import em
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.training.dataset import load_piece, saved_learner
from hpomdp_localizer.training.workers import ProgressExecutor
from hpomdp_localizer.training.workspace import name_for, read_json, write_json

PATIENCE = 5  # iterations without a better held-out score, after which learning ends
_LOST = "did it drive, and on this floor? If so, give its start with --initial-pose X Y YAW"
_REFUSED = "its drive fits the map only in part, as on another floor or in another building"

_log = logging.getLogger(__name__)


class Piece(NamedTuple):
    """One sequence for EM."""

    file: str
    bag: int  # its position among the recordings
    visit: int  # its rank among them in time
    holding_out: bool = True


class Score(NamedTuple):
    """How a model did on one pass, in nats a step."""

    file: str  # the model's
    training: float
    held_out: float

    @classmethod
    def of(cls, checkpoint: Checkpoint, tally: Tally) -> Score:
        """From the sum of the checkpoint's E-steps."""
        nats, steps = tally.sums["scores",]
        return cls(str(checkpoint.file), *(nats / np.maximum(steps, 1)).tolist())


@dataclass(frozen=True)
class Checkpoint:
    """An `inference.em.Learnable` whose sequences are `Piece`s."""

    file: Path  # holds the model
    start: Any  # the model with which learning began
    log_prior = 0.0  # the M-step keeps margins, so the likelihood alone is watched

    @property
    def expect(self) -> Callable[[Piece], tuple[Tally, float]]:
        """Not a bound method, which would send a whole model along with each task."""
        return partial(_expect, self.file)

    def maximize(self, tally: Tally) -> Checkpoint:
        file = self.file.with_stem(uuid.uuid4().hex)
        saved_learner(self.file).maximize(self.start, tally).save(file)
        return Checkpoint(file, self.start)


def _expect(model: Path, piece: Piece) -> tuple[Tally, float]:
    """The piece's counts, with its scores, how much of it was found, and its path."""
    expectation = saved_learner(model).expect(
        load_piece(piece.file), piece.holding_out, piece.visit
    )
    tally, log_likelihoods, held_out, found, path = expectation
    nats = np.bincount(held_out, log_likelihoods, minlength=2)  # training, then held out
    steps = np.bincount(held_out, minlength=2)
    tally.add(("scores",), np.array([nats, steps]))
    tally.add(("found", piece.bag), np.array([found.sum(), len(found)]))
    tally.offer("path", np.column_stack([path, held_out])[found])
    return tally, float(nats[0] if piece.holding_out else nats.sum())


class Trainer:
    """Learning from the model in the workspace file `start`, resumed if it was interrupted."""

    def __init__(
        self, start: Path, pieces: Sequence[Piece], executor: Executor | None, progress: bool
    ) -> None:
        self._learner = saved_learner(start)
        self._pieces, self._progress = pieces, progress
        self._executor = executor if len(pieces) > 1 else None
        self._note = start.with_name(f"{name_for(pieces)}.json")
        self._start = start
        self.tally = Tally()  # of the last pass
        self.scores = [Score(*score) for score in read_json(self._note) or ()]
        if self.scores:
            _log.warning("resuming an interrupted run at iteration %d", len(self.scores) - 1)

    @property
    def chosen(self) -> int:
        """The first iteration of those that did best on held-out driving."""
        return int(np.argmax([self._to_beat, *(score.held_out for score in self.scores[1:])]))

    @property
    def _to_beat(self) -> float:
        return self.scores[0].held_out - self._learner.slack

    def run(self, iterations: int | None, on_score: Callable[[int, Score], object]) -> None:
        """Iterate on the driving that is not held out, until that stops paying."""
        most = self._learner.iterations if iterations is None else iterations
        del self.scores[most + 1 :]
        file = Path(self.scores.pop().file) if self.scores else self._start
        for checkpoint, tally in self._iterate(file, most - len(self.scores), holding_out=True):
            self.tally = tally
            if not len(self.tally.sample("path")):
                refused = self.tally.sums.get(("refused",))
                raise HpomdpError(f"the robot was never found: {_REFUSED if refused else _LOST}")
            self.scores.append(Score.of(checkpoint, self.tally))
            write_json(self._note, self.scores)
            on_score(len(self.scores) - 1, self.scores[-1])
            if self._settled():
                return

    def finish(self) -> Path:
        """The file of the chosen model after one more iteration, on the held-out driving too.

        That driving has done its job, and may be all there is of some place.
        """
        file = Path(self.scores[self.chosen].file)
        for checkpoint, tally in self._iterate(file, 1, holding_out=False):
            if Score.of(checkpoint, tally).held_out > self._to_beat:
                file, self.tally = checkpoint.file, tally
        return file

    def _settled(self) -> bool:
        if len(self.scores) < 2:
            return False
        first, previous, last = (self.scores[number].training for number in (0, -2, -1))
        stale = len(self.scores) - 1 - self.chosen >= PATIENCE
        return stale or last - previous <= self._learner.tolerance * (last - first)

    def _iterate(
        self, file: Path, iterations: int, holding_out: bool
    ) -> Iterator[tuple[Checkpoint, Tally]]:
        """The model in `file` and each that follows, with the sum of its E-steps."""
        pieces = [piece._replace(holding_out=holding_out) for piece in self._pieces]
        checkpoint = Checkpoint(file, self._learner.model)
        with ProgressExecutor(self._executor, len(pieces), self._progress) as executor:
            for number in range(iterations + 1):
                executor.begin(self._title(holding_out))
                tally, _ = em.expect_all(checkpoint, pieces, executor)
                yield checkpoint, tally
                if number < iterations:
                    checkpoint = checkpoint.maximize(tally)

    def _title(self, holding_out: bool) -> str:
        return f"Iteration {len(self.scores)}" if holding_out else "Finishing"

"""A model in a workspace file, as the EM loop takes it, and the E-step that workers run."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.training.reading import load_piece
from hpomdp_localizer.training.subject import saved_subject


class Piece(NamedTuple):
    """One sequence for EM."""

    file: str
    bag: int  # its position among the recordings
    holding_out: bool = True


class Score(NamedTuple):
    """How a model did on one pass, in nats a step."""

    file: str  # the model's
    training: float
    held_out: float

    @classmethod
    def of(cls, candidate: Candidate, tally: Tally) -> Score:
        """From the sum of the candidate's E-steps."""
        nats, steps = tally.sums["scores",]
        return cls(str(candidate.file), *(nats / np.maximum(steps, 1)).tolist())


@dataclass(frozen=True)
class Candidate:
    """A `inference.em.Learnable` whose sequences are `Piece`s."""

    file: Path  # holds the model
    start: Any  # the model with which learning began
    log_prior = 0.0  # the M-step keeps margins, so the likelihood alone is watched

    @property
    def expect(self) -> Callable[[Piece], tuple[Tally, float]]:
        """Not a bound method, which would send a whole model along with each task."""
        return partial(_expect, self.file)

    def maximize(self, tally: Tally) -> Candidate:
        file = self.file.with_stem(uuid.uuid4().hex)
        saved_subject(self.file).maximize(self.start, tally).save(file)
        return Candidate(file, self.start)


def _expect(model: Path, piece: Piece) -> tuple[Tally, float]:
    """The piece's counts, with its scores, how much of it was found, and its path."""
    lesson = saved_subject(model).study(load_piece(piece.file), piece.holding_out)
    tally, log_likelihoods, held_out, found, path = lesson
    nats = np.bincount(held_out, log_likelihoods, minlength=2)  # training, then held out
    steps = np.bincount(held_out, minlength=2)
    tally.add(("scores",), np.array([nats, steps]))
    tally.add(("found", piece.bag), np.array([found.sum(), len(found)]))
    tally.offer("path", np.column_stack([path, held_out])[found])
    return tally, float(nats[0] if piece.holding_out else nats.sum())

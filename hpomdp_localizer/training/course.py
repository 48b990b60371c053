"""EM over the pieces of some bags, judged on held-out driving and noted down as it goes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.inference import em
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.training.candidate import Candidate, Piece, Score
from hpomdp_localizer.training.progress import Watched
from hpomdp_localizer.training.subject import saved_subject
from hpomdp_localizer.training.workspace import name_for, read_json, write_json

PATIENCE = 5  # iterations without a better held-out score, after which learning ends

_log = logging.getLogger(__name__)


class Course:
    """Learning from the model in the workspace file `start`, resumed if it was interrupted."""

    def __init__(
        self, start: Path, pieces: Sequence[Piece], executor: Executor | None, progress: bool
    ) -> None:
        self._subject = saved_subject(start)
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
        return max(range(len(self.scores)), key=lambda number: self.scores[number].held_out)

    def run(self, iterations: int | None, on_score: Callable[[int, Score], object]) -> None:
        """Iterate on the driving that is not held out, until that stops paying."""
        most = self._subject.iterations if iterations is None else iterations
        del self.scores[most + 1 :]
        file = Path(self.scores.pop().file) if self.scores else self._start
        for iteration in self._iterate(file, most - len(self.scores), holding_out=True):
            self.tally = iteration.counts
            if not len(self.tally.sample("path")):
                raise HpomdpError(
                    "the robot was never found: did it drive, on this floor, and is the map recent?"
                )
            self.scores.append(Score.of(iteration.model, self.tally))
            write_json(self._note, self.scores)
            on_score(len(self.scores) - 1, self.scores[-1])
            if self._settled():
                return

    def finish(self) -> Path:
        """The file of the chosen model after one more iteration, on the held-out driving too.

        That driving has done its job, and may be all there is of some place.
        """
        file = Path(self.scores[self.chosen].file)
        for iteration in self._iterate(file, 1, holding_out=False):
            if Score.of(iteration.model, iteration.counts).held_out > self.scores[0].held_out:
                file, self.tally = iteration.model.file, iteration.counts
        return file

    def _settled(self) -> bool:
        if len(self.scores) < 2:
            return False
        first, previous, last = (self.scores[number].training for number in (0, -2, -1))
        stale = len(self.scores) - 1 - self.chosen >= PATIENCE
        return stale or last - previous <= self._subject.tolerance * (last - first)

    def _iterate(
        self, file: Path, iterations: int, holding_out: bool
    ) -> Iterator[em.Iteration[Candidate]]:
        pieces = [piece._replace(holding_out=holding_out) for piece in self._pieces]
        candidate = Candidate(file, self._subject.model)
        with Watched(self._executor, len(pieces), self._progress) as executor:
            passes = em.iterate(
                candidate,
                pieces,
                iterations=iterations,
                tolerance=0,
                executor=executor,
                exact=False,
            )
            executor.begin(self._title(holding_out))
            for iteration in passes:
                yield iteration
                executor.begin(self._title(holding_out))

    def _title(self, holding_out: bool) -> str:
        return f"Iteration {len(self.scores)}" if holding_out else "Finishing"

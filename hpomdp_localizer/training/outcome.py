"""What came of learning, for the terminal, the node's log and the report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.training.candidate import Score
from hpomdp_localizer.training.reading import Recording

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

    @property
    def improved(self) -> bool:
        """Whether held-out driving favoured a learned model over the start."""
        return self.chosen > 0

    @property
    def path(self) -> Floats:
        """(steps, 4) a sample of the steps found: the columns of `Lesson.path`, then held out."""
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
                f"Held-out log-likelihood rose from {before:.3f} to {after:.3f} a step "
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
        return lines

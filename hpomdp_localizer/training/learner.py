"""What learning from bags needs of a model, whichever kind of leaves it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import Frame

HELD_OUT = 5  # one step in so many is kept from learning, to judge it by

Arrays = Mapping[str, Any]  # a piece of a drive, in the form in which it is kept on disk


class Hint(NamedTuple):
    """Where each bag starts, as far as the user knows."""

    pose: Pose | None = None  # in the map frame
    floor: str | None = None


class Expectation(NamedTuple):
    """The E-step of one piece."""

    tally: Tally
    log_likelihoods: Floats  # (steps,) of each step, given those before
    held_out: Mask  # (steps,)
    found: Mask  # (steps,) where the robot was found
    path: Floats  # (steps, 3) its floor, x and y in the map frame; of a written model, 0, leaf, 0


class Learner(Protocol):
    """A model that learns from frames."""

    model: Any
    iterations: int  # at most, by default
    tolerance: float  # learning has settled when an iteration adds this share of all its gain
    slack: float  # nats a step by which a learned model may score below the start, and be kept

    def wiring(self, given: Wiring) -> Wiring:
        """With the inputs that this model learns from."""

    def pieces(
        self, frames: Iterable[Frame], hint: Hint, skip: Callable[[str], object]
    ) -> Iterator[Arrays]:
        """Cut a drive into pieces of bounded length. `skip` is told of whatever is left out.

        The readings of a sensor are under `readings/<its name>`, one a row.
        """

    def expect(self, piece: Arrays, holding_out: bool, visit: int) -> Expectation:
        """Smooth a piece and count its steps: all, or those that are not held out.

        `visit` is the rank of its bag in time.
        """

    def maximize(self, start: Any, tally: Tally) -> Any:
        """The M-step: a new model, for which the model `start` is the prior."""

    def traffic(self, piece: Arrays) -> Counter[tuple[int, int]]:
        """For the report: expected crossings from one state of the hierarchy to another."""

"""All that inference and EM know of a model.

A *step* is an action and the evidence that follows it. An operator takes steps a block at a time,
so that a small model spends its time in a compiled loop and a large one in bounded memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats

# Each kind of leaves has its own form of these, which inference passes along unopened.
Belief = Any  # a distribution over leaves
Message = Any  # proportional to P(later evidence | leaf)
Counts = Any  # expected sufficient statistics; two of them add with `+`


class Steps(Protocol):
    """A run of steps. The action of a sequence's first step is ignored."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Steps: ...


class Block(NamedTuple):
    """A block of steps after the forward pass."""

    steps: Any
    before: Belief | None  # the belief before the first step; None at the start of a sequence
    beliefs: Sequence[Belief]  # P(leaf | evidence so far), after each step
    log_evidence: Floats  # (steps,) log P(this step's evidence | earlier evidence)
    scratch: Any = None  # whatever the operator would otherwise compute again going back


class Operator(Protocol):
    """A model's transitions and emissions, as linear maps on beliefs."""

    @property
    def block_size(self) -> int:
        """How many steps' beliefs fit comfortably in memory."""

    def push(self, before: Belief | None, steps: Any, *, best: bool = False) -> Block:
        """Carry a belief forward through `steps`, from the start distribution if it is None.

        With `best`, paths that meet are maximised over rather than summed (Viterbi).
        """

    def pull(
        self, after: Message | None, block: Block, counts: Counts | None = None
    ) -> tuple[Sequence[Belief], Message]:
        """Carry a message back through `block`, from the sequence's end if it is None.

        Returns P(leaf | all evidence) at each step, and the message for the step before the
        block. The block's expected counts are added to `counts`, if given.
        """

    def trace(self, last: int | None, block: Block) -> tuple[ArrayLike, int]:
        """Follow the best path back through a block that was pushed with `best`.

        The path ends at leaf `last`, or at the best leaf if that is None. Returns the leaf at
        each step, and the leaf at the step before the block (-1 if there is none).
        """

    def no_counts(self) -> Counts:
        """The counts of no data."""

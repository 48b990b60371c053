"""Discovering a model in sequences: its states, its transitions and, if asked, its places."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from tqdm import tqdm

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery import entropic
from hpomdp_localizer.discovery.assembly import assemble
from hpomdp_localizer.discovery.estimation import (
    baum_welch,
    estimate_model,
    renumbered,
    with_room_for_new_arcs,
)
from hpomdp_localizer.discovery.places import group_states, separate_look_alikes
from hpomdp_localizer.discovery.preprocessing import (
    VARIANCE_FLOOR,
    prepare_sequences,
    refuse_rows,
    without_redundant_channels,
)
from hpomdp_localizer.discovery.refinement import Refinement
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.stacs import MAX_STATES, METHODS, Stacs, Stage
from hpomdp_localizer.discovery.tying import tie_places
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.tables.model import Model

_FINAL_ITERATIONS = 50
_CONVERGED = 1e-3  # nats a step gained in an iteration


def discover(
    sequences: Any,
    actions: Any = None,
    *,
    emission: str = "diagonal",
    variance_floor: float = VARIANCE_FLOOR,
    action_names: Sequence[str] = (),
    initial: Model | None = None,
    **options: Any,
) -> Model:
    """Find the hidden states behind `sequences`, and learn a model of them.

    Args:
        sequences: a list of them, or just one. Each is an array of steps by channels (NaN for a
            gap), a list of symbols (None for a gap), or a mapping of sensors' names to either.
        actions: for each sequence, the action taken between each two steps.
        emission: "diagonal", "full" or "tied" Gaussians, or "categorical" to read numbers as
            symbols. Words are always symbols.
        variance_floor: the least variance of a state, as a share of each channel's variance.
        action_names: all the actions that the model is to know, if the data lack some.
        initial: a model whose states and places are split, instead of starting from one state.
        options: those of `Discovery`: method, states, places, prune, seed, progress, on_stage.
    """
    discovery = Discovery(**options)
    if actions is None and emission != "categorical":
        refuse_rows(sequences)
    data = prepare_sequences(
        sequences, actions, emission, variance_floor, action_names, like=initial
    )
    return discovery.run(data, initial)


@dataclass(frozen=True)
class Discovery:
    """How a model is searched for."""

    method: str = "v-stacs"  # or "stacs", which is slower and more exact
    states: int | None = None  # None: as many as BIC chooses
    places: bool = False  # group the states into places, and tie the places that are alike
    prune: bool = False  # end by removing the arcs that the entropic prior drives out
    seed: int | None = 0
    progress: bool = False  # show a bar, on a terminal
    on_stage: Callable[[Stage], None] | None = None  # called with each model on the way

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise HpomdpError(unknown("method", self.method, METHODS))
        if self.states is not None and not (
            isinstance(self.states, Integral) and 1 <= self.states <= MAX_STATES
        ):
            raise HpomdpError(f"states must be a whole number from 1 to {MAX_STATES}")
        if self.seed is not None and not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise HpomdpError("the seed must be a whole number, 0 or more")

    def run(self, data: Sequences, initial: Model | None = None) -> Model:
        """The model of `data`: found by STACS and trained by Baum-Welch, or `initial` split."""
        if initial is None:
            model, path = self.assembled(data, self.find_states(data))
            model = with_room_for_new_arcs(model, data, path)
            model = baum_welch(model, data, _FINAL_ITERATIONS, _CONVERGED * len(data)).model
        elif self.states is None:
            refinement = Refinement(data, self.method == "stacs", self._new_rng())
            model = self._last(refinement.stages(initial)).model
        else:
            raise HpomdpError("BIC decides how far a given model is split: leave out the size")
        return entropic.prune(model, [data.steps]) if self.prune else model

    def find_states(self, data: Sequences) -> Ints:
        """(steps,) the state of each step."""
        if (self.states or 1) > len(data):
            raise HpomdpError(f"{self.states} states need as many steps, and there are {len(data)}")
        soft = self.method == "stacs"
        search = Stacs(without_redundant_channels(data), soft, self.states, self._new_rng())
        return renumbered(self._last(search.stages(np.zeros(len(data), int))).path)

    def _last(self, stages: Iterator[Stage]) -> Stage:
        hidden = None if self.progress else True  # None: hidden unless on a terminal
        with tqdm(total=self.states, unit=" states", leave=False, disable=hidden) as bar:
            for stage in stages:
                bar.update(stage.model.n_states - bar.n)
                if self.on_stage:
                    self.on_stage(stage)
        return stage

    def assembled(
        self, data: Sequences, path: Ints, pseudo_counts: Floats | float = 0.0
    ) -> tuple[Model, Ints]:
        """The model that `path` implies, flat or in places, and the path through its leaves.

        If the size is given, (actions, states, states) `pseudo_counts` may add to the path's arcs.
        """
        if not self.places:
            return estimate_model(data, path, pseudo_counts), path
        places = group_states(data, path)
        if self.states is None:
            copies = separate_look_alikes(data, path, places, self._new_rng())
            visited = renumbered(places[path] + len(places) * copies)
            path = renumbered(path + len(places) * copies)
            places = visited[np.unique(path, return_index=True)[1]]
        plan = tie_places(data, path, places)
        plan = replace(plan, counts=plan.counts + pseudo_counts)
        model = replace(assemble(plan), levels=("place", "cell"))
        return model, np.array([model.states.index(name) for name in plan.paths])[path]

    def _new_rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

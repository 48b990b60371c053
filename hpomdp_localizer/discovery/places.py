"""Grouping states into places, and telling apart places that look alike."""

from __future__ import annotations

import numpy as np

from hpomdp_localizer.arrays import Ints, Mask
from hpomdp_localizer.discovery.estimation import arc_counts, renumbered
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.split_inference import (
    ChildArcs,
    best_children,
    expected_children,
    soft_start,
)

_TRIALS = 4  # by the way in, and as many by the way out
_ITERATIONS = 30


def group_states(data: Sequences, path: Ints) -> Ints:
    """(states,) each state's place: groups that the path moves within far more than between.

    They maximise modularity over the moves from one state to another.
    """
    import networkx as nx

    flows = arc_counts(data, path).sum(axis=0)
    np.fill_diagonal(flows, 0)
    places = np.arange(len(flows))
    if flows.any():
        graph = nx.from_numpy_array(flows + flows.T)
        tries = [nx.community.louvain_communities(graph, seed=seed) for seed in range(5)]
        for place, states in enumerate(max(tries, key=lambda c: nx.community.modularity(graph, c))):
            places[list(states)] = place
    return renumbered(places)


def separate_look_alikes(
    data: Sequences, path: Ints, places: Ints, rng: np.random.Generator
) -> Ints:
    """(steps,) which copy of its place each step is in: 0, or more where the place is several.

    One place is really two if the way in foretells the way out. No split of one state shows that,
    since what it remembers is lost at the next. So whole visits are divided, between two copies
    that differ only in their arcs in and out.
    """
    copies = np.zeros(len(path), np.int64)
    while True:
        visited = places[path] + len(places) * copies
        states = renumbered(path + len(places) * copies)
        splits = [best_split(data, states, visited == place, rng) for place in np.unique(visited)]
        gain, moved = max(splits, key=lambda split: split[0])
        if gain <= 0:
            return copies
        copies[moved] = copies[places[path] == places[path[moved[0]]]].max() + 1


def best_split(
    data: Sequences, path: Ints, inside: Mask, rng: np.random.Generator
) -> tuple[float, Ints]:
    """The gain in BIC, and the steps that go to the new copy. Each visit is one owned step."""
    was_inside = np.roll(inside, 1) & ~data.firsts
    entering = inside & ~was_inside
    events = np.flatnonzero(inside != was_inside)
    visits = entering.cumsum() - 1
    arcs = ChildArcs(data, path, events, np.where(entering, visits, -1)[events], entering[events])

    weights = soft_start(arcs.guesses(rng, _TRIALS))
    counts, alike = arcs.counts_of(weights), np.zeros(weights.shape)
    for _ in range(_ITERATIONS):
        _, counts, _ = expected_children(alike, arcs.rows, arcs.arcs, arcs.tables(counts))
    for _ in range(2):
        weights, counts, scores = best_children(
            alike, arcs.rows, arcs.arcs, arcs.tables(counts, log=True)
        )
    # With no density of its own to pay for, a copy is charged one parameter for being there.
    added = np.maximum(arcs.added_parameters(counts), 0) + 1
    gains = scores - arcs.unsplit_score() - added * data.parameter_cost
    moved = inside & (weights[visits, gains.argmax(), 1] > 0)
    fewer, more = sorted(len(np.unique(path[steps])) for steps in (moved, inside & ~moved))
    if 2 * fewer <= more:  # no copy of the place, but a few stray steps
        return 0.0, np.flatnonzero(moved)
    return float(gains.max()), np.flatnonzero(moved)

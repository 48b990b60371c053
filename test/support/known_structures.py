"""Sequences from models whose structure is known, and checks that it was found."""

from itertools import pairwise

import numpy as np

from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.model import Model

FOUR = (2, 8, 14, 8)
TEN = (2, 8, 14, 20, 26, 32, 26, 20, 14, 8)


def cycle(means, steps, seed):
    """(steps, 1) readings of states that follow in turn, staying with 0.95, with deviation 1."""
    rng = np.random.default_rng(seed)
    states = (rng.random(steps) > 0.95).cumsum() % len(means)
    return (np.array(means)[states] + rng.standard_normal(steps))[:, None]


def is_cycle(model, means):
    """Whether the model has just these states, each leading on to the next and to no other."""
    if model.n_states != len(means):
        return False
    moves, found = model.flattened()[0].toarray(), model.sensors["observation"].means[:, 0]
    np.fill_diagonal(moves, 0)
    order = [found.argmin()]
    for _ in means:
        order.append(moves[order[-1]].argmax())
    strays = moves.sum(axis=1) - moves.max(axis=1)
    closed = order[-1] == order[0] and len(set(order)) == len(means)
    return bool(closed and np.abs(found[order[:-1]] - means).max() < 0.5 and strays.max() < 0.01)


def corridor_ring(kinds, cells=4, door=0.25, seed=0):
    """A ring of corridors, such as "ABAC": those of one letter look alike, cell for cell.

    The actions "left" and "right" move a cell with 0.9, and through the door between two corridors
    with `door`. Returns the flat model; leaf i is in corridor i // cells.
    """
    size = len(kinds) * cells
    moves = np.zeros((2, size, size))
    for here, there in pairwise([*range(size), 0]):
        moves[1, here, there] = moves[0, there, here] = 0.9 if there % cells else door
    moves += np.eye(size) * (1 - moves.sum(axis=2, keepdims=True))
    rng = np.random.default_rng(seed)
    looks = {kind: rng.normal(0, 4, (cells, 4)) for kind in sorted(set(kinds))}
    means = np.vstack([looks[kind] for kind in kinds])
    return Model.flat(moves, Gaussian(means, np.ones(means.shape)), actions=("left", "right"))


def matches_ring(model, sample, kinds, cells=4):
    """Whether the model's places are the ring's corridors, tied just where those are alike."""
    states = model.most_likely_path(sample.observations, sample.actions).states
    found = np.array([state.partition("/")[0] for state in states])
    places = []
    for corridor in range(len(kinds)):
        names, steps = np.unique(found[sample.leaves // cells == corridor], return_counts=True)
        if steps.max() < 0.97 * steps.sum():
            return False
        places.append(model.root.children[names[steps.argmax()]])
    pairs = set(zip(kinds, places, strict=True))
    sized = model.n_states == cells * len(kinds) and len(model.root.children) == len(kinds)
    return sized and len(pairs) == len(set(kinds)) == len(set(places))


def offset_recordings(seed, count=16):
    """Recordings of a level that is raised for long or briefly, each with a large offset."""
    rng, labels = np.random.default_rng(seed), ["long", "brief"] * (count // 2)
    raised = {"long": abs(np.arange(40) - 20) < 14, "brief": abs(np.arange(40) - 20) < 9}
    noisy = (4 * raised[label] + rng.normal(rng.normal(0, 30), 0.3, 40) for label in labels)
    return [recording[:, None] for recording in noisy], labels

"""An oracle for table models: every path of the unrolled network, from the definitions."""

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.stats import multivariate_normal

from hpomdp_localizer.model.categorical import Categorical


class Move(NamedTuple):
    leaf: tuple  # (path, heading)
    depth: int  # of the horizontal move; -1 if the whole model finished
    probability: float
    uses: tuple  # of (table, index)


class Path(NamedTuple):
    leaves: tuple
    depths: tuple
    probability: float
    uses: tuple


def part_at(model, path):
    part = model.root
    for name in path:
        part = part.children[name]
    return part


def cells(part, above=()):
    for name in part.states:
        if name in part.children:
            yield from cells(part.children[name], (*above, name))
        else:
            yield (*above, name)


def leaves(model):
    return list(itertools.product(cells(model.root), range(len(model.headings) or 1)))


def row(table, *index):
    """Each outcome of a row, with its probability and its use of the table."""
    chances = table.dense()[index]
    return [(k, chances[k], ((table, (*index, k)),)) for k in np.flatnonzero(chances)]


def item(model, table, action, heading):
    if table.shape[0] == 1:
        return 0
    return (
        action if table.shape[0] == len(model.actions) else action * len(model.headings) + heading
    )


def descend(model, path, control):
    """The ways down from the state at `path` to a cell."""
    if path and path[-1] not in part_at(model, path[:-1]).children:
        yield path, 1.0, ()
        return
    part = part_at(model, path)
    for k, p, use in row(part.entry, item(model, part.entry, *control)):
        for cell, q, uses in descend(model, (*path, part.states[k]), control):
            yield cell, p * q, use + uses


def applies(model, passage, within, action):
    source = tuple(passage.source.split("/"))
    return within[: len(source)] == source and passage.action in (None, model.actions[action])


def arrive(model, cell, depth, target, control):
    doors = part_at(model, cell[:depth]).doors
    doors = [d for d in doors if d.target == target and applies(model, d, cell[depth:], control[0])]
    entered = (*cell[:depth], target)
    if not doors:
        yield from descend(model, entered, control)
        return
    door = max(doors, key=lambda door: (door.source.count("/"), door.action is not None))
    for k, p, use in row(door.table):
        for new, q, uses in descend(model, (*entered, *door.arrivals[k].split("/")), control):
            yield new, p * q, use + uses


def cell_moves(model, cell, control):
    chance, used = 1.0, ()
    for depth in range(len(cell)):
        for link in part_at(model, cell[:depth]).links:
            if applies(model, link, cell[depth:], control[0]):
                (_, stays, stay_use), *rides = row(link.table)
                for k, p, use in rides:
                    arrival = (*cell[:depth], *link.arrivals[k - 1].split("/"))
                    for new, q, uses in descend(model, arrival, control):
                        yield new, depth, chance * p * q, used + use + uses
                chance, used = chance * stays, used + stay_use
    for depth in reversed(range(len(cell))):
        part = part_at(model, cell[:depth])
        state = part.states.index(cell[depth])
        flags = {k: rest for k, *rest in row(part.exit, item(model, part.exit, *control), state)}
        if 0 in flags:
            stays, stay_use = flags[0]
            for k, p, use in row(part.horizontal, item(model, part.horizontal, *control), state):
                for new, q, uses in arrive(model, cell, depth, part.states[k], control):
                    yield new, depth, chance * stays * p * q, used + stay_use + use + uses
        if 1 not in flags:
            return
        chance, used = chance * flags[1][0], used + flags[1][1]
    for new, q, uses in descend(model, (), control):
        yield new, -1, chance * q, used + uses


def moves(model, leaf, action):
    cell, heading = leaf
    turns = [(0, 1.0, ())]
    if model.orientation:
        table = model.orientation.turns
        turns = row(table, item(model, table, action, heading), heading)
    for new, depth, p, uses in cell_moves(model, cell, (action, heading)):
        for turned, q, use in turns:
            yield Move((new, turned), depth, p * q * (1 - model.carried_off), uses + use)
    if model.carried_off:
        yield from (Move(new, -1, model.carried_off / model.n_states, ()) for new in leaves(model))


def likelihood(model, leaf, observation):
    (cell, heading), total = leaf, 1.0
    part = part_at(model, cell[:-1])
    for name, value in observation.items():
        if value is None:
            continue
        sensor, used = model.sensors[name], part.emits[name][part.states.index(cell[-1])]
        density = used[heading] if np.ndim(used) else used
        if isinstance(sensor, Categorical):
            total *= sensor.probabilities[density, sensor.symbols.index(value)]
        else:
            total *= multivariate_normal.pdf(
                value, sensor.means[density], sensor.covariances[density]
            )
    return total


def paths(model, observations, actions):
    """Every path with its joint probability. `observations` has a mapping for each step."""
    every = leaves(model)
    number = {leaf: n for n, leaf in enumerate(every)}
    seen = [
        [likelihood(model, leaf, observation) for leaf in every] for observation in observations
    ]
    found = [Path((n,), (), p * seen[0][n], use) for n, p, use in row(model.start)]
    for action, weights in zip(actions, seen[1:], strict=True):
        onward = [list(moves(model, leaf, model.actions.index(action))) for leaf in every]
        found = [
            Path(
                (*path.leaves, number[move.leaf]),
                (*path.depths, move.depth),
                path.probability * move.probability * weights[number[move.leaf]],
                path.uses + move.uses,
            )
            for path in found
            for move in onward[path.leaves[-1]]
        ]
    return found


def ended(model, found, actions):
    """The paths, each followed by every level finishing under any one of `actions`."""
    every = leaves(model)
    for path, action in itertools.product(found, actions):
        (cell, heading), p, uses = (
            every[path.leaves[-1]],
            path.probability / len(actions),
            path.uses,
        )
        for depth in range(0 if model.root.exit.dense()[..., 1].any() else 1, len(cell)):
            part = part_at(model, cell[:depth])
            index = item(model, part.exit, action, heading), part.states.index(cell[depth]), 1
            p, uses = p * part.exit.dense()[index], (*uses, (part.exit, index))
        yield path._replace(probability=p, uses=uses)


def posteriors(model, found):
    weights = np.array([path.probability for path in found])
    steps = np.array([path.leaves for path in found]).T
    return np.array([np.bincount(step, weights, model.n_states) for step in steps]) / weights.sum()


def counts(found):
    total, sums = sum(path.probability for path in found), defaultdict(float)
    for path in found:
        for use in path.uses:
            sums[use] += path.probability / total
    return sums

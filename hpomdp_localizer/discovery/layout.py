"""Positions for discovered states, which have no map to stand on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints

_LEAST_GAP = 0.5  # metres: states that differ only in heading are drawn apart


def layout_from_odometry(
    size: int, paths: Sequence[Ints], positions: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """(states, 2) positions and (states,) spreads in metres, from each step's odometry position.

    Only the distance from one visit to the next is used, so drift does not build up. The frame is
    arbitrary, and may be mirrored.
    """
    gaps: dict[tuple[int, int], list[float]] = defaultdict(list)
    squares, steps = np.zeros(size), np.zeros(size)
    for path, points in zip(paths, positions, strict=True):
        begins = np.r_[True, np.diff(path) != 0]
        visits = begins.cumsum() - 1
        centres = np.add.reduceat(points, np.flatnonzero(begins)) / np.bincount(visits)[:, None]
        squares += np.bincount(path, ((points - centres[visits]) ** 2).sum(axis=1), size)
        steps += np.bincount(path, minlength=size)
        for pair, gap in zip(
            pairwise(path[begins].tolist()), np.hypot(*np.diff(centres, axis=0).T), strict=True
        ):
            gaps[min(pair), max(pair)].append(gap)
    lengths = {pair: max(float(np.median(seen)), _LEAST_GAP) for pair, seen in gaps.items()}
    spreads = np.sqrt(squares / np.maximum(steps, 1) + _LEAST_GAP**2)
    return graph_layout(size, lengths), spreads


def graph_layout(size: int, lengths: dict[tuple[int, int], float]) -> Floats:
    """(states, 2) positions whose distances best match those along arcs of these `lengths`."""
    import networkx as nx

    if size == 1:
        return np.zeros((1, 2))
    graph = nx.empty_graph(size)
    graph.add_weighted_edges_from((*pair, length) for pair, length in lengths.items())
    apart = 2 * max(lengths.values(), default=1.0)
    pieces = [min(piece) for piece in nx.connected_components(graph)]
    graph.add_weighted_edges_from((*pair, apart) for pair in pairwise(pieces))
    wanted = nx.floyd_warshall_numpy(graph)

    squared = wanted**2  # classical scaling gives a start that is not folded over
    values, vectors = np.linalg.eigh(
        squared.mean(0) + squared.mean(1)[:, None] - squared.mean() - squared
    )
    start = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]) / 2)
    start += np.random.default_rng(0).normal(0, 0.01 * apart, start.shape)
    distances = {state: dict(enumerate(row)) for state, row in enumerate(wanted)}
    points = np.array([*nx.kamada_kawai_layout(graph, distances, dict(enumerate(start))).values()])
    drawn = np.linalg.norm(points[:, None] - points, axis=2)
    return points * (wanted * drawn).sum() / (drawn**2).sum()

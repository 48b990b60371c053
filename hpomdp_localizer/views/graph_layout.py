"""Where to draw the nodes of a graph."""

from __future__ import annotations

from itertools import pairwise

import networkx as nx
import numpy as np

from hpomdp_localizer.arrays import Floats


def graph_layout(size: int, lengths: dict[tuple[int, int], float]) -> Floats:
    """(nodes, 2) positions whose distances best match those along arcs of these `lengths`."""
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
    distances = {node: dict(enumerate(row)) for node, row in enumerate(wanted)}
    return np.array([*nx.kamada_kawai_layout(graph, distances, dict(enumerate(start))).values()])

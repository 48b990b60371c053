"""The picture of a discovered model: BIC against size, the segmentation and the transitions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.discovery.channels import standardized
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.steps import TableSteps
from hpomdp_localizer.views.graph_layout import graph_layout
from hpomdp_localizer.views.palette import SCAN, TEXT

_SHOWN_STEPS = 2_000
_SHOWN_CHANNELS = 6
_NAMED_STATES = 60  # with more, names and arrow heads would hide the graph
_FAINTEST_ARC = 0.01


def save_discovery(
    path: str | Path, model: Model, steps: Sequence[TableSteps], scores: Sequence[tuple[int, float]]
) -> None:
    """Draw `model`, the start of the sequences `steps`, and the (size, BIC) of each stage."""
    figure = Figure(figsize=(12, 8.5), layout="constrained")
    panels = figure.subplot_mosaic(
        "SS;BG", gridspec_kw={"width_ratios": (2, 3), "height_ratios": (2, 3)}
    )
    draw_segmentation(panels["S"], model, steps)
    draw_scores(panels["B"], scores)
    draw_transitions(panels["G"], model)
    figure.savefig(path, dpi=110)


def draw_scores(axes: Axes, scores: Sequence[tuple[int, float]]) -> None:
    """BIC against the number of states, in the order of the search."""
    axes.plot(*zip(*scores, strict=True), ".-", color=SCAN)
    axes.plot(*scores[-1], "o", color=TEXT, mfc="none", ms=11)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="BIC (higher is better)", xlabel="states", ylabel="nats")


def draw_segmentation(axes: Axes, model: Model, steps: Sequence[TableSteps]) -> None:
    """The first readings, over the colour of the state that each most likely came from."""
    ends = np.cumsum([len(sequence) for sequence in steps])
    shown = [
        sequence[:_SHOWN_STEPS]
        for sequence in steps[: int(np.searchsorted(ends, _SHOWN_STEPS)) + 1]
    ]
    leaves = np.concatenate([model.most_likely_path(sequence).leaves for sequence in shown])
    readings = [np.concatenate([s.readings[name] for s in shown]) for name in shown[0].readings]
    values = np.column_stack(readings).astype(float)
    scores = standardized(values)
    varying = np.flatnonzero(scores.any(axis=0))[:_SHOWN_CHANNELS]
    lines = scores[:, varying] - 5 * np.arange(len(varying))
    extent = (-0.5, len(leaves) - 0.5, lines.min(initial=0) - 1, lines.max(initial=0) + 1)
    axes.imshow(
        _colours(leaves)[None], aspect="auto", extent=extent, alpha=0.6, interpolation="nearest"
    )
    for line, given in zip(lines.T, ~np.isnan(values[:, varying].T), strict=True):
        axes.plot(np.flatnonzero(given), line[given], color=TEXT, linewidth=0.5)
    axes.vlines(ends[: len(shown) - 1] - 0.5, *extent[2:], color="white")
    axes.set(title="Readings, coloured by state", xlabel="step", yticks=[])


def draw_transitions(axes: Axes, model: Model) -> None:
    """The arcs between states, darker where likelier. States of one place have one colour."""
    unknown = f"{model.robot.get('elsewhere')}/"  # that place is not drawn
    leaves = np.flatnonzero([not path.startswith(unknown) for path in model.states])
    states = [model.states[leaf] for leaf in leaves]
    moves = np.max([matrix[leaves][:, leaves].toarray() for matrix in model.flattened()], axis=0)
    moves -= model.carried_off / model.n_states
    np.fill_diagonal(moves, 0)
    shares = moves / np.maximum(moves.max(axis=1, keepdims=True), 1e-9)
    sources, targets = np.nonzero(shares > _FAINTEST_ARC)
    points = model.poses[leaves, :2]
    if unplaced := np.isnan(points).any():
        arcs = zip(sources.tolist(), targets.tolist(), strict=True)
        lengths = 1 - np.log(np.maximum(shares, shares.T)[sources, targets])
        points = graph_layout(len(states), dict(zip(arcs, lengths, strict=True)))

    places = np.unique([path.rpartition("/")[0] for path in states], return_inverse=True)[1]
    colours = _colours(places if places.any() else np.arange(len(states)))
    alphas = 0.1 + 0.7 * shares[sources, targets]
    named = len(states) <= _NAMED_STATES
    if named:
        _draw_named(axes, states, points, zip(sources, targets, alphas, strict=True))
    elif len(sources):
        segments = np.stack([points[sources], points[targets]], axis=1)
        axes.add_collection(
            LineCollection(list(segments), colors=TEXT, alpha=alphas, linewidths=0.5)
        )
    axes.scatter(points[:, 0], points[:, 1], c=colours, s=260 if named else 30, zorder=2)
    axes.set(title="Transitions", xticks=[], yticks=[])
    axes.margins(0.08)
    axes.set_aspect("auto" if unplaced else "equal")


def _draw_named(
    axes: Axes, states: list[str], points: Floats, arcs: Iterable[tuple[int, int, float]]
) -> None:
    style = {"arrowstyle": "->", "connectionstyle": "arc3,rad=0.12", "shrinkA": 8, "shrinkB": 8}
    for source, target, alpha in arcs:
        axes.annotate(
            "", points[target], points[source], arrowprops={**style, "alpha": alpha}, zorder=1
        )
    for (x, y), path in zip(points, states, strict=True):
        axes.text(x, y, path.rpartition("/")[2], ha="center", va="center", size=7, parse_math=False)


def _colours(numbers: np.ndarray) -> Floats:
    """Ten strong colours, then their ten pale ones."""
    return colormaps["tab20"]((2 * numbers + numbers // 10) % 20)

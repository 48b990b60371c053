"""The picture of a table model: its hierarchy, and the transitions of each sub-model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.submodel import SubModel
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.tables.tree import ROOT
from hpomdp_localizer.views.palette import TEXT

_WIDTH = 11.0  # inches
_MOST_PANELS = 8
_MOST_BOXES = 5000  # on one level of the hierarchy
_MOST_STATES, _MOST_ARROWS = 24, 80  # in a diagram; a larger sub-model is drawn as a matrix
_FAINTEST = 0.005
_LEAF, _EVERY_ACTION = (0.92, 0.92, 0.92, 1.0), -1
_FINISH = -1  # the target of an exit


class _Arrow(NamedTuple):
    source: int
    target: int
    action: int
    is_link: bool = False


def save_model(path: Path, model: Model, title: str) -> None:
    """Draw `model`. Sub-models that share their transitions have one colour and one panel."""
    groups: dict[tuple[Table, ...], list[int]] = defaultdict(list)  # the callers of each
    for caller, number in model.tree.calls.items():
        groups[tuple(model.tree.parts[number].tables)].append(caller)
    shown = sorted(groups.values(), key=lambda callers: model.tree.prefix(callers[0]).count("/"))
    colours = {
        caller: colormaps["Set3"](n % 8) for n, group in enumerate(shown) for caller in group
    }
    heights = [0.5 + 0.4 * len(model.levels), *[2.3] * len(shown[:_MOST_PANELS])]
    if len(shown) > _MOST_PANELS:
        title += f" (transitions of the first {_MOST_PANELS} of {len(shown):,} sub-models)"
    with rc_context({"font.size": 9}):
        figure = Figure((_WIDTH, sum(heights) + 0.8), layout="constrained")
        rows = {"height_ratios": [*heights, 0.3]}
        top, *panels, key = figure.subplots(len(heights) + 1, gridspec_kw=rows)
        _draw_hierarchy(top, model, colours)
        for axes, callers in zip(panels, shown, strict=False):
            _draw_part(axes, model, callers, colours[callers[0]])
        keys = [Line2D([], [], color=_colour(n)) for n in range(_EVERY_ACTION, len(model.actions))]
        keys.append(Line2D([], [], color=TEXT, linestyle="--"))
        labels = ["every action", *model.actions, "link"]
        key.legend(keys, labels, loc="center", ncol=8, frameon=False)
        key.set_axis_off()
        figure.suptitle(title)
        for text in figure.findobj(Text):  # a name with dollar signs is no formula
            text.set_parse_math(False)
        figure.savefig(path, dpi=110)


def _colour(action: int) -> Any:
    return TEXT if action == _EVERY_ACTION else colormaps["tab10"](action % 10)


def _draw_hierarchy(axes: Axes, model: Model, colours: dict[int, Any]) -> None:
    """A row for each level, in which each state spans its cells."""
    tree, n_cells = model.tree, len(model.tree.cells)
    for depth, states in enumerate(model.hierarchy.levels):
        if len(states) > _MOST_BOXES:
            axes.text(n_cells / 2, depth, f"{len(states):,} states", ha="center", va="center")
            continue
        spans = [tree.cells_within(state) for state in states.tolist()]
        low, high = depth - 0.45, depth + 0.45
        boxes = [[(s.start, low), (s.stop, low), (s.stop, high), (s.start, high)] for s in spans]
        faces = [colours.get(state, _LEAF) for state in states.tolist()]
        edge = min(1.0, 100 / len(states))
        axes.add_collection(
            PolyCollection(boxes, facecolors=faces, edgecolors="w", linewidths=edge)
        )
        for state, span in zip(states, spans, strict=True):
            name = tree.paths[state].rpartition("/")[2]
            if 0.07 * len(name) < (_WIDTH - 1) * len(span) / n_cells:
                axes.text(span.start + len(span) / 2, depth, name, ha="center", va="center")
    axes.set(xlim=(0, n_cells), ylim=(len(model.levels) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.set_yticks(range(len(model.levels)), model.levels)


def _draw_part(axes: Axes, model: Model, callers: list[int], colour: Any) -> None:
    part = model.tree.parts[model.tree.calls[callers[0]]]
    names = ["the top level" if c == ROOT else model.tree.paths[c] for c in callers[:20]]
    axes.set_title(shorten(f"Within {', '.join(names)}", 140, placeholder=" ..."), loc="left")
    arrows = _arrows(model, part) if len(part.states) <= _MOST_STATES else None
    if arrows is None or len(arrows) > _MOST_ARROWS:
        _draw_matrix(axes, part)
        return
    box = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": TEXT}
    for state, name in enumerate(part.states):
        axes.text(state, 0, name[:24], ha="center", va="center", bbox=box)
    lanes: dict[tuple[int, int], int] = defaultdict(int)
    for arrow, probability in arrows.items():
        _draw_arrow(axes, arrow, probability, lanes[arrow[:2]], len(part.states))
        lanes[arrow[:2]] += 1
    axes.set(xlim=(-0.6, len(part.states) - 0.4), ylim=(-1, 1))
    axes.set_axis_off()


def _arrows(model: Model, part: SubModel) -> dict[_Arrow, float]:
    """Moves to other states, exits and links, each under the heading that suits it best."""
    likeliest: dict[_Arrow, float] = defaultdict(float)
    for arrow, probability in _moves(model, part):
        if probability >= _FAINTEST and (arrow.source != arrow.target or arrow.is_link):
            likeliest[arrow] = max(likeliest[arrow], probability)
    return likeliest


def _moves(model: Model, part: SubModel) -> Iterator[tuple[_Arrow, float]]:
    for table in part.horizontal, part.exit:
        for row, column, chance in zip(table.rows, table.columns, table.probabilities, strict=True):
            item, source = divmod(int(row), len(part.states))
            action = item * len(model.actions) // table.shape[0]
            if table is part.horizontal or column == 1:
                target = int(column) if table is part.horizontal else _FINISH
                yield (
                    _Arrow(source, target, action if table.shape[0] > 1 else _EVERY_ACTION),
                    chance,
                )
    for link in part.links:
        source, *targets = (part.index[p.partition("/")[0]] for p in (link.source, *link.arrivals))
        action = _EVERY_ACTION if link.action is None else model.actions.index(link.action)
        for target, chance in zip(targets, link.table.dense()[1:], strict=True):
            yield _Arrow(source, target, action, is_link=True), chance


def _draw_arrow(axes: Axes, arrow: _Arrow, probability: float, lane: int, count: int) -> None:
    """Moves to the right arch above the states, and moves to the left below. Exits go up."""
    colour, span = _colour(arrow.action), arrow.target - arrow.source
    along = np.linspace(0, 1, 30)
    if arrow.target == _FINISH:
        x, y = np.full_like(along, arrow.source + 0.05 * count * lane), 0.18 + 0.6 * along
        label, (label_x, label_y) = f"exit\n{probability:.2g}", (x[-1], 0.92)
    else:
        side, height = np.sign(span) or -1, min(0.2 + 0.45 * abs(span) / count + 0.17 * lane, 0.8)
        x = arrow.source + span * along + 0.015 * count * side * (1 - 2 * along)
        y = side * (0.18 + height * np.sin(np.pi * along))
        label, (label_x, label_y) = f"{probability:.2g}", (x.mean(), side * (0.18 + height))
    axes.plot(
        x, y, color=colour, linewidth=0.5 + probability, linestyle="--" if arrow.is_link else "-"
    )
    head = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (x[-1], y[-1]), (x[-2], y[-2]), arrowprops=head)
    box = {"boxstyle": "round,pad=0.1", "facecolor": "w", "edgecolor": "none"}
    axes.text(label_x, label_y, label, color=colour, size=7, ha="center", va="center", bbox=box)


def _draw_matrix(axes: Axes, part: SubModel) -> None:
    """The likeliest move from each state to each other, under any action."""
    table, count = part.horizontal, len(part.states)
    size = min(count, 200)
    image = np.zeros((size, size))
    pixels = table.rows % count * size // count, table.columns * size // count
    np.maximum.at(image, pixels, table.probabilities)
    shown = axes.imshow(image, "Blues", vmin=0, vmax=1, aspect="auto", extent=(0, count, count, 0))
    axes.figure.colorbar(shown, ax=axes, label="probability", pad=0.01)
    axes.set(xlabel="to state", ylabel="from state")

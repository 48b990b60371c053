"""The audit of a map, as one HTML file that needs nothing beside it."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.lattice import CELL_SIZE
from hpomdp_localizer.sim.audit import Audit, FloorAudit
from hpomdp_localizer.views.places import draw_floor, draw_grid
from hpomdp_localizer.views.report.listing import MOST_ROWS, Listing
from hpomdp_localizer.views.report.page import data_uri, save_page

_FOUND, _LOST, _COASTS, _TAG = "#b5dcef", "#f39a4a", "#4b2a85", "#c4161c"
_WIDTH, _TALLEST = 11.0, 13.0  # inches


def save_audit(path: str | Path, audit: Audit, title: str) -> None:
    """Write the page. Names from maps and building files are escaped."""
    lidar = audit.floors[0].lidar
    save_page(
        path,
        "audit.html",
        title=title,
        reach=f"{lidar.range_max:g}",
        degrees=f"{math.degrees(lidar.field_of_view):g}",
        wakes=f"{sum(len(floor.spots) for floor in audit.floors):,}",
        summaries=[summary(floor) for floor in audit.floors],
        identical=audit.identical,
        pictures=[(_name(floor), data_uri(_picture(floor, audit))) for floor in audit.floors],
        tags=_tags(audit),
        places=_look_alike_places(audit),
        floors=_look_alike_floors(audit),
    )


def summary(floor: FloorAudit) -> str:
    """One floor's forecast, in a line."""
    shares = f"found at once on {floor.found.mean():.0%}, coasts on {floor.coasts.mean():.0%}"
    return f"{_name(floor)}: {floor.area:,.0f} m2; {shares}"


def _name(floor: FloorAudit) -> str:
    return floor.model.building.floors[floor.number].name


def _picture(floor: FloorAudit, audit: Audit) -> Figure:
    plan, lattice = floor.model.building.floors[floor.number], floor.model.lattice
    figure = Figure(constrained_layout=True)
    axes = figure.add_subplot()
    draw_floor(axes, plan, colours=False)
    points, (rows, columns) = lattice.centres(floor.cells), lattice.sites[floor.cells, 1:].T
    found, coasts = np.full((2, rows.max() + 1, columns.max() + 1), np.nan)
    found[rows, columns] = floor.share(floor.found, points)
    coasts[rows, columns] = floor.share(floor.coasts, points)
    x, y, yaw = plan.map.origin
    transform = Affine2D().scale(CELL_SIZE).rotate(yaw).translate(x, y) + axes.transData
    axes.set_autoscale_on(False)
    colours = LinearSegmentedColormap.from_list("found", [_LOST, _FOUND])
    extent = 0, found.shape[1], 0, found.shape[0]
    axes.imshow(found, colours, vmin=0, vmax=1, origin="lower", extent=extent, transform=transform)
    stride = math.ceil(max(found.shape) / 150)
    rows, columns = np.nonzero(coasts[::stride, ::stride] > 0.5)
    dots: dict[str, Any] = {"marker": ".", "markersize": 2.5, "linestyle": "none", "color": _COASTS}
    axes.plot(columns * stride + 0.5, rows * stride + 0.5, transform=transform, **dots)
    badge = {"boxstyle": "circle", "facecolor": _TAG, "edgecolor": "white"}
    for number, tag in enumerate(audit.tags, 1):
        if tag.floor == floor.number:
            style: dict[str, Any] = {
                "color": "white",
                "weight": "bold",
                "ha": "center",
                "va": "center",
            }
            axes.text(tag.x, tag.y, str(number), bbox=badge, zorder=5, **style)
    width, height = np.abs(axes.viewLim.size)
    figure.set_size_inches(_WIDTH, min((_WIDTH - 0.8) * height / width + 1.0, _TALLEST))
    draw_grid(axes, max(width / _WIDTH, height / _TALLEST))
    keys = {
        "Found at once": Patch(color=_FOUND),
        "Must move first": Patch(color=_LOST),
        "Coasts": Line2D([], [], marker=".", linestyle="none", color=_COASTS),
        "Spot for a tag": Line2D([], [], marker="o", markersize=9, linestyle="none", color=_TAG),
    }
    above: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1),
        "ncol": len(keys),
        "frameon": False,
    }
    axes.legend(list(keys.values()), list(keys), **above)
    return figure


def _tags(audit: Audit) -> Listing:
    model, rows = audit.floors[0].model, []
    for number, (floor, x, y, area, metres) in enumerate(audit.tags, 1):
        figures = f"{x:.1f}", f"{y:.1f}", f"{area:,.0f}", f"{metres:.1f}"
        rows.append((str(number), model.place_near(floor, Pose(x, y)), *figures))
    headings = "Tag", "Place", "x, m", "y, m", "Floor helped, m²", "Driving saved there, m"
    return Listing("Best first", headings, rows)


def _look_alike_places(audit: Audit) -> Listing:
    paths = audit.floors[0].model.hierarchy.paths
    rivals: dict[int, Counter[int]] = {}
    for (place, rival), area in audit.look_alikes().items():
        rivals.setdefault(place, Counter())[rival] = area
    rows = []
    for place in sorted(rivals, key=lambda place: -rivals[place].total())[:MOST_ROWS]:
        names = [
            "itself, elsewhere or turned" if rival == place else paths[rival]
            for rival, _ in rivals[place].most_common(3)
        ]
        more = f"; and {len(rivals[place]) - 3} more" if len(rivals[place]) > 3 else ""
        rows.append((paths[place], f"{rivals[place].total():,.1f}", "; ".join(names) + more))
    return Listing("Places, largest first", ("Place", "In doubt, m²", "Looks like"), rows)


def _look_alike_floors(audit: Audit) -> Listing:
    hierarchy = audit.floors[0].model.hierarchy
    areas: Counter[tuple[str, str]] = Counter()
    for pair, area in audit.look_alikes().items():
        one, other = (hierarchy.paths[hierarchy.parents[place]] for place in pair)
        if one != other:
            areas[one, other] += area
    rows = [(one, f"{area:,.0f}", other) for (one, other), area in areas.most_common(MOST_ROWS)]
    return Listing("Floors", ("Floor", "In doubt, m²", "Looks like"), rows)

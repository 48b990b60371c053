"""The report of learning, as one HTML file that needs nothing beside it."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.training.learn import Outcome
from hpomdp_localizer.views.report import figures, findings, grid_tables, model_tables
from hpomdp_localizer.views.report.listing import Listing


def save_report(path: str | Path, outcome: Outcome) -> None:
    """Write the report. Names from maps, models and bags are escaped."""
    start, model = outcome.start, outcome.model
    parts: dict[str, Any] = {}
    if outcome.on_map:
        changed = list(findings.changed(start, model))
        paths = list(figures.floors(model, outcome.path, outcome.tally.sample("unsure"), changed))
        parts["parameters"] = grid_tables.parameters(start, model)
        parts["parameters"].append(grid_tables.traffic(model, outcome.traffic))
        parts["changes"] = findings.changes(model, changed)
        parts["kept"] = findings.kept(model, changed)
        parts["unsure"] = findings.unsure(model, outcome.tally)
        parts["fixes"] = list(findings.fixes(model, outcome.tally))
    else:
        paths = [figures.states(model, outcome.path)]
        parts["parameters"] = model_tables.parameters(start, model)
    save_page(
        path,
        "page.html",
        outcome=outcome,
        likelihood=data_uri(figures.likelihood(outcome.scores, outcome.chosen)),
        iterations=_iterations(outcome),
        paths=[data_uri(figure) for figure in paths],
        bags=_bags(outcome),
        **parts,
    )


def save_page(path: str | Path, template: str, /, **values: Any) -> None:
    """Fill one of this package's templates, with all text escaped, and write it atomically."""
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template(template).render(**values)
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", errors="replace")


def _iterations(outcome: Outcome) -> Listing:
    rows = [
        (str(number), f"{score.training:.3f}", f"{score.held_out:.3f}")
        for number, score in enumerate(outcome.scores)
    ]
    return Listing("Log-likelihood a step", ("Iteration", "Training", "Held out"), rows)


def _bags(outcome: Outcome) -> Listing:
    rows = []
    for number, recording in enumerate(outcome.recordings):
        share, steps = outcome.found(number)
        rows.append(
            (recording.bag, f"{steps:,}", "left out" if recording.error else f"{share:.0%}")
        )
    return Listing("Bags", ("Bag", "Steps", "Robot found"), rows)


def data_uri(figure: Figure) -> str:
    """A figure as the source of an image in a page."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"

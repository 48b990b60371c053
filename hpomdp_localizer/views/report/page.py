"""The report of learning, as one HTML file that needs nothing beside it."""

from __future__ import annotations

import base64
import io
from pathlib import Path

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.training.learn import Outcome
from hpomdp_localizer.views.report import figures, grid_tables, model_tables
from hpomdp_localizer.views.report.listing import Listing


def save_report(path: str | Path, outcome: Outcome) -> None:
    """Write the report. Names from maps, models and bags are escaped."""
    if hasattr(outcome.model, "building"):
        changes = grid_tables.changed_pixels(outcome.start, outcome.model)
        paths = list(figures.floors(outcome.start, outcome.path, changes))
        parameters = grid_tables.parameters(outcome.start, outcome.model)
        outdated = grid_tables.outdated(outcome.start, changes)
    else:
        paths = [figures.states(outcome.model, outcome.path)]
        parameters, outdated = model_tables.parameters(outcome.start, outcome.model), None
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template("page.html").render(
        outcome=outcome,
        likelihood=_data_uri(figures.likelihood(outcome.scores, outcome.chosen)),
        iterations=_iterations(outcome),
        parameters=parameters,
        paths=[_data_uri(figure) for figure in paths],
        outdated=outdated,
        bags=_bags(outcome),
    )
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


def _data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"

"""`hpomdp show`: draw a model's hierarchy and transitions."""

from __future__ import annotations

from pathlib import Path

import click

from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import check_picture, refuse_overwriting

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("path", metavar="MODEL", type=_PATH)
@click.option("--out", type=_PATH, help="A PNG, SVG or PDF. Default: MODEL_model.png, here.")
def command(path: Path, out: Path | None) -> None:
    """Draw the hierarchy and transitions of a written, learned or discovered MODEL."""
    from hpomdp_localizer.maps.loading import load_written, source_files
    from hpomdp_localizer.views.model import save_model

    out = check_picture(out or Path(f"{path.stem}_model.png"))
    model = load_written(path)
    refuse_overwriting(source_files(path), [out])
    with replacing(out) as picture:
        save_model(picture, model, path.name)
    sizes = zip(model.levels, model.hierarchy.levels, strict=True)
    facts = {
        "Levels": [f"{level} ({len(states):,})" for level, states in sizes],
        "Headings": model.headings,
        "Actions": model.actions,
        "Sensors": [f"{name} ({len(one):,} densities)" for name, one in model.sensors.items()],
    }
    for kind, names in facts.items():
        if names:
            click.echo(f"{kind}: {', '.join(names)}")
    click.echo(f"{model.n_states:,} leaves, {model.n_parameters:,} free parameters. Wrote {out}")

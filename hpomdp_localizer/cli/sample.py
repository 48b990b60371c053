"""`hpomdp sample`: draw sequences from a model."""

from __future__ import annotations

import itertools
from pathlib import Path

import click

from hpomdp_localizer.files.outputs import refuse_overwriting

MAX_STEPS = 10_000_000  # in one sequence, which is held in memory
_PATH = click.Path(path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("path", metavar="MODEL", type=_PATH)
@click.option("--steps", type=click.IntRange(1, MAX_STEPS), default=100, help="In each sequence.")
@click.option("--sequences", type=click.IntRange(1), default=1, help="How many to draw.")
@click.option("--actions", metavar="A,B,...", help="Taken in turn, over and over. Default: random.")
@click.option("--seed", type=click.IntRange(0), help="For the same sample again.")
@click.option("--out", type=_PATH, help="A CSV or TSV file. Default: CSV on standard output.")
def command(
    path: Path, steps: int, sequences: int, actions: str | None, seed: int | None, out: Path | None
) -> None:
    """Draw sequences from a written, learned or discovered MODEL, one row a step."""
    import numpy as np

    from hpomdp_localizer.io.tabular.output import sample_rows, write_table
    from hpomdp_localizer.maps.loading import load_written, source_files

    model = load_written(path)
    refuse_overwriting(source_files(path), [out])
    rng, plan = np.random.default_rng(seed), None
    if actions is not None:
        names = [name.strip() for name in actions.split(",")]
        plan = list(itertools.islice(itertools.cycle(names), steps - 1))
    samples = (model.sample(steps, plan, seed=rng) for _ in range(sequences))
    write_table(out, sample_rows(model, samples))

"""`hpomdp decode`: the states of sequences under one model, or their classes under several."""

from __future__ import annotations

from pathlib import Path

import click

from hpomdp_localizer.cli.table_options import table_options
from hpomdp_localizer.files.outputs import refuse_overwriting

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("path", metavar="MODEL", type=_PATH)
@click.argument("data", type=_PATH, nargs=-1, required=True)
@click.option("--out", type=_PATH, help="A CSV or TSV file. Default: CSV on standard output.")
@table_options
def command(
    path: Path,
    data: tuple[Path, ...],
    out: Path | None,
    ignore: tuple[str, ...],
    reading: tuple[str, ...],
    gap: tuple[str, ...],
) -> None:
    """Give the likeliest state at each step of DATA: CSV, TSV or npz files of sequences.

    If MODEL is a folder of models, as `discover --by-label` writes, give each sequence's class.
    """
    from hpomdp_localizer.io.tabular.output import class_rows, state_rows, write_table
    from hpomdp_localizer.io.tabular.sequences import Hints

    hints = Hints(ignore, reading, gap)
    if path.is_dir():
        from hpomdp_localizer.discovery.classify import INDEX, load_classifier

        refuse_overwriting([*data, path / INDEX, *path.glob("*.npz")], [out])
        write_table(out, class_rows(load_classifier(path), data, hints))
    else:
        from hpomdp_localizer.maps.loading import load_written, source_files

        model = load_written(path)
        refuse_overwriting([*data, *source_files(path)], [out])
        write_table(out, state_rows(model, data, hints))

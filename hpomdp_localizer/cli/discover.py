"""`hpomdp discover`: find the states behind tables of sequences, or the places in bags."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hpomdp_localizer.cli.bag_options import bag_options
from hpomdp_localizer.cli.table_options import table_options
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import check_picture, refuse_overwriting

if TYPE_CHECKING:
    from hpomdp_localizer.io.tabular.sensor_columns import SensorColumns
    from hpomdp_localizer.io.tabular.sequences import Recording
    from hpomdp_localizer.io.wiring import Wiring
    from hpomdp_localizer.tables.model import Model

_PATH = click.Path(path_type=Path)
_BAGS = (".mcap", ".db3", ".bag", ".zstd", ".yaml")
_EMISSIONS = click.Choice(["diagonal", "full", "tied", "categorical"], case_sensitive=False)
_FEATURES = click.Choice(["readings", "slopes", "centred"], case_sensitive=False)
_METHODS = click.Choice(["v-stacs", "stacs"], case_sensitive=False)


@click.command()
@click.argument("data", type=_PATH, nargs=-1, required=True)
@click.option("--out", type=_PATH, required=True, help="The model file; with --by-label, a folder.")
@click.option("--method", type=_METHODS, help="Default: v-stacs, the faster.")
@click.option("--states", type=int, help="Default: as many as BIC chooses.")
@click.option("--emission", type=_EMISSIONS, help="How numbers are modelled. Default: diagonal.")
@click.option("--variance-floor", type=float, help="As a share of each channel's variance.")
@click.option("--places/--no-places", default=None, help="Group the states. Default: for bags.")
@click.option("--prune", is_flag=True, help="Remove the arcs that the entropic prior drives out.")
@click.option("--initial", type=_PATH, metavar="MODEL", help="Split this model's states.")
@click.option("--by-label", is_flag=True, help="One model for each label, to classify with.")
@click.option("--features", type=_FEATURES, help="With --by-label. Default: by validation.")
@click.option("--test", "tests", type=_PATH, multiple=True, help="A table to score or classify.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--picture", type=_PATH, help="BIC, segmentation and graph. Default: OUT_states.png.")
@click.option("--no-picture", is_flag=True, help="Draw none.")
@table_options
@bag_options
def command(
    data: tuple[Path, ...],
    out: Path,
    initial: Path | None,
    by_label: bool,
    tests: tuple[Path, ...],
    ignore: tuple[str, ...],
    reading: tuple[str, ...],
    gap: tuple[str, ...],
    picture: Path | None,
    no_picture: bool,
    wiring: Wiring,
    **options: Any,
) -> None:
    """Discover a model in DATA: bags, or CSV, TSV or npz files of sequences."""
    options = {name: value for name, value in options.items() if value is not None}
    hints = ignore, reading, gap
    bags = [path for path in data if path.is_dir() or path.suffix.lower() in _BAGS]
    if bags and (len(bags) < len(data) or by_label or tests or any(hints)):
        raise HpomdpError("bags do not go with tables, --by-label, --test or options for columns")
    if by_label and (initial or picture):
        raise HpomdpError("--by-label does not go with --initial or --picture")
    if "features" in options and not by_label:
        raise HpomdpError("--features goes with --by-label")
    inputs = [*data, *tests, *filter(None, [initial]), *_files_of(bags)]
    if by_label:
        _classify(*_read(data, tests, hints, options), out, inputs, options)
        return

    picture = (
        None if no_picture else check_picture(picture or out.parent / f"{out.stem}_states.png")
    )
    refuse_overwriting(inputs, [out, picture])
    scores: list[tuple[int, float]] = []
    options["on_stage"] = lambda stage: scores.append((stage.model.n_states, stage.bic))
    with ExitStack() as outputs:
        file = outputs.enter_context(replacing(out))
        drawing = picture and outputs.enter_context(replacing(picture))
        if initial:
            from hpomdp_localizer.tables.loading import load_model

            options["initial"] = load_model(initial)
        if bags:
            from hpomdp_localizer.training.discovery import discover_from_bags

            model, steps = discover_from_bags(bags, wiring, progress=True, **options)
            held_out: list[Any] = []
        else:
            model, steps, held_out = _from_tables(*_read(data, tests, hints, options), options)
        model.save(file)
        if drawing:
            from hpomdp_localizer.views.discovery import save_discovery

            save_discovery(drawing, model, steps, scores)
        click.echo(_summary(model, steps, held_out))
    click.echo(f"Wrote {out}" + (f" and {picture}" if picture else ""))


def _files_of(bags: list[Path]) -> list[Path]:
    if not bags:
        return []
    from hpomdp_localizer.io.bags import bag_files

    return [file for bag in bags for file in bag_files(bag)]


def _read(
    data: tuple[Path, ...],
    tests: tuple[Path, ...],
    given: tuple[tuple[str, ...], ...],
    options: dict[str, Any],
) -> tuple[list[Recording], list[Recording], SensorColumns]:
    """The sequences to learn from, those that are held out, and what their columns are."""
    from hpomdp_localizer.io.tabular.sensor_columns import SensorColumns, hints_for
    from hpomdp_localizer.io.tabular.sequences import Hints, read_sequences

    initial, hints = options.get("initial"), Hints(*given)
    if initial:
        hints = hints_for(initial.sensors, hints)
    elif options.get("emission") == "categorical":
        hints = hints._replace(symbols=None)
    recordings = read_sequences(data, hints, held_out=tests)
    first = recordings[0]
    columns = SensorColumns.matching(first, initial.sensors) if initial else SensorColumns.of(first)
    actions = "" if first.actions is None else "; actions"
    click.echo(f"Read {_counted(len(recordings), 'sequence')}: {columns.describe()}{actions}")
    return [r for r in recordings if not r.held_out], [r for r in recordings if r.held_out], columns


def _arguments(recordings: list[Recording], columns: SensorColumns) -> dict[str, Any]:
    actions = [recording.actions for recording in recordings]
    sequences = [*map(columns.observations, recordings)]
    return {"sequences": sequences, "actions": None if None in actions else actions}


def _from_tables(
    training: list[Recording],
    held_out: list[Recording],
    columns: SensorColumns,
    options: dict[str, Any],
) -> tuple[Model, list[Any], list[Any]]:
    from hpomdp_localizer.discovery.discover import discover

    model = discover(**_arguments(training, columns), progress=True, **options)
    if "initial" not in options:
        model = replace(model, sensors=columns.named(model.sensors))
    seen, unseen = (
        [model.steps(columns.observations(r), r.actions) for r in part]
        for part in (training, held_out)
    )
    return model, seen, unseen


def _summary(model: Model, steps: list[Any], held_out: list[Any]) -> str:
    unknown = model.root.children.get(model.robot.get("elsewhere", ""))
    places = [place for place in model.root.children.values() if place is not unknown]
    lines = [_counted(model.n_states - (unknown.n_leaves if unknown else 0), "state")]
    if places:
        kinds = len({place.horizontal for place in places})
        lines[0] += f" in {_counted(len(places), 'place')} of {_counted(kinds, 'kind')}"
    for name, sequences in ("Training", steps), ("Held out", held_out):
        if count := sum(map(len, sequences)):
            score = sum(map(model.log_likelihood, model.batches(sequences))) / count
            lines.append(f"{name}: {count} steps, log-likelihood {score:.4f} a step")
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _classify(
    training: list[Recording],
    held_out: list[Recording],
    columns: SensorColumns,
    out: Path,
    inputs: list[Path],
    options: dict[str, Any],
) -> None:
    from hpomdp_localizer.discovery.classify import INDEX, model_files, train_classifier
    from hpomdp_localizer.io.tabular.output import end_to_end

    labels = [recording.label for recording in training]
    if None in labels:
        raise HpomdpError(
            "--by-label needs one label for each sequence, in a `label` column or `labels`; "
            "a `sequence` column divides a file into sequences"
        )
    files = model_files(out, labels)
    refuse_overwriting(inputs, [out, out / INDEX, *files.values()])
    arguments = _arguments(training, columns) | options
    classifier = train_classifier(labels=labels, progress=True, **arguments)
    models = {c: replace(m, sensors=columns.named(m.sensors)) for c, m in classifier.models.items()}
    best: list[int] = []
    if held_out:
        best = classifier.scores(**end_to_end(held_out, columns)).argmax(axis=1).tolist()
    replace(classifier, models=models).save(out)

    if columns.channels:
        click.echo(f"Features: {classifier.features}")
    _report_classes([[*models][number] for number in best], held_out)
    click.echo(f"Wrote {_counted(len(files), 'model')} in {out}")


def _report_classes(guesses: list[str], held_out: list[Recording]) -> None:
    right = [guess == r.label for guess, r in zip(guesses, held_out, strict=True) if r.label]
    for number, (guess, recording) in enumerate(zip(guesses, held_out, strict=True), 1):
        if guess != recording.label:
            truth = f", labelled {recording.label}" if recording.label else ""
            click.echo(f"Sequence {number}: {guess}{truth}")
    if right:
        click.echo(f"Held out: {sum(right)} of {len(right)} right ({sum(right) / len(right):.1%})")

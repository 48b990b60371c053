"""`hpomdp learn`: improve a map's or a written model's parameters on recorded bags."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hpomdp_localizer.cli.bag_options import bag_options
from hpomdp_localizer.errors import HpomdpError

if TYPE_CHECKING:
    from hpomdp_localizer.io.wiring import Wiring

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("bags", type=_PATH, nargs=-1, required=True, metavar="BAG...")
@click.option("--map", "map_", type=_PATH, required=True, help="Map, building file or model.")
@click.option("--out", type=_PATH, required=True, help="The learned model.")
@click.option("--report", type=_PATH, help="The HTML report. Default: OUT_report.html.")
@click.option(
    "--initial-pose",
    type=(float, float, float),
    metavar="X Y YAW",
    help="Where each bag starts. Default: anywhere.",
)
@click.option("--floor", help="The floor on which each bag starts.")
@click.option(
    "--iterations", type=click.IntRange(1), help="At most. Default: 10; written model, 100."
)
@click.option("--jobs", type=click.IntRange(1), help="Processes. Default: one a core.")
@click.option("--dask", metavar="ADDRESS", default="", help="Use this scheduler's workers.")
@bag_options
def command(bags: Sequence[Path], map_: Path, out: Path, wiring: Wiring, **options: Any) -> None:
    """Learn the robot and its building from BAGs, with no ground truth.

    With a map, each --sensor gets a fingerprint. If interrupted, the same command resumes.
    """
    for line in learn_and_report(bags, map_, out, wiring, progress=True, **options):
        click.echo(line)


def learn_and_report(
    bags: Sequence[Path],
    start: Path,
    out: Path,
    wiring: Wiring,
    report: Path | None,
    jobs: int | None,
    dask: str,
    **options: Any,
) -> list[str]:
    """All that the command and the node do. Returns what to tell the user, a line each."""
    from hpomdp_localizer.training.learn import check_files, learn
    from hpomdp_localizer.training.workers import workers

    report = report or out.parent / f"{out.stem}_report.html"
    check_files(bags, start, [out, report])
    if report.suffix.lower() not in (".html", ".htm"):
        raise HpomdpError(f"{report}: the report's name must end in .html")
    with workers(jobs, dask) as executor:
        outcome = learn(bags, start, out, wiring, executor=executor, **options)
    from hpomdp_localizer.views.report.findings import fixes
    from hpomdp_localizer.views.report.page import save_report

    save_report(report, outcome)
    advice = fixes(outcome.model, outcome.tally) if outcome.on_map else ()
    return [*outcome.remarks(), *advice, outcome.verdict(), f"Report: {report}"]

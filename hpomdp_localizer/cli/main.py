"""The entry point: finds the subcommand, and turns known errors into one line."""

from __future__ import annotations

import atexit
import gc
import logging
from importlib import import_module
from typing import Any

import click

from hpomdp_localizer import __version__
from hpomdp_localizer.errors import HpomdpError

# Each is a module of this package that defines `command`, and imports what is slow inside it.
COMMANDS = (
    "demo",
    "compile",
    "audit",
    "replay",
    "learn",
    "export",
    "discover",
    "decode",
    "show",
    "sample",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__package__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (HpomdpError, OSError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Tell an indoor robot which floor, corridor and cell it is in."""
    logging.basicConfig(format="%(levelname)s: %(message)s")
    # numba and matplotlib import many objects and leave no garbage. Searching them for cycles,
    # during the imports and again at exit, would take a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

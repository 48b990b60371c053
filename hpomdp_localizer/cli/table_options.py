"""The options that say what a table's columns are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = {
    "--ignore": ("COLUMN", "A column to leave out."),
    "--reading": ("COLUMN", "A column that is a reading, whatever its heading or values."),
    "--gap": ("TEXT", "What a cell holds where there is no reading, if it is not empty."),
}


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the arguments `ignore`, `reading` and `gap`, each a tuple."""
    for name, (metavar, text) in reversed(_OPTIONS.items()):
        command = click.option(name, multiple=True, metavar=metavar, help=text)(command)
    return command

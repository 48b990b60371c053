"""What the scripts here share: their options, their clocks and their Markdown tables."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

PYTHON = sys.executable, "-c"
HPOMDP = *PYTHON, "from hpomdp_localizer.cli.main import main; main()"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# Linux counts the parent's memory in a child's peak, so commands get a parent that has little.
_PARENT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    """CPU seconds of a process and its children, and the peak memory of the largest."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def cost_of(*command: object, **variables: object) -> Cost:
    """Run a command to its end on one thread, with these environment variables."""
    environment = os.environ | ONE_THREAD | {name: str(value) for name, value in variables.items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    line = [*PYTHON, _PARENT, *map(str, command)]
    result = subprocess.run(line, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return Cost(*map(float, result.stdout.split()))


def own_cost() -> Cost:
    """Of this process so far. `getrusage` would count its parent's memory."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text("utf-8"))
    return Cost(time.process_time(), int(kilobytes) / 1024)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a call in a fresh interpreter, where `own_cost` is the call's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result of a call, and its CPU seconds."""
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def least_seconds(work: Callable[[], Any], budget: float = 2.0) -> float:
    """The least CPU time of `work`, over a first run and as many more as use up `budget`."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < budget:
        times.append(timed(work)[1])
    return min(times)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def table(rows: Iterable[Sequence[object]]) -> None:
    """Print each row as it comes. The first is the heading."""
    for number, cells in enumerate(rows):
        (row if number else heading)(*cells)


def options(description: str | None, needs_data: bool = True) -> argparse.ArgumentParser:
    """A parser with the option that every script takes."""
    parser, data = argparse.ArgumentParser(description=description), os.environ.get("HPOMDP_DATA")
    required = needs_data and not data
    parser.add_argument(
        "--data", type=Path, default=data, required=required, help="default: $HPOMDP_DATA"
    )
    return parser

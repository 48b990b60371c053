"""A private ROS graph on which the real localiser node is run and watched."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import click
import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from hpomdp_localizer.errors import HpomdpError

DOMAIN = 101
GRACE = 10.0  # seconds between SIGINT and SIGKILL


class Stage:
    """One node of our own, and the processes that talk to it."""

    def __init__(self, exits: ExitStack, ros_arguments: list[str]) -> None:
        self._exits, self._ros_arguments = exits, ros_arguments
        self._folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        self._processes: list[tuple[str, subprocess.Popen[bytes], IO[bytes]]] = []
        self.node = rclpy.create_node("stage")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        exits.callback(self.node.destroy_node)
        # An exception raised by a signal handler would surface inside rclpy as another one.
        self._signals: list[int] = []
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(ending, lambda number, _: self._signals.append(number))
            exits.callback(signal.signal, ending, before)

    def start(self, name: str, command: Sequence[str], **environment: str) -> None:
        """Start a program that runs until the stage closes."""
        log = self._exits.enter_context((self._folder / f"{name}.log").open("a+b"))
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | environment, start_new_session=True
        )
        self._exits.callback(_stop, process)
        self._processes.append((name, process, log))

    def start_node(self, name: str, module: str, parameters: Mapping[str, object]) -> None:
        """Start the node that `python -m module` runs."""
        file = self._folder / f"{name}.yaml"
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}), "utf-8")
        arguments = [*self._ros_arguments, "--params-file", str(file)]
        self.start(name, [sys.executable, "-m", module, *arguments])

    def start_localizer(self, map_path: Path, **parameters: object) -> None:
        """Start the localiser on simulated time, with no pose from an earlier run."""
        parameters |= {"map": str(map_path), "use_sim_time": True, "save_pose": False}
        self.start_node("localiser", "hpomdp_localizer.ros.localizer_node", parameters)

    def spin_until(self, condition: Callable[[], object], seconds: float) -> bool:
        """Take messages until `condition()` holds, and say whether it did in time."""
        deadline = time.monotonic() + seconds
        while not condition():
            if self._signals:
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                return False
            self._check_processes()
            self._executor.spin_once(timeout_sec=0.1)
        return True

    def _check_processes(self) -> None:
        for name, process, log in self._processes:
            if process.poll() is not None:
                log.seek(0)
                last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise HpomdpError(f"the {name} ended with code {process.returncode}: {last_words}")


@contextmanager
def private_stage() -> Iterator[Stage]:
    """No robot hears this stage: it keeps to this machine and to a namespace of its own."""
    name = f"stage_{os.getpid()}"
    os.environ.update(
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
        ROS_DOMAIN_ID=str(DOMAIN),
        GZ_IP="127.0.0.1",
        GZ_PARTITION=name,
    )
    if os.environ.get("ROS_DISTRO") == "humble":  # which has no discovery range
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for setting in ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
        os.environ.pop(setting, None)
    arguments = ["--ros-args", "--disable-external-lib-logs"]
    for rule in (f"__ns:=/{name}", "/tf:=tf", "/tf_static:=tf_static", "/clock:=clock"):
        arguments += ["--remap", rule]
    with ExitStack() as exits:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        exits.callback(rclpy.try_shutdown)
        yield Stage(exits, arguments)


@contextmanager
def errors_as_one_line() -> Iterator[None]:
    """For the programs here, which the `hpomdp` command cannot wrap."""
    try:
        yield
    except (HpomdpError, OSError) as error:
        raise click.ClickException(str(error)) from error


def _stop(process: subprocess.Popen[bytes]) -> None:
    for ending in (signal.SIGINT, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, ending)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE)

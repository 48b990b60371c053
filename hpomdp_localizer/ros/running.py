"""Running a node as a program: errors as one line, and a clean exit on SIGINT and SIGTERM."""

from __future__ import annotations

import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import rclpy
from rclpy.exceptions import InvalidHandle
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from hpomdp_localizer.errors import HpomdpError

SIGNAL_PERIOD = 0.2  # seconds between looks at whether a signal has come


def run(make_node: Callable[[], Node], args: list[str] | None = None) -> None:
    """Spin the node until a signal comes, and destroy it while it can still publish."""
    stop = _Stop()
    logging.getLogger("hpomdp_localizer").addHandler(_RosLog(logging.WARNING))
    try:
        _init(args)
        node = make_node()
        stop.abrupt = False
        _spin(node, stop)
    except KeyboardInterrupt:
        pass
    except HpomdpError as error:
        get_logger("hpomdp_localizer").fatal(str(error))
        sys.exit(1)
    finally:
        rclpy.try_shutdown()


def make_executor() -> Executor:
    """The events executor where rclpy has it (Jazzy on): it takes under half the CPU."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return SingleThreadedExecutor()
    return EventsExecutor()


def _init(args: list[str] | None) -> None:
    if not _can_write_log_files():  # as in a read-only container, where ROS would refuse to start
        args = [*(sys.argv if args is None else args), "--ros-args", "--disable-external-lib-logs"]
    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # such as a parameter file that is missing or malformed
        raise HpomdpError(str(error).partition(", at ")[0]) from error


def _can_write_log_files() -> bool:
    home = os.environ.get("ROS_HOME") or "~/.ros"
    try:
        folder = Path(os.environ.get("ROS_LOG_DIR") or f"{home}/log").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return False
    return True


def _spin(node: Node, stop: _Stop) -> None:
    executor = make_executor()
    executor.add_node(node)
    try:
        while rclpy.ok() and not stop.asked:
            # The plain executor adds a callback to the future at every call, so each has its own.
            # It also raises if one callback has closed an endpoint whose turn was next.
            with suppress(InvalidHandle):
                executor.spin_until_future_complete(rclpy.Future(), SIGNAL_PERIOD)
    finally:
        executor.shutdown()
        node.destroy_node()


class _Stop:
    """Notes a signal. While `abrupt`, it also cuts short whatever is running."""

    def __init__(self) -> None:
        self.asked = False
        self.abrupt = True
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.asked = True
        if self.abrupt:
            self.abrupt = False
            raise KeyboardInterrupt


class _RosLog(logging.Handler):
    """Passes on the warnings of the layers that know nothing of ROS."""

    def emit(self, record: logging.LogRecord) -> None:
        get_logger("hpomdp_localizer").warning(record.getMessage())

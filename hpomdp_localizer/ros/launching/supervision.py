"""A group of launch actions that keeps its arguments to itself, and stands or falls as one."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription, events
from launch.actions import (
    ExecuteLocal,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource


def supervised(*actions: Any) -> LaunchDescription:
    """The description of a launch file whose actions, arguments included, are one such group."""
    return LaunchDescription([_Supervised(actions)])


def include(path: Path, condition: Any = None, **arguments: str) -> GroupAction:
    """Another launch file, with `arguments` that reach no further than that file."""
    source = PythonLaunchDescriptionSource(str(path))
    included = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return GroupAction([included], condition=condition)


def end_when_done(event: Any, context: LaunchContext) -> Shutdown | None:
    """For `on_exit`: end the launch when this process ends well. A failure ends it anyway."""
    return None if event.returncode else Shutdown()


class _Supervised(GroupAction):
    """Watches every process in the group, those of included files too.

    Left to itself, `ros2 launch` goes on after a process has failed, and exits with 0. When an
    action raises, it also forgets the processes that the actions before it are starting.
    """

    def execute(self, context: LaunchContext) -> None:
        outside = context.launch_configurations
        # SetRemap and SetParameter add to a parent's lists in place, past the group's scope.
        lists = {name: list(value) for name, value in outside.items() if isinstance(value, list)}
        for entity in super().execute(context):
            self._visit(entity, context)
        context.launch_configurations.update(lists)

    def _visit(self, entity: Any, context: LaunchContext) -> None:
        children = entity.visit(context)
        if future := entity.get_asyncio_future():
            context.add_completion_future(future)
            if isinstance(entity, ExecuteLocal):
                _watch(entity, context)
        for child in children or ():
            self._visit(child, context)


def _watch(process: ExecuteLocal, context: LaunchContext) -> None:
    judged = context.asyncio_loop.create_future()

    def on_end(_: object) -> None:
        verdict = LaunchDescription([OpaqueFunction(function=_judge, args=[process])])
        context.emit_event_sync(events.IncludeLaunchDescription(verdict))
        judged.set_result(None)

    context.add_completion_future(judged)
    process.get_asyncio_future().add_done_callback(on_end)
    atexit.register(_interrupt, process)
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # which would skip `atexit`
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _judge(context: LaunchContext, process: ExecuteLocal) -> None:
    """Only an exception gives `ros2 launch` an exit code other than 0."""
    code = process.return_code
    if code != 0 and not context.is_shutdown:
        fate = "could not be started" if code is None else f"ended with code {code}"
        raise RuntimeError(f"{process.process_details['name']} {fate}")


def _interrupt(process: ExecuteLocal) -> None:
    """On SIGTERM, `ros2 launch` exits without a word to its processes."""
    if process.return_code is None and "pid" in process.process_details:
        with suppress(ProcessLookupError):
            os.kill(process.process_details["pid"], signal.SIGINT)

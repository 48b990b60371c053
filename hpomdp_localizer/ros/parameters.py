"""Declaring a node's parameters from a table, with descriptions and ranges."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import rclpy
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from hpomdp_localizer.errors import HpomdpError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Parameter(NamedTuple):
    """One row of a node's table. The default gives the type."""

    default: Any  # a bool, int, float, str or list of str
    description: str
    limits: tuple[float, float] | None = None  # of a float
    live: bool = False  # a change takes effect while the node runs


class Settings:
    """A node's parameters, declared. `settings[name]` is the present value."""

    def __init__(self, node: Node, table: Mapping[str, Parameter]) -> None:
        self._node, self._table = node, table
        self.frozen = False  # if so, a change that would have no effect is refused
        # rclpy has no public list of the parameters that were given but not declared.
        given = {name: override.value for name, override in node._parameter_overrides.items()}
        for name, parameter in table.items():
            value = _checked(name, given.get(name), parameter)
            node.declare_parameter(name, value, _descriptor(parameter), ignore_override=True)
        self.ignored = sorted(name for name in given if not node.has_parameter(name))
        node.add_on_set_parameters_callback(self._review)

    def __getitem__(self, name: str) -> Any:
        value = self._node.get_parameter(name).value
        return [item for item in value if item] if isinstance(value, list) else value

    def _review(self, changes: list[rclpy.Parameter]) -> SetParametersResult:
        for change in changes:
            if self.frozen and change.name in self._table and not self._table[change.name].live:
                reason = f"{change.name} is read when the node is configured: clean it up first"
                return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)


def _checked(name: str, value: Any, parameter: Parameter) -> Any:
    """`value` in the parameter's type: people write 1 for 1.0, and a topic for a list of one."""
    kind = type(parameter.default)
    if value is None:
        value = parameter.default
    elif kind in (float, str) and type(value) is int:
        value = kind(value)
    elif kind is list and isinstance(value, str):
        value = [value]
    if type(value) is not kind or (kind is list and not all(isinstance(v, str) for v in value)):
        wanted = _KINDS.get(kind, "a list of text")
        raise HpomdpError(f"parameter {name} must be {wanted}, not {value!r}")
    if parameter.limits and not parameter.limits[0] <= value <= parameter.limits[1]:
        low, high = parameter.limits
        raise HpomdpError(f"parameter {name} must be from {low:g} to {high:g}, not {value:g}")
    return [""] if value == [] else value  # rclpy cannot tell the type of an empty list


def _descriptor(parameter: Parameter) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=parameter.description)
    if parameter.limits:
        low, high = map(float, parameter.limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor

"""Declares the parameter table on an rclpy node, and keeps its checked values."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.perception.settings import THRESHOLD_RANGES, Thresholds
from fisheye_pose3d.ros.parameters import PARAMETERS, Parameter, nearest_name


class Configuration:
    """While `in_use()` is true, only the live parameters can change."""

    def __init__(self, node: Node, in_use: Callable[[], bool]) -> None:
        self._node, self._in_use = node, in_use
        for name, override in node._parameter_overrides.items():
            if name in PARAMETERS:
                PARAMETERS[name].checked(override.value)
            elif not node.has_parameter(name):
                hint = f". Did you mean {meant!r}?" if (meant := nearest_name(name, PARAMETERS)) else ""
                if meant == "pictures":  # Ignoring it would publish what the user meant to keep private.
                    raise InputError(f"there is no parameter {name!r}{hint}")
                node.get_logger().warning(f"there is no parameter {name!r}; it is ignored{hint}")
        for parameter in PARAMETERS.values():
            node.declare_parameter(parameter.name, parameter.default, _descriptor(parameter))
        node.add_on_set_parameters_callback(self._validate)

    def __getitem__(self, name: str) -> Any:
        return PARAMETERS[name].checked(self._node.get_parameter(name).value)

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**{name: self[name] for name in THRESHOLD_RANGES})

    @property
    def mount(self) -> tuple[list[float] | None, float | None]:
        """Up and the height, where they are given."""
        return self["up"] if any(self["up"]) else None, self["height"] or None

    def _validate(self, changes: list[Any]) -> SetParametersResult:
        try:
            for change in changes:
                if parameter := PARAMETERS.get(change.name):
                    if self._in_use() and not parameter.live:
                        raise InputError(f"parameter {change.name} is read-only until the node is cleaned up")
                    parameter.checked(change.value)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _descriptor(parameter: Parameter) -> ParameterDescriptor:
    # Dynamic typing lets `3` stand for `3.0`; `Parameter.checked` holds the type instead.
    descriptor = ParameterDescriptor(
        description=parameter.description,
        additional_constraints=parameter.constraint,
        dynamic_typing=True,
    )
    if parameter.limits:
        low, high = parameter.limits
        if isinstance(parameter.default, int):
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
        else:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
    return descriptor

"""Tells the user how the node is doing, on /diagnostics and in the log."""

import traceback

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node

from fisheye_pose3d.ros.health import ERROR, OK, WARN, Health
from fisheye_pose3d.ros.throttle import Throttle, cause_of


class Diagnostics:
    """One status: the node's, or that of one of a rig's cameras, whose counts also go to the `whole`."""

    def __init__(self, node: Node, title: str, whole: "Diagnostics | None" = None) -> None:
        self._log, self._name = node.get_logger(), f"{node.get_fully_qualified_name().lstrip('/')}: {title}"
        self._prefix, self.hardware_id = f"{title}: " if whole else "", ""
        self.health: Health = Health(whole.health if whole else None)
        self._throttle = Throttle()
        self._warned: set[str] = set()
        self._traced: set[tuple[object, ...]] = whole._traced if whole else set()

    def complain(self, kind: str, text: str, level: int = WARN) -> None:
        self.health.problem(kind, level, text)
        if self._throttle.allows(text):
            self._log.warning(self._prefix + text)

    def complain_of(self, problems: dict[str, str]) -> None:
        for kind, text in problems.items():
            self.complain(kind, text)

    def failure(self, error: Exception, what: str = "the node") -> None:
        """For an error that is not the input's fault. Its traceback is logged the first time."""
        text = f"{what} failed: {type(error).__name__}: {' '.join(str(error).split())[:300]}"
        self.health.problem("failed", ERROR, text)
        place = (type(error), *((call.f_code, line) for call, line in traceback.walk_tb(error.__traceback__)))
        if place not in self._traced:
            self._traced.add(place)
            self._throttle.allows(text)
            trace = "".join(traceback.format_exception(error)).rstrip()
            self._log.error(f"{text}\nThe node goes on. Unless memory ran out, this is a bug:\n{trace}")
        elif self._throttle.allows(text):
            self._log.error(text)

    def status(
        self,
        state: str = "",
        values: dict[str, str] | None = None,
        warnings: tuple[str, ...] = (),
        *,
        idle: str | None,
        logged: tuple[str, ...] = (),
    ) -> DiagnosticStatus:
        """`state` is the message while there is no problem, and `idle` the message whatever they are.

        Each of `warnings` is logged when it begins, unless it is among those that are `logged` elsewhere.
        """
        for warning in warnings:
            if cause_of(warning) not in self._warned and warning not in logged:
                self._log.warning(self._prefix + warning)
        self._warned, report = set(map(cause_of, warnings)), self.health.report(warnings)
        return DiagnosticStatus(
            level=bytes([OK if idle else report.level]),
            name=self._name,
            message=idle or report.message or state,
            hardware_id=self.hardware_id,
            values=[
                KeyValue(key=key, value=value) for key, value in (report.values | (values or {})).items()
            ],
        )

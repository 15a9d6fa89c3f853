"""A subscription whose quality of service follows its publishers."""

from collections.abc import Callable
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy


class MatchedSubscription:
    """Reliable while every publisher is: best effort loses most large images, but reliable hears
    nothing from a best-effort publisher. Latched likewise. `refresh` opens it and keeps it matched.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        *,
        reliability: str = "auto",
        raw: bool = False,
    ) -> None:
        self._node, self._kind, self._callback = node, kind, callback
        self.topic, self._reliability, self._raw = topic, reliability, raw
        self._subscription: Any = None
        self._policies = ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE

    def refresh(self) -> None:
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(self.topic)]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        reliable = reliable if self._reliability == "auto" else self._reliability == "reliable"
        latched = bool(offers) and all(
            offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers
        )
        policies = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched and reliable else DurabilityPolicy.VOLATILE,
        )
        if self._subscription is not None and policies == self._policies:
            return
        self.close()
        self._policies, qos = policies, QoSProfile(depth=1, reliability=policies[0], durability=policies[1])
        # A mismatch is mended at the next refresh, so rclpy's warning about it would mislead.
        events = SubscriptionEventCallbacks(use_default_callbacks=self._reliability != "auto")
        self._subscription = self._node.create_subscription(
            self._kind, self.topic, self._callback, qos, raw=self._raw, event_callbacks=events
        )

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

"""A subscription whose quality of service follows its publishers."""

import threading
import time
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from fisheye_pose3d.ros.distributions import SubscriptionEventCallbacks, with_message_info


class _Held(ReentrantCallbackGroup):  # type: ignore[misc]
    def __init__(self, held: Callable[[], bool]) -> None:
        super().__init__()
        self._held = held

    def can_execute(self, _: Any) -> bool:
        return not self._held()


class MatchedSubscription:
    """Reliable while every publisher is: best effort loses most large images, but reliable hears
    nothing from a best-effort publisher. Latched likewise. `refresh` opens it and keeps it matched.

    A turn of rclpy's executor costs far more than taking a message, so each turn takes all that wait.
    While `held()` is true it doesn't wake the executor, and leaves them to `drain`. `on_missed` is told
    how many messages were overwritten or lost before the next, where the middleware numbers them.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        *,
        depth: int,
        reliability: str = "auto",
        raw: bool = False,
        held: Callable[[], bool] = lambda: False,
        on_missed: Callable[[int], None] | None = None,
    ) -> None:
        self._node, self.kind, self._callback, self.depth = node, kind, callback, depth
        self.topic, self.reliability, self._raw = topic, reliability, raw
        self._held, self._group, self._lock = held, _Held(held), threading.RLock()
        self._subscription: Any = None
        self._on_missed, self._number = on_missed, 0
        self._settings: tuple[object, ...] = ()
        self.arrived_s = 0.0
        """When the message that is being handed on reached this process, on the monotonic clock."""
        self.publishers: list[Any] = []
        """rclpy's `TopicEndpointInfo` for each, as of the last `refresh`."""

    @property
    def counts_missed(self) -> bool:
        """Whether `on_missed` would hear of a message that is overwritten."""
        return self._number > 0

    def refresh(self) -> None:
        self.publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = [publisher.qos_profile for publisher in self.publishers]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        reliable = reliable if self.reliability == "auto" else self.reliability == "reliable"
        latched = bool(offers) and all(
            offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers
        )
        policies = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched and reliable else DurabilityPolicy.VOLATILE,
        )
        settings = *policies, self.kind, self.depth
        if not self._held():
            self.drain()
        if self._subscription is not None and settings == self._settings:
            return
        self.close()
        self._settings = settings
        self._subscription = self._node.create_subscription(
            self.kind,
            self.topic,
            with_message_info(self._hear),
            QoSProfile(depth=self.depth, reliability=policies[0], durability=policies[1]),
            raw=self._raw,
            callback_group=self._group,
            # rclpy would warn of a mismatch that the next refresh mends.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )

    def drain(self) -> None:
        """Hand on the messages that wait. Any thread may call it."""
        with self._lock:
            if (subscription := self._subscription) is None:
                return
            with subscription.handle:
                for _ in range(self.depth):
                    if (taken := subscription.handle.take_message(subscription.msg_type, self._raw)) is None:
                        break
                    self._hand_on(*taken)

    def close(self) -> None:
        with self._lock:
            if self._subscription is not None:
                self._node.destroy_subscription(self._subscription)
                self._subscription, self._number = None, 0

    def _hear(self, message: Any, info: dict[str, Any]) -> None:
        self._hand_on(message, info)
        self.drain()

    def _hand_on(self, message: Any, info: dict[str, Any]) -> None:
        if self._on_missed:
            now_ns = time.time_ns()
            self.arrived_s = (
                time.monotonic() - max(now_ns - (info.get("received_timestamp") or now_ns), 0) / 1e9
            )
            # Each publisher numbers its own messages, and Jazzy doesn't say whose a message is.
            alone = self._node.count_publishers(self.topic) == 1
            before, self._number = self._number, (info.get("publication_sequence_number") or 0) * alone
            if before and self._number > before + 1:
                self._on_missed(self._number - before - 1)
        self._callback(message)

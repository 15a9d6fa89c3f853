"""A loaded network, called by name."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.specs import Spec

# Each call's share in the estimate of a network's speed, which follows the machine's load in a few frames.
_TIMING_RATE = 0.2


@dataclass(eq=False)
class Model:
    """Inputs are NumPy arrays or a frame's sampled pictures, with a leading batch axis."""

    spec: Spec
    forward: Callable[..., Sequence[Array]]
    seconds_a_pixel: float = 0.0
    """What recent calls have taken, for a network that takes pictures."""

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        arrays, started_s = [inputs[name] for name in self.spec.inputs], time.perf_counter()
        outputs = self.forward(*arrays)
        taken = (time.perf_counter() - started_s) / max(math.prod(arrays[0].shape[:3]), 1)
        self.seconds_a_pixel += (taken - self.seconds_a_pixel) * (_TIMING_RATE if self.seconds_a_pixel else 1)
        return dict(zip(self.spec.outputs, outputs, strict=True))

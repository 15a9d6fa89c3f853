from types import SimpleNamespace

import numpy as np

from fisheye_pose3d.runtime.batching import together
from fisheye_pose3d.runtime.model import Model


def test_jobs_share_calls_and_get_their_own_rows():
    sizes = []

    class Spec(SimpleNamespace):
        __hash__ = object.__hash__

    doubler = Model(Spec(name="", inputs=["x"], outputs=["y"]), lambda x: sizes.append(len(x)) or [2 * x])

    def job(values, times):
        for _ in range(times):
            values = (yield doubler, {"x": values})["y"]
        return values.tolist()

    jobs = [job(np.array([1, 2]), 2), job(np.array([3]), 0), job(np.array([4, 5, 6]), 1)]
    assert together(jobs) == [[4, 8], [3], [8, 10, 12]] and sizes == [5, 2]

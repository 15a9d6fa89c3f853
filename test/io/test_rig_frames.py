import threading
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fisheye_pose3d.io.frames import Source, SourceFrame
from fisheye_pose3d.io.rig_frames import moments


class Film(Source):
    def __iter__(self):
        return (SourceFrame(Path("a"), index, np.zeros(0), index / self.fps) for index in range(self.count))


@given(st.lists(st.tuples(st.integers(0, 20), st.floats(1, 60), st.floats(-2, 2)), min_size=2, max_size=5))
def test_every_frame_is_given_once_in_the_order_of_time(cameras):
    sources = {str(name): Film([], count, fps) for name, (count, fps, _) in enumerate(cameras)}
    offsets_s = {str(name): offset_s for name, (*_, offset_s) in enumerate(cameras)}
    steps = list(moments(sources, offsets_s, threading.Event()))
    for name, source in sources.items():
        stamps_s = [step[name].stamp_s for step in steps if name in step]
        assert stamps_s == [index / source.fps + offsets_s[name] for index in range(source.count)]
    in_turn = [stamp_s for step in steps for stamp_s in sorted(frame.stamp_s for frame in step.values())]
    assert in_turn == sorted(in_turn)


def test_cameras_of_one_rate_share_their_steps():
    sources = {name: Film([], 10, 10) for name in "ab"}
    assert [len(step) for step in moments(sources, {"a": 0, "b": 0.04}, threading.Event())] == [2] * 10

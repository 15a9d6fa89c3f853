import threading
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fisheye_pose3d.io.frames import Source, SourceFrame
from fisheye_pose3d.io.rig_frames import moments


class Film(Source):
    def __iter__(self):
        return (
            SourceFrame(Path("a"), at, np.zeros(0), at / self.fps, round(1e9 * at / self.fps))
            for at in range(self.count)
        )


@given(st.lists(st.tuples(st.integers(0, 20), st.floats(1, 60), st.floats(-2, 2)), min_size=2, max_size=5))
def test_every_frame_is_given_once_in_the_order_of_time(cameras):
    sources = {str(name): Film([], count, fps) for name, (count, fps, _) in enumerate(cameras)}
    offsets_s = {str(name): offset_s for name, (*_, offset_s) in enumerate(cameras)}
    steps = list(moments(sources, offsets_s, threading.Event()))
    early_s = -min([0, *(offsets_s[name] for name, source in sources.items() if source.count)])
    for name, source in sources.items():
        stamps_s = [step[name].stamp_s for step in steps if name in step]
        assert stamps_s == [index / source.fps + offsets_s[name] + early_s for index in range(source.count)]
    in_turn = [stamp_s for step in steps for stamp_s in sorted(frame.stamp_s for frame in step.values())]
    assert in_turn == sorted(in_turn)


def test_cameras_of_one_rate_share_their_steps():
    sources = {name: Film([], 10, 10) for name in "ab"}
    assert [len(step) for step in moments(sources, {"a": 0, "b": 0.04}, threading.Event())] == [2] * 10


def test_the_results_messages_have_the_shifted_stamps_and_none_is_negative():
    steps = moments({name: Film([], 1, 10) for name in "ab"}, {"a": 0, "b": -1.5}, threading.Event())
    assert [(name, one.stamp_ns) for step in steps for name, one in step.items()] == [("b", 0), ("a", 1.5e9)]

"""The CPU time that `run` spends outside `Stream.step`: reading a video, and writing each output.

python benchmarks/outputs.py VIDEO...

Reading and writing have threads of their own, so their time can't be told from a step's while all run.
The video is therefore tracked once, and the timed runs are handed those results.
"""

import contextlib
import io
import sys
import tempfile
import time
from unittest import mock

from fisheye_pose3d import Stream, cli

CASES = {
    "--no-draw": ["--no-draw"],
    "csv": ["--no-draw", "--format=csv"],
    "trc": ["--no-draw", "--format=trc"],
    "mcap": ["--no-draw", "--format=mcap"],
    "drawing": [],
    "--no-pictures": ["--no-pictures"],
}
# The first frames pay for imports, and for opening the files.
WARM_UP = 5


def run(video, options, step):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(Stream, "step", step),
        mock.patch("sys.argv", ["fisheye-pose3d", "run", video, "--output", folder, "--threads=1", *options]),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        cli.main()


def measure(video):
    results, times_s, real_step = {}, [], Stream.step

    def recording(stream, image, stamp_s, *rest):
        return results.setdefault(stamp_s, real_step(stream, image, stamp_s, *rest))

    def replaying(_stream, _image, stamp_s, *_):
        times_s.append(time.process_time())
        return results[stamp_s]

    for name, options in {"with the steps": CASES["--no-draw"], **CASES}.items():
        times_s.clear()
        run(video, options, replaying if results else recording)
        if times_s:
            each_s = (times_s[-1] - times_s[WARM_UP]) / (len(times_s) - 1 - WARM_UP)
            print(f"{video} {name}: {1000 * each_s:.1f} core-ms a frame")


if __name__ == "__main__":
    for video in sys.argv[1:]:
        measure(video)

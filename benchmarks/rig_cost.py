"""What a rig costs, against as many streams, with every lens and pose given.

python benchmarks/rig_cost.py FOLDER [COUNT ...]

The folder is from `synthesize --cameras`. Each count takes its first cameras, in a process of its own.
"""

import json
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from fisheye_pose3d import PoseEstimator
from fisheye_pose3d.calibration.files.rig_file import read_rig
from fisheye_pose3d.io.sources import open_source

WARM_UP_S = 1.0


def measure(folder, count):
    """Core-ms a step for the rig, its peak MB, and core-ms a step for the streams."""
    fps, estimator = json.loads((folder / "labels.json").read_text())["fps"], PoseEstimator("fast", threads=1)
    saved = dict(list(read_rig(folder / "rig.yaml").items())[:count])
    mounts = {name: one.calibration for name, one in saved.items()}
    rig = estimator.rig(
        {name: one.camera for name, one in mounts.items()}, {name: one.pose for name, one in saved.items()}
    )
    streams = {name: estimator.stream(one.camera, one.up, one.height_m) for name, one in mounts.items()}

    def each(images, stamp_s):
        return [streams[name].step(image, stamp_s) for name, image in images.items()]

    def core_ms(step):
        spent_s = []
        for items in zip(*(open_source(folder / f"{name}.mp4", fps) for name in saved), strict=True):
            started_s = time.process_time()
            step({name: item.image for name, item in zip(saved, items, strict=True)}, items[0].stamp_s)
            spent_s += [time.process_time() - started_s] * (items[0].stamp_s > WARM_UP_S)
        return 1000 * sum(spent_s) / len(spent_s)

    return core_ms(rig.step), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, core_ms(each)


def main(folder, *counts):
    for count in map(int, counts or (1, 2, 4, 8)):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rig_ms, peak_mb, streams_ms = pool.submit(measure, Path(folder), count).result()
        print(
            f"{count} cameras: rig {rig_ms:.0f} core-ms a step and {peak_mb:.0f} MB, streams {streams_ms:.0f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

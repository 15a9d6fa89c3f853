"""Times one case through the library or the command, each in a process of its own."""

import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.evaluation.bench.cases import Case, Figures, latency_figures
from fisheye_pose3d.evaluation.bench.machine import cpu_s, memory_mb

_POLL_S = 0.002


def time_library(case: Case) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_stream, case).result()


def _stream(case: Case) -> Figures:
    """Only `step` is timed, and decoding is not."""
    from fisheye_pose3d.estimator import PoseEstimator

    estimator = PoseEstimator(case.preset, case.weights, case.device, threads=case.threads)
    stream, steps, stages = estimator.stream(), [], []
    for index, image in enumerate(case.images()):
        wall_s, core_s = time.perf_counter(), time.process_time()
        people = len(stream.step(image, index / case.rate_hz).people)
        steps.append((time.perf_counter() - wall_s, time.process_time() - core_s, people))
        stages.append(stream.stages_s)
    steps, stages = steps[case.warm_up_frames :], stages[case.warm_up_frames :]
    if not steps:
        raise InputError(f"{case.folder} must last longer than a second, since the first is not timed")
    latencies_s, cores_s, found = np.array(steps).T
    return latency_figures(latencies_s) | {
        "core_ms": round(1000 * cores_s.mean(), 2),
        "peak_mb": memory_mb(os.getpid(), peak=True),
        "found": round(found.mean(), 1),
        "device": estimator.device,
        "stages_ms": {
            name: round(1000 * float(np.mean([laps.get(name, 0) for laps in stages])), 2)
            for name in max(stages, key=len)
        },
    }


def time_command(case: Case) -> Figures:
    """`run` on JPEG files or the clip, without drawing. A frame's latency is the time between two results."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, results = Path(scratch), Path(scratch) / "results.jsonl"
        for index, path in enumerate([] if case.clip_fps else case.playlist()):
            (folder / f"{index}.jpg").symlink_to(path.resolve())
        source, frames = case.folder.resolve() if case.clip_fps else folder, case.warm_up_frames + case.frames
        line = [sys.executable, "-m", "fisheye_pose3d", "run", str(source), "--output", scratch, "--no-draw"]
        line += [
            f"--{name}={value}"
            for name, value in (case.settings() | {"fps": case.rate_hz, "max-frames": frames}).items()
        ]
        marks, peak_mb = [], 0
        with subprocess.Popen(line, stdout=-1, stderr=-1, text=True) as process:
            while process.poll() is None and not results.exists():
                time.sleep(_POLL_S)
            with results.open() if results.exists() else io.StringIO() as lines:
                while process.poll() is None:
                    if count := lines.read().count("\n"):
                        marks += [(time.perf_counter(), cpu_s(process.pid))] * count
                        peak_mb = max(peak_mb, memory_mb(process.pid, peak=True))
                    time.sleep(_POLL_S)
            if process.returncode:
                raise InputError(process.communicate()[1].splitlines()[-1])
    times_s, cores_s = np.array(marks[case.warm_up_frames - 1 :]).T
    core_ms = round(1000 * np.diff(cores_s).mean(), 2)
    return latency_figures(np.diff(times_s)) | {"core_ms": core_ms, "peak_mb": peak_mb}

"""A labelled clip's figures over several runs, since any small change moves those of one.

python benchmarks/clips.py CLIP [PRESET] [WEIGHTS]
"""

import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from fisheye_pose3d import PoseEstimator
from fisheye_pose3d.evaluation.predict import predict
from fisheye_pose3d.evaluation.summary import summarise
from fisheye_pose3d.evaluation.truth import open_truth

RUNS = 5
FIGURES = "recall", "precision", "idf1", "shared_ids", "posture_accuracy", "posture_changes_per_minute"


class Varied:
    """Run number n starts n frames late, and the odd ones are mirrored."""

    is_sequence = True

    def __init__(self, clip, number):
        self.frames, self.number = open_truth(clip), number

    def __iter__(self):
        for truth, image in islice(self.frames, self.number, None):
            if self.number % 2:
                labels = [
                    replace(label, box=np.append(truth.width - 1 - label.box[0], label.box[1:]))
                    for label in truth.labels
                ]
                truth, image = replace(truth, labels=labels), cv2.flip(image, 1)
            yield truth, image


def main(clip, preset="fast", weights=None):
    estimator, runs = PoseEstimator(preset, weights), []
    for number in range(RUNS):
        figures = summarise(predict(estimator, Varied(Path(clip), number), set()))
        figures = figures["video"] | figures["tracking"]
        runs.append([figures[name] for name in FIGURES])
    for name, values in zip(FIGURES, np.transpose(runs), strict=True):
        print(f"{name}: mean {values.mean():.3f}, of {values.round(3).tolist()}")


if __name__ == "__main__":
    main(*sys.argv[1:])

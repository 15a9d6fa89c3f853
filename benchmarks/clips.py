"""A labelled clip's figures over several runs, since any small change moves those of one.

python benchmarks/clips.py CLIP [PRESET] [STARTS] [WEIGHTS]

Each of the clip's first STARTS frames begins two runs, one of them mirrored.
"""

import sys
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import sem

from fisheye_pose3d import PoseEstimator
from fisheye_pose3d.evaluation.predict import predict
from fisheye_pose3d.evaluation.summary import summarise
from fisheye_pose3d.evaluation.truth import open_truth

FIGURES = "recall", "precision", "idf1", "shared_ids", "posture_accuracy", "posture_changes_per_minute"


class Varied:
    """The clip, begun some frames late."""

    is_sequence = True

    def __init__(self, clip, late, mirrored):
        self.frames, self.late, self.mirrored = open_truth(clip), late, mirrored

    def __iter__(self):
        for truth, image in islice(self.frames, self.late, None):
            if self.mirrored:
                labels = [
                    replace(label, box=np.append(truth.width - 1 - label.box[0], label.box[1:]))
                    for label in truth.labels
                ]
                truth, image = replace(truth, labels=labels), cv2.flip(image, 1)
            yield truth, image


def main(clip, preset="fast", starts=5, weights=None):
    estimator, runs = PoseEstimator(preset, weights), []
    for late, mirrored in product(range(int(starts)), (False, True)):
        figures = summarise(predict(estimator, Varied(Path(clip), late, mirrored), set()))
        figures = figures["video"] | figures["tracking"]
        runs.append([figures[name] for name in FIGURES])
    for name, values in zip(FIGURES, np.transpose(runs), strict=True):
        print(f"{name}: mean {values.mean():.3f} ± {sem(values):.3f}, of {values.round(3).tolist()}")


if __name__ == "__main__":
    main(*sys.argv[1:])

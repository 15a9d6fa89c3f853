"""How many samples a second one loader worker makes for each stage that learns from pictures.

python benchmarks/loader.py ANNOTATIONS...
"""

import sys
import time
from pathlib import Path

import cv2

from fisheye_pose3d.training.batches import Batches
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.train import PAPER_STAGES, STAGES

BATCHES, SIZE = 12, 32

if __name__ == "__main__":
    cv2.setNumThreads(1)
    corpus = Corpus.load([Path(path) for path in sys.argv[1:]], [], [], None, None)
    for name in ("detector", "pose", "paper"):
        stage = (STAGES | PAPER_STAGES)[name]
        batches, started_s = (
            Batches(stage(stage.kind(), corpus, lambda _: None), SIZE, 0),
            time.process_time(),
        )
        for step in range(BATCHES):
            batches.whole(step)
        print(f"{name}: {BATCHES * SIZE / (time.process_time() - started_s):.0f} samples a core-second")

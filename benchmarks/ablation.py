"""The paper's Table 4, RootNet's baseline and the default model, each from the same number of crops.

python benchmarks/ablation.py TRAIN TEST OUTPUT --steps 128 [--backbone resnet18.a1_in1k --side 64]

A run that was stopped goes on where it was.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

PAPER_ROWS = {
    "RootNet": ["--no-fusion", "--no-reprojection", "--root", "area"],
    "Baseline": ["--no-fusion", "--no-reprojection"],
    "Fusion": ["--no-reprojection"],
    "Re-projection": ["--no-fusion"],
    "Both": [],
}
DEFAULT_STAGES = ["--stage", "pose", "--stage", "lifter", "--stage", "root"]


def command(*arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "fisheye_pose3d", *map(str, arguments)], check=True, stdout=sys.stderr
    )


def errors_mm(options: argparse.Namespace, name: str, switches: list[str], seed: int) -> tuple[float, float]:
    folder = options.output / f"{name}-{seed}"
    if not (folder / "metrics.json").exists():
        budget = ["--start", "pretrained", "--max-steps", options.steps, "--seed", seed]
        command("train", "--data", options.train, *budget, *switches, "--output", folder)
        # The paper's networks take no notice of the lens and up, except that RootNet needs f and the centre.
        command("evaluate", options.test, "--weights", folder, "--given", "boxes,lens,up", "--output", folder)
    figures = json.loads((folder / "metrics.json").read_text())["3d"]
    return figures["mpjpe_mm"], figures["mrpe_mm"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("train", "test", "output"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--steps", type=int, required=True, help="of 32 crops each")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backbone", default="resnet50.a1_in1k")
    parser.add_argument("--side", default="256")
    options = parser.parse_args()
    paper = ["--config", "paper", "--backbone", options.backbone, "--side", options.side]
    rows = {name: paper + switches for name, switches in PAPER_ROWS.items()} | {"Default": DEFAULT_STAGES}
    print("| Model | MPJPE (mm) | MRPE (mm) |\n|---|---|---|")
    for name, switches in rows.items():
        runs = np.array([errors_mm(options, name, switches, seed) for seed in range(options.seeds)])
        cells = (f"{column.mean():.0f} ({column.min():.0f} to {column.max():.0f})" for column in runs.T)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

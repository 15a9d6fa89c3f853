#!/usr/bin/env bash
# Starts as a new user does: the built wheel, the newest libraries, an empty environment and an empty home.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH XDG_CACHE_HOME

# Outside the checkout this is the default Python, which may be newer than the one in .python-version.
"${PYTHON:-python3}" -m venv venv
# Building writes into its source folder, so it gets a copy, without anything that git ignores.
mkdir source
git -C "$checkout" ls-files -z --cached --others --exclude-standard | tar -C "$checkout" -c --null -T - | tar -C source -x
venv/bin/pip install --quiet --target tools build
PYTHONPATH=tools venv/bin/python -m build --outdir dist source >/dev/null
venv/bin/pip install --quiet dist/*.whl

mkdir home
HOME=$scratch/home venv/bin/fisheye-pose3d run "$checkout/fisheye_pose3d/samples/ceiling.jpg" --output results
venv/bin/python - <<'PYTHON'
import importlib.util, json, pathlib

people = json.loads(pathlib.Path("results/results.jsonl").read_text())["people"]
size_mb = sum(path.lstat().st_size for path in pathlib.Path("venv").rglob("*")) / 1e6
print(f"The wheel finds {len(people)} people, in an environment of {size_mb:.0f} MB.")
assert people and size_mb < 900 and not importlib.util.find_spec("torch")
PYTHON

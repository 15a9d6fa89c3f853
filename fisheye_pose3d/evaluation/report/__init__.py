"""The report: one HTML file that needs no network, and holds its runs as JSON."""

import base64
import hashlib
import json
import re
from pathlib import Path
from typing import Any

from fisheye_pose3d.files import Field, reading, replacing

FORMAT_VERSION = 1
Run = dict[str, Any]
_HERE = Path(__file__).parent
_SCRIPTS = "charts.js", "room.js", "pictures.js", "faults.js", "differences.js", "page.js"


def write_report(runs: list[Run], path: Path) -> None:
    script = "".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    parts = {
        "script": script,
        "hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # The page only ever sets names as text; this keeps one from ending the element that holds them.
        "runs": json.dumps({"format_version": FORMAT_VERSION, "runs": runs}).replace("<", "\\u003c"),
    }
    page = re.sub(
        r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], (_HERE / "page.html").read_text(encoding="utf-8")
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", newline="\n")


def read_run(path: Path, *, pictures: bool = True) -> Run:
    """The run that a report, or its folder, was written for. Without `pictures`, less any of people."""
    path = path / "report.html" if path.is_dir() else path
    with reading(path):
        if not (
            found := re.search(
                r'<script id="runs" type="application/json">(.*?)</script>', path.read_text(encoding="utf-8")
            )
        ):
            raise ValueError("it is not a report of `evaluate`")
        document = Field(json.loads(found[1]))
        if (version := document["format_version"].integer()) > FORMAT_VERSION:
            raise ValueError(f"report format {version} needs a newer release")
        parts = next(iter(document["runs"]), Field(None, "its run")).entries()
        run: Run = {key: one.value for key, one in parts.items()}
        return run if pictures or run.get("pictures") is False else _without_pictures(run)


def _without_pictures(part: Any) -> Any:
    """Every picture in a run is under the key "jpeg"."""
    if isinstance(part, dict):
        return {key: _without_pictures(value) for key, value in part.items() if key != "jpeg"}
    return list(map(_without_pictures, part)) if isinstance(part, list) else part

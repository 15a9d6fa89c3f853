import json
import subprocess
import sys

from support import ROOT


def test_the_example_counts_a_zone_and_reports_someone_on_the_floor_once():
    def someone(number, x, z, posture):
        return {"id": number, "floor_x": x, "floor_y": 1.0, "floor_z": z, "posture": posture}

    frames = [
        {
            "stamp_s": 50 + second,
            "people": [
                someone(1, second / 2, 0.9, "standing"),
                someone(2, -1.0, 0.7, "lying"),
                someone(3, 9.0, 0.1, "lying" if second not in (0, 3) else "sitting"),
            ],
        }
        for second in range(10)
    ]
    line = [
        sys.executable,
        ROOT / "examples/watch_zone.py",
        "--zone",
        "2",
        "2",
        "1",
        "-2",
        "--seconds",
        "4.5",
    ]
    said = subprocess.run(line, input="\n".join(map(json.dumps, frames)), capture_output=True, text=True)
    assert said.stdout.splitlines() == [
        "0.0 s: 0 in the zone",
        "2.0 s: 1 in the zone",
        "5.0 s: 0 in the zone",
        "6.0 s: person 3 has lain at 9.0, 1.0 for 4.5 s",
    ]

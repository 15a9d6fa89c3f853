"""Counts the people in a zone, and reports anyone who has lain on the floor for some seconds.

It reads the results of `run`, during the run or afterwards. It does not detect falls.

tail -n +1 -F results/results.jsonl | python3 examples/watch_zone.py --zone 1 0.5 4 3 --seconds 10
"""

import argparse
import contextlib
import json
import sys

# Someone who lies with their hips higher than this is on a bed or a sofa.
FLOOR_HIPS_M = 0.4
# One wrong posture, or a moment behind someone else, must not restart the count.
FORGET_S = 2.0


def in_zone(person: dict, zone: list[float]) -> bool:
    x, y, xs, ys = person["floor_x"], person["floor_y"], zone[::2], zone[1::2]
    return x is not None and min(xs) <= x <= max(xs) and min(ys) <= y <= max(ys)


def lies_on_floor(person: dict) -> bool:
    """While the camera's height is unknown, lying anywhere counts."""
    return person["posture"] == "lying" and (person["floor_z"] or 0) < FLOOR_HIPS_M


def watch(frames, zone: list[float], seconds: float) -> None:
    count, start_s = None, None
    spells = {}  # By id: when they were first and last seen lying.
    for frame in frames:
        if frame["stamp_s"] is None:
            sys.exit("these are stills, which have no time; give `run` a video, a camera or --fps")
        start_s = frame["stamp_s"] if start_s is None else start_s
        now_s = frame["stamp_s"] - start_s
        inside = sum(in_zone(person, zone) for person in frame["people"])
        if inside != count:
            print(f"{now_s:.1f} s: {(count := inside)} in the zone", flush=True)
        spells = {key: spell for key, spell in spells.items() if 0 <= now_s - spell[1] <= FORGET_S}
        for person in filter(lies_on_floor, frame["people"]):
            first_s, last_s = spells.get(person["id"], (now_s, now_s))
            spells[person["id"]] = first_s, now_s
            if last_s - first_s <= seconds < now_s - first_s:
                x, y = person["floor_x"], person["floor_y"]
                where = "" if x is None else f" at {x:.1f}, {y:.1f}"
                print(f"{now_s:.1f} s: person {person['id']} has lain{where} for {seconds:g} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    corners = "X1", "Y1", "X2", "Y2"
    parser.add_argument("--zone", type=float, nargs=4, required=True, metavar=corners, help="two corners")
    parser.add_argument("--seconds", type=float, default=10.0, help="how long someone may lie")
    options = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        watch(map(json.loads, sys.stdin), options.zone, options.seconds)

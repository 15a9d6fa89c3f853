"""When and where each person was missed or changed id, gathered in bounded memory."""

from collections.abc import Callable
from typing import Any

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.evaluation.matching import Matching
from fisheye_pose3d.evaluation.pictures import Drawing, draw
from fisheye_pose3d.evaluation.predict import Outcome

# The first faults keep their whole frames, and many more a crop. Together that is under 10 MB.
_MAX_FRAMES, _MAX_FAULTS, _MAX_SPELLS = 24, 400, 5000
Record = dict[str, Any]


class Faults:
    """On a stream, a person who is missed in several frames in a row is one fault."""

    def __init__(self, *, pictures: bool) -> None:
        self._pictures = pictures
        self._faults: list[Record] = []
        self._frames: list[Record] = []
        self._spells: list[Record] = []
        """Stretches of time in which a true person had one id of ours, or none."""
        self._last_spells: dict[Any, Record] = {}
        self._left_out = 0

    def add(
        self, outcome: Outcome, matching: Matching, time_s: float | None, on_floor: Callable[[Label], Any]
    ) -> None:
        """`time_s` is None for a still."""
        new = [(label, {"kind": "switch", "from": old, "to": now}) for label, old, now in matching.switches]
        new += [(label, {"kind": "missed", "spell": spell}) for label, spell in self._lost(matching, time_s)]
        kept = new[: _MAX_FAULTS - len(self._faults)]
        self._left_out += len(new) - len(kept)
        if not kept:
            return
        drawing = draw(outcome, matching, pictures=self._pictures)
        common: Record = {"name": outcome.truth.path.name, "time_s": time_s}
        if len(self._frames) < _MAX_FRAMES:
            common["frame"] = len(self._frames)
            self._frames.append({"jpeg": drawing.whole()})
        for label, fault in kept:
            where = {"person": label.person_id, "floor_m": on_floor(label)} | _in_picture(drawing, label)
            self._faults.append(common | fault | where)

    def _lost(self, matching: Matching, time_s: float | None) -> list[tuple[Label, Record]]:
        """Carries everyone's spell on. Returns those who are missed now and were not before."""
        before, self._last_spells, lost = self._last_spells, {}, []
        ours = [(label, person.id) for label, person in matching.pairs]
        for label, number in [*ours, *((label, None) for label in matching.missed)]:
            followed, spell = time_s is not None and label.person_id is not None, before.get(label.person_id)
            if not (followed and spell and spell["id"] == number):
                spell = {"person": label.person_id, "id": number, "start_s": time_s, "frames": 0}
                self._spells += [spell] * (followed and len(self._spells) < _MAX_SPELLS)
                lost += [(label, spell)] * (number is None)
            spell |= {"end_s": time_s, "frames": spell["frames"] + 1}
            self._last_spells[label.person_id] = spell
        return lost

    def as_json(self) -> Record:
        return {
            "faults": self._faults,
            "fault_frames": self._frames,
            "faults_left_out": self._left_out,
            "spells": self._spells,
        }


def _in_picture(drawing: Drawing, label: Label) -> Record:
    return {"spot": drawing.spot(label), "jpeg": drawing.crop(label)} if id(label) in drawing.boxes else {}

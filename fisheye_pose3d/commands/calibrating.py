"""What `calibrate` keeps of the frames, and the files that it writes."""

from pathlib import Path

import cv2

from fisheye_pose3d.calibration.files.rig_file import read_rig
from fisheye_pose3d.calibration.files.store import SavedCalibration, read_calibration
from fisheye_pose3d.images import write_image
from fisheye_pose3d.io.floor_plan_file import FloorPlanFile
from fisheye_pose3d.io.steps import Step, View
from fisheye_pose3d.viz.calibration_picture import calibration_picture


class Checks:
    """The pictures that show whether a calibration is right: one for each camera, and a rig from above."""

    def __init__(self, output: Path, names: list[str], *, pictures: bool) -> None:
        self._output, self._pictures, is_rig = output, pictures, len(names) > 1
        self._paths = {name: output.with_suffix(f".{name}" * is_rig + ".check.jpg") for name in names}
        self.plan = FloorPlanFile(output.with_suffix(".plan.png"), None, x_is_up=True) if is_rig else None
        self.paths = [*self._paths.values(), *(self.plan.paths if self.plan else ())]
        self.views: dict[str, View] = {}

    def add(self, step: Step) -> None:
        """Each camera's last picture is kept, unless the clip fades out."""
        for name, view in step.views.items():
            if (
                name not in self.views
                or view.image[::16, ::16].std() > self.views[name].image[::16, ::16].std() / 2
            ):
                self.views[name] = view
        if self.plan:
            self.plan.write(step)

    def saved(self) -> dict[str, SavedCalibration]:
        """As they are read back from the file."""
        if not self.plan:
            return {"camera": read_calibration(self._output)}
        return {name: one.calibration for name, one in read_rig(self._output).items() if one.calibration}

    def write(self) -> list[Path]:
        for path in self._paths.values():
            path.unlink(missing_ok=True)  # If it is not written again, it would show another lens.
        for name, saved in self.saved().items():
            if self._pictures and (view := self.views.get(name)):
                lens, up = saved.camera, view.frame.up if saved.up is None else saved.up
                image = cv2.resize(view.image, (lens.width, lens.height))
                write_image(self._paths[name], calibration_picture(image, lens, up, saved.height_m))
        if self.plan:
            self.plan.close()
        return [path for path in self.paths if path.exists()]

"""Training HRootNet's root head on the other networks' real mistakes."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fisheye_pose3d.calibration.scene import read_scene
from fisheye_pose3d.detection import Detection
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.sampling import Pyramid
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.geometry.views import from_plane, look_at
from fisheye_pose3d.lifting import lift, root_head_inputs
from fisheye_pose3d.networks.hposenet import HPoseNet
from fisheye_pose3d.networks.hrootnet import RootHead, SceneBranch
from fisheye_pose3d.networks.lifter import Lifter
from fisheye_pose3d.posing import look
from fisheye_pose3d.progress import progress_bar
from fisheye_pose3d.runtime.backend import Runner, choose_backend
from fisheye_pose3d.training.corpus import Corpus, Source
from fisheye_pose3d.training.stages.base import Batch, Finder, Stage, in_float32

_MIN_SCORE = 0.3
_MAX_PEOPLE = 20000
_INPUTS = ("scene", "crop", "pose_m", "root_m", "rays", "confidence", "up")


class RootStage(Stage[RootHead]):
    """Give it frames that HPoseNet has not trained on: on those that it has, it errs less than it will."""

    kind = RootHead
    batch_size = 256
    learning_rate = 2e-3

    def __init__(self, network: RootHead, corpus: Corpus, find: Finder) -> None:
        super().__init__(network, corpus, find)
        backend, runners = choose_backend("auto", torch.get_num_threads()), []
        for kind in (SceneBranch, HPoseNet, Lifter):
            if (path := find(kind)) is None:
                raise InputError(f"the root stage needs {kind.name} weights; train that stage first")
            runners.append(backend.load(kind, path))
        self._people = _observe(corpus.sources, *runners)
        if not self._people:
            raise InputError("this stage needs --data with a lens and 3D joints, of people that HPoseNet finds")
        self._unseen = _observe(corpus.validation, *runners)

    def batch(self, rng: Generator, size: int) -> Batch:
        chosen = rng.integers(len(self._people["up"]), size=size)
        return {key: column[chosen] for key, column in self._people.items()}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Negative log likelihoods under Laplace errors, which a few wild roots can't dominate."""
        scale, range_sigma, lateral_sigma_m = self.network(*(batch[key] for key in _INPUTS))
        found, true = batch["found"] * scale[:, None], batch["true"]
        range_error = (found.norm(dim=-1) / true.norm(dim=-1)).log().abs()
        lateral_m = torch.linalg.cross(torch.nn.functional.normalize(found.detach(), dim=-1), true).norm(dim=-1)
        return {
            "range": (2**0.5 * range_error / range_sigma + range_sigma.log()).mean(),
            "lateral": (3**0.5 * lateral_m / lateral_sigma_m + 2 * lateral_sigma_m.log()).mean() / 2,
        }

    def validate(self) -> dict[str, float]:
        if not self._unseen:
            return {}
        batch = self.on_device(self._unseen)
        scale = self.network(*(batch[key] for key in _INPUTS))[0]
        roots = {"MRPE mm": batch["found"] * scale[:, None], "uncorrected MRPE mm": batch["found"]}
        errors = {name: 1000 * float((root - batch["true"]).norm(dim=-1).mean()) for name, root in roots.items()}
        return errors | {f"held-out {name}": float(value) for name, value in self.losses(batch).items()}


def _observe(sources: list[Source], scene: Runner, hposenet: Runner, lifter: Runner) -> Batch:
    """The head's inputs, the root found and the true one, for everyone with 3D labels."""
    rng, parts, people = np.random.default_rng(0), [], 0
    shots = [shot for source in sources for shot in source.shots if not shot.is_photo]
    with progress_bar() as bar:
        for shot in bar.track(shots, description="running the other networks"):
            roots, candidates = [], []
            for label in shot.image.labels:
                if not label.ignore and label.joints_cam_m is not None and np.isfinite(root := mid_hip(label.joints_cam_m)).all():
                    true = shot.region(label)
                    centre = true.rotation @ from_plane(rng.normal(0, 0.04, 2) * true.extent)
                    candidates.append(Detection(Region(look_at(centre, shot.up), true.extent * rng.lognormal(0, 0.08)), 1))
                    roots.append(root)
            if not roots or people > _MAX_PEOPLE:
                continue
            image = shot.pixels()
            sightings = look(hposenet, Pyramid(image), shot.camera, shot.up, candidates)
            lifted = lift(lifter, sightings, shot.up)
            columns = root_head_inputs(lifted, sightings, read_scene(scene, image).features)
            columns |= {"found": mid_hip(lifted.joints_cam_m), "true": np.array(roots)}
            reported = np.array([sighting.score >= _MIN_SCORE for sighting in sightings])
            parts.append({key: column[reported] for key, column in columns.items()})
            people += reported.sum()
    return in_float32({key: np.concatenate([part[key] for part in parts]) for key in parts[0]}) if people else {}

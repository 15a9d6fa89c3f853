import fcntl
import os
import tempfile

# Before rclpy loads: a private domain on this machine only, and message fields that are checked.
# pytest-xdist's workers, gw0, gw1 and so on, have one parent, so they get neighbouring domains.
os.environ |= {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_DOMAIN_ID": str(20 + (os.getppid() + int(os.getenv("PYTEST_XDIST_WORKER", "gw0")[2:])) % 40),
    "ROS_HOME": tempfile.mkdtemp(),
    "ROS_PYTHON_CHECK_FIELDS": "1",
}
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime would report home.
# Threads that spin while they wait would take the other worker's core.
os.environ |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}

import pytest
from hypothesis import settings
from support import SAMPLE

from fisheye_pose3d import PoseEstimator
from fisheye_pose3d.cli import main
from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.images import read_image

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left with one when the others have finished."""
    items.sort(key=lambda item: item.path.name not in ("test_accuracy.py", "test_train.py", "test_cli.py"))


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives the folder of that name, which the first worker to ask has filled by `fill(folder)`."""
    base = tmp_path_factory.getbasetemp()

    def folder_of(name, fill):
        folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
        with folder.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not lock.seek(0, os.SEEK_END):
                fill(folder)
                lock.write("filled")
        return folder

    return folder_of


@pytest.fixture(scope="session")
def estimator():
    return PoseEstimator("fast", device="cpu")


@pytest.fixture(scope="session")
def sample():
    """The bundled frame's labels."""
    return read_dataset(SAMPLE.with_name("annotations.json"))[0]


@pytest.fixture(scope="session")
def picture():
    return read_image(SAMPLE)


@pytest.fixture(scope="session")
def rendered(made_once):
    """The annotations of stills whose bodies training never saw."""
    from fisheye_pose3d.training.render.synthesize import Recipe, synthesize

    recipe = Recipe(frames=30, seed=11, held_out=True)
    return made_once("rendered", lambda folder: synthesize(recipe, folder)) / "annotations.json"


@pytest.fixture(scope="session")
def takes(made_once):
    """The annotations of four casts of people whom training never saw, in three stills each."""
    from fisheye_pose3d.training.render.synthesize import Recipe, synthesize

    recipe = Recipe(frames=12, seed=12, width=768, people=6, held_out=True, takes=3)
    return made_once("takes", lambda folder: synthesize(recipe, folder)) / "annotations.json"


@pytest.fixture(scope="session")
def studio():
    import numpy as np

    from fisheye_pose3d.training.render.studio import Studio

    studio = Studio(None, [], held_out=True)
    studio.restock(np.random.default_rng(0))
    return studio


@pytest.fixture(scope="session")
def walk(made_once):
    """A folder with four seconds of three people under a ceiling camera, as annotations and as a bag."""
    from fisheye_pose3d.datasets.ground_truth import write_truth_bag
    from fisheye_pose3d.training.render.synthesize import Recipe, synthesize

    recipe = Recipe(frames=40, seed=24, width=768, mount="ceiling", people=3, held_out=True, fps=10)
    return made_once("walk", lambda to: write_truth_bag(read_dataset(synthesize(recipe, to)), to / "bag"))


@pytest.fixture
def cli(monkeypatch, tmp_path):
    """Runs the command in this process, and returns what it would exit with."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["fisheye-pose3d", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code

    return run

import pytest

from fisheye_pose3d.commands.options import EstimatorOptions


@pytest.fixture
def cli(cli, estimator, monkeypatch):
    """With the networks that are loaded already."""
    monkeypatch.setattr(EstimatorOptions, "estimator", lambda *_: estimator)
    return cli

import threading
from contextlib import closing, contextmanager

import pytest
from harness import PATIENCE_S, Client, NodeProcess, NodeThread

from fisheye_pose3d import Stream


@pytest.fixture(scope="session")
def running(tmp_path_factory, estimator):
    """Starts a node and its client. Every node must end with 0 on Ctrl-C, without a traceback."""

    @contextmanager
    def start(namespace, *parameters, line=None):
        node = NodeProcess(namespace, tmp_path_factory.mktemp(namespace) / "log", *parameters, line=line)
        try:
            with closing(Client(namespace)) as client:
                client.until(lambda: "ready" in node.log or node.process.poll() is not None)
                assert node.process.poll() is None, node.log
                yield node, client
        finally:
            code = node.interrupt()
        assert code == 0 and "Traceback" not in node.log, node.log

    return start


@pytest.fixture
def threaded(estimator, monkeypatch):
    """Starts a node in this process, on the networks that are already loaded, and its client."""
    monkeypatch.setattr("fisheye_pose3d.ros.pipeline.PoseEstimator", lambda *_, **__: estimator)

    @contextmanager
    def start(namespace, *parameters):
        with closing(Client(namespace)) as client, closing(NodeThread(client, *parameters)) as node:
            yield node, client

    return start


@pytest.fixture
def gate(monkeypatch):
    """Inference goes on only while it is set."""
    gate, step = threading.Event(), Stream.step
    gate.set()
    monkeypatch.setattr(Stream, "step", lambda *arguments: gate.wait(PATIENCE_S) and step(*arguments))
    return gate

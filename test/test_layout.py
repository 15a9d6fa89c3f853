"""Imports point one way."""

import ast
from graphlib import TopologicalSorter

import pytest
from support import ROOT

PACKAGE = ROOT / "fisheye_pose3d"
# Each part may import those after it.
ORDER = """__main__ __init__ cli commands ros evaluation training datasets io messages viz estimator rig
stream tracking calibration perception runtime networks results images geometry files errors""".split()  # noqa: SIM905
UNKNOWN_TO = {
    "io messages viz": "tracking perception runtime networks",
    "estimator rig stream": "networks perception.paper runtime.cuda runtime.eager runtime.openvino_cpu",
    "tracking": "calibration runtime networks geometry.camera geometry.calibration geometry.lens",
    "calibration": "perception.perceiver perception.loading",
    "runtime networks": "results",
}
# `Camera.load` and `Camera.save` import their readers when they are called.
EXCEPTION = "geometry.camera", "calibration.files.store"


def dotted(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)


@pytest.fixture(scope="module")
def imports():
    """For each module, every module that it imports, at its top or in a function."""
    paths, found = {dotted(path): path for path in PACKAGE.rglob("*.py")}, {}
    for name, path in paths.items():
        found[name] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                for alias in node.names:
                    whole = f"{node.module}.{alias.name}"
                    found[name].add(whole if whole.partition(".")[2] in paths else node.module)
    return found


@pytest.fixture(scope="module")
def own(imports):
    prefix = f"{PACKAGE.name}."
    return [
        (module, other.removeprefix(prefix))
        for module, others in imports.items()
        for other in others
        if other.startswith(prefix) and (module, other.removeprefix(prefix)) != EXCEPTION
    ]


def part(module):
    return module.partition(".")[0]


def test_imports_point_down(own):
    assert len(own) > 500
    assert [pair for pair in own if ORDER.index(part(pair[0])) > ORDER.index(part(pair[1]))] == []


def test_no_modules_import_each_other_in_a_circle(own):
    graph = TopologicalSorter()
    for module, other in own:
        graph.add(module, other)
    assert list(graph.static_order())


@pytest.mark.parametrize(("parts", "unknown"), UNKNOWN_TO.items())
def test_what_a_part_may_not_know(own, parts, unknown):
    used = {name for module, other in own if part(module) in parts.split() for name in (other, part(other))}
    assert not used & set(unknown.split())


def test_only_the_node_imports_rclpy(imports):
    assert {part(module) for module, others in imports.items() if "rclpy" in map(part, others)} == {"ros"}


def test_at_most_ten_modules_are_at_the_top():
    assert len(list(PACKAGE.glob("*.py"))) <= 10

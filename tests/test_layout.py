"""Imports run one way."""

import ast
from graphlib import TopologicalSorter

from tests.shell import ROOT

ORDER = [
    "data_prep",
    *(f"dman_tf.{name}" for name in ("config", "stored_formats", "tensorflow_setup", "plotting")),
    *(
        f"dman_tf.{name}"
        for name in ("layers", "models", "graphs", "runs", "data", "training", "inference")
    ),
    *("dman_tf.teaching", "dman_tf.commands", "dman_tf.cli", "experiments"),
]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for package in ("data_prep", "dman_tf", "experiments")
    for path in (ROOT / package).rglob("*.py")
    if path.name != "__init__.py"
}


def imports(module):
    """Those inside functions too."""
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def rank(module):
    return next(n for n, part in enumerate(ORDER) if f"{module}.".startswith(f"{part}."))


def test_each_part_imports_only_those_before_it_and_there_is_no_circle():
    graph = {module: SOURCES.keys() & imports(module) for module in SOURCES}
    assert not [(a, b) for a, needs in graph.items() for b in needs if rank(b) > rank(a)]
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_data_prep_knows_no_tensorflow_and_models_know_no_files():
    for module in SOURCES:
        used = {name.split(".")[0] for name in imports(module)}
        if module.startswith("data_prep"):
            assert not used & {"tensorflow", "keras", "dman_tf"}, module
        if module.startswith(("dman_tf.layers", "dman_tf.models")):
            assert not used & {"pathlib", "os", "shutil"}, module

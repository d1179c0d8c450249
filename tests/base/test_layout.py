"""Imports between the package's folders go one way."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import skadanorm

ROOT = Path(skadanorm.__file__).parent
# They lie in the pool's folder, but stand above the front ends that use the pool.
ENTRANCES = ROOT / "labeling" / "__init__.py", ROOT / "labeling" / "__main__.py"


def imported_folders():
    """Map each folder below the top to the others that its modules import from."""
    edges = defaultdict(set)
    for path in ROOT.glob("*/**/*.py"):
        own = (path if path in ENTRANCES else path.parent).relative_to(ROOT).as_posix()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(
                "skadanorm."
            ):
                target = Path(*node.module.split(".")[1:])
                folder = target if (ROOT / target).is_dir() else target.parent
                edges[own] |= {folder.as_posix()} - {own}
    return edges


def test_no_folders_import_each_other():
    order = list(TopologicalSorter(imported_folders()).static_order())  # or CycleError
    assert order.index("_s3vm/metric") < order.index("_s3vm/sketch")


def test_labeling_enters_the_solver_by_one_door():
    doors = {
        own
        for own, folders in imported_folders().items()
        for folder in folders
        if own.startswith("labeling") and folder.startswith("_s3vm")
    }
    assert doors == {"labeling/_model"}

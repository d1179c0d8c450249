"""A pickle names a class or function by its module, so that name must not move."""

import importlib
import pickle
import shutil
import subprocess
import sys

import pytest

import skadanorm

MODULES = ["distributed", "labeling", "margin", "model_selection", "onnx", "plotting"]


@pytest.mark.parametrize("path", ["skadanorm", *(f"skadanorm.{m}" for m in MODULES)])
def test_public_objects_are_pickled_by_their_public_path(path):
    module = importlib.import_module(path)
    for name in module.__all__:
        data = pickle.dumps(getattr(module, name), protocol=0)
        assert data.startswith(f"c{path}\n{name}\n".encode())


def test_a_clone_without_compiled_modules_names_the_cause_and_the_command(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(skadanorm.__path__[0], tmp_path / "skadanorm", ignore=built)
    # Without site, whose editable install would supply the modules.
    command = [sys.executable, "-S", "-c", "import skadanorm"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    message = result.stderr.splitlines()[-1]
    assert message.startswith("ImportError")
    assert "without compiled modules" in message
    assert message.endswith("pip install -e .")

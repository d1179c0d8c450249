"""A pickle names a class or function by its module, so that name must not move."""

import importlib
import pickle
import subprocess
import sys

import pytest

MODULES = ["distributed", "labeling", "margin", "model_selection", "onnx", "plotting"]


@pytest.mark.parametrize("path", ["skadanorm", *(f"skadanorm.{m}" for m in MODULES)])
def test_public_objects_are_pickled_by_their_public_path(path):
    module = importlib.import_module(path)
    for name in module.__all__:
        data = pickle.dumps(getattr(module, name), protocol=0)
        assert data.startswith(f"c{path}\n{name}\n".encode())


def test_functions_that_the_first_release_pickled_by_a_private_path_load():
    # In a new process, where the pickle is the first to import the package.
    code = r"""
from pickle import loads
path = loads(b"cskadanorm._adanorm.path\nmargin_path\n.")
mask = loads(b"cskadanorm._masking\nmask_labels\n.")
from skadanorm.margin import margin_path
from skadanorm.model_selection import mask_labels
assert path is margin_path and mask is mask_labels
"""
    subprocess.run([sys.executable, "-c", code], check=True)
